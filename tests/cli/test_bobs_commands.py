"""Bob's own commands, on leave-one-out runs in which some captures failed."""

import json
import re
import shutil
from functools import partial

import pytest

from helpers import bob_pad, edit_manifest, read_scores, small_run, write_manifest


def leaving_out(unseen, table):
    types = table.group.map({"train": "other", "dev": "other", "eval": unseen})
    attacks = types.where(table.attack_type != "", "")
    return table.assign(attack_type=attacks, subject=table.subject + " é#")


@pytest.fixture(scope="module")
def folds(tmp_path_factory):
    root = tmp_path_factory.mktemp("folds")
    manifest = write_manifest(root / "faces #1")
    for broken in ("1-0.png", "2-0.png", "5-2.png"):
        manifest.with_name(broken).write_bytes(b"")
    for unseen in ("paint", "print"):
        fold = shutil.copy(manifest, manifest.with_name(f"{unseen}.csv"))
        edit_manifest(fold, partial(leaving_out, unseen))
        small_run(fold, "cmfl", "--cache", root / "cache", "-o", root / unseen)
    return root


def files(run):
    return [run / "scores-dev.csv", run / "scores-eval.csv"]


def our_hter(run):
    return 100 * json.loads((run / "run.json").read_text())["rates"]["eval"]["hter"]


def test_metrics(folds):
    assert read_scores(folds / "paint").score.isna().sum() == 2
    output = bob_pad("metrics", "-e", *files(folds / "paint")).output
    assert re.search(rf"HTER .* {our_hter(folds / 'paint'):.1f}%", output)


@pytest.mark.parametrize("command", ["roc", "det", "hist", "epc", "evaluate"])
def test_plots(folds, tmp_path, command):
    both = [] if command == "epc" else ["-e"]
    bob_pad(command, *both, "-o", tmp_path / "plot.pdf", *files(folds / "paint"))
    assert b"/Count 0" not in (tmp_path / "plot.pdf").read_bytes()


def test_multi_metrics(folds):
    runs = [folds / "paint", folds / "print"]
    both = [file for run in runs for file in files(run)]
    output = bob_pad("multi-metrics", "-e", "-pn", 2, *both).output
    assert f"{sum(map(our_hter, runs)) / 2:.1f}%" in output


def test_attack_types_have_one_order_in_every_file(manifest, tmp_path):
    edit_manifest(manifest, lambda table: table[::-1])
    small_run(manifest, "cmfl", "-o", tmp_path / "out")
    assert list(read_scores(tmp_path / "out").pai.unique()) == ["", "paint", "print"]


def test_cross(folds):
    template = f"{folds}/{{{{ evaluation.protocol }}}}/scores-{{{{ group }}}}"
    options = ["-td", "own", "-d", "own", "-p", "paint", "-a", "own_cmfl"]
    output = bob_pad("cross", template, *options).output
    assert f"{our_hter(folds / 'paint'):.1f}" in output.split()


def test_our_report_reads_what_finalize_scores_leaves(folds, tmp_path):
    run = shutil.copytree(folds / "paint", tmp_path / "run")
    before = bob_pad("report", run, "-o", tmp_path / "report.html").stdout
    bob_pad("finalize-scores", *files(run))
    assert bob_pad("report", run, "-o", tmp_path / "report.html").stdout == before
