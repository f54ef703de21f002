"""Geometry on the Poincaré ball (Ganea et al., NeurIPS 2018)."""

import math

import torch
from torch import Tensor, nn

# Points stay this share of the radius away from the edge, where distances diverge.
_EDGE_MARGIN = 1e-3
# Keeps a length or a denominator from 0.
_TINY = 1e-15


def _dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(dim=-1, keepdim=True)


class Ball:
    """The ball of curvature ``-c``, computing in its arguments' precision."""

    def __init__(self, c: float) -> None:
        self.c, self.root = c, math.sqrt(c)

    def expmap0(self, tangent: Tensor) -> Tensor:
        """Map a vector at the origin onto the ball."""
        return self._inside(self._expmap0(tangent))

    def expmap(self, base: Tensor, tangent: Tensor) -> Tensor:
        """Map a vector at ``base`` onto the ball (Ganea's Eq. 12)."""
        step = self._expmap0(tangent / self._room(base))
        return self._inside(self.mobius_add(base, step))

    def _expmap0(self, tangent: Tensor) -> Tensor:
        length = self.root * tangent.norm(dim=-1, keepdim=True).clamp_min(_TINY)
        return length.tanh() * (tangent / length)

    def mobius_add(self, u: Tensor, v: Tensor) -> Tensor:
        """Return the Möbius sum (Ganea's Eq. 6)."""
        uu, uv, vv = (self.c * _dot(*pair) for pair in ((u, u), (u, v), (v, v)))
        above = (1 + 2 * uv + vv) * u + (1 - uu) * v
        return above / (1 + 2 * uv + uu * vv).clamp_min(_TINY)

    def distance(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the length of the geodesic (Ganea's Eq. 8)."""
        # Rounding can put the offset between two points at the edge outside.
        share = self._gap(start, end).clamp_max(1 - 1e-7)
        return 2 / self.root * share.atanh()

    def arctan_distance(self, start: Tensor, end: Tensor) -> Tensor:
        """Return what the Hyp-OC authors' code takes for it, with arctan for artanh."""
        return 2 / self.root * self._gap(start, end).atan()

    def gradient_scale(self, point: Tensor) -> Tensor:
        """Return the factor from Euclidean to Riemannian gradients at ``point``."""
        return (self._room(point) / 2) ** 2

    def distance_to_plane(self, point: Tensor, on: Tensor, normal: Tensor) -> Tensor:
        """Return the signed distance to the gyroplane through ``on``."""
        offset = self.mobius_add(-on, point)
        along = _dot(offset, nn.functional.normalize(normal, dim=-1))
        room = self._room(offset).clamp_min(torch.finfo(offset.dtype).eps)
        return torch.asinh(2 * self.root * along / room).squeeze(-1) / self.root

    def _gap(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the length of the Möbius difference, as a share of the radius."""
        return self.root * self.mobius_add(-start, end).norm(dim=-1)

    def _room(self, point: Tensor) -> Tensor:
        """Return 2 over the conformal factor: 1 at the origin, and 0 at the edge."""
        return (1 - self.c * _dot(point, point)).clamp_min(_TINY)

    def _inside(self, point: Tensor) -> Tensor:
        reach = (1 - _EDGE_MARGIN) / self.root
        return point * (reach / point.norm(dim=-1, keepdim=True).clamp_min(reach))


class PoincareClassifier(nn.Module):
    """Places features on the ball, and gives one logit for each class's gyroplane.

    Every parameter is a vector at the origin, so that plain Adam can train it.
    """

    def __init__(self, width: int, curvature: float, classes: int = 2) -> None:
        super().__init__()
        self.ball = Ball(curvature)
        bound = 1 / math.sqrt(width)
        self.base = nn.Parameter(torch.zeros(width))
        self.normals = nn.Parameter(torch.empty(classes, width).uniform_(-bound, bound))
        self.offsets = nn.Parameter(torch.empty(classes, width).uniform_(-bound, bound))

    def project(self, features: Tensor) -> Tensor:
        """Apply the exponential map at the learned base point."""
        return self.ball.expmap(self.ball.expmap0(self.base), features)

    def forward(self, points: Tensor) -> Tensor:
        """Return N x classes logits (Eq. 6 of the Hyp-OC paper).

        Carrying a normal to its plane cancels the conformal factor, but for a 2.
        """
        planes = self.ball.expmap0(self.offsets)
        distances = self.ball.distance_to_plane(points[:, None], planes, self.normals)
        return 2 * self.normals.norm(dim=-1) * distances
