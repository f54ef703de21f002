"""Fusing the scores of several runs, with weights that are fitted on dev."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from bob_fas_cmfl import __version__
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.evaluation.score_files import ScoredRun, head_columns, read_cells
from bob_fas_cmfl.results.folder import RunFolder
from bob_fas_cmfl.results.scores import failure_table, pool_if_needed
from bob_fas_cmfl.results.summary import Summary
from bob_fas_cmfl.util.files import write_for_spreadsheets
from bob_fas_cmfl.util.ownership import is_among


def fuse(paths: Sequence[Path], output: Path, criterion: str | None) -> Summary:
    """Write a run folder. A frame that any run failed on has no score in it."""
    runs = [ScoredRun.read(path) for path in paths]
    if len(runs) < 2 or not all("dev" in run.tables for run in runs):
        raise PadError("Fusing needs two runs or more, each with scores for dev.")
    if is_among(output, paths):
        raise PadError(f"{output} is one of the runs. Fuse them into another folder.")
    groups = [g for g in runs[0].tables if all(g in run.tables for run in runs)]
    tables, scores = zip(*(_aligned(runs, group) for group in groups), strict=True)
    weights, offset = _fit(scores[0], tables[0].is_bonafide.to_numpy())
    fused = {}
    for group, table, own in zip(groups, tables, scores, strict=True):
        failure = np.where(np.isfinite(own).all(axis=1), None, "a run has no score")  # type: ignore[call-overload]
        score = np.where(pd.isna(failure), own @ weights + offset, np.nan)
        fused[group] = table.assign(score=score, failure=failure)
    pooled, failures, folder = (
        pool_if_needed(fused),
        failure_table(fused),
        RunFolder(output),
    )
    summary = Summary(folder, fused, failures, criterion, pooled)
    with folder.occupied():
        folder.start([])
        for group, table in fused.items():
            folder.write_scores(group, table.drop(columns="failure"))
        write_for_spreadsheets(folder.failures, failures, folder.receipt)
        databases = runs[0].record.get("databases", {})
        record = {
            "command": [Path(sys.argv[0]).name, *sys.argv[1:]],
            "databases": {g: databases[g] for g in groups if g in databases},
            "method": f"the fusion of {len(runs)} runs",
            "weights": dict(zip(map(str, paths), weights.tolist(), strict=True)),
            "offset": offset,
            "versions": {"bob_fas_cmfl": __version__},
        }
        folder.write_record({**record, **summary.record()})
    return summary


def _aligned(runs: Sequence[ScoredRun], group: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the first run's rows, and frames x runs of scores in their order."""
    cells = [read_cells(run.files[group]) for run in runs]
    first, columns = runs[0].tables[group], []
    for run, own in zip(runs, cells, strict=True):
        table = run.tables[group].set_index(own.test_label)
        order = (
            table.index.get_indexer(cells[0].test_label)
            if table.index.is_unique
            else [-1]
        )
        is_same = len(table) == len(first) and min(order) >= 0
        if not (
            is_same and np.array_equal(table.is_bonafide.iloc[order], first.is_bonafide)
        ):
            raise PadError(
                f"{run.files[group]} and {runs[0].files[group]} do not list the same "
                "frames, once each. Fuse runs on one database, protocol and seed."
            )
        columns.append(table.score.to_numpy()[order])
    kept = cells[0].drop(columns=list(head_columns(cells[0]).values())).astype(object)
    parsed = {name: first[name].astype(object) for name in ("pai", "video_key")}
    frames = kept.get("frame_id", 0)
    table = kept.assign(is_bonafide=first.is_bonafide, frame_id=frames, **parsed)
    return table.assign(attack_type=table.pai), np.column_stack(columns)


def _fit(scores: np.ndarray, is_bonafide: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a logistic regression's weights, or equal ones if there is no attack."""
    usable = np.isfinite(scores).all(axis=1)
    if is_bonafide[usable].sum() < 2:
        raise PadError("Dev has too few bona fide frames that every run has scored.")
    scaler = StandardScaler().fit(scores[usable])
    weights, offset = np.full(scores.shape[1], 1 / scores.shape[1]), 0.0
    if not is_bonafide[usable].all():
        model = LogisticRegression(class_weight="balanced")
        model.fit(scaler.transform(scores[usable]), is_bonafide[usable])
        weights, offset = model.coef_[0], model.intercept_[0]
    weights = weights / scaler.scale_
    return weights, float(offset - weights @ scaler.mean_)
