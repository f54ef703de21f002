"""The commands that the manual and ``--help`` show."""

import re
import shlex
import shutil
from importlib.metadata import entry_points
from pathlib import Path

import click
import pytest
from bob.pad.base.script.pad import pad
from PIL import Image

from helpers import SMALL, bob_pad, draw, sets, small_run, write_manifest, write_video

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.rst", *sorted((ROOT / "doc").rglob("*.rst"))]
COMMANDS = [
    entry.name
    for entry in entry_points(group="bob.pad.cli")
    if entry.module.startswith("bob_fas_cmfl")
]
# These need a licence, a cluster, a download or a package. Other tests stand in.
ELSEWHERE = re.compile(
    r"/data|wmca|oulu|mcio|-table-|-cluster|nuaa|compare\.py|linear|^cache -"
    r"|[ =]ready[ -]| distilled |^report tested$",
    re.I,
)


def shown(text):
    found = re.findall(r"^ +(?:\$ )?bob pad (.*)$", re.sub(r"\\\n", "", text), re.M)
    return [shlex.split(line, comments=True) for line in found]


def runnable(page):
    commands = shown(page.read_text("utf-8"))
    return [words for words in commands if not ELSEWHERE.search(" ".join(words))]


def test_every_command_shown_has_real_options():
    helps = [
        bob_pad(name, "--help").output.partition("Example")[2] for name in COMMANDS
    ]
    assert all(map(shown, helps))
    for text in (*helps, *(page.read_text("utf-8") for page in PAGES)):
        for name, *words in shown(text):
            context = click.Context(command := pad.commands[name])
            _, left_over, _ = command.make_parser(context).parse_args(words)
            assert not left_over


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Return a folder with the files that the pages speak of."""
    folder = tmp_path_factory.mktemp("reader") / "home"
    manifest = write_manifest(folder)
    small_run(manifest, "cmfl", *sets("classifier__head=rgb"), "-o", folder / "run")
    for name in ("model.safetensors", "scores-dev.csv", "scores-eval.csv"):
        shutil.copy(folder / "run" / name, folder)
    for name in ("cmfl", "hyp-oc"):
        shutil.copytree(folder / "run", folder / "results" / name)
    Image.fromarray(draw(30)[0]).save(folder / "selfie.jpg")
    for name, image in zip(("selfie.png", "depth.png"), draw(30), strict=True):
        Image.fromarray(image).save(folder / name)
    write_video(folder / "clip.mp4", [draw(30, take)[0] for take in range(3)])
    for person in range(3):
        (own := folder / "people" / str(person)).mkdir(parents=True)
        for take in range(7):
            Image.fromarray(draw(31 + person, take)[0]).save(own / f"{take}.png")
    shutil.copytree(own, folder / "photos")
    return folder


@pytest.mark.parametrize(
    "page", list(filter(runnable, PAGES)), ids=lambda page: page.name
)
def test_the_commands_of_a_page_run_in_order(page, home, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home"))
    if page.name == "tutorial.rst":  # Its captures have colour only.
        lines = Path("faces.csv").read_text().splitlines()
        Path("faces.csv").write_text(
            "\n".join(re.sub(",[^,]*", "", x, count=1) for x in lines)
        )
    for name, *words in runnable(page):
        trains = name in ("vanilla-pad", "benchmark") and "tested" not in words
        small = sets(*SMALL, "frames__count=1") if trains else []
        small += ["--force"] * (name == "recalibrate")  # This model is random.
        # An absolute path on a page must not reach this machine's own folders.
        inside = [f"{tmp_path}{w}" if w.startswith("/") else w for w in words]
        assert bob_pad(name, *inside, *small).output
