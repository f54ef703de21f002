"""Carrying out a plan: each face cropped once, each model trained once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from functools import partial

from bob.pipelines import Sample
from tqdm import tqdm

from bob_fas_cmfl.captures.capture import Capture
from bob_fas_cmfl.errors import ClusterError
from bob_fas_cmfl.experiments.fingerprints import is_ours, steps_key
from bob_fas_cmfl.experiments.model_cache import CachedModel
from bob_fas_cmfl.experiments.pipeline import PadPipeline
from bob_fas_cmfl.experiments.plan import Cell, Plan
from bob_fas_cmfl.experiments.workplace import Workplace
from bob_fas_cmfl.progress import progress_bar, say

_MAX_SIDE_BY_SIDE = 128


def carry_out(plan: Plan, workplace: Workplace) -> None:
    """Run every cell that remains. One that fails keeps its reason."""
    jobs = plan.jobs()
    cells = [cell for job in jobs for cell in job]
    _crop_all(cells, workplace)
    with progress_bar("Runs", len(cells), "run", main=True) as bar:
        tasks = [partial(_run_job, job, plan, workplace, bar) for job in jobs]
        if workplace.scheduler.is_cluster:
            _side_by_side(tasks)
        else:  # Each training uses this whole machine.
            for task in tasks:
                task()


def _crop_all(cells: Sequence[Cell], workplace: Workplace) -> None:
    """Fill the cache first, or cells that run side by side would each crop a face."""
    wanted: dict[str, tuple[PadPipeline, dict[object, Sample]]] = {}
    seen = set()
    for experiment in (cell.experiment for cell in cells if cell.experiment):
        pipeline = experiment.pipeline
        if not isinstance(pipeline, PadPipeline):
            continue
        steps = pipeline.preprocessing().values()
        if not all(map(is_ours, steps)):
            continue
        kind = steps_key(steps)
        _, samples = wanted.setdefault(kind, (pipeline, {}))
        role = (kind, id(experiment.task), pipeline.classifier().one_class)
        if role in seen:
            continue
        seen.add(role)
        scored = (sample for group in experiment.scored.values() for sample in group)
        for sample in (*pipeline.lesson(experiment.training), *scored):
            capture = vars(sample).get("data")
            if isinstance(capture, Capture) and capture.source.reproducible:
                samples[repr(capture.source), capture.frame_count] = sample
    for pipeline, samples in wanted.values():
        try:
            cropping = pipeline.cropping(workplace.cache)
            workplace.crop(cropping, list(samples.values()), "Crop")
        except ClusterError:
            raise
        except Exception:  # The cells that it concerns meet it again.
            continue


def _run_job(
    cells: Sequence[Cell], plan: Plan, workplace: Workplace, bar: tqdm
) -> None:
    """Run cells that share a model: the first trains it, and the cache passes it on."""
    models: set[CachedModel] = set()
    for cell in cells:
        with cell.failing_alone():
            models.update(_run_cell(cell, plan, workplace))
        if cell.failure:
            say(f"{cell.name} failed: {cell.failure}")
        bar.update()
    if not any(cell.failure for cell in cells):
        for model in models:
            model.delete()


def _run_cell(cell: Cell, plan: Plan, workplace: Workplace) -> list[CachedModel]:
    """Return the cell's model in the cache, if it has one."""
    # Letting go of the experiment lets go of its network.
    experiment, cell.experiment = cell.experiment, None
    assert experiment is not None
    experiment.run(cell.folder, workplace, plan.keep_weights, cell.fingerprint)
    if not isinstance(experiment.pipeline, PadPipeline):
        return []
    return list(filter(None, [experiment.pipeline.classifier_.model]))


def _side_by_side(tasks: Sequence[Callable[[], None]]) -> None:
    """Give each task a thread, which only waits for the cluster."""
    pool = ThreadPoolExecutor(_MAX_SIDE_BY_SIDE)
    try:
        futures = [pool.submit(copy_context().run, task) for task in tasks]
        for future in as_completed(futures):
            future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
