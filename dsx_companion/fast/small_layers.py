"""Layers whose time, for one token, goes to calling PyTorch and not to arithmetic."""

import torch
from torch import Tensor, nn

from dsx_companion.core import llama
from dsx_companion.fast.eager import is_eager


class RMSNorm(llama.RMSNorm):
    """For a single vector the scale is one number, which Python works out sooner."""

    def forward(self, x: Tensor) -> Tensor:
        is_one = x.dtype is torch.float32 and x.is_cpu and x.numel() == x.shape[-1]
        if torch.is_grad_enabled() or not (is_one and is_eager(x)):
            return super().forward(x)
        mean_square = torch.linalg.vector_norm(x).item() ** 2 / x.numel()
        return (self.weight * x).div_((mean_square + self.eps) ** 0.5)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:  # PyTorch's name for the argument
        return super().forward(input) if self.training else input
