"""Generated downloads, with the datasets' real names and layouts."""

import json
import os

import cv2
import h5py
import numpy as np
import pandas as pd

from helpers import draw, shared, write_video

WMCA_TOP = "WMCA_preprocessed_{0}/WMCA/preprocessed-face-station_{0}/face-station"
# A bona fide recording and an attack, for a client of each group.
WMCA_NAMES = [
    f"01.02.18/{client}_01_{kind}"
    for client in ("002", "003", "001")
    for kind in ("000_0_00", "000_0_01", "037_3_04", "037_3_02")
]
HQ_NAMES = [
    f"01.03.19/1_01_{client}_{kind}-241b2419"
    for client in ("0001", "0014", "0003")
    for kind in ("0000_00_00_000", "0000_00_01_000", "0006_04_00_007", "0006_04_01_007")
]
REPLAY = "{0}/real/client{1}_session01_webcam_authenticate_adverse_1.mov"
REPLAY_ATTACK = (
    "{0}/attack/hand/attack_print_client{1}_session01_highdef_photo_adverse.mov"
)
VIDEOS = {
    "rose-youtu": [
        f"{n}/{label}_NT_5s_g_E_{n}_1.mp4" for n in (2, 11, 13) for label in ("G", "Vl")
    ],
    "msu-mfsd": [
        name.format(n)
        for n in ("002", "053", "001")
        for name in (
            "scene01/real/real_client{}_laptop_SD_scene01.mov",
            "scene01/attack/attack_client{}_android_SD_ipad_video_scene01.mp4",
        )
    ],
    "casia-mfsd": [
        f"{folder}/{video}.avi"
        for folder in ("train_release/1", "train_release/16", "test_release/1")
        for video in ("1", "HR_4")
    ],
    "idiap-replay-attack": [
        name.format(*person)
        for person in (("train", "001"), ("devel", "003"), ("test", "009"))
        for name in (REPLAY, REPLAY_ATTACK)
    ],
    "oulu": [
        f"{person}_{access}.avi"
        for person in ("Train_files/1_1_01", "Dev_files/1_1_21", "Test_files/1_3_36")
        for access in (1, 4)
    ],
}
# Colour x, y and depth x, y of the calibrations for these dates.
WMCA_MARKERS = [(363.3, 598.7, 189.3, 216.9), (700.7, 605.8, 302.8, 218.3),
                (362.6, 1076.5, 188.1, 377.8), (695, 1075.5, 302.2, 377.3)]  # fmt: skip
HQ_MARKERS = [(896.0, 756.5, 780.0, 184.5), (907.7, 1378.2, 786.7, 405.6),
              (376.5, 763.4, 596.5, 185.5), (389.9, 1396.4, 602.4, 411.5)]  # fmt: skip


def official(name):
    path = shared(f"reference/protocols/{name}.csv")
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def place(root, names, template=None):
    """Create files: empty ones, or hard links to one template."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(template, root / name) if template else (root / name).touch()
    return root


def write_container(path, frames, kind):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        if kind == "current":
            file["data"], file["indices"] = (
                np.stack(list(frames.values())),
                list(frames),
            )
        else:
            file.create_group("FrameIndexes")
            for number, planes in frames.items():
                file[f"Frame_{number}/array"] = planes
    return path


def crops(planes, side=32, numbers=(3, 12)):
    random = np.random.default_rng(planes)
    return {n: random.integers(0, 256, (planes, side, side), "u1") for n in numbers}


def write_raw(path, dataset):
    """Write two frames at full size, with the face where the calibration expects it."""
    is_hq = dataset == "hq-wmca"
    markers = np.float32(HQ_MARKERS if is_hq else WMCA_MARKERS)
    size, depth_size = (
        ((1200, 1920), (1280, 720)) if is_hq else ((1080, 1920), (480, 640))
    )
    colour, depth = draw()
    enlarge = np.array([[5.0, 0, 300], [0, 5, 600], [0, 0, 1]])
    to_depth = (
        cv2.getPerspectiveTransform(markers[:, :2].copy(), markers[:, 2:].copy())
        @ enlarge
    )
    bgr = np.stack([cv2.warpPerspective(colour[..., ::-1], enlarge, size)] * 2)
    depths = np.stack([cv2.warpPerspective(depth, to_depth, depth_size)] * 2)
    if is_hq:
        streams = {
            "BASLER_BGR": bgr.transpose(0, 3, 1, 2),
            "REALSENSE_D415_DEPTH": depths[:, None],
        }
    else:
        streams = {"intelsr300_bgr": bgr, "intelsr300_depth": depths}
    with h5py.File(path, "w") as file:
        for name, frames in streams.items():
            file[name] = frames
            file[name].attrs["timestamps"] = np.bytes_(json.dumps([100, 133]))
    return path


def write_release(root, form, names=None):
    """Write one release form of WMCA or HQ-WMCA under ``root``."""
    dataset, _, kind = form.partition(" ")
    names = names or (WMCA_NAMES if dataset == "wmca" else HQ_NAMES)
    root.mkdir(parents=True, exist_ok=True)
    template = root / f"template {form}"
    if kind == "raw":
        write_raw(template, dataset)
        paths = [f"face-station/{name}.h5" for name in names]
    elif kind == "videos":
        template = write_video(root / "template.mov", [draw()[0]] * 3)
        paths = [f"HQ-WMCA-RGB/Bonafide/{name[9:]}.mov" for name in names]
    elif kind == "RGB-D":
        write_container(template, crops(4, 224), "current")
        paths = [f"preprocessed/{name}.h5" for name in names]
    elif kind == "SWIR":
        write_container(template, crops(43), "old")
        paths = [f"MCCNN-128/preprocessed/face-station/{name}.hdf5" for name in names]
    else:
        write_container(template, crops(3 if kind == "RGB" else 4), "old")
        paths = [f"{WMCA_TOP.format(kind)}/{name}.hdf5" for name in names]
    return place(root, paths, template)
