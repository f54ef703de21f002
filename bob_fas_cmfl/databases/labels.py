"""What the words in a manifest's cells mean."""

import re
import unicodedata
from difflib import get_close_matches
from functools import lru_cache

from bob_fas_cmfl.errors import PadError, unknown_name

_BONA_FIDE = ("bonafide", "real", "live", "genuine", "authentic")
_NOTHING = ("none", "null", "na", "nan", "notapplicable")
_ANY_ATTACK = r"(presentation)?attacks?|spoof(ed|ing)?|fake|impost[eo]r|fraud|pai?"
_NEGATION = r"no|not|non|without|un"
_NEGATED_ATTACK = re.compile(
    rf"({_NEGATION})(an?)?({_ANY_ATTACK})|({_ANY_ATTACK})(free|none)"
)
_FILLER = ("face", "faces", "person", "access", "sample", "presentation")
# Idiap's lists have 1 for an attack, and most training code has 1 for bona fide.
# Spreadsheets write TRUE and FALSE in their user's language.
_YES_OR_NO = re.compile(
    r"[+-]?[01]([.,]0+)?%?|[yntf]|true|false|yes|no|pos(itive)?|neg(ative)?|ja|nein|"
    r"oui|non|s[ií]|wahr|falsch|vrai|faux|verdader[oa]|verdadeiro|vero|falso|prawda|"
    r"fałsz|waar|onwaar|истина|ложь"
)
# People write these for a real face, for the row above, or for a label still to come.
_UNCLEAR = re.compile(
    r"normal|natural|original|orig|actual|regular|human|alive|living|liveness|legit|"
    r"legitimate|valid|benign|clean|good|ok|okay|pass|accept(ed)?|client|user|bf|bona|"
    r"gen|nil|nothing|empty|blank|echt|reel|reale|vivo|vivant|真人|活体|"
    r"ditto|idem|same|(sameas|as|see)above|"
    r"unknown|unlabell?ed|unsure|missing|tbd|todo|undefined"
)
# A failed formula in any language, or a formula that was saved in place of its value.
_FAILED_FORMULA = re.compile(
    r"#+|#(N/[ADB]|NV|\u041d/\u0414|GETTING_DATA|\S+[!?])|"
    r"Err:\d+|=[A-Z.]*[(\"$]\S.*|=[A-Z]+\d+"
)
_DASHES = r"[-\u2010-\u2015\u2212]*"
_DATE = re.compile(r"\d{4}-\d\d-\d\d( 00:00:00)?|\d\d?[/.]\d\d?[/.]\d{2,4}")
GROUPS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "devel", "development"], "dev"),
    **dict.fromkeys(["val", "valid", "validation"], "dev"),
    **dict.fromkeys(["eval", "evaluation", "test", "testing"], "eval"),
}


def fold(text: str) -> str:
    """Return one spelling for all that differ in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def check_cell(column: str, cell: str) -> None:
    """Refuse a spreadsheet's error, which stands where a value should be."""
    if cell[:1] in "#=E" and _FAILED_FORMULA.fullmatch(cell):
        remedy = {
            "#MERGED!": "is merged with the cell to its left. Unmerge them.",
            "#UNCALCULATED!": "is a formula without a stored result. Open the file in "
            "a spreadsheet program, and save it again.",
        }.get(cell, f"is {cell!r}, which is a formula or its error. Type the value.")
        raise PadError(f"the {column} {remedy}")


@lru_cache(maxsize=4096)
def attack_type(cell: str) -> str:
    """Return the type in lower case, or ``""`` for bona fide. Refuse what is vague."""
    text = fold(cell)
    words = _words(text)
    core = "".join(word for word in words if word not in _FILLER)
    if re.fullmatch(_DASHES, text) or (
        "?" not in text
        and (core in (*_BONA_FIDE, *_NOTHING) or _NEGATED_ATTACK.fullmatch(core))
    ):
        return ""
    if (
        not core
        or "?" in text
        or is_yes_or_no(text)
        or _DATE.fullmatch(text)
        or _UNCLEAR.fullmatch(core.rstrip("0123456789"))
        or _NEGATED_ATTACK.fullmatch(core.rstrip("0123456789"))
        or (len(words) == 2 and re.fullmatch(_NEGATION, words[0]))
        or any(word in (*_BONA_FIDE, "none") for word in words)
        or get_close_matches(core, _BONA_FIDE, cutoff=0.82)
    ):
        raise PadError(
            f"the attack_type {cell!r} could mean bona fide or an attack. Leave the "
            "cell empty for bona fide, and name an attack by its kind, such as 'print'."
        )
    return text


@lru_cache(maxsize=4096)
def says_bona_fide(cell: str) -> bool | None:
    """Return the class that a cell names outright, or ``None`` if it names none."""
    core = "".join(word for word in _words(fold(cell)) if word not in _FILLER)
    if core in _BONA_FIDE or _NEGATED_ATTACK.fullmatch(core):
        return True
    return False if re.fullmatch(f"{_ANY_ATTACK}|print|replay", core) else None


def is_yes_or_no(cell: str) -> bool:
    """Say whether a cell is a truth value, such as ``1`` or ``False``."""
    return bool(_YES_OR_NO.fullmatch(fold(cell)))


def _words(text: str) -> list[str]:
    joined = re.sub(r"bona[\W_]+fide", "bonafide", _without_accents(text))
    return re.findall(r"[^\W\d_]+|\d+", joined)


def _without_accents(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


@lru_cache(maxsize=4096)
def person(subject: str) -> tuple[str, ...]:
    """Return what all spellings of one name share, such as ``P-07`` and ``p7``."""
    plain = re.sub(r"(?<=\d)[.,]0+$", "", _without_accents(fold(subject)))
    parts = re.findall(r"\d+|[^\d\s_.,;:'\"#/\\()-]+", plain)
    numbers = (part.lstrip("0") for part in parts if part.isdecimal())
    letters = "".join(part for part in parts if not part.isdecimal())
    shape = "".join("9" if part.isdecimal() else "a" * len(part) for part in parts)
    return (letters, shape, *numbers) if parts else (plain,)


def group(cell: str) -> str:
    """Return ``train``, ``dev`` or ``eval``."""
    if not cell:
        raise PadError(
            "the group is empty. Give every row one, or delete the column to have "
            "the subjects split for you."
        )
    if fold(cell) not in GROUPS:
        raise unknown_name("group", cell, dict.fromkeys(GROUPS.values()))
    return GROUPS[fold(cell)]
