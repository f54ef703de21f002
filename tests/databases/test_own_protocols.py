"""Leaving something out of a manifest, folds, and folders in place of a manifest."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from bob_fas_cmfl import (
    CMFL,
    FaceAnnotator,
    FaceCropper,
    MADNormalizer,
    Manifest,
    PadError,
    load_captures,
)
from bob_fas_cmfl.databases.class_folders import ClassFolders

from helpers import bob_pad, draw, write_rows

HEADER = ["filename", "subject", "attack_type", "Camera", "glasses"]


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """Fifteen people, each before one of five cameras. Only two wear a mask."""
    rows = [
        [f"{person}-{kind}-{glasses}.png", person, kind, f"cam {person % 5}", glasses]
        for person in range(15)
        for kind in ["", "print", "replay", *["mask"] * (person < 2)]
        for glasses in ("on", "off")
    ]
    return write_rows(tmp_path_factory.mktemp("list") / "a.csv", [HEADER, *rows])


def groups(path, protocol, seed=0):
    records = Manifest(path, protocol=protocol, seed=seed).records
    found = {g: [r for r in records if r.group == g] for g in ("train", "dev", "eval")}
    people = [{record.subject for record in own} for own in found.values()]
    assert all(people)
    assert sum(map(len, people)) == len(set.union(*people))
    return found


@given(st.sampled_from(["print", "MASK"]), st.integers(0, 99))
def test_an_attack_is_left_out_of_training_and_alone_in_eval(listed, name, seed):
    found = groups(listed, f"LOO_{name}", seed)
    assert {r.attack_type for r in found["eval"]} == {"", name.lower()}
    assert name.lower() not in {r.attack_type for r in found["train"] + found["dev"]}


@pytest.mark.parametrize(
    ("column", "value", "tested"), [("camera", "cam 3", 18), ("glasses", "on", 9)]
)
def test_a_value_of_a_column_is_left_out(listed, column, value, tested):
    found = groups(listed, f"LOO_{column.title()}={value}")
    assert {r.details[column] for r in found["eval"]} == {value}
    assert value not in {r.details[column] for r in found["train"] + found["dev"]}
    assert sum(r.attack_type != "mask" for r in found["eval"]) == tested


@given(st.integers(3, 15))
def test_folds_test_every_capture_once(listed, count):
    names = Manifest(listed).expand(f"fold*of{count}")
    tested = [r.key for name in names for r in groups(listed, name)["eval"]]
    assert sorted(tested) == sorted(r.key for r in Manifest(listed).records)


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ("LOO_prnt", "Did you mean 'print'"),
        ("LOO_camra=1", "Did you mean 'camera'"),
        ("fold6of5", "no fold 6 of 5"),
        ("fold*of5", "use a grid"),
        ("grandtest", "Choose from: default, LOO_ATTACK"),
    ],
)
def test_a_wrong_protocol_is_explained(listed, protocol, message):
    with pytest.raises(PadError, match=message):
        groups(listed, protocol)


def test_one_call_serves_scikit_learn(manifest):
    X, y, subjects = load_captures(manifest)
    assert (len(X), y.sum(), len(set(subjects))) == (24, 12, 6)
    assert len(load_captures(manifest, "dev")[0]) == 8
    model = CMFL(weights=None, backbone="test_resnet", epochs=1, verbose=False)
    steps = make_pipeline(FaceAnnotator(), MADNormalizer(), FaceCropper(32), model)
    options = {"groups": subjects, "cv": GroupKFold(2), "scoring": "roc_auc"}
    assert np.isfinite(cross_val_score(steps, X, y, **options)).all()


@pytest.fixture
def folder(tmp_path):
    """Twelve people with two near-equal frames each, in both classes."""
    for person in range(12):
        for name, kind in (("Real", {}), ("print", {"painted": True})):
            (own := tmp_path / "photos" / name).mkdir(parents=True, exist_ok=True)
            pixels = draw(person, person + len(name), **kind)[0]
            Image.fromarray(pixels).save(own / f"{person}-a.png")
            Image.fromarray(pixels // 2).save(own / f"{person}-b.jpg")
    return tmp_path / "photos"


def test_folders_name_the_classes_and_keep_near_equal_captures_together(folder):
    records = ClassFolders(folder).records
    assert {r.key.split("/")[0]: r.attack_type for r in records} == {
        "Real": "",
        "print": "print",
    }
    pairs = {(r.key.rpartition("-")[0], r.group) for r in records}
    assert (len(records), len(pairs)) == (48, 24)
    assert "stand in for them" in bob_pad("check", folder).output


def test_a_persons_subfolders_stay_in_one_group(folder):
    for file in list(folder.glob("*/*")):
        (own := file.with_name(f"p{file.name.partition('-')[0]}")).mkdir(exist_ok=True)
        file.rename(own / file.name)
    records = ClassFolders(folder).records
    assert len({(r.key.split("/")[1], r.group) for r in records}) == 12


@pytest.mark.parametrize(
    ("name", "message"),
    [("0", "could mean"), ("train", "seems to be a group"), ("x", "no bona fide")],
)
def test_unclear_folders_are_refused(folder, name, message):
    shutil.move(folder / "Real", folder / name)
    assert message in bob_pad("check", folder, fails=True).output
