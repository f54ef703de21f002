import os
import resource
import stat

import pytest

from helpers import bob_pad, read_scores, sets, small_run

TINY = sets("classifier__backbone=test_resnet")


@pytest.fixture
def run(manifest, tmp_path):
    def again(fails=False):
        return small_run(manifest, "cmfl", *TINY, "-o", tmp_path / "out", fails=fails)

    return again


def test_size_move_and_clear(run, tmp_path):
    run()
    out, elsewhere = tmp_path / "out", tmp_path / "disk" / "cache"
    kinds = [line.split()[0] for line in bob_pad("cache", out).output.splitlines()]
    assert kinds[:4] == ["crops", "models", "scores", "total"]
    bob_pad("cache", out, "--move", elsewhere)
    assert "no training is needed" in run().output
    (elsewhere / "notes.txt").touch()
    bob_pad("cache", elsewhere, "--clear")
    assert [f.name for f in elsewhere.rglob("*") if f.is_file()] == ["notes.txt"]
    assert "no training is needed" not in run().output


def test_a_flipped_bit_anywhere_is_noticed(run, tmp_path):
    run()
    before, whole = read_scores(tmp_path / "out"), {}
    for file in tmp_path.glob("out/cache/**/*.safetensors"):
        content = bytearray(file.read_bytes())
        whole[file], content[-2] = content[-2], content[-2] ^ 64
        file.write_bytes(content)
    assert "no training is needed" not in run().output
    assert read_scores(tmp_path / "out").equals(before)
    assert whole == {file: file.read_bytes()[-2] for file in whole}


@pytest.mark.parametrize("limit", [2_000, 200_000])
def test_a_full_disk_spoils_nothing(run, tmp_path, limit):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, before[1]))
    try:
        output = run(fails=True).output
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "free space" in output
    assert not [*tmp_path.rglob("*.part"), *tmp_path.rglob("scores-*")]
    run()
    assert read_scores(tmp_path / "out").score.notna().all()


def test_nothing_is_more_readable_than_the_umask(run, tmp_path):
    before = os.umask(0o077)
    try:
        run()
    finally:
        os.umask(before)
    modes = {
        stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "out").rglob("*")
    }
    assert modes == {0o600, 0o700}


def test_other_users_cannot_see_the_faces(manifest, tmp_path):
    (tmp_path / "shared").mkdir()
    small_run(manifest, "cmfl", "--cache", tmp_path / "shared", "-o", tmp_path / "a")
    files = list(tmp_path.glob("shared/**/*.safetensors"))
    assert len(files) > 24
    assert not any(file.stat().st_mode & 0o007 for file in files)
