"""Altered copies of the training faces, made as they are read."""

from collections.abc import Sequence

import numpy as np

from bob_fas_cmfl.channels import COLOUR, DEPTH, SCENE, sensors_for, split_planes
from bob_fas_cmfl.simulation import imaging
from bob_fas_cmfl.simulation.attacks import ATTACKS, FAMILIES, LOOK_ALIKES
from bob_fas_cmfl.simulation.scenes import BONA_FIDE, simulate
from bob_fas_cmfl.training.batches import Rows

# More simulated scenes than this add time, but no variety.
_MAX_SIMULATED = 20_000
_RECAPTURE = "recapture"


class Views:
    """The faces, then ``copies`` rounds as other cameras would see them, then attacks.

    In each round, a bona fide scene gives two simulated attacks and half a look-alike,
    and a face without a scene gives one recapture. With other sensors than colour they
    give none, since nothing here can say what those would show.

    Attributes
    ----------
    sources, kinds
        The face that each view is made from, and what is simulated in it.
    labels
        Each view's class. A simulated attack is an attack.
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
        self.bona_fide = np.flatnonzero(labels)
        filmed = np.tile(np.arange(len(faces)), 1 + copies)
        rounds = copies if sensors_for(channels) == [COLOUR] else 0
        simulations = [([_RECAPTURE], 1.0)]
        if SCENE in channels:
            simulations = [(list(LOOK_ALIKES), 0.5), (list(ATTACKS), 2)]
        rng = np.random.default_rng(seed)
        sources, kinds = [filmed], [BONA_FIDE] * len(filmed)
        for names, share in simulations:
            count = int(share * rounds * len(self.bona_fide))
            if SCENE in channels and count > _MAX_SIMULATED:
                count = _MAX_SIMULATED
                sources.append(rng.choice(self.bona_fide, count))
            else:
                sources.append(np.resize(self.bona_fide, count))
            kinds += rng.permutation(np.resize(names, count)).tolist()
        self.sources, self.kinds = np.concatenate(sources), kinds
        is_attack = np.isin(kinds, [_RECAPTURE, *ATTACKS])
        self.labels = np.where(is_attack, 0, labels[self.sources])

    def families(self) -> np.ndarray:
        """Return each view's family of attacks, counted from 1, or 0 if it has none."""
        numbers = {name: n for n, names in enumerate(FAMILIES, 1) for name in names}
        return np.array([numbers.get(kind, 0) for kind in self.kinds])

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, position: int) -> np.ndarray:
        """Return a view, which depends on the seed and its position alone."""
        face = self.faces[self.sources[position]]
        if position < len(self.faces):
            return face
        rng, kind = np.random.default_rng([self.seed, position]), self.kinds[position]
        images = split_planes(face, self.channels)
        if aligned := {c: planes for c, planes in images.items() if c != SCENE}:
            images |= _altered(aligned, kind == _RECAPTURE or kind in ATTACKS, rng)
        if SCENE in images:
            other = split_planes(self.faces[rng.choice(self.bona_fide)], self.channels)
            seed = [self.seed, position, 1]
            images[SCENE] = simulate(kind, images[SCENE], other[SCENE], seed)
        return np.concatenate(list(images.values()))


def _altered(
    aligned: dict[str, np.ndarray], is_recapture: bool, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return the channels of an aligned face, as other sensors would see them."""
    stacked = np.concatenate(list(aligned.values())).transpose(1, 2, 0)
    moved = imaging.moved(stacked.astype(np.float32) / 255, rng)
    images = split_planes(moved, list(aligned), axis=2)
    if is_recapture:
        images[COLOUR] = imaging.recaptured(images[COLOUR], rng)
    if COLOUR in images:
        images[COLOUR] = imaging.filmed(imaging.relit(images[COLOUR], rng), rng)
    if DEPTH in images:
        images[DEPTH] = imaging.sensed(images[DEPTH], rng)
    return {
        c: imaging.to_bytes(image).transpose(2, 0, 1) for c, image in images.items()
    }
