"""Altered copies of the training faces, made as they are read."""

from collections.abc import Mapping, Sequence

import numpy as np

from bob_fas_cmfl.channels import COLOUR, DEPTH, SCENE, sensors_for, split_planes
from bob_fas_cmfl.simulation import imaging
from bob_fas_cmfl.simulation.attacks import ATTACKS, FAMILIES, LOOK_ALIKES
from bob_fas_cmfl.simulation.canvas import EYES, Canvas
from bob_fas_cmfl.simulation.scenes import BONA_FIDE, simulate
from bob_fas_cmfl.simulation.surfaces import SURFACES, sensed
from bob_fas_cmfl.training.batches import Rows

# More simulated scenes than this add time, but no variety.
_MAX_SIMULATED = 20_000
_RECAPTURE = "recapture"

Images = Mapping[str, np.ndarray]


class Views:
    """The faces, then ``copies`` rounds as other cameras would see them, then attacks.

    In each round, a bona fide scene gives two simulated attacks and half a look-alike,
    and a face without a scene gives one recapture. With depth, these attacks are on
    simulated surfaces, but for moulded masks. A face then also gives one surface under
    faultless colour. With infrared or thermal there are no attacks, since nothing here
    can say what those would show.

    Attributes
    ----------
    sources, kinds, surfaces
        The face that each view is made from, and what is simulated in its colour and
        in its depth.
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
        self.clean_share = 1 / (1 + copies)
        filmed = np.tile(np.arange(len(faces)), 1 + copies)
        rounds = copies if {*sensors_for(channels)} <= {COLOUR, DEPTH} else 0
        rng = np.random.default_rng(seed)
        sources, self.kinds = [filmed], [BONA_FIDE] * len(filmed)
        has_surface = [False] * len(filmed)
        for names, share, is_attack in _simulations(channels):
            count = int(share * rounds * len(self.bona_fide))
            if SCENE in channels and count > _MAX_SIMULATED:
                count = _MAX_SIMULATED
                sources.append(rng.choice(self.bona_fide, count))
            else:
                sources.append(np.resize(self.bona_fide, count))
            self.kinds += (kinds := rng.permutation(np.resize(names, count)).tolist())
            has_surface += [is_attack and kind != "moulded-mask" for kind in kinds]
        self.sources = np.concatenate(sources)
        drawn = rng.choice(list(SURFACES), len(self))
        self.surfaces = np.where(np.array(has_surface) & (DEPTH in channels), drawn, "")
        is_simulated = np.isin(self.kinds, [_RECAPTURE, *ATTACKS]) | (
            self.surfaces != ""
        )
        self.labels = np.where(is_simulated, 0, labels[self.sources])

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
        if DEPTH in images:
            side, surface = face.shape[-1], self.surfaces[position]
            # The faces themselves are clean, so as many of the surfaces must be.
            is_faulty = not surface or rng.random() > self.clean_share
            depth = sensed(*_depth_and_grey(images), surface, side, rng, is_faulty)
            images[DEPTH] = imaging.to_bytes(depth)[None]
        if SCENE in images:
            other = split_planes(self.faces[rng.choice(self.bona_fide)], self.channels)
            seed = [self.seed, position, 1]
            images[SCENE] = simulate(kind, images[SCENE], other[SCENE], seed)
        return np.concatenate(list(images.values()))


def _simulations(channels: Sequence[str]) -> list[tuple[list[str], float, bool]]:
    """Return kinds of colour, their views for each face, and whether they attack."""
    surfaces = [([BONA_FIDE], 1.0, True)] * (DEPTH in channels)
    if SCENE in channels:
        return [(list(LOOK_ALIKES), 0.5, False), (list(ATTACKS), 2, True), *surfaces]
    return [([_RECAPTURE], 1.0, True)] * (COLOUR in channels) + surfaces


def depth_views(
    faces: Rows, channels: Sequence[str], count: int, side: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return small views of surfaces and bona fide depth in turn, with labels."""
    rng, names = np.random.default_rng(seed), list(SURFACES)
    views, labels = np.empty((count, 1, side, side), np.uint8), np.arange(count) % 2
    owners = rng.permutation(len(faces))[: count // 2]
    for owner, rows in zip(
        owners, np.array_split(np.arange(count), len(owners)), strict=True
    ):
        images = _depth_and_grey(split_planes(faces[owner], channels))
        for row in rows:
            surface = None if labels[row] else rng.choice(names)
            depth = sensed(*images, surface, side, rng)[:, :: rng.choice([1, -1])]
            views[row] = imaging.to_bytes(depth)
    return views, labels


def _depth_and_grey(images: Images) -> tuple[np.ndarray, np.ndarray]:
    """Return the aligned depth, and the grey face that might be given in its place."""
    depth = images[DEPTH][0].astype(np.float32) / 255
    if COLOUR in images or SCENE not in images:
        return depth, images.get(COLOUR, 255 - images[DEPTH]).mean(0, np.float32) / 255
    face = Canvas.of(images[SCENE].transpose(1, 2, 0).astype(np.float32) / 255)
    (_, height), (half, _) = EYES
    x, y = np.meshgrid(*[np.linspace(-2 * half, 2 * half, len(depth))] * 2)
    down = height + (y + half) * face.sides[0] / face.sides[1]
    return depth, face.sample(x, down).mean(axis=2)


def _altered(
    aligned: Images, is_recapture: bool, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return an aligned face's channels, moved, and in another camera's colours."""
    stacked = np.concatenate(list(aligned.values())).transpose(1, 2, 0)
    moved = imaging.moved(stacked.astype(np.float32) / 255, rng)
    images = split_planes(moved, list(aligned), axis=2)
    if COLOUR in images:
        if is_recapture:
            images[COLOUR] = imaging.recaptured(images[COLOUR], rng)
        images[COLOUR] = imaging.filmed(imaging.relit(images[COLOUR], rng), rng)
    return {
        c: imaging.to_bytes(image).transpose(2, 0, 1) for c, image in images.items()
    }
