"""Times one side of one stage, in a process of its own, and prints JSON.

Each stage returns its work as a function, whose result is compared between the sides.
"""

import csv
import json
import resource
import sys
from pathlib import Path
from time import perf_counter
from timeit import repeat

import numpy as np

from benchmarks.inputs import CHOSEN_FRAMES

ONE_CLASS = "hyp-oc oc-svm svdd oc-gmm mahalanobis oc-cnn ad-fpad drocc".split()  # noqa: SIM905


def crop(side, videos, count=CHOSEN_FRAMES):
    if side == "plain":
        from benchmarks.plain import Cropper

        cropper = Cropper()
        return lambda: [
            eyes and [*map(float, (*eyes["reye"], *eyes["leye"]))]
            for video in videos
            for eyes, _ in cropper(video, count)
        ]

    from bob.pipelines import Sample

    from bob_fas_cmfl import HypOC, PadPipeline, open_capture
    from bob_fas_cmfl.pipeline.context import Context
    from bob_fas_cmfl.pipeline.executor import Executor
    from bob_fas_cmfl.pipeline.frames import crop_samples

    pipeline = PadPipeline.around(HypOC(), frames__count=count)
    steps, context = list(pipeline.preprocessing().values()), Context(Executor("auto"))
    samples = [Sample(open_capture(v), key=v, attack_type=None) for v in videos]
    return lambda: [
        (points := frame.data.landmarks) and [*points["reye"], *points["leye"]]
        for frame in crop_samples(steps, samples, context, "Crop")
    ]


def load_faces(folder, count):
    faces = np.load(Path(folder, "faces.npy"))
    return np.resize(faces, (count, *faces.shape[1:])), np.arange(count) % 2


def plain_network(folder, method, device):
    """Return the network, saving its start so that the other side can share it."""
    import torch

    from benchmarks.plain import METHODS

    torch.manual_seed(0)
    network = METHODS[method]()
    if not (start := Path(folder, f"{method}-start.pth")).exists():
        torch.save(network.checkpoint(), start)
    return network.to(device)


def our_model(folder, method):
    """Return the baseline's start, with an input range like the default's."""
    from bob_fas_cmfl import load_model

    model = load_model(Path(folder, f"{method}-start.pth"))
    if method == "hyp-oc":
        model.network_.encoder.scaling.mean.fill_(127.5)
    return model


def train(side, folder, method, device, count, epochs, batch_size, precision="auto"):
    """Each repeat goes on from the last one's weights, on both sides."""
    faces, labels = load_faces(folder, count)
    if side == "plain":
        network = plain_network(folder, method, device)
        return lambda: network.fit(faces, labels, epochs, batch_size, device)

    from bob_fas_cmfl.estimators.inputs import TrainingSet

    model = our_model(folder, method)
    model.set_params(epochs=epochs, batch_size=batch_size, verbose=False)
    model.set_params(device=device, precision=precision)
    if model.one_class:
        faces, labels = faces[labels == 1, :3], labels[labels == 1]
    else:
        model.set_params(validation_share=0)
    data = TrainingSet(faces, labels, np.arange(len(faces)))
    return lambda: model.learn(model.network_, data)["loss"][-1]


def score(side, folder, method, device, count, precision="auto"):
    faces, _ = load_faces(folder, count)
    if side == "plain":
        network = plain_network(folder, method, device)
        return lambda: network.score(faces, device).tolist()

    model = our_model(folder, method)
    model.set_params(device=device, precision=precision)
    return lambda: model.decision_function(faces).tolist()


def one_class_scoring(side, folder):
    """Return each VGG method's seconds for a frame, the best of two passes."""
    from bob_fas_cmfl import transformer

    def seconds(name):
        model = transformer(f"{name}-extractor", weights=None, verbose=False)
        if hasattr(model, "epochs"):
            model.set_params(epochs=0)
        model.fit(faces[:2]).decision_function(faces[:1])
        passes = repeat(lambda: model.decision_function(faces), number=1, repeat=2)
        return min(passes) / len(faces)

    faces, _ = load_faces(folder, 8)
    return lambda: {name: seconds(name) for name in ONE_CLASS}


def whole_run(side, manifest, method, epochs, batch_size):
    """The baseline's ``vanilla-pad``: crop, train, save, and score dev and eval."""
    import torch

    from benchmarks.plain import METHODS, Cropper

    def work():
        cropper, network, folder = Cropper(), METHODS[method](), Path(manifest).parent
        groups = {"train": [], "dev": [], "eval": []}
        with open(manifest) as file:
            for row in csv.DictReader(file):
                if (
                    method == "hyp-oc"
                    and row["group"] == "train"
                    and row["attack_type"]
                ):
                    continue
                depth = folder / row["depth"] if method == "cmfl" else None
                for _, face in cropper(folder / row["filename"], CHOSEN_FRAMES, depth):
                    if face is not None:
                        groups[row["group"]].append((face, int(not row["attack_type"])))
        faces, labels = map(np.array, zip(*groups.pop("train"), strict=True))
        network.fit(faces, labels, epochs, batch_size, "cpu")
        torch.save(network.checkpoint(), folder / "plain.pth")
        scored = (np.array([face for face, _ in group]) for group in groups.values())
        return sum(len(network.score(faces, "cpu")) for faces in scored)

    return work


def matrix_product(side, device, precision):
    """Return the limit: a large product's operations a second, by the best library."""
    import torch

    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device).to(getattr(torch, precision))
    products = [lambda: (matrix @ matrix)[0, 0].item()]
    if device == "cpu":
        blocked = matrix.to_mkldnn()
        products.append(lambda: torch.nn.functional.linear(blocked, matrix))
    return lambda: (
        2 * size**3 / min(min(repeat(p, number=1, repeat=20)) for p in products)
    )


def main(stage, side, repeats, arguments, tf32=False):
    import torch

    torch.backends.cudnn.allow_tf32 = tf32
    work, seconds, results = globals()[stage](side, **arguments), [], []
    for _ in range(repeats):
        start = perf_counter()
        results.append(work())
        seconds.append(perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps({"seconds": seconds, "result": results[0], "bytes": peak}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
