"""Altered copies of the training faces, made as they are read."""

from collections.abc import Sequence

import numpy as np

from bob_fas_cmfl.channels import COLOUR, DEPTH, split_planes
from bob_fas_cmfl.training import imaging
from bob_fas_cmfl.training.batches import Rows


class Views:
    """The faces, then ``copies`` rounds as other cameras would see them.

    Colour alone also gets as many recaptures of the bona fide faces. With other
    channels it gets none, since nothing here can say what those would show.

    Attributes
    ----------
    labels
        Each view's. A recapture is an attack.
    """

    def __init__(
        self,
        faces: Rows,
        labels: np.ndarray,
        channels: Sequence[str],
        copies: int,
        seed: int,
    ) -> None:
        self.faces, self.channels, self.seed = faces, channels, seed
        filmed = np.tile(np.arange(len(faces)), 1 + copies)
        rounds = copies if tuple(channels) == (COLOUR,) else 0
        recaptured = np.tile(np.flatnonzero(labels), rounds)
        self.sources = np.concatenate([filmed, recaptured])
        self.labels = np.concatenate([labels[filmed], np.zeros_like(recaptured)])
        self.first_recapture = len(filmed)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, position: int) -> np.ndarray:
        """Return a view, which depends on the seed and its position alone."""
        face = self.faces[self.sources[position]]
        if position < len(self.faces):
            return face
        rng = np.random.default_rng([self.seed, position])
        moved = imaging.moved(face.transpose(1, 2, 0).astype(np.float32) / 255, rng)
        images = split_planes(moved, self.channels, axis=2)
        if position >= self.first_recapture:
            images[COLOUR] = imaging.recaptured(images[COLOUR], rng)
        if COLOUR in images:
            lit = imaging.relit(images[COLOUR], rng)
            images[COLOUR] = imaging.filmed(lit, rng)
        if DEPTH in images:
            images[DEPTH] = imaging.sensed(images[DEPTH], rng)
        return imaging.to_bytes(np.dstack(list(images.values()))).transpose(2, 0, 1)
