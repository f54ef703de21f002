# bob pad vanilla-pad own_database.py dino-oc --directory captures -o folders
from pathlib import Path

from bob_fas_cmfl import PadDatabase, Record, Recording


class Folders(PadDatabase):
    """Photos in GROUP/SUBJECT/KIND, where the kind "real" is bona fide."""

    name = "folders"

    def list_records(self):
        for path in sorted(Path(self.directory).glob("*/*/*/*.png")):
            group, subject, kind = path.parts[-4:-1]
            yield Record(
                key="/".join(path.parts[-4:]),
                subject=subject,
                attack_type="" if kind == "real" else kind,
                group=group,
                source=Recording({"rgb": path.absolute()}),
            )


database = Folders(directory=".")
