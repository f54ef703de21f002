"""Made-up score files."""

import numpy as np
import pandas as pd


def random_scores(seed, subjects=6, frames=4, types=("mask", "print"), digits=1, at=0):
    """Return Bob's columns. Rounding makes ties."""
    random = np.random.default_rng(seed)
    kinds = ["", *types]
    subject, kind, frame = np.indices((subjects, len(kinds), frames)).reshape(3, -1)
    pai = np.array(kinds, dtype=object)[kind]
    person = pd.Series(subject + at).map("{:03}".format)
    video = person + "/" + pd.Series(kind).astype(str)
    offsets = random.normal(0, 0.5, (subjects, len(kinds)))[subject, kind]
    scores = random.normal(np.where(kind, -0.5 * kind, 1.0) + offsets)
    return pd.DataFrame(
        {
            "claimed_id": person,
            "test_label": video + "_" + pd.Series(frame).astype(str),
            "is_bonafide": kind == 0,
            "attack_type": pai,
            "score": scores.round(digits),
            "pai": pai,
            "video_key": video,
            "frame_id": frame,
        }
    )


def write_run(folder, dev=None, evaluation=None, seed=0, **kind):
    folder.mkdir(parents=True, exist_ok=True)
    dev = random_scores(seed, **kind) if dev is None else dev
    if evaluation is None:
        evaluation = random_scores(seed + 1000, at=500_000, **kind)
    for group, table in (("dev", dev), ("eval", evaluation)):
        table.to_csv(folder / f"scores-{group}.csv", index=False, na_rep="nan")
    return folder
