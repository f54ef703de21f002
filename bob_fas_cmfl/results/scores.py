"""Scored samples -> the tables that score files hold."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from bob.pipelines import Sample

from bob_fas_cmfl.databases.base import POOLED, must_pool
from bob_fas_cmfl.util.files import as_text_cell

_NOT_COLUMNS = ("data", "subject", "key", "annotations")
_NUMBER = re.compile(r"[+-]?[\d.,]*")


def score_table(scored: Sequence[Sample], listed: Sequence[Sample]) -> pd.DataFrame:
    """Return Bob's columns, with a ``nan`` row for each sample that was dropped."""
    rows = [_row(sample, sample.data) for sample in scored]
    present = {row["video_key"] for row in rows}
    rows += [_row(sample, None) for sample in listed if sample.key not in present]
    table = pd.DataFrame(rows)
    # Bob's multi-metrics matches the types of its folds by their order in the files.
    if not table.pai[table.pai != ""].drop_duplicates().is_monotonic_increasing:
        table = table.sort_values("pai", kind="stable", ignore_index=True)
    unexplained = table.score.isna() & table.failure.isna()
    table.loc[unexplained, "failure"] = "the pipeline gave no score"
    return table


def _row(sample: Sample, score: Any) -> dict[str, Any]:
    # `vars`, because a delayed attribute would be loaded by any other access.
    details = {
        name: value
        for name, value in vars(sample).items()
        if not name.startswith("_")
        and name not in _NOT_COLUMNS
        and isinstance(value, str | int | float | np.generic)
    }
    pai = details.get("pai") or sample.attack_type or ""
    own = {
        "claimed_id": sample.subject,
        "test_label": sample.key,
        "is_bonafide": bool(sample.is_bonafide),
        "attack_type": pai,
        # Of two probabilities, the second is that of bona fide.
        "score": np.nan if score is None else float(np.ravel(score)[-1]),
        "pai": pai,
        "video_key": details.get("video_key", sample.key),
        "frame_id": details.get("frame_id", 0),
        "failure": details.get("failure") or None,
    }
    return {**own, **{name: _as_text(v) for name, v in details.items()}, **own}


def _as_text(value: Any) -> Any:
    """Keep a manifest's cell from running as a formula. Numbers stay numbers."""
    is_text = isinstance(value, str) and not _NUMBER.fullmatch(value)
    return as_text_cell(value) if is_text else value


def scored_types(table: pd.DataFrame) -> set[str]:
    """Return the attack types that have at least one score."""
    return set(table.pai[table.score.notna()]) - {""}


def has_unscored_type(table: pd.DataFrame) -> bool:
    """Say whether all frames of some attack type failed."""
    return scored_types(table) != set(table.pai) - {""}


def pool_if_needed(tables: Mapping[str, pd.DataFrame]) -> bool:
    """Give all attacks one ``attack_type`` where Bob's commands would crash.

    They do if dev has a type that eval lacks, or a type has nothing but ``nan``.
    """
    dev, evaluation = (
        scored_types(tables[group]) if group in tables else set()
        for group in ("dev", "eval")
    )
    needed = must_pool(dev, evaluation) or any(map(has_unscored_type, tables.values()))
    for table in tables.values() if needed else ():
        table.loc[~table.is_bonafide, "attack_type"] = POOLED
    return needed


def failure_table(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return a line for each failed frame of each group."""
    names = {"video_key": "filename", "claimed_id": "subject", "pai": "attack_type"}
    columns = ["group", "video_key", "frame_id", "claimed_id", "pai", "failure"]
    failed = [
        table[table.failure.notna()].assign(group=group)[columns]
        for group, table in tables.items()
    ]
    renamed = {**names, "frame_id": "frame", "failure": "reason"}
    return pd.concat(failed).rename(columns=renamed)
