"""Noticing a manifest's column that is meant as one of ours under another name.

Ignoring such a column would drop a channel, replace the user's split, or take attacks
for bona fide faces. So the name and the cells of every other column are looked at.
"""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from bob_fas_cmfl.captures.calibration import CALIBRATION
from bob_fas_cmfl.databases import labels
from bob_fas_cmfl.databases.finder import FILE_COLUMNS
from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.util.tables import Row

KNOWN = ("subject", "attack_type", "group", CALIBRATION, *FILE_COLUMNS.values())
_EXEMPT = ("note", "comment")
# Samples and score files already use these names.
_TAKEN = re.compile(
    r"key|data|parent|annotations|samples|load|self|crops|failure|flaw|pai|is_bonafide|"
    r"claimed_id|real_id|test_label|video_key|frame_id|score(_.*)?"
)
_CLASS = "attack|spoof|fake|live|real|bona_?fide|genuine"
_NAMES = {
    "attack_type": rf"(is_?)?({_CLASS})(_?(type|kind|label|class))?s?|labels?|class|"
    r"target|pai|liveness|ground_?truth|gt|y",
    "group": r"(data_?)?(split|set|subset|partition)s?|fold|phase|stage|usage|"
    r"(is_)?(train|test)|train_test|group_?(name|id)",
    "subject": r"(subject|person|client|user|participant|identity)s?(_?(id|name|no))?",
}
_CHANNEL_WORDS = {
    CALIBRATION: "calib(ration)?|intrinsics",
    "depth": "depth|disparity|tiefe|profondeur",
    "infrared": "infra_?red|n?ir",
    "thermal": "thermal|thermo|lwir",
}


def refuse_misnamed(rows: Sequence[Row], wanted: Collection[str]) -> None:
    """Refuse a column that stands in for a ``wanted`` one, which the table lacks."""
    columns = rows[0][1]
    lacking = [name for name in wanted if not _is_present(name, rows)]
    for column in _others(columns):
        values = {cells[column] for _, cells in rows} - {""}
        for name in lacking if values else ():
            if _is_meant_as(name, column, values):
                raise PadError(
                    f"is the column {column!r} meant as {name!r}? If so, rename it; if "
                    "not, delete it or start its name with 'note'."
                )


def refuse_contradictions(rows: Sequence[Row], is_attack: Sequence[bool]) -> None:
    """Refuse a second column of labels that disagrees with ``attack_type``."""
    for column in _others(rows[0][1]):
        values = {cells[column] for _, cells in rows} - {""}
        is_named = bool(re.fullmatch(_NAMES["attack_type"], column))
        has_flags = (
            is_named and len(values) == 2 and all(map(labels.is_yes_or_no, values))
        )
        if not (is_named or _names_both_classes(values)):
            continue
        first: dict[object, tuple[object, int]] = {}
        for (number, cells), attack in zip(rows, is_attack, strict=True):
            value = cells[column]
            agrees = labels.says_bona_fide(value) in (None, not attack)
            if has_flags and value:
                agrees = first.setdefault(value, (attack, number))[0] == attack
            if not agrees:
                kind = "an attack" if attack else "bona fide"
                like = f", as in row {first[value][1]}" if has_flags else ""
                raise PadError(
                    f"row {number} has {value!r} in the column {column!r}{like}, but "
                    f"its attack_type makes it {kind}. Make the two columns agree, or "
                    "delete one."
                )


def detail_names(rows: Sequence[Row]) -> dict[str, str]:
    """Return the other columns, each with the name that it has in score files."""
    columns = (c for c in _others(rows[0][1]) if re.fullmatch(r"[^\W_]\w*", c))
    return {c: f"manifest_{c}" if _TAKEN.fullmatch(c) else c for c in columns}


def _others(columns: Collection[str]) -> list[str]:
    return [c for c in columns if c not in KNOWN and not c.startswith(_EXEMPT)]


def _is_present(name: str, rows: Sequence[Row]) -> bool:
    """Count an empty column as absent, except that all rows can be bona fide."""
    if name == "attack_type":
        return name in rows[0][1]
    return any(cells.get(name) for _, cells in rows)


def _is_meant_as(name: str, column: str, values: Collection[str]) -> bool:
    # A column such as "calibrated" is an ordinary one, unless it names files.
    if name != CALIBRATION and get_close_matches(column, [name], cutoff=0.8):
        return True
    if name in _CHANNEL_WORDS:
        word = re.compile(
            rf"(?<![a-z])({_CHANNEL_WORDS[name]})(map|file|path|im\w+)?(?![a-z])"
        )
        are_files = all(re.search(r"[/\\]|\.[a-zA-Z]\w{1,3}$", v) for v in values)
        return are_files and (
            bool(word.search(column)) or all(word.search(v.lower()) for v in values)
        )
    if re.fullmatch(_NAMES.get(name, name), column):
        return True
    if name == "group":
        return all(labels.fold(value) in labels.GROUPS for value in values)
    return name == "attack_type" and any(
        labels.says_bona_fide(value) is not None for value in values
    )


def _names_both_classes(values: Collection[str]) -> bool:
    return len(values) < 100 and {True, False} <= set(
        map(labels.says_bona_fide, values)
    )
