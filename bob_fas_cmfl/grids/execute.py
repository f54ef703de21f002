"""Carrying out a plan: each face cropped once, each model trained once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import torch
from bob.pipelines import Sample
from tqdm import tqdm

from bob_fas_cmfl.cache.keys import steps_key
from bob_fas_cmfl.clusters.local import local_parallel
from bob_fas_cmfl.databases.base import own_capture
from bob_fas_cmfl.errors import ClusterError, PadError
from bob_fas_cmfl.grids.plan import Cell, Plan
from bob_fas_cmfl.grids.results import plan_winners
from bob_fas_cmfl.pipeline.context import Context
from bob_fas_cmfl.pipeline.frames import crop_samples
from bob_fas_cmfl.training.runtime import Runtime
from bob_fas_cmfl.util.progress import progress_bar, say

_MAX_SIDE_BY_SIDE = 128


def carry_out(plan: Plan, context: Context) -> None:
    """Run every cell that remains, and then the winners of any tuning."""
    _run_jobs(plan, context)
    plan_winners(plan)
    if plan.jobs():
        _run_jobs(plan, context)
    if not plan.failures():
        _forget(plan.kept)


def _run_jobs(plan: Plan, context: Context) -> None:
    """Run the planned cells. One that fails keeps its reason."""
    jobs = plan.jobs()
    cells = [cell for job in jobs for cell in job]
    _crop_all(cells, context)
    with progress_bar("Runs", len(cells), "run", main=True) as bar:
        tasks = [partial(_run_job, job, plan, context, bar) for job in jobs]
        if context.executor.is_cluster:
            _side_by_side(tasks, _MAX_SIDE_BY_SIDE)
        elif (gpus := _usable_gpus()) > 1 and len(tasks) > 1:
            with local_parallel(gpus) as trainers, trainers.cluster:
                executor = replace(context.executor, trainers=trainers)
                own = replace(context, executor=executor)
                _side_by_side(
                    [partial(_run_job, j, plan, own, bar) for j in jobs], gpus
                )
        else:  # Each training uses this whole machine.
            for task in tasks:
                task()


def _usable_gpus() -> int:
    on_gpu = Runtime.choose("auto", "float32").device.type == "cuda"
    return torch.cuda.device_count() if on_gpu else 0


def _crop_all(cells: Sequence[Cell], context: Context) -> None:
    """Fill the cache first, or cells that run side by side would each crop a face."""
    wanted: dict[str, tuple[list[Any], dict[object, Sample]]] = {}
    for experiment in (cell.experiment for cell in cells if cell.experiment):
        steps = (
            list(experiment.ours.preprocessing().values()) if experiment.ours else []
        )
        if not (experiment.ours and (key := steps_key(steps))):
            continue
        _, samples = wanted.setdefault(key, (steps, {}))
        training = experiment.ours.classifier().learns_from(experiment.training)
        for sample in chain(training, *experiment.scored.values()):
            if (capture := own_capture(sample)) is not None:
                samples[repr(capture.source), capture.frame_count] = sample
    for steps, samples in wanted.values():
        try:
            crop_samples(steps, list(samples.values()), context, "Crop")
        except ClusterError:
            raise
        except PadError:  # The cells that it concerns meet it again, and fail alone.
            continue


def _run_job(cells: Sequence[Cell], plan: Plan, context: Context, bar: tqdm) -> None:
    """Run cells that share a model: the first trains it, and the cache passes it on."""
    models = []
    for cell in cells:
        # Letting go of the experiment lets go of its network.
        experiment, cell.experiment = cell.experiment, None
        assert experiment is not None
        with cell.failing_alone():
            notes = {"fingerprint": cell.fingerprint, "label": cell.label}
            experiment.run(cell.folder, context, plan.keep_weights, **notes)
            models.append(experiment.ours and experiment.ours.classifier_.model)
        if cell.failure:
            say(f"{cell.name} failed: {cell.failure}")
        bar.update()
    if any(cell.groups == ("dev",) for cell in cells):
        plan.kept += models
    elif not any(cell.failure for cell in cells):
        _forget(models)


def _forget(models: Sequence[Any]) -> None:
    for model in filter(None, models):
        model.cache.forget_model(model.key)


def _side_by_side(tasks: Sequence[Callable[[], None]], count: int) -> None:
    """Run ``count`` tasks at a time, in threads that mostly wait for workers."""
    pool = ThreadPoolExecutor(count)
    try:
        futures = [pool.submit(copy_context().run, task) for task in tasks]
        for future in as_completed(futures):
            future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
