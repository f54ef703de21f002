"""``make bench``: the package against the plain implementation, stage by stage.

Name sections to run only those: crop, networks, older-cpu, whole, start, decisions,
baselines, grid or gpu. A processor without bfloat16 units gets smaller inputs, so that
it too is done in twenty minutes. With ``FULL=1`` it gets the full ones.
"""

import json
import math
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from tabulate import tabulate

from benchmarks import inputs

# The plain networks' operations on one face: twice their multiply-adds.
FLOPS = {"cmfl": 15.9e9, "hyp-oc": 31.0e9}
NAMES = {"cmfl": "CMFL", "hyp-oc": "Hyp-OC"}
OLDER_CPU = (
    ("ATEN_CPU_CAPABILITY", "avx2"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
)
# Where the Makefile puts the packages that only the baseline needs.
BASELINE_PACKAGES = sysconfig.get_path(
    "purelib", vars={"base": f"{sys.prefix}/baseline"}
)
BOB = [Path(sys.executable).with_name("bob"), "pad"]
HEADER = ["Stage", "Plain", "Ours", "Cold", "Warm (spread)", "Of limit", "Agreement"]


def run(command, **environment):
    done = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def measure(stage, side, repeats=4, environment=(), tf32=False, **arguments):
    # Our commands ask for huge pages, and the authors' code does not.
    own = {"THP_MEM_ALLOC_ENABLE": str(int(side == "ours"))}
    if side == "plain":
        own["PYTHONPATH"] = f"{os.environ['PYTHONPATH']}:{BASELINE_PACKAGES}"
    job = {"stage": stage, "side": side, "repeats": repeats, "arguments": arguments}
    job = json.dumps({**job, "tf32": tf32}, default=str)
    command = [sys.executable, "-m", "benchmarks.stages", job]
    return json.loads(run(command, **own, **dict(environment)).splitlines()[-1])


def both(stage, **arguments):
    return [measure(stage, side, **arguments) for side in ("plain", "ours")]


def row(name, sides, units, unit, agreement, share=None):
    """The first repeat is cold. The spread pairs the others' extremes."""
    plain, ours = (np.array(side["seconds"]) for side in sides)
    warm = [np.median(seconds[1:]) for seconds in (plain, ours)]
    low, high = plain[1:].min() / ours[1:].max(), plain[1:].max() / ours[1:].min()
    return [
        name,
        *(f"{1000 * seconds / units:.1f} ms a {unit}" for seconds in warm),
        f"{plain[0] / ours[0]:.1f}x",
        f"{warm[0] / warm[1]:.1f}x ({low:.1f} to {high:.1f})",
        f"{share / warm[1]:.0%}" if share else "",
        agreement,
    ]


def judged(passes, words):
    return f"{words}{'' if passes else ': FAILS'}"


def same_eyes(plain, ours):
    pairs = [(a, b) for a, b in zip(plain, ours, strict=True) if a]
    found = np.array([pair for pair in pairs if pair[1]]).reshape(-1, 2, 2, 2)
    moved = np.linalg.norm(found[:, 0] - found[:, 1], axis=2).max(axis=1)
    close = np.mean(
        moved <= 0.03 * np.linalg.norm(np.diff(found[:, 0], axis=1)[:, 0], axis=1)
    )
    passes = len(found) >= 0.995 * len(pairs) and close >= 0.95
    return judged(passes, f"{len(found)} of {len(pairs)} faces, {close:.0%} of eyes")


def same_scores(plain, ours, precision):
    gap = np.abs(np.subtract(plain, ours)).max()
    return judged(
        gap <= (1e-4 if precision == "float32" else 0.02), f"scores {gap:.0e}"
    )


def same_loss(plain, ours):
    gap = abs(ours / plain - 1)
    return judged(gap <= 0.05, f"loss {gap:.1%}")


def cropping(folder):
    for name, size in inputs.SIZES.items():
        inputs.write_videos(folder / name, size, 2)
        videos = sorted((folder / name).glob("*.mp4"))
        yield cropping_row(f"Detect and crop, {name}", videos, inputs.CHOSEN_FRAMES)
    if inputs.has_real_faces():
        clips = inputs.SHARED / "clips"
        small = [clips / "book.mkv", clips / "again.mkv"]
        yield cropping_row("Likewise, VGA with a small face", small, 15)


def cropping_row(name, videos, count):
    sides = both("crop", videos=videos, count=count, repeats=3)
    agreement = same_eyes(*(side["result"] for side in sides))
    return row(name, sides, len(videos) * count, "frame", agreement)


@cache
def auto_precision(device, environment):
    code = (
        "from bob_fas_cmfl import CMFL;"
        f"print(CMFL(device='{device}').runtime().precision)"
    )
    return run([sys.executable, "-c", code], **dict(environment)).strip()


def is_shortened(environment=()):
    is_slow = auto_precision("cpu", environment) == "float32"
    return is_slow and not os.environ.get("FULL")


def networks(folder, device="cpu", environment=(), label=""):
    """A CPU trains CMFL at a batch of 16: the baseline needs over 20 GB for 64."""
    precision = auto_precision(device, environment)
    place, on_cpu = {"device": device, "environment": environment}, device == "cpu"
    limit = measure("matrix_product", "ours", 1, precision=precision, **place)["result"]
    scale = 0.25 if on_cpu and is_shortened(environment) else 1
    print(f"The {precision} limit{label}: {limit / 1e9:.0f} GFLOP/s", file=sys.stderr)
    schedules = {
        "cmfl": (int(16 * scale), 1, int(16 * scale)) if on_cpu else (1280, 1, 64),
        "hyp-oc": (16, max(3, int(10 * scale)), 8) if on_cpu else (256, 8, 8),
    }
    for method, (count, epochs, batch_size) in schedules.items():
        shared = {"folder": folder, "method": method, "repeats": 3, **place}
        faces = int((64 if on_cpu else 1024) * scale)
        sides = both("score", count=faces, **shared)
        agreement = same_scores(*(side["result"] for side in sides), precision)
        least = faces * FLOPS[method] / limit
        yield row(
            f"{NAMES[method]} scoring{label}", sides, faces, "frame", agreement, least
        )
        if not on_cpu:
            sides[0] = measure("score", "plain", count=faces, tf32=True, **shared)
            yield row("Likewise, against TF32", sides, faces, "frame", "")

        schedule = {"count": count, "epochs": epochs, "batch_size": batch_size}
        sides = both("train", **schedule, **shared)
        agreement = same_loss(*(side["result"] for side in sides))
        steps = epochs * count // batch_size // (2 if method == "hyp-oc" else 1)
        # Hyp-OC's step is bound by memory, not by products.
        least = 3 * epochs * count * FLOPS[method] / limit if method == "cmfl" else None
        yield row(
            f"{NAMES[method]} training{label}", sides, steps, "step", agreement, least
        )
        if not on_cpu:
            sides[0] = measure("train", "plain", tf32=True, **schedule, **shared)
            yield row("Likewise, against TF32", sides, steps, "step", "")


def whole_runs(folder):
    """Both sides train for a share of the papers' epochs, and run once."""
    videos, share = (6, 0.1) if is_shortened() else (18, 0.2)
    inputs.write_videos(folder / "run", inputs.SIZES["1080p"], videos)
    manifest, ratios = folder / "run" / "videos.csv", []
    for method, epochs, batch_size in (("cmfl", 25, 16), ("hyp-oc", 60, 8)):
        schedule = {"epochs": math.ceil(share * epochs), "batch_size": batch_size}
        start = perf_counter()
        plain = measure(
            "whole_run", "plain", 1, manifest=manifest, method=method, **schedule
        )
        theirs, output = perf_counter() - start, folder / method
        changes = {**schedule, "weights": None}
        sets = [f"--set=classifier__{name}={value}" for name, value in changes.items()]
        sets.append(f"--set=frames__count={inputs.CHOSEN_FRAMES}")
        ours = seconds_of([*BOB, "vanilla-pad", method, manifest, *sets, "-o", output])
        rows = [line for file in output.glob("scores-*.csv") for line in file.open()]
        scored = sum(",nan," not in line for line in rows) - 2
        ratios.append(theirs / ours)
        yield [
            f"End to end, {NAMES[method]}",
            f"{theirs:.0f} s",
            f"{ours:.0f} s",
            f"{ratios[-1]:.1f}x",
            "",
            "",
            judged(
                scored >= 0.995 * plain["result"],
                f"{scored} of {plain['result']} frames",
            ),
        ]
    yield ["Their geometric mean", "", "", f"{np.sqrt(np.prod(ratios)):.1f}x"]


START = """
import time, pkg_resources
entries = list(pkg_resources.iter_entry_points("bob.pad.cli"))
entries.sort(key=lambda entry: entry.module_name.startswith("bob_fas_cmfl"))
import bob.pad.base.error_utils
added = 0
for entry in entries:
    start = time.perf_counter()
    entry.load()
    if entry.module_name.startswith("bob_fas_cmfl"):
        added += time.perf_counter() - start
print(added)
"""


def start_up(folder):
    hidden = "import pkg_resources as p; p.working_set.by_key.pop('bob.pad.face', 0)\n"
    added = [float(run([sys.executable, "-c", hidden + START])) for _ in range(2)]
    yield ["Added to the start of bob", "", f"{max(added):.2f} s"]


def seconds_of(command):
    start = perf_counter()
    run(command)
    return perf_counter() - start


def decisions(folder):
    """Compare with the detector in the Python file that ``PEER`` names, if any."""
    lines = run([sys.executable, "-m", "benchmarks.decisions", folder]).splitlines()
    times = json.loads(lines[-1])
    for task, own in times.items():
        peer = own.pop("peer", None)
        for name, seconds in own.items():
            theirs, ratio = ("", "")
            if peer:
                theirs, ratio = f"{1000 * peer:.1f} ms", f"{peer / seconds:.2f}x"
            yield [f"{name}, {task}", theirs, f"{1000 * seconds:.1f} ms", "", ratio]
    photo = folder / "0.jpg"
    python = "import bob_fas_cmfl as b; b.score({!r}, {!r})".format
    models = ("ready-small", "ready")
    commands = {
        "import torch": [
            [sys.executable, "-c", code]
            for code in ("import torch", *(python(m, str(photo)) for m in models))
        ],
        "bob pad --help": [
            [*BOB, "--help"],
            *([*BOB, "score", m, photo] for m in models),
        ],
    }
    for floor, own in commands.items():
        # They take turns, and the better of two counts, since machines vary in speed.
        least, *times = np.min([list(map(seconds_of, own)) for _ in range(2)], axis=0)
        for model, seconds in zip(models, times, strict=True):
            cells = [
                f"{least:.1f} s",
                f"{seconds:.1f} s",
                f"{seconds / least:.2f} times",
            ]
            yield [f"{model}, first decision against {floor}", *cells]


def baselines(folder):
    """In these rows, the time under "Plain" is that of our own Hyp-OC."""
    times = measure("one_class_scoring", "ours", 1, folder=folder)["result"]
    hyp_oc = times.pop("hyp-oc")
    for name, own in times.items():
        cells = [f"{1000 * seconds:.1f} ms a frame" for seconds in (hyp_oc, own)]
        yield [f"{name} scoring, against Hyp-OC", *cells, "", f"{hyp_oc / own:.2f}x"]


GRID = """
from bob_fas_cmfl import Grid
grid = Grid("Folds", ["oc-svm"], ["{manifest}:fold{fold}of5"], seeds={seeds})
"""


def frozen_grid(folder):
    """Time three seeds on five folds, against one of these runs."""
    manifest, seconds = inputs.write_photos(folder / "photos", 400), []
    weights = inputs.write_vgg(folder / "vgg.safetensors")
    for fold, seeds in (("1", [0]), ("*", [0, 1, 2])):
        config = folder / f"seeds_{len(seeds)}.py"
        config.write_text(GRID.format(manifest=manifest, fold=fold, seeds=seeds))
        options = [f"--set=classifier__weights={weights}", "-o", config.with_suffix("")]
        seconds.append(seconds_of([*BOB, "benchmark", config, *options]))
    one, many = seconds
    cells = [f"{one:.0f} s", f"{many:.0f} s", f"{many / one:.1f} times"]
    yield ["15 runs of oc-svm, against one", *cells]


SECTIONS = {
    "crop": cropping,
    "networks": networks,
    "older-cpu": lambda folder: networks(folder, "cpu", OLDER_CPU, ", AVX2"),
    "whole": whole_runs,
    "start": start_up,
    "decisions": decisions,
    "baselines": baselines,
    "grid": frozen_grid,
    "gpu": lambda folder: networks(folder, "cuda", label=", GPU"),
}


def main(names):
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    faces = "real" if inputs.has_real_faces() else "drawn"
    instructions = torch.backends.cpu.get_cpu_capability()
    applies = {"gpu": gpu, "older-cpu": auto_precision("cpu", ()) == "bfloat16"}
    cores = f"{torch.get_num_threads()} {platform.machine()} cores ({instructions})"
    print(f"{cores}, {gpu or 'no GPU'}, torch {torch.__version__}, {faces} faces.")
    rows, start = [], perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        inputs.write_faces(Path(folder, "faces.npy"), 64)
        for name in names or [name for name in SECTIONS if applies.get(name, True)]:
            for cells in SECTIONS[name](Path(folder)):
                print(
                    f"{perf_counter() - start:4.0f} s",
                    *cells,
                    sep=" | ",
                    file=sys.stderr,
                )
                rows.append(cells + [""] * (len(HEADER) - len(cells)))
    print(tabulate(rows, HEADER, "rst"))
    print(f"It took {(perf_counter() - start) / 60:.1f} minutes.")
    return any("FAILS" in cells[-1] for cells in rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
