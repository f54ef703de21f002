"""All that adapts to ``bob pad run-pipeline``, and running Bob's own pipelines."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
from bob.pipelines import (
    CheckpointWrapper,
    DaskWrapper,
    Sample,
    ToDaskBag,
    is_pipeline_wrapped,
    wrap,
)
from dask.bag import Bag
from distributed import default_client

from bob_fas_cmfl.cache.store import Cache
from bob_fas_cmfl.pipeline.context import Context
from bob_fas_cmfl.pipeline.executor import AUTO, Executor
from bob_fas_cmfl.results.folder import RunFolder


def without_wrappers(steps: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Return the steps as they were before ``run-pipeline`` wrapped them.

    Its checkpoints ignore parameters and protocol, so they would give old scores.
    """
    plain = []
    for name, step in steps:
        while isinstance(step, DaskWrapper | CheckpointWrapper):
            step = step.estimator
        if not isinstance(step, ToDaskBag):
            plain.append((name, step))
    return plain


def context_of_wrappers(steps: Sequence[tuple[str, Any]]) -> Context:
    """Return the executor and the cache that do the jobs of Bob's wrappers, if any.

    Bob writes its score files over whatever is in its output folder. So a run that
    ``vanilla-pad`` finished there is moved to ``previous/`` first.
    """
    command = click.get_current_context(silent=True)
    if command and command.command.name == "run-pipeline":
        RunFolder(command.params["output"]).set_aside_results()
    executor, cache = Executor(), None
    for _, step in steps:
        if isinstance(step, ToDaskBag):
            executor = Executor(_current_client(), step.partition_size)
        inner = step.estimator if isinstance(step, DaskWrapper) else step
        if isinstance(inner, CheckpointWrapper) and inner.model_path:
            cache = Cache.of_run(Path(inner.model_path).parent)
    return Context(executor, cache)


def _current_client() -> Any:
    try:
        return default_client()
    except ValueError:
        return "single-threaded"


def for_bobs_writer(scored: list[Sample]) -> list[Sample]:
    """Write ``nan`` as text: Bob saves a float NaN as a cell that it cannot read."""
    for sample in scored:
        del sample.crops  # Bob would make it a column.
        for name, value in vars(sample).items():
            if isinstance(value, float) and value != value:
                setattr(sample, name, "nan")
    return scored


def run_bob_pipeline(
    pipeline: Any,
    training: Sequence[Sample],
    groups: Mapping[str, Sequence[Sample]],
    method: str,
    context: Context,
) -> dict[str, list[Sample]]:
    """Fit and score a pipeline of Bob's kind, on Bob's own wrappers.

    Nothing tells when its checkpoints are stale, so they last for one run. They still
    keep its features out of memory.
    """
    executor, scored = context.executor, {}
    # Nothing says that its steps can share a process between threads.
    client = "single-threaded" if executor.client == AUTO else executor.client
    keys = [str(s.key) for samples in (training, *groups.values()) for s in samples]
    # Bob uses keys as paths, and refuses those that might leave its folder.
    keys_are_paths = not any(key.startswith("/") or ".." in key for key in keys)
    with ExitStack() as stack:
        if not any(is_pipeline_wrapped(pipeline, DaskWrapper)):
            if executor.scratch and keys_are_paths:
                place = stack.enter_context(
                    tempfile.TemporaryDirectory(dir=executor.scratch)
                )
                wrap(["checkpoint"], pipeline, features_dir=place, model_path=place)
            if client is not None:
                wrap(["dask"], pipeline, partition_size=executor.partition_size)
        with context.timing("train"):
            pipeline.fit(training)
        for group, samples in groups.items():
            with context.timing(f"score {group}"):
                result = getattr(pipeline, method)(samples)
                if isinstance(result, Bag):
                    result = result.map(_loaded).compute(scheduler=client)
                scored[group] = [_loaded(sample) for sample in result]
    return scored


def _loaded(sample: Sample) -> Sample:
    return Sample(sample.data, **{k: v for k, v in vars(sample).items() if k != "data"})
