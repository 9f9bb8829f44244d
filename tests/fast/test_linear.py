import platform
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import forward_ad
from torch.utils.flop_counter import FlopCounterMode

from dsx_companion.fast import linear as _linear
from dsx_companion.fast.linear import Linear, fast_linear, fast_linear_works

# By the processor alone: on x86, a probe that fails must fail these tests.
on_x86 = pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"),
    reason="the kernels are x86's",
)
sizes = st.integers(1, 70)


@on_x86
def test_the_fast_product_is_available():
    assert fast_linear_works()


@on_x86
@given(
    st.sampled_from([(), (1, 1), (3, 1), (2, 5), (2, 150)]),
    sizes,
    sizes,
    *[st.booleans()] * 3,
)
def test_it_equals_linear(lead, n_in, n_out, transposed, strided, has_bias):
    torch.manual_seed(0)
    x = torch.randn(*lead, n_in, 2)[..., 0] if strided else torch.randn(*lead, n_in)
    weight = torch.randn(n_in, n_out).T if transposed else torch.randn(n_out, n_in)
    bias = torch.randn(n_out) if has_bias else None
    expected = F.linear(x, weight, bias)
    torch.testing.assert_close(
        fast_linear(x, weight, bias), expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("n_rows", [1, 5])
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("bias", lambda: torch.randn(1400)[::2]),
        ("bias", lambda: torch.randn(1).expand(700)),
        ("bias", lambda: torch.randn(1)),
        ("bias", lambda: torch.randn(1, 700)),
        ("bias", lambda: torch.randn(703)[3:]),
        ("weight", lambda: torch.randn(1400, 800)[::2]),
        ("weight", lambda: torch.randn(700, 900)[:, 100:]),
        ("weight", lambda: torch.randn(800).expand(700, 800)),
        ("weight", lambda: torch.randn(900, 700)[100:].T),
    ],
)
def test_a_parameter_may_be_any_view(name, make, n_rows):
    torch.manual_seed(0)
    layer, x = Linear(800, 700), torch.randn(n_rows, 800)
    setattr(layer, name, torch.nn.Parameter(make()))
    expected = F.linear(x, layer.weight, layer.bias)
    torch.testing.assert_close(layer(x), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("n_rows", [1, 4])
def test_pytorchs_counter_sees_every_product(n_rows):
    layer = Linear(800, 800).requires_grad_(False)
    with FlopCounterMode(display=False) as counter:
        layer(torch.randn(n_rows, 800))
    assert counter.get_total_flops() == 2 * n_rows * 800 * 800


@on_x86
@given(st.sampled_from([(), (1,), (5,), (2, 150)]), sizes, sizes, *[st.booleans()] * 4)
def test_gradients_and_their_gradients_equal_linears(
    lead, n_in, n_out, transposed, has_bias, x_learns, twice
):
    torch.manual_seed(0)
    x = torch.randn(*lead, n_in, requires_grad=x_learns)
    weight = torch.randn(n_in, n_out).T if transposed else torch.randn(n_out, n_in)
    weight = torch.nn.Parameter(weight)
    bias = torch.randn(n_out, requires_grad=True) if has_bias else None
    leaves = [t for t in (x, weight, bias) if t is not None and t.requires_grad]

    def gradients(product):
        y = product(x, weight, bias)
        found = torch.autograd.grad(y.square().mean(), leaves, create_graph=twice)
        if twice:
            found = torch.autograd.grad(sum(g.square().mean() for g in found), leaves)
        return found

    with mock.patch.object(_linear, "MIN_WORK", 0):
        ours = gradients(_linear.linear)
    torch.testing.assert_close(ours, gradients(F.linear), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("n_rows", [1, 3])
def test_a_jacobian_may_be_found_in_one_batch(n_rows):
    layer, x = Linear(800, 700), torch.randn(n_rows, 800)
    found = torch.autograd.functional.jacobian(
        lambda x: layer(x)[0, :5], x, vectorize=True
    )
    torch.testing.assert_close(found[:, 0], layer.weight[:5])


def test_vmap_may_batch_what_comes_after_a_layer():
    layer, x, scales = Linear(800, 800), torch.randn(800), torch.randn(3, 1)
    found = torch.vmap(lambda scale: scale * layer(x))(scales)
    torch.testing.assert_close(found, scales * F.linear(x, layer.weight, layer.bias))


def test_a_derivative_may_be_carried_forwards():
    layer, (x, change) = Linear(800, 800), torch.randn(2, 4, 800)
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(layer(forward_ad.make_dual(x, change))).tangent
    torch.testing.assert_close(found, change @ layer.weight.T)


def test_vmap_may_batch_the_input():
    layer, x = Linear(800, 800), torch.randn(4, 800)
    with torch.no_grad():
        expected = x @ layer.weight.T + layer.bias
        torch.testing.assert_close(torch.vmap(layer)(x), expected)


@pytest.mark.parametrize("shape", [(1, 1, 800), (40, 800), (2, 20, 800)])
def test_a_frozen_layer_passes_the_gradient_on(shape):
    torch.manual_seed(0)
    layer, x = Linear(800, 700).requires_grad_(False), torch.randn(shape)
    expected, found = F.linear(x.requires_grad_(), layer.weight, layer.bias), layer(x)
    torch.testing.assert_close(found, expected)
    grads = (torch.autograd.grad(y.square().sum(), x) for y in (found, expected))
    torch.testing.assert_close(*grads)


def test_a_bias_that_learns_gets_its_gradient_beside_a_frozen_matrix():
    layer = Linear(800, 800)
    layer.weight.requires_grad_(False)
    layer(torch.randn(4, 800)).sum().backward()
    assert torch.equal(layer.bias.grad, torch.full((800,), 4.0))
