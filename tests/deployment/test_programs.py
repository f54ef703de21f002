"""The manual's web service and camera loop."""

import json
import os
import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest
from PIL import Image

from bob_fas_cmfl import load_model, save_model

from helpers import EXAMPLES, draw, encoded, write_video

FACE = draw(30)[0]


@pytest.fixture
def lenient(model, tmp_path):
    loaded = load_model(model)
    loaded.head = "rgb"
    loaded.thresholds_["rgb"].update(frame=-1e9, video=-1e9)
    save_model(loaded, path := tmp_path / "lenient.safetensors")
    return path


def post(address, name, content):
    header = f'--b\r\nContent-Disposition: form-data; name=capture; filename="{name}"'
    body = header.encode() + b"\r\n\r\n" + content + b"\r\n--b--\r\n"
    connection = HTTPConnection(*address, timeout=120)
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    connection.request("POST", "/check", body, kind)
    return json.load(connection.getresponse())


@pytest.mark.parametrize(
    "server",
    [
        "uvicorn service:app --fd {}",
        "gunicorn service:app --preload -w 2 -k uvicorn.workers.UvicornWorker -b fd://{}",
    ],
    ids=["uvicorn", "forking"],
)
def test_the_service_judges_uploads(lenient, tmp_path, server):
    Image.fromarray(FACE).save(other := tmp_path / "enrolled.png")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            [sys.executable, "-m", *server.format(listener.fileno()).split()],
            cwd=tmp_path,
            env={
                **os.environ,
                "MODEL": str(lenient),
                "PYTHONPATH": str(EXAMPLES),
                "HOME": str(tmp_path),
            },
            pass_fds=[listener.fileno()],
        )
        address = listener.getsockname()
    try:
        video = write_video(tmp_path / "clip.mp4", [FACE] * 3).read_bytes()
        listing = f"filename\n{other}\n".encode()
        uploads = {"a.jpg": encoded(FACE), "b": video, "selfie.txt": listing}
        answers = [post(address, *upload) for upload in uploads.items()]
    finally:
        process.terminate()
        process.wait()
    assert [a["decision"] for a in answers] == ["bonafide", "bonafide", "error"]
    assert "enrolled" not in answers[2]["reason"]


def test_the_camera_loop_follows_a_video(lenient, tmp_path):
    video = write_video(tmp_path / "door.mp4", [FACE] * 8 + [0 * FACE] * 3, crf="10")
    command = [sys.executable, EXAMPLES / "camera.py", lenient, video]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["0", "retake"],
        ["5", "bonafide"],
        ["8", "no-face"],
    ]
