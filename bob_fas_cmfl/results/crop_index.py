"""``crops.json``: where the cache has a run's faces, for a report that shows some."""

import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from bob.pipelines import Sample
from PIL import Image

from bob_fas_cmfl.cache.store import read_faces
from bob_fas_cmfl.captures.faces import Face
from bob_fas_cmfl.results.folder import RunFolder
from bob_fas_cmfl.util.files import write_text
from bob_fas_cmfl.util.progress import say


def write_crop_index(folder: RunFolder, scored: Sequence[Sample]) -> None:
    """Note each capture's file, by a path that survives moving the run folder."""
    files = {
        s.video_key: file
        for s in scored
        if isinstance(file := vars(s).get("crops"), Path)
    }
    if files:
        index = {key: os.path.relpath(file, folder.path) for key, file in files.items()}
        write_text(folder.crops, json.dumps(index), folder.receipt)


def find_faces(run: Path, captures: Sequence[str]) -> dict[str, bytes]:
    """Return a JPEG of each capture's middle crop, with its channels side by side."""
    return {name: _jpeg(face) for name, face in _middle_faces(run, captures).items()}


def find_embeddings(run: Path, captures: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the run's model's embedding of each capture's middle crop."""
    from bob_fas_cmfl.estimators.model_file import load_model

    if not (path := RunFolder(run).model).is_file():
        say(
            f"No embeddings for {run}: it has no model file. A grid needs "
            "--keep-weights."
        )
        return {}
    model, faces = load_model(path), _middle_faces(run, captures)
    usable = {name: f for name, f in faces.items() if not f.failure(model.channels)}
    embeddings: Any = model.transform(list(usable.values())) if usable else []
    return dict(zip(usable, embeddings, strict=True))


def _middle_faces(run: Path, captures: Sequence[str]) -> dict[str, Face]:
    try:
        index = json.loads(RunFolder(run).crops.read_bytes())
    except (OSError, ValueError):
        index = {}
    found = {}
    for capture in filter(index.__contains__, captures):
        faces = read_faces(Path(os.path.abspath(run / index[capture]))) or ()
        if cropped := [face for face in faces if face.digests]:
            found[capture] = cropped[len(cropped) // 2]
    if captures and not found:
        say(f"No faces for {run}: they need a run of vanilla-pad, and its cache.")
    return found


def _jpeg(face: Face) -> bytes:
    crops = (face.load([channel])[:3] for channel in face.digests)
    row = np.dstack([np.broadcast_to(crop, (3, *crop.shape[1:])) for crop in crops])
    file = io.BytesIO()
    Image.fromarray(row.transpose(1, 2, 0)).save(file, "JPEG", quality=90)
    return file.getvalue()
