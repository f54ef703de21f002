"""``bob pad score``: a decision on each new capture."""

import atexit
import csv
import gc
import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from bob_fas_cmfl.cli.captures import capture_options, given_inputs
from bob_fas_cmfl.cli.parsing import Command, verbose_option
from bob_fas_cmfl.util.ownership import PICTURE

_FEW = 20
_FOR_DETECTOR = (
    *("model", "head", "precision", "device"),
    *("threshold", "all_faces", "allow"),
)
EXAMPLES = """\b
Examples:
  bob pad score ready selfie.jpg
  bob pad score out/model.safetensors selfie.jpg clip.mp4 photos/
  bob pad score out/model.safetensors face.png --depth depth.png --explain why/
  bob pad score out/model.safetensors faces.csv --head rgb --json
"""


@click.command("score", cls=Command, epilog=EXAMPLES)
@capture_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON lines, with details.")
@click.option(
    "--explain",
    "pictures",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save a picture that explains each decision in this folder. The pictures "
    "show faces.",
)
@click.option(
    "--threshold",
    type=float,
    help="Replace the model's threshold. A higher one is stricter.",
)
@click.option("--all-faces", is_flag=True, help="Give every face a row of its own.")
@click.option(
    "--allow",
    metavar="FLAW",
    multiple=True,
    help="Decide in spite of this flaw, such as too-far. Can be repeated.",
)
@click.option("--precision", metavar="NAME", help="auto, float32 or bfloat16.")
@click.option("--device", metavar="NAME", help="auto, cpu or cuda.")
@verbose_option(expose_value=False)
def score(as_json: bool, pictures: Path | None, **options: Any) -> None:
    """Judge photos, videos, folders of them, or a manifest's captures.

    MODEL is a model file, or ready or ready-small. Prints CSV with filename,
    score, decision, threshold and reason. A decision is bonafide, attack, retake,
    no-face or error. Exits with 1 if any is error.
    """
    from bob_fas_cmfl.deployment.detector import Detector
    from bob_fas_cmfl.evaluation.policy import ERROR
    from bob_fas_cmfl.util.files import as_text_cell
    from bob_fas_cmfl.util.progress import progress_bar, say

    # Collecting torch's objects at the exit takes longer than judging a photo.
    atexit.register(gc.freeze)
    inputs = list(given_inputs(options))
    if pictures:
        _check_pictures(pictures, inputs)
    detector = Detector(**{name: options[name] for name in _FOR_DETECTOR})
    decisions, errors, previous = detector.judge(inputs), 0, None
    table = csv.writer(sys.stdout, lineterminator="\n")
    if not as_json:
        table.writerow(["filename", "score", "decision", "threshold", "reason"])
    # In a terminal, the rows themselves show the progress.
    shown = len(inputs) > _FEW and not sys.stdout.isatty()
    with progress_bar("Scoring", len(inputs), "input", shown) as bar:
        for position, (found, evidence) in enumerate(decisions):
            decision = replace(found, filename=click.format_filename(found.filename))
            if as_json:
                print(json.dumps(asdict(decision)), flush=True)
            else:
                value = "nan" if decision.score is None else decision.score
                name, reason = map(
                    as_text_cell, (decision.filename, decision.reason or "")
                )
                table.writerow(
                    [name, value, decision.decision, decision.threshold, reason]
                )
                sys.stdout.flush()
            if decision.reason:
                say(f"{decision.filename}: {decision.reason}")
            if pictures:
                from bob_fas_cmfl.deployment.explanation import explain, picture_name

                path = pictures / picture_name(position + 1, decision.filename)
                explain(detector.model, decision, evidence, path)
            errors += decision.decision == ERROR
            bar.update(evidence.input is not previous)
            previous = evidence.input
    if errors:
        raise SystemExit(1)


def _check_pictures(folder: Path, inputs: list[Any]) -> None:
    """Refuse early if an input's picture would replace an input or another file."""
    from bob_fas_cmfl.deployment.explanation import picture_name

    read = {f.resolve() for given in inputs if given.source for f in given.source.files}
    for row, given in enumerate(inputs, 1):
        path = folder / picture_name(row, click.format_filename(given.name))
        PICTURE.check(path, read & {path.resolve()})
