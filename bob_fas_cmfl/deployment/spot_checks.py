"""Choosing further frames of a video, in a way that its sender cannot foresee.

A video's score comes from evenly spread frames, so anybody can put live frames in
those places. These other frames follow from the video and a secret. The same video
therefore always gets the same ones.
"""

import numpy as np

from bob_fas_cmfl.cache.keys import digest, file_state
from bob_fas_cmfl.deployment.decision import Evidence
from bob_fas_cmfl.estimators.included import READY
from bob_fas_cmfl.util.settings import setting


def find_secret() -> object:
    """Return Bob's setting, or else the nanosecond at which this was installed."""
    return setting("bob_fas_cmfl.secret") or file_state(READY)


def spot_frames(evidence: Evidence, secret: object) -> list[int]:
    """Return as many frames again, one from each stretch of those not yet seen."""
    if evidence.level != "video" or evidence.capture is None:
        return []
    seen = [face.index for face in evidence.frames]
    others = np.setdiff1d(evidence.capture.source.indices(), seen)
    key = digest(secret, [face.digests for face in evidence.frames])
    rng = np.random.default_rng(int(key, 16))
    stretches = np.array_split(others, len(seen))
    return [int(rng.choice(stretch)) for stretch in stretches if len(stretch)]
