"""Float32 rows times bfloat16 weights, against the same product in float64."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from dsx_companion import accelerate
from dsx_companion.fast import bfloat16


def halved(n_in, n_out, bias=True):
    layer = accelerate(nn.Linear(n_in, n_out, bias))
    layer.weight.data = layer.weight.data.bfloat16()
    return layer


def assert_is_product(y, x, layer):
    bias = None if layer.bias is None else layer.bias.double()
    exact = F.linear(x.double(), layer.weight.double(), bias)
    torch.testing.assert_close(y, exact.float(), atol=1e-5, rtol=1e-5)


def test_the_kernel_works_wherever_pytorch_lends_its_threads():
    lends = hasattr(ctypes.CDLL(torch._C.__file__), "torch_parallel_for")
    assert bfloat16.kernel_works() == lends


@settings(max_examples=60)
@given(
    rows=st.lists(st.integers(0, 5), max_size=2),
    n_in=st.sampled_from([1, 32, 33, 96, 576]),
    n_out=st.integers(1, 70),
    flags=st.tuples(*[st.booleans()] * 4),
)
def test_any_shape_and_layout_gives_the_float32_product(rows, n_in, n_out, flags):
    has_bias, has_gaps, by_column, with_gradients = flags
    torch.manual_seed(0)
    layer, x = halved(n_in, n_out, has_bias), torch.randn(*rows, 2 * n_in)
    x = x[..., ::2] if has_gaps else x[..., n_in:].clone()
    if by_column:
        layer.weight.data = layer.weight.data.T.contiguous().T
    with torch.set_grad_enabled(with_gradients):
        assert_is_product(layer(x), x, layer)


@torch.no_grad()
def test_a_matrix_too_large_to_widen_at_once():
    layer, x = halved(64, 50_000), torch.randn(12, 64)
    assert_is_product(layer(x), x, layer)


@torch.no_grad()
def test_every_bfloat16_is_read_exactly():
    numbers = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.bfloat16)
    layer = halved(32, 2**16, bias=False)
    layer.weight.zero_()[:, 5] = numbers
    y = layer(torch.eye(32)[5])
    torch.testing.assert_close(y, numbers.float(), atol=0, rtol=0, equal_nan=True)


@torch.no_grad()
def test_an_edit_takes_effect_at_once():
    layer, x = halved(64, 8), torch.randn(1, 64)
    layer(x)
    layer.weight.data[3] = 2  # PyTorch keeps no record of an edit to `.data`
    assert_is_product(layer(x), x, layer)


@torch.no_grad()
def test_a_row_of_the_wrong_length_is_refused():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        halved(64, 8)(torch.randn(1, 32))


def test_threads_may_share_a_layer():
    layer, rows = halved(576, 960), torch.randn(64, 576)
    with ThreadPoolExecutor(4) as pool:
        ys = list(pool.map(torch.no_grad()(layer.forward), rows))
    assert_is_product(torch.stack(ys), rows, layer)


@torch.no_grad()
def test_without_the_kernel_the_result_is_the_same(monkeypatch):
    monkeypatch.setattr(bfloat16, "kernel_works", lambda: False)
    layer, x = halved(64, 8), torch.randn(1, 64)
    assert_is_product(layer(x), x, layer)
