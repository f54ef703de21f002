"""Running a pipeline that was written for Bob alone, on Bob's own wrappers."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from time import perf_counter

from bob.pipelines import DaskWrapper, Sample, is_pipeline_wrapped, wrap
from dask.bag import Bag

from bob_fas_cmfl.databases.base import Samples
from bob_fas_cmfl.experiments.outcome import Outcome
from bob_fas_cmfl.experiments.runner import Groups, Runner, Scored
from bob_fas_cmfl.experiments.scheduling import AUTO
from bob_fas_cmfl.experiments.workplace import Workplace


class ForeignRunner(Runner):
    """Nothing tells when such a pipeline's checkpoints are stale.

    So they last for one run. They still keep its features out of memory.
    """

    def fit_and_score(
        self, training: Samples, groups: Groups, workplace: Workplace
    ) -> Scored:
        pipeline, scheduler = self.pipeline, workplace.scheduler
        # Nothing says that its steps can share a process between threads.
        client = "single-threaded" if scheduler.client == AUTO else scheduler.client
        keys = [str(s.key) for samples in (training, *groups.values()) for s in samples]
        # Bob uses keys as paths, and refuses those that might leave its folder.
        keys_are_paths = not any(key.startswith("/") or ".." in key for key in keys)
        with ExitStack() as stack:
            if not any(is_pipeline_wrapped(pipeline, DaskWrapper)):
                if workplace.cache and keys_are_paths:
                    scratch = tempfile.TemporaryDirectory(dir=scheduler.scratch)
                    folder = stack.enter_context(scratch)
                    wrap(
                        ["checkpoint"], pipeline, features_dir=folder, model_path=folder
                    )
                if client is not None:
                    wrap(["dask"], pipeline, partition_size=scheduler.partition_size)

            start = perf_counter()
            pipeline.fit(training)
            scored, timings = {}, {"train": perf_counter() - start}
            for group, samples in groups.items():
                start = perf_counter()
                result = getattr(pipeline, self.method)(samples)
                if isinstance(result, Bag):
                    result = result.map(_loaded).compute(scheduler=client)
                scored[group] = [_loaded(sample) for sample in result]
                timings[f"score {group}"] = perf_counter() - start
        return scored, timings

    def save_model(self, outcome: Outcome, frame_counts: Sequence[int]) -> str:
        return "the pipeline is not a PadPipeline"


def _loaded(sample: Sample) -> Sample:
    return Sample(sample.data, **{k: v for k, v in vars(sample).items() if k != "data"})
