"""The package is a polite guest in another program."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

from bob_fas_cmfl import TorchEstimator
from bob_fas_cmfl.training.runtime import Runtime

from helpers import draw, random_faces


def test_importing_loading_and_scoring_change_nothing_and_survive_a_fork(
    model, tmp_path
):
    for take in range(3):
        Image.fromarray(draw(30, take)[0]).save(tmp_path / f"0-{take}.png")
    # Commands that ran in this process have set the others.
    environment = {name: os.environ[name] for name in ("PATH", "HOME")}
    command = [sys.executable, Path(__file__).with_name("guest.py"), model, tmp_path]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Flattening(nn.Module):
    def __init__(self, planes):
        super().__init__()
        self.convolution, self.linear = nn.Conv2d(planes, 2, 32 - 3), nn.Linear(32, 1)
        self.add_module("auxiliary", None)  # As in torchvision's GoogLeNet.

    def forward(self, faces):
        return self.linear(self.convolution(faces).view(len(faces), -1))


class Own(TorchEstimator):
    def build_module(self, planes):
        return Flattening(planes)


def test_a_users_module_may_take_views_and_train_under_any_mode():
    X, y = random_faces(planes=3)
    expected = Own(epochs=2).fit(X, y).decision_function(X)
    for mode in (torch.inference_mode(), torch.no_grad()):
        with mode:
            assert np.array_equal(
                Own(epochs=2).fit(X, y).decision_function(X), expected
            )


def test_the_hosts_cudnn_settings_are_put_back(monkeypatch):
    cudnn = torch.backends.cudnn
    monkeypatch.setattr(cudnn, "benchmark", True)
    monkeypatch.setattr(cudnn.rnn, "fp32_precision", "ieee")
    with Runtime(torch.device("cuda"), "float32").working(""):
        assert (cudnn.benchmark, cudnn.conv.fp32_precision) == (False, "ieee")
    assert (cudnn.benchmark, cudnn.conv.fp32_precision) == (True, "tf32")
