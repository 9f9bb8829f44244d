"""`nn.Linear` with a faster matrix product. docs/generation.md says why."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.backends.cpu import get_cpu_capability

from dsx_companion.fast.bfloat16 import bfloat16_linear, suits_kernel
from dsx_companion.fast.eager import is_eager

MIN_WORK = 4_000_000  # multiplications; below this, the fast matmul's overhead wins
FEW_ROWS = 16  # up to here the time goes to reading the weights, not to multiplying
MANY_ROWS = 256  # with more, oneDNN beats `F.linear` only where it has AVX-512
KERNEL_ROWS = 10  # with more, it is quicker to widen a bfloat16 matrix to float32
WIDENED_AT_ONCE = 2_500_000  # weights: 10 MB, which stay in the processor's cache
N_BAGS = 8  # fixed, so that the sums do not depend on the number of threads


class Linear(nn.Linear):
    """`nn.Linear`, made faster on an x86 CPU."""

    def forward(self, input: Tensor) -> Tensor:  # PyTorch's name for the argument
        return linear(input, self.weight, self.bias)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, using the fast matmul wherever that gives the same result."""
    if weight.dtype is torch.bfloat16 and x.dtype is torch.float32:
        y = _widened_linear(x, weight)
        return y if bias is None else y.add_(bias)
    suits = (
        is_eager(x)
        and weight.numel() * max(x.shape[:-1].numel(), FEW_ROWS) >= MIN_WORK
        and x.is_cpu
        and x.dtype is torch.float32
        and x.shape[-1:] == weight.shape[1:]  # else `F.linear` reports it clearly
        and _is_plain(weight)
        and (bias is None or (_is_plain(bias) and bias.shape == weight.shape[:1]))
        and not torch.is_autocast_enabled("cpu")
        and fast_linear_works()
    )
    if not suits:
        return F.linear(x, weight, bias)
    if not torch.is_grad_enabled():
        return fast_linear(x, weight, bias)
    y = _WithGradients.apply(x.reshape(-1, x.shape[-1]), weight, bias)
    return y if x.ndim == 2 else y.view(*x.shape[:-1], len(weight))


def _widened_linear(x: Tensor, weight: Tensor) -> Tensor:
    """The product in float32, for a bfloat16 matrix. No float32 copy is kept."""
    is_plain = (
        type(weight) is nn.Parameter and x.is_cpu and weight.is_cpu and is_eager(x)
    )
    if torch.is_grad_enabled() or not is_plain or x.shape[-1:] != weight.shape[1:]:
        return F.linear(x, weight.float())
    if 0 < x.numel() <= KERNEL_ROWS * x.shape[-1] and suits_kernel(weight):
        return bfloat16_linear(x, weight)
    product = fast_linear if fast_linear_works() else F.linear
    pieces = weight.split(WIDENED_AT_ONCE // weight.shape[1])
    ys = [product(x, piece.float()) for piece in pieces]
    return ys[0] if len(ys) == 1 else torch.cat(ys, dim=-1)


def _is_plain(weight: Tensor) -> bool:
    """Whether the kernels can read it: float32, contiguous, not pruned or quantised."""
    return (
        type(weight) is nn.Parameter
        and weight.dtype is torch.float32
        and (weight.is_contiguous() or weight.stride() == (1, len(weight)))
    )


class _WithGradients(torch.autograd.Function):
    """The backward pass uses the fast matmul too. A frozen layer saves no input."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        of_x, of_weight, _ = ctx.needs_input_grad
        ctx.save_for_backward(x if of_weight else None, weight if of_x else None)
        return fast_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        return (
            None if weight is None else _product(grad, weight),
            None if x is None else _product(grad.T, x),
            grad.sum(0) if ctx.needs_input_grad[2] else None,
        )


def _product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`. oneDNN copies a transposed left matrix, so put the smaller one left."""
    if torch.is_grad_enabled() or not is_eager(a):  # double backward, or `vmap`
        return a @ b
    if a.is_contiguous() or a.numel() <= b.numel():
        return fast_linear(a, b.T)
    return fast_linear(b.T, a).T


def fast_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` for float32 on a CPU, without gradients. It copies no weight."""
    n_out, n_in = weight.shape
    if x.numel() == n_in and weight.stride() == (1, n_out):
        # One row times a matrix is a weighted sum of the matrix's rows, which is what
        # `embedding_bag` computes. It reads the matrix once, a bag of rows to a thread.
        rows, starts, ones = _bags(n_in)
        sums = torch.embedding_bag(  # `F.embedding_bag`'s sum, without its checks
            weight.t(), rows, starts, False, 0, False, x.reshape(-1), True
        )[0]  # (N_BAGS, out)
        y = ones.mm(sums) if bias is None else bias.addmm(ones, sums)
        return y if x.ndim == 2 else y.view(*x.shape[:-1], n_out)
    if x.numel() > MANY_ROWS * n_in and get_cpu_capability() != "AVX512":
        return F.linear(x, weight, bias)
    # oneDNN ships inside PyTorch, and uses the widest instructions of any x86 chip.
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


@cache
def _bags(n_rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """All row indices, the bounds that cut them into `N_BAGS` bags, and a 1 per bag."""
    with torch.device("cpu"):
        bounds = torch.arange(N_BAGS + 1) * n_rows // N_BAGS
        return torch.arange(n_rows), bounds, torch.ones(1, N_BAGS, dtype=torch.float32)


@cache
def fast_linear_works() -> bool:
    """Test the fast matmul once: `_linear_pointwise` is private, and may change."""
    if not torch.backends.mkl.is_available():  # not x86: `F.linear` has other kernels
        return False
    x, weight = torch.arange(12, dtype=torch.float32, device="cpu").view(2, 2, 3)
    try:
        return torch.equal(fast_linear(x, weight), F.linear(x, weight))
    except (AttributeError, RuntimeError, TypeError):
        return False
