"""What the words in a manifest's cells mean."""

import re
import unicodedata
from difflib import get_close_matches
from functools import lru_cache

from bob_fas_cmfl.errors import PadError, unknown_name

_BONA_FIDE = ("bonafide", "real", "live", "genuine", "authentic")
_NO_ATTACK = ("", "none", "null", "na", "nan", "noattack", "notanattack", "nonattack")
_FILLER = ("face", "faces", "person", "access", "sample", "presentation")
# Idiap's lists have 1 for an attack, and most training code has 1 for bona fide.
_EITHER = re.compile(r"[+-]?[01]([.,]0+)?|true|false|yes|no|y|n|positive|negative")
GROUPS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "devel", "development"], "dev"),
    **dict.fromkeys(["val", "valid", "validation"], "dev"),
    **dict.fromkeys(["eval", "evaluation", "test", "testing"], "eval"),
}


def fold(text: str) -> str:
    """Return one spelling for all that differ in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


@lru_cache(maxsize=4096)
def attack_type(cell: str) -> str:
    """Return the type in lower case, or ``""`` for bona fide. Refuse what is vague."""
    text = fold(cell)
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"bona[\W_]+fide", "bonafide", text))
    core = "".join(word for word in words if word not in _FILLER)
    if core in _BONA_FIDE or ("".join(words) in _NO_ATTACK and "?" not in text):
        return ""
    if (
        _EITHER.fullmatch(text)
        or not words
        or any(word in _BONA_FIDE for word in words)
        or get_close_matches(core, _BONA_FIDE, cutoff=0.82)
    ):
        raise PadError(
            f"the attack_type {cell!r} could mean bona fide or an attack. Leave the "
            "cell empty for bona fide, and name an attack by its kind, such as 'print'."
        )
    return text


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
