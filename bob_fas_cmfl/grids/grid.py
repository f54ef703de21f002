"""What a benchmark's config says: methods, targets, seeds and the table's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bob_fas_cmfl.errors import PadError, unknown_name
from bob_fas_cmfl.parameters import FLAG, enforce, one_of, optional, several, whole

#: What a table can show, with the label of its rows.
FIGURES = {
    "hter": "HTER %",
    "acer_pooled": "ACER % (pooled)",
    "acer_worst": "ACER % (worst)",
    "apcer_pooled": "APCER % (pooled)",
    "apcer_worst": "APCER % (worst)",
    "bpcer": "BPCER %",
    "auc": "AUC",
    "eer": "EER % on eval",
    "training_time": "Training, s",
    "scoring_time": "Scoring, ms a frame",
}


class Method:
    """A row of a table.

    Parameters
    ----------
    pipeline
        A registered method, a config file, or a trained model, which is only measured.
    head
        The head whose scores count. Rows that differ only in this share their runs.
    **parameters
        As for ``--set``, such as ``classifier__gamma=2``.
    """

    def __init__(self, pipeline: str, head: str | None = None, **parameters: Any):
        self.pipeline = str(pipeline)
        self.head = head
        self.parameters = parameters


@dataclass(frozen=True)
class Target:
    """A column of a table.

    Attributes
    ----------
    database
        ``"NAME[:PROTOCOL]"``, a manifest, a folder of classes or a config file. After a
        manifest, ``:LOO_*`` and ``:LOO_COLUMN=*`` give a column for each value, and
        ``:fold*of5`` gives one column that pools the folds.
    train_on, dev_from
        As the options of ``vanilla-pad``.
    """

    database: str
    train_on: str | Sequence[str] = ()
    dev_from: str = "source"

    def __post_init__(self) -> None:
        enforce({"dev_from": one_of("source", "target")}, self)
        sources = [self.train_on] if isinstance(self.train_on, str) else self.train_on
        object.__setattr__(self, "train_on", tuple(map(str, sources)))
        object.__setattr__(self, "database", str(self.database))


@dataclass
class Grid:
    """A table's runs: each method on each target, with each seed.

    Attributes
    ----------
    title
        The table's caption.
    methods, targets
        By label: a :class:`Method` or :class:`Target`, or just its first argument. A
        list of such names is its own labels.
    seeds
        A cell is the mean over these. They seed training, and never the groups.
    criterion
        How dev sets each threshold, as for ``vanilla-pad``.
    figures
        What to show of eval, per frame: any of ``hter``, ``acer_pooled`` (the same
        number), ``acer_worst``, ``apcer_pooled``, ``apcer_worst``, ``bpcer``, ``auc``
        and ``eer``; and ``training_time`` and ``scoring_time``, without cropping.
    intervals
        Whether a rate has its 95% interval over subjects, and its range over seeds.
    summary
        The last column: ``"mean"`` over the targets, ``"mean-std"`` with their
        population standard deviation, or ``None``.
    published
        By method and figure, a paper's row as printed, with spaces between its cells.
        A single cell is the last column's.
    note
        A sentence under the table.
    deviations
        Whether a cell also has the standard deviation over the seeds.
    maths
        Whether ``$...$`` in a label is maths in the LaTeX table.
    tune
        Whether the methods are candidates. Each is scored on dev alone, and only the
        one with the best first figure is then scored on eval, for each target or fold.

    Examples
    --------
    A config file defines the variable ``grid``, and ``bob pad benchmark`` runs it.

    >>> from bob_fas_cmfl import Grid, Method
    >>> methods = {"Joint": "cmfl", "Colour": Method("cmfl", head="rgb")}
    >>> grid = Grid("Two heads", methods, ["demo:LOO_photo"], seeds=[0, 1, 2])
    """

    title: str
    methods: Any
    targets: Any
    seeds: Sequence[int] = (0,)
    criterion: str | None = None
    figures: Sequence[str] = ("hter", "acer_worst", "auc")
    summary: str | None = "mean"
    published: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    note: str = ""
    intervals: bool = False
    deviations: bool = False
    maths: bool = False
    tune: bool = False

    def __post_init__(self) -> None:
        self.methods = _labelled(self.methods, Method)
        self.targets = _labelled(self.targets, Target)
        if isinstance(self.seeds, range):
            self.seeds = tuple(self.seeds)
        rules = {
            "seeds": several(whole(0)),
            "figures": several(one_of(*FIGURES)),
            **dict.fromkeys(("intervals", "deviations", "maths", "tune"), FLAG),
            "summary": optional(one_of("mean", "mean-std")),
        }
        enforce(rules, self)
        self.seeds = tuple(dict.fromkeys(self.seeds))
        for label, rows in self.published.items():
            if label not in self.methods:
                raise unknown_name("method in published", label, self.methods)
            for figure in rows:
                self.published_row(label, figure)

    def published_row(self, label: str, figure: str) -> list[str] | None:
        """Return a paper's cells, with an empty one for each that it does not give."""
        if (row := self.published.get(label, {}).get(figure)) is None:
            return None
        if figure not in self.figures:
            raise unknown_name("figure in published", figure, self.figures)
        cells, width = str(row).split(), len(self.targets) + bool(self.summary)
        if len(cells) in (len(self.targets), width):
            return cells + [""] * (width - len(cells))
        if len(cells) == 1 and self.summary:
            return [""] * len(self.targets) + cells
        raise PadError(
            f"The published {figure} of {label} has {len(cells)} cells, for "
            f"{len(self.targets)} targets. Give one for each."
        )

    def with_methods(self, names: Sequence[str]) -> "Grid":
        """Return only the rows with these labels or pipelines, adding any it lacks."""
        methods: dict[str, Method] = {}
        for name in names:
            methods |= {
                label: method
                for label, method in self.methods.items()
                if name in (label, method.pipeline)
            } or {name: Method(name)}
        published = {k: rows for k, rows in self.published.items() if k in methods}
        return replace(self, methods=methods, published=published)


def _labelled(entries: Any, kind: type) -> dict[str, Any]:
    if isinstance(entries, list | tuple) and all(isinstance(e, str) for e in entries):
        entries = {name: name for name in entries}
    if not (
        isinstance(entries, Mapping)
        and entries
        and all(isinstance(entry, str | kind) for entry in entries.values())
    ):
        raise PadError(
            f"A grid's {kind.__name__.lower()}s are a list of names, or a dict from "
            f"labels to names or {kind.__name__} objects, not {entries!r}."
        )
    return {
        str(label): entry if isinstance(entry, kind) else kind(entry)
        for label, entry in entries.items()
    }
