"""3 x 3 convolutions with a quarter of the products (Lavin and Gray, 2016).

A 6 x 6 tile of the input gives a 4 x 4 tile of the output. Between two fixed changes of
basis, each of its 36 numbers meets the kernels in one plain matrix product.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_POINTS = (0, 1, -1, 2, -2)
_INPUT, _OUTPUT = 6, 4
# So many tiles at a time stay in the cache of two cores.
_TILES = 224


def pays_off(layer: Any, dtype: torch.dtype) -> bool:
    """Say whether it beats torch's own convolution, as measured with AVX2."""
    return (
        torch.backends.cpu.get_cpu_capability() == "AVX2"
        and layer.weight.is_cpu
        and dtype == torch.float32
        and layer.out_channels >= 128  # With fewer, the changes of basis dominate.
    )


def _evaluation(terms: int) -> Tensor:
    """Return the map from a polynomial's terms to its values, with infinity last."""
    points = torch.tensor(_POINTS, dtype=torch.float64)
    at_infinity = torch.eye(terms, dtype=torch.float64)[-1:]
    return torch.cat([points[:, None] ** torch.arange(terms), at_infinity])


def _on_both_axes(matrix: Tensor) -> Tensor:
    return torch.kron(matrix.contiguous(), matrix.contiguous()).float()


class WinogradConvolution(nn.Module):
    """A trained 3 x 3 convolution with a bias and a padding of 1, for scoring."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.into_basis = _on_both_axes(_evaluation(_INPUT).inverse().T)
        self.out_of_basis = _on_both_axes(_evaluation(_OUTPUT).T)
        taps = layer.weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
        kernels = _on_both_axes(_evaluation(3)) @ taps
        self.kernels = kernels.view(-1, layer.in_channels, layer.out_channels)
        self.bias = layer.bias.detach()

    def forward(self, maps: Tensor) -> Tensor:
        count, _, height, width = maps.shape
        margins = (0, 0, 1, 1 + -width % _OUTPUT, 1, 1 + -height % _OUTPUT)
        padded = pad(maps.permute(0, 2, 3, 1), margins)
        tiles = padded.unfold(1, _INPUT, _OUTPUT).unfold(2, _INPUT, _OUTPUT)
        _, rows, columns, *_ = tiles.shape
        output = maps.new_empty(count, rows, _OUTPUT, columns, _OUTPUT, len(self.bias))
        # Both become: row and column in the tile, face, row and column of tiles, map.
        sources = tiles.permute(4, 5, 0, 1, 2, 3)
        targets = output.permute(2, 4, 0, 1, 3, 5)
        at_a_time = _TILES * max(1, torch.get_num_threads() // 2)
        step = max(1, at_a_time // (count * columns))
        for row in range(0, rows, step):
            source, target = (t[:, :, :, row : row + step] for t in (sources, targets))
            torch.add(self._convolve(source).view(target.shape), self.bias, out=target)
        whole = output.view(count, rows * _OUTPUT, columns * _OUTPUT, -1)
        return whole[:, :height, :width].permute(0, 3, 1, 2)

    def _convolve(self, tiles: Tensor) -> Tensor:
        numbers, planes, _ = self.kernels.shape
        changed = self.into_basis @ tiles.reshape(numbers, -1)
        products = changed.view(numbers, -1, planes) @ self.kernels
        return self.out_of_basis @ products.view(numbers, -1)
