"""A folder with a subfolder for each class, in place of a manifest."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from bob_fas_cmfl.captures.folders import files_under
from bob_fas_cmfl.captures.formats import is_photo_or_video
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR
from bob_fas_cmfl.databases import labels
from bob_fas_cmfl.databases.likeness import likely_subjects
from bob_fas_cmfl.databases.manifest import Manifest
from bob_fas_cmfl.databases.rows import ManifestRow
from bob_fas_cmfl.errors import PadError, first_few
from bob_fas_cmfl.util.progress import say

_LAYOUT = "Put the captures into subfolders such as real/ and fake/, or print/."


class ClassFolders(Manifest):
    """A folder with ``real/``, and with ``fake/`` or a subfolder for each attack type.

    It names no subjects, so captures that look alike stand in for them. Subfolders of
    ``real/`` are taken for people, and so are those of the same names under an attack.
    """

    @cached_property
    def rows(self) -> list[ManifestRow]:
        """A row for each photo and video."""
        files, kinds = zip(*self._labelled_files(), strict=True)
        owners = [labels.fold(file.parts[1]) * (len(file.parts) > 2) for file in files]
        people = {name for name, kind in zip(owners, kinds, strict=True) if not kind}
        paths = [{COLOUR: self.path.absolute() / file} for file in files]
        hints = [name * (name in people) for name in owners]
        sets = likely_subjects(list(map(Recording, paths)), hints)
        say(
            f"{self.path} names no subjects, so its captures were sorted into "
            f"{len(set(sets))} sets that stand in for them, by their folders, colours "
            "and picture sizes. One person can still end up in two sets. "
            "For a split that cannot leak, write a manifest with a subject column."
        )
        return [
            ManifestRow(
                n, name, name, own, f"set {number}", kind, "", None, {"folder": folder}
            )
            for n, (file, own, number, kind) in enumerate(
                zip(files, paths, sets, kinds, strict=True), 1
            )
            for name, folder in [(file.as_posix(), file.parent.as_posix())]
        ]

    def _labelled_files(self) -> Iterator[tuple[Path, str]]:
        found = map(Path, files_under(self.path))
        files = [f.relative_to(self.path) for f in found if is_photo_or_video(f)]
        if loose := [str(file) for file in files if len(file.parts) < 2]:
            raise PadError(
                f"{self.path} has captures without a class:\n{first_few(loose)}\n"
                + _LAYOUT
            )
        kinds = {name: self._class_of(name) for name in {f.parts[0] for f in files}}
        if all(kinds.values()):
            raise PadError(f"{self.path} has no bona fide captures. {_LAYOUT}")
        return ((file, kinds[file.parts[0]]) for file in files)

    def _class_of(self, name: str) -> str:
        if labels.fold(name) in labels.GROUPS:
            raise PadError(
                f"{self.path / name} seems to be a group, not a class. Give one "
                "group's folder at a time. A run takes the folder for training with "
                "--train-on."
            )
        try:
            return labels.attack_type(name)
        except PadError as error:
            raise PadError(
                f"The folder {self.path / name} could mean bona fide or an attack. "
                "Call it real, or name it after its attack, such as print."
            ) from error
