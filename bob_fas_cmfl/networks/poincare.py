"""Geometry on the Poincaré ball (Ganea et al., NeurIPS 2018), built on geoopt."""

import math
import warnings

import torch
from torch import Tensor, nn

with warnings.catch_warnings():
    # geoopt is written with torch.jit.script, which torch has deprecated.
    warnings.filterwarnings("ignore", message=".*torch.jit.script")
    from geoopt.manifolds.stereographic import math as stereographic

# Points stay this share of the radius away from the edge, where distances diverge.
_EDGE_MARGIN = 1e-3


class Ball:
    """The ball of curvature ``-c``, computing in its arguments' precision."""

    def __init__(self, c: float) -> None:
        self.c = c

    def expmap0(self, tangent: Tensor) -> Tensor:
        """Map a vector at the origin onto the ball."""
        return self._inside(self._expmap0(tangent))

    def expmap(self, base: Tensor, tangent: Tensor) -> Tensor:
        """Map a vector at ``base`` onto the ball."""
        k = self._k(base)
        step = self._expmap0(
            stereographic.lambda_x(base, k=k, keepdim=True) / 2 * tangent
        )
        return self._inside(stereographic.mobius_add(base, step, k=k))

    def _expmap0(self, tangent: Tensor) -> Tensor:
        """Do as geoopt's ``expmap0``, whose branches on the curvature defeat export."""
        length = math.sqrt(self.c) * tangent.norm(dim=-1, keepdim=True).clamp_min(1e-15)
        return length.tanh() * (tangent / length)

    def difference(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the Möbius sum of ``-start`` and ``end``."""
        return stereographic.mobius_add(-start, end, k=self._k(start))

    def distance(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the length of the geodesic."""
        return stereographic.dist(start, end, k=self._k(start))

    def arctan_distance(self, start: Tensor, end: Tensor) -> Tensor:
        """Return what the Hyp-OC authors' code takes for it, with arctan for artanh."""
        root = math.sqrt(self.c)
        return 2 / root * torch.atan(root * self.difference(start, end).norm(dim=-1))

    def gradient_scale(self, point: Tensor) -> Tensor:
        """Return the factor from Euclidean to Riemannian gradients at ``point``."""
        return stereographic.lambda_x(point, k=self._k(point), keepdim=True) ** -2

    def distance_to_plane(self, point: Tensor, on: Tensor, normal: Tensor) -> Tensor:
        """Return the signed distance to the gyroplane through ``on``.

        geoopt's ``dist2plane`` takes asinh as a logarithm, which in float32 gives
        one value to all points far on the negative side.
        """
        root = math.sqrt(self.c)
        offset = self.difference(on, point)
        along = (offset * nn.functional.normalize(normal, dim=-1)).sum(dim=-1)
        # Rounding can put the offset between two points at the edge outside.
        room = 1 - self.c * offset.square().sum(dim=-1)
        room = room.clamp_min(torch.finfo(room.dtype).eps)
        return torch.asinh(2 * root * along / room) / root

    def _inside(self, point: Tensor) -> Tensor:
        return stereographic.project(point, k=self._k(point), eps=_EDGE_MARGIN)

    def _k(self, like: Tensor) -> Tensor:
        return like.new_full((), -self.c)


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
