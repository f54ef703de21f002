"""What WMCA and HQ-WMCA share: several release forms, told apart by their content."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bob_fas_cmfl.captures.capture import Source
from bob_fas_cmfl.captures.containers import Container, CropFile, Crops
from bob_fas_cmfl.captures.hdf5 import open_hdf5
from bob_fas_cmfl.captures.raw_streams import Markers, RawStreams, Rig
from bob_fas_cmfl.captures.recording import Recording
from bob_fas_cmfl.channels import COLOUR, DEPTH
from bob_fas_cmfl.databases.base import GROUPS, Record
from bob_fas_cmfl.databases.scanned import Found, ScannedDatabase
from bob_fas_cmfl.errors import CaptureError, PadError

#: Starts both datasets' patterns. The colour videos of HQ-WMCA have no date folder.
DATE_FOLDER = r"(?:(?P<date>\d\d\.\d\d\.\d\d)/)?"
_FILES_TRIED = 50


@dataclass(frozen=True)
class Form:
    """A release form. ``layout`` names the planes of one that is preprocessed."""

    name: str
    layout: tuple[str | None, ...] = ()


RAW = Form("raw streams")
VIDEOS = Form("colour videos")
RGB_D = Form("preprocessed RGB-D", (COLOUR, DEPTH))
RGB = Form("preprocessed RGB", (COLOUR,))
CDIT = Form("preprocessed CDIT", (None, DEPTH, "infrared", "thermal"))
SWIR = Form("preprocessed grey and SWIR", (None,) * 43)
# The best first. WMCA's two preprocessed releases complete each other.
_CHOICES = ((RAW,), (RGB_D,), (RGB, CDIT), (RGB,), (VIDEOS,), (CDIT,), (SWIR,))


class IdiapDatabase(ScannedDatabase):
    """A dataset whose recordings are known by base name, in whichever form is there.

    Its ``pattern`` has the groups ``date``, ``name`` and ``client``.
    """

    rig: Rig
    groups: dict[int, str]
    #: Which release has each channel, as the words that follow "Get".
    releases_with: dict[str, str]

    @abstractmethod
    def attack_type(self, found: Found) -> str | None:
        """Return the type, ``""`` for bona fide, or ``None`` if no protocol has it."""

    @abstractmethod
    def markers(self, date: str | None) -> Markers | None:
        """Return the calibration for the raw recordings of a day."""

    @abstractmethod
    def form_of(self, container: Container) -> Form | None:
        """Return the release that a preprocessed file belongs to."""

    @cached_property
    def forms(self) -> dict[Form, dict[str, Found]]:
        """The chosen release forms, each with its files by base name."""
        folders: dict[tuple[Path, str], list[Found]] = {}
        for path, match in self.found:
            folder = path.parents[1] if match["date"] else path.parent
            folders.setdefault((folder, path.suffix.lower()), []).append((path, match))
        forms: dict[Form, dict[str, Found]] = {}
        errors = []
        for files in folders.values():
            try:
                named = forms.setdefault(self._identify(files), {})
            except CaptureError as error:
                errors.append(error)
                continue
            for path, match in files:
                named.setdefault(match["name"].lower(), (path, match))
        if not forms:
            raise PadError(f"No release of {self.name} was recognised: {errors[0]}.")
        # A few sample files of a better form must not hide a whole download.
        enough = max(map(len, forms.values())) / 2
        whole = {form for form, named in forms.items() if len(named) >= enough}
        chosen = next(choice for choice in _CHOICES if whole.issuperset(choice))
        return {form: forms[form] for form in chosen}

    def _identify(self, files: Sequence[Found]) -> Form:
        """Tell a folder's form by its first readable file."""
        if files[0][0].suffix.lower() == ".mov":
            return VIDEOS
        for path, _ in files[:: max(1, len(files) // _FILES_TRIED)]:
            try:
                with open_hdf5(path) as file:
                    if file.get(self.rig.colour, getlink=True) is not None:
                        return RAW
                    if form := self.form_of(Container(file)):
                        return form
                    raise CaptureError(
                        f"{path} does not have the channels of any known release"
                    )
            except CaptureError as error:
                last_error = error
        raise last_error

    def parse(self, found: Sequence[Found]) -> Iterator[Record]:
        recordings = {n: f for named in self.forms.values() for n, f in named.items()}
        for name, (path, match) in recordings.items():
            group = self.groups.get(int(match["client"]))
            attack_type = self.attack_type((path, match))
            if group and attack_type is not None:
                key = f"{match['date']}/{name}" if match["date"] else name
                source = self._source(name, path, match["date"])
                yield Record(key, match["client"], attack_type, group, source)

    def _source(self, name: str, path: Path, date: str | None) -> Source:
        if RAW in self.forms:
            return RawStreams(path, self.rig, self.markers(date))
        if VIDEOS in self.forms:
            return Recording({COLOUR: path})
        parts = (
            CropFile(named[name][0], form.layout)
            for form, named in self.forms.items()
            if name in named
        )
        return Crops(tuple(parts))

    def list_absences(self, groups: Sequence[str] = GROUPS) -> Iterator[str]:
        yield from super().list_absences(groups)
        for record in (record for record in self.records if record.group in groups):
            name = record.key.rpartition("/")[2]
            for form, named in self.forms.items():
                if name not in named:
                    yield f"{record.key} is not in the {form.name} release"

    def release(self) -> str:
        return " + ".join(form.name for form in self.forms)

    def channel_remedy(self, lacking: Sequence[str]) -> str:
        needed = dict.fromkeys(self.releases_with.get(name) for name in lacking)
        if None in needed:
            return f"No release of {self.name} that can be read has it."
        wanted = "; and ".join(map(str, needed))
        return f"{self.root} holds: {self.release()}. Get {wanted}."
