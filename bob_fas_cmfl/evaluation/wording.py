"""A run's result in a few plain sentences."""

from collections.abc import Iterator

from bob_fas_cmfl.evaluation.assessment import Assessment, Figures
from bob_fas_cmfl.util.wording import counted

# A threshold has not carried over if a rate on eval is this much, and this many times,
# above that on dev.
_DRIFT, _DRIFT_FACTOR = 0.05, 2


def describe(run: Assessment) -> Iterator[str]:
    """Name the data and the method, and say what went wrong how often."""
    record, table = run.run.record, run.run.tables[run.group]
    data = {
        group: " and ".join(name.removesuffix(":default") for name in names)
        for group, names in record.get("databases", {}).items()
    }
    method = record.get("method") or "the method"
    trained = f" was trained on {data['train']}, and" if "train" in data else ""
    source = f" of {data[run.group]}" if run.group in data else ""
    yield (
        f"{method[0].upper()}{method[1:]}{trained} was measured on the {run.group} "
        f"group{source}: {counted(table.video_key.nunique(), 'capture')} of "
        f"{counted(table.claimed_id.nunique(), 'subject')}."
    )
    frames = run.levels["frame"].figures
    yield from _errors(frames[run.group])
    captures = run.levels["video"].figures[run.group]
    if (undecided := captures.get("undecided/bonafide")) and undecided.estimate.value:
        yield f"{undecided.estimate.value:.0%} of their captures would need a retake."
    if run.group == "eval" and "dev" in frames and isinstance(run.criterion, str):
        yield from _carried_over(frames["dev"], frames["eval"])


def _errors(figures: Figures) -> Iterator[str]:
    by_type = {
        name.removeprefix("apcer/"): figure.estimate.value
        for name, figure in figures.items()
        if name.startswith("apcer/")
    }
    if by_type and (worst := max(by_type.values())):
        name = max(by_type, key=by_type.__getitem__)
        yield f"The attack that passed most was {name}, in {worst:.1%} of its frames."
    elif by_type:
        yield "No attack passed."
    if "bpcer" in figures:
        rate = figures["bpcer"].estimate
        bounds = rate.interval()
        others = (
            " (for other people, {:.0%} to {:.0%})".format(*bounds) if bounds else ""
        )
        yield f"Real people were rejected in {rate.value:.1%} of their frames{others}."


def _carried_over(dev: Figures, evaluation: Figures) -> Iterator[str]:
    words = {"bpcer": "real people rejected", "apcer_pooled": "attacks accepted"}
    pairs = {
        words[name]: (dev[name].estimate.value, evaluation[name].estimate.value)
        for name in words.keys() & dev.keys() & evaluation.keys()
    }
    drifted = [
        f"{what} rose from {before:.1%} on dev to {after:.1%}"
        for what, (before, after) in sorted(pairs.items())
        if after > max(before + _DRIFT, _DRIFT_FACTOR * before)
    ]
    if drifted:
        yield f"The threshold did not carry over: {', and '.join(drifted)}."
    elif pairs:
        yield "The threshold carried over: eval's errors are not far above dev's."
