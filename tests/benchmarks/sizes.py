"""Time and memory of whole commands, on small and large inputs.

Name some of ``SECTIONS`` to run only those.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from time import perf_counter, sleep

import h5py
import numpy as np
import pillow_heif
import psutil
from clapper.config import load
from PIL import Image
from realsense_files import write_recording

from bob_fas_cmfl import CMFL, Detector, open_capture, save_model
from bob_fas_cmfl.databases.leaks import near_equal
from bob_fas_cmfl.simulation.views import Views
from bob_fas_cmfl.training.batches import keep_on_disk

from benchmarks import inputs
from benchmarks.run import measure
from helpers import sets, write_video
from score_sets import write_run

SECTIONS = "run report score methods readers large growth grid memory".split()  # noqa: SIM905


def timed(name, *arguments, **environment):
    command = [Path(sys.executable).with_name("bob"), "pad", *map(str, arguments)]
    start, quiet = perf_counter(), subprocess.DEVNULL
    environment = {**os.environ, **environment}
    process, peak = (
        psutil.Popen(command, env=environment, stdout=quiet, stderr=quiet),
        0,
    )
    # The system's own peak would start at this process's size.
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        sleep(0.05)
    assert not process.returncode, command
    print(f"{name}: {perf_counter() - start:.1f} s, {peak / 1e9:.2f} GB", flush=True)


def run(folder):
    config = folder / "noise.py"
    config.write_text(
        "from benchmarks.noise import Videos\ndatabase = Videos(frames=50)"
    )
    small = sets("classifier__backbone=test_resnet", "classifier__weights=None")
    small += sets("classifier__epochs=1", "cropper__size=32")
    for videos in (1679, 16790):
        arguments = ["vanilla-pad", config, "cmfl", *small, "-o", folder / str(videos)]
        timed(f"{videos} videos", *arguments, VIDEOS=str(videos))


def report(folder):
    for subjects in (5, 500):
        scores = write_run(
            folder / str(subjects), subjects=subjects, frames=334, digits=9
        )
        timed(f"{2004 * subjects} rows", "report", scores, "-o", folder / "report.html")
    timed(
        "The same by subject",
        "report",
        scores,
        "--by=subject",
        "-o",
        folder / "by.html",
    )


def score(folder):
    inputs.write_faces(folder / "faces.npy", 8)
    faces, labels = np.load(folder / "faces.npy"), np.arange(8) % 2
    portrait = np.ascontiguousarray(inputs.portraits(1)[0][0])
    Image.fromarray(inputs.filmed(portrait, (480, 640), 0)).save(folder / "vga.jpg")
    Image.fromarray(portrait).save(folder / "small.jpg")

    def fitted(faces, **options):
        model = CMFL(weights=None, epochs=0, head="rgb", **options).fit(faces, labels)
        model.thresholds_ = {"rgb": {"frame": 0, "video": 0}}
        return model

    detector = Detector(fitted(faces))
    for name, work in {
        "The network alone": lambda: detector.model.decision_function(faces[:1, :3]),
        "One VGA photo": lambda: detector.score(folder / "vga.jpg"),
    }.items():
        print(f"{name}: {1000 * median_seconds(work, 20):.0f} ms")
    save_model(fitted(faces[..., :32, :32], backbone="test_resnet"), folder / "model")
    for count in (1, 1000, 10_000):
        (photos := folder / f"photos-{count}").mkdir()
        for number in range(count):
            os.link(folder / "small.jpg", photos / f"{number}.jpg")
        timed(f"{count} photos", "score", folder / "model", photos)


def median_seconds(work, repeats):
    moments = [perf_counter()]
    for _ in range(repeats):
        work()
        moments.append(perf_counter())
    return np.median(np.diff(moments))


def methods(folder):
    """Fit and score through Python, at each method's crop size, from a random start."""
    inputs.write_faces(folder / "faces.npy", 32)
    for entry in sorted(entry_points(group="bob.pad.transformer")):
        name = entry.name.removesuffix("-extractor")
        if name in (entry.name, "distilled") or not entry.module.startswith(
            "bob_fas_cmfl"
        ):
            continue
        pipeline = load([name], entry_point_group="bob.pad.config").pipeline
        model, side = pipeline["classifier"], pipeline["cropper"].size
        changes = {"epochs": 1, "ascent_steps": 1, "learning_rate": 1e-6}
        changes |= {"weights": None, "verbose": False}
        model.set_params(**{k: v for k, v in changes.items() if hasattr(model, k)})
        faces = np.load(folder / "faces.npy")[..., :side, :side]
        faces = faces[:, np.arange(sum(model.planes)) % 4]
        fit = median_seconds(partial(model.fit, faces, np.arange(32) % 2), 1)
        one, many = (
            median_seconds(partial(model.decision_function, faces[:count]), 3) / count
            for count in (1, 32)
        )
        print(
            f"{name}: fit {fit:.1f} s, {1000 * one:.0f} and {1000 * many:.0f} ms",
            flush=True,
        )


def readers(folder):
    """Read ten of 300 VGA frames from each kind of file, or its one frame."""
    portrait = np.ascontiguousarray(inputs.portraits(1)[0][0])
    frames = [inputs.filmed(portrait, (480, 640), step) for step in range(300)]
    write_video(folder / "h264.mp4", frames, preset="veryfast")
    write_video(folder / "mjpeg.avi", frames, "mjpeg", pixels="yuvj420p")
    np.save(folder / "array.npy", frames)
    with h5py.File(folder / "array.h5", "w") as file:
        file["rgb"] = frames
    (folder / "folder").mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / "folder" / f"{number}.jpg")
    for name in ("photo.jpg", "photo.png"):
        Image.fromarray(frames[0]).save(folder / name)

    def read(path):
        return len(list(replace(open_capture(path), frame_count=10).frames()))

    for path in sorted(folder.iterdir()):
        seconds = median_seconds(partial(read, path), 5) / read(path)
        print(f"{path.name}: {1000 * seconds:.1f} ms a frame", flush=True)


def large(folder):
    """Judge large files with ``ready-small``, so that the time is that of reading."""
    portrait = np.ascontiguousarray(inputs.portraits(1)[0][0])
    photo = Image.fromarray(inputs.filmed(portrait, (3024, 4032), 0))
    photo.save(folder / "12-megapixel.jpg")
    fast = {"preset": "ultrafast"}
    pillow_heif.from_pillow(photo).save(folder / "12-megapixel.heic", enc_params=fast)
    frames = [inputs.filmed(portrait, (2160, 3840), step) for step in range(12)]
    hdr = {
        "x265-params": "transfer=arib-std-b67:colorprim=bt2020:log-level=none",
        **fast,
    }
    for count in (24, 240):
        video = (frames[step % 12] for step in range(count))
        path = folder / f"4K-HDR-{count}-frames.mp4"
        write_video(path, list(video), "libx265", pixels="yuv420p10le", **hdr)
    detector = Detector("ready-small", threshold=1e9)
    for path in sorted(folder.iterdir()):
        seconds = median_seconds(partial(detector.score, path), 3)
        print(f"{path.name}: {seconds:.2f} s", flush=True)


def growth(folder):
    """Time three jobs on an input, and on one that is ten times as large."""
    rng = np.random.default_rng(0)
    for count in (20_000, 200_000):
        frames = [(str(number), rng.bytes(256)) for number in range(count)]
        groups = {"train": frames[::2], "eval": frames[1::2]}
        seconds = median_seconds(partial(near_equal, groups), 1)
        print(f"Duplicates among {count} frames: {seconds:.1f} s", flush=True)

    inputs.write_faces(folder / "faces.npy", 8)
    scenes = np.load(folder / "faces.npy")
    scenes[:, 3] = np.pad(np.full((84, 84), 255), 70)
    for copies in (4, 40):
        views = Views(scenes, np.ones(8, int), ["scene"], copies, 0)
        seconds = median_seconds(partial(keep_on_disk, views, False), 1)
        print(f"{len(views)} simulated views: {seconds:.1f} s", flush=True)

    colour, depth = (
        inputs.filmed(np.ascontiguousarray(image), (480, 640), 0)
        for image in inputs.portraits(1)[0]
    )
    for count in (60, 600):
        path = write_recording(
            folder / f"{count}.db3", [colour] * count, [depth] * count
        )
        timed(f"A RealSense recording of {count} frames", "score", "ready-small", path)


def grid(folder):
    for name in ("The demo's grid", "The same again"):
        timed(name, "benchmark", "demo", "-o", folder)


def memory(folder):
    inputs.write_faces(folder / "faces.npy", 64)
    job = {"folder": folder, "method": "cmfl", "device": "cpu", "repeats": 1}
    measure("score", "plain", count=1, **job)  # It saves the starting weights.
    peak = measure("train", "ours", count=64, epochs=20, batch_size=64, **job)["bytes"]
    print(f"CMFL, 20 steps at a batch of 64: {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[section](Path(scratch))
