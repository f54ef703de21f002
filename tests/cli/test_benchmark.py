import json
import shutil
from importlib.metadata import entry_points

import numpy as np
import pandas as pd
import pytest

from bob_fas_cmfl import Grid, Method, PadError
from bob_fas_cmfl.cache import store
from bob_fas_cmfl.estimators import trained

from downloads import VIDEOS, place, write_release
from helpers import SMALL, bob_pad, draw, sets, write_manifest, write_video

GRID = """
from bob_fas_cmfl import Grid, Method, Target

grid = Grid(
    "Mine",
    methods={"=joint": "cmfl", "depth": Method("cmfl", head="depth")},
    targets={"own": "a/faces.csv", "across": Target("b/faces.csv", "a/faces.csv")},
    seeds=[0, 1],
    figures=["hter", "auc"],
    summary="mean-std",
    published={"depth": {"hter": "1.0±2.0"}},
)
"""
TINY = sets(*SMALL, "classifier__backbone=test_resnet")


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Count the trainings and the cropped captures, in a folder with a grid."""
    monkeypatch.chdir(tmp_path)
    write_manifest(tmp_path / "a")
    write_manifest(tmp_path / "b", first_person=11)
    (tmp_path / "mine.py").write_text(GRID)
    calls = {"train": 0, "crop": 0}
    for module, name in ((trained, "train"), (store, "crop")):

        def counted(*arguments, name=name, function=getattr(module, name), **options):  # noqa: B008
            calls[name] += 1
            if calls[name] == calls.get(f"interrupt {name}"):
                raise KeyboardInterrupt
            return function(*arguments, **options)

        monkeypatch.setattr(module, name, counted)
    return calls


def benchmark(*options, fails=False):
    return bob_pad("benchmark", "mine.py", *TINY, "-o", "out", *options, fails=fails)


def table(path="out/mine.csv"):
    return pd.read_csv(path, dtype=str, index_col=[0, 1], keep_default_na=False)


def test_each_face_and_model_once_and_nothing_twice(work, tmp_path):
    assert "4 to do. Models to train: at most 2" in benchmark().output
    assert work == {"train": 2, "crop": 24 + 8}
    assert not list(tmp_path.glob("out/**/model*/*.safetensors"))
    assert not list(tmp_path.glob("out/**/model.safetensors"))

    rates = [
        [json.loads(file.read_text())["rates"]["eval"]["hter"] for file in files]
        for name in ("a_faces*", "b_faces*")
        for files in [tmp_path.glob(f"out/runs/cmfl/{name}/seed-*/run.json")]
    ]
    means = 100 * np.mean(rates, axis=1)
    assert list(table().loc["'=joint", "HTER %"]) == [
        *(f"{mean:.1f}" for mean in means),
        f"{means.mean():.1f}±{abs(means[0] - means[1]) / 2:.1f}",
    ]
    assert list(table().loc["depth", "HTER %, published"]) == ["", "", "1.0±2.0"]
    assert list(table().loc["depth", "AUC"]) != list(table().loc["'=joint", "AUC"])

    assert "4 done" in benchmark().output
    assert work["train"] == 2
    shutil.copy("a/2-0.png", "b/2-0.png")
    assert "2 done, 0 unable to start, 2 to do" in benchmark().output
    assert "0 done" in benchmark(*sets("classifier__gamma=1"), "--dry-run").output


def test_an_interrupted_grid_goes_on(work, tmp_path):
    work["interrupt train"] = 2
    benchmark("--keep-weights", fails=True)
    assert "2 done" in benchmark("--keep-weights").output
    assert work["train"] == 3
    assert "failed" not in table().to_numpy()
    assert len(list(tmp_path.glob("out/runs/*/*/*/model.safetensors"))) == 4


def test_a_failed_cell_shows_and_stops_no_other(work, tmp_path):
    (tmp_path / "b/2-0.png").unlink()
    output = benchmark("--seed", 0, fails=True).output
    assert "2-0.png does not exist" in output
    own, across, summary = table().loc["depth", "AUC"]
    assert 0 <= float(own) <= 1
    assert across == summary == "failed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "hypoc"], "Did you mean 'hyp-oc'"),
        (sets("classifier__epoch=1"), "Did you mean 'classifier__epochs'"),
        (sets("classifier__channels=rgb,thermal"), "Unknown head of cmfl 'depth'"),
        (["cmfl-table1"], "Did you mean 'cmfl-table-1'"),
    ],
)
def test_typos_stop_it_at_once(work, options, message):
    assert message in benchmark(*options, fails=True).output
    assert not work["crop"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "cmfl"}, "list of names"),
        ({"seeds": 3}, "seeds must be"),
        ({"figures": ["HTER"]}, "figures must be"),
        ({"published": {"cmfl": {"hter": "1 2 3"}}}, "has 3 cells"),
        ({"methods": {"a": Method("cmfl")}, "published": {"b": {}}}, "Unknown method"),
    ],
)
def test_bad_grids_are_explained(options, message):
    with pytest.raises(PadError, match=message):
        Grid(**{"title": "", "methods": ["cmfl"], "targets": ["demo"], **options})


@pytest.fixture
def datasets(tmp_path):
    """Write all seven datasets, with one capture of each kind in each group."""
    root = tmp_path / "data"
    kinds = "0_00 0_01 1_01 2_01 2_08 2_12 2_18 3_01 4_01".split()  # noqa: SIM905
    names = [f"01.02.18/00{n}_01_000_{kind}" for n in "231" for kind in kinds]
    write_release(root / "wmca", "wmca RGB-D", names)
    kinds = ["00_00", "00_01", "01_01", "10_01", *(f"0{n}_00" for n in "2345679")]
    names = [
        f"01.03.19/1_01_{client}_0000_{kind}_000-241b2419"
        for client in ("0001", "0014", "0003")
        for kind in kinds
    ]
    write_release(root / "hq-wmca", "hq-wmca RGB-D", names)
    video = write_video(root / "template.mp4", [draw(take=t)[0] for t in range(2)])
    for names in VIDEOS.values():
        place(root, names, video)
    return root


def shipped(paper):
    names = entry_points(group="bob.pad.benchmark").names
    return sorted(name for name in names if name.startswith(paper))


def run_shipped(grids, root, *options):
    places = [f"--directory={name}={root / name}" for name in ("wmca", "hq-wmca")]
    arguments = places if grids[0].startswith("cmfl") else ["--directory", root]
    small = sets("classifier__weights=None", "classifier__epochs=1", "cropper__size=70")
    out = ["--allow-missing", "--seed", 0, "-o", root.parent / "out"]
    return bob_pad("benchmark", *grids, *arguments, *small, *out, *options).output


@pytest.mark.parametrize("paper", ["cmfl", "hyp-oc"])
def test_every_shipped_grid_can_start(datasets, paper):
    assert ", 0 unable to start" in run_shipped(shipped(paper), datasets, "--dry-run")


def test_table_5_trains_two_models_for_four_targets(datasets):
    output = run_shipped(["cmfl-table-5"], datasets, "-m", "CMFL")
    assert "4 to do. Models to train: at most 2" in output
    found = table(datasets.parent / "out/cmfl-table-5.csv")
    assert list(found.loc["CMFL", "HTER %, published"]) == [
        "1.7",
        "29.1",
        "2.6",
        "18.2",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("paper", ["cmfl", "hyp-oc"])
def test_every_shipped_grid_runs_to_its_end(datasets, paper):
    small = ["cropper__size=32", "classifier__layer_widths=(16, 8)", "frames__count=2"]
    small += ["classifier__ascent_steps=1", "classifier__backbone=test_resnet"]
    if paper == "cmfl":  # Two of its baselines have but one backbone.
        small = ["classifier__components=1", "classifier__learning_rate=1e-6"]
    run_shipped(shipped(paper), datasets, *sets(*small, "classifier__views=1"))
    for name in shipped(paper):
        cells = table(datasets.parent / f"out/{name}.csv").to_numpy()
        assert not np.isin(cells, ["failed", "n/a"]).any()
