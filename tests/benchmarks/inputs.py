"""What the benchmark reads: real faces where ``shared`` has them, else drawn ones."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

SHARED = Path(__file__).parents[3] / "shared" / "data"
SIZES = {"1080p": (1080, 1920), "VGA": (480, 640)}
VIDEO_FRAMES, CHOSEN_FRAMES = 60, 10


def has_real_faces():
    return (SHARED / "rap3df").is_dir()


def portraits(count):
    """Return colour and depth images, each of another person as far as possible."""
    if not has_real_faces():
        from bob_fas_cmfl.databases.drawn_faces import DrawnCapture

        frames = (next(DrawnCapture(i, 0).read([0])) for i in range(count))
        return [(frame.images["rgb"], frame.images["depth"]) for frame in frames]
    with open(SHARED / "rap3df" / "manifest.csv") as file:
        rows = list(csv.DictReader(file))
    first = list({row["subject"]: row for row in reversed(rows)}.values())
    return [
        (
            cv2.imread(str(SHARED / "rap3df" / row["filename"]))[..., ::-1],
            cv2.imread(str(SHARED / "rap3df" / row["depth"]), cv2.IMREAD_UNCHANGED),
        )
        for row in [*first, *rows][:count]
    ]


def as_attack(colour):
    """Simulate one, so that training has two classes."""
    return (0.5 * colour + 0.4 * colour.mean(axis=2, keepdims=True)).astype(np.uint8)


def write_faces(path, count):
    """Write N x 4 x 224 x 224. The even ones are simulated attacks."""
    faces = []
    for position, (colour, depth) in enumerate(portraits(count)):
        scaled = (127 + 2 * (depth - np.median(depth))).clip(0, 255).astype(np.uint8)
        image = np.dstack([colour if position % 2 else as_attack(colour), scaled])
        faces.append(cv2.resize(image, (224, 224)).transpose(2, 0, 1))
    np.save(path, faces)


def write_photos(folder, count):
    """Write a manifest of photos, four to a subject. Half are simulated attacks."""
    from helpers import write_rows

    folder.mkdir()
    rows = [["filename", "subject", "attack_type"]]
    for number, (colour, _) in enumerate(portraits(count)):
        photo = colour.copy() if number % 2 else as_attack(colour)
        photo[0, 0, :2] = divmod(number, 256)  # Equal files would be refused.
        cv2.imwrite(str(folder / f"{number}.png"), photo[..., ::-1])
        rows.append([f"{number}.png", number // 4, "" if number % 2 else "simulated"])
    return write_rows(folder / "photos.csv", rows)


def write_vgg(path):
    """Write random weights, which every seed then shares as it would real ones."""
    from safetensors.torch import save_file

    from bob_fas_cmfl.networks.vgg import VGG16

    save_file(VGG16(7, False).layers.state_dict(), path)
    return path


def filmed(image, size, step):
    """Return a frame in which the portrait fills the height, and sways a little."""
    height, width = size
    scale = 0.9 * height / len(image)
    left = (width - scale * image.shape[1]) / 2 + width / 40 * np.sin(step / 9)
    warp = np.array([[scale, 0, left], [0, scale, height / 20]])
    return cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)


def write_videos(folder, size, count):
    """Write H.264 videos with their depth, and a manifest with three equal groups."""
    from helpers import write_rows, write_video

    folder.mkdir()

    def write(number, portrait):
        colour, depth = portrait
        colour = np.ascontiguousarray(colour) if number % 2 else as_attack(colour)
        frames = [filmed(colour, size, step) for step in range(VIDEO_FRAMES)]
        write_video(folder / f"{number}.mp4", frames, preset="veryfast")
        # Only the chosen frames are written, which leaves the file sparse.
        shape, stride = (VIDEO_FRAMES, *size), VIDEO_FRAMES // CHOSEN_FRAMES
        depths = np.lib.format.open_memmap(folder / f"{number}.npy", "w+", "u2", shape)
        for step in range(stride // 2, VIDEO_FRAMES, stride):
            depths[step] = filmed(depth, size, step)
        group = ("train", "dev", "eval")[3 * number // count]
        attack = "" if number % 2 else "simulated"
        return [f"{number}.mp4", f"{number}.npy", number, attack, group]

    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(write, range(count), portraits(count)))
    header = ["filename", "depth", "subject", "attack_type", "group"]
    write_rows(folder / "videos.csv", [header, *rows])
