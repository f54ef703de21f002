"""Weight files in the format from before torch 1.6."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bob_fas_cmfl.errors import PadError
from bob_fas_cmfl.networks.tensor_files import TensorFile


def saved(path, content):
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


def state():
    values = torch.arange(24.0).reshape(2, 3, 4)
    return {
        "whole": values,
        "view": values[1, :, ::2].T,
        "parameter": torch.nn.Parameter(values.double()),
        "counter": torch.tensor(7),
        "empty": torch.zeros(0, 3),
    }


def test_every_tensor_comes_back(tmp_path):
    content = {"state_dict": state(), "hter": np.float64(0.25)}
    read = TensorFile.read(saved(tmp_path / "old.pth", content)).state
    torch.testing.assert_close(read, state(), rtol=0, atol=0)


def test_code_in_the_file_is_never_run(tmp_path):
    class Planted:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(PadError, match="more than tensors"):
        TensorFile.read(saved(tmp_path / "old.pth", {"x": Planted()}))
    assert not (tmp_path / "ran").exists()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(0, 0.9999))
def test_a_download_that_was_cut_short_is_refused(tmp_path_factory, share):
    path = saved(tmp_path_factory.mktemp("cut") / "old.pth", state())
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(PadError, match="Download it again"):
        TensorFile.read(path)
