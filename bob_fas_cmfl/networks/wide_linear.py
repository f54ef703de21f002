"""A linear layer for Hyp-OC's matrices, which have up to 100 million weights."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_WIDE = 2**20


class WideLinear(nn.Linear):
    """On a CPU it multiplies with oneDNN, which is twice as fast on AMD's."""

    def forward(self, inputs: Tensor) -> Tensor:
        if (
            self.weight.numel() >= _WIDE
            and torch.backends.mkldnn.is_available()
            and not torch.compiler.is_compiling()
            and inputs.is_cpu
            and inputs.dtype == torch.float32
            and not torch.is_autocast_enabled("cpu")
        ):
            return linear(inputs.to_mkldnn(), self.weight, self.bias).to_dense()
        return super().forward(inputs)
