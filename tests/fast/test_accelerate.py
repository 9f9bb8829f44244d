import copy
import pickle

import pytest
import torch
from torch import nn

from dsx_companion import GPT, GPTConfig, accelerate
from dsx_companion.core import gpt, llama, lora
from dsx_companion.fast import linear

SIZES = {"vocab_size": 900, "context_length": 8, "emb_dim": 256, "n_heads": 4}
MODELS = {
    "the reader's GPT": lambda: gpt.GPT(**SIZES, n_layers=1),
    "the reader's Llama": lambda: llama.Llama(
        **SIZES, n_kv_heads=2, n_layers=1, ff_dim=600
    ),
    "the package's": lambda: GPT(GPTConfig(**SIZES, n_layers=1, position="rope")),
}


@pytest.mark.parametrize("with_lora", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_state_dict_logits_and_gradients_stay(name, with_lora):
    torch.manual_seed(0)
    plain, ids = MODELS[name](), torch.randint(900, (8, 8))
    if with_lora:
        lora.add_lora(plain, rank=64)
        nn.init.normal_(plain.blocks[0].attention.qkv.up, std=0.1)
    fast = copy.deepcopy(plain)
    assert accelerate(fast) is fast
    fast = pickle.loads(pickle.dumps(accelerate(fast)))
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), rtol=0, atol=0)

    results = []
    for model in (plain, fast):
        logits, weights = model(ids), [p for p in model.parameters() if p.requires_grad]
        results.append([logits, *torch.autograd.grad(logits.square().mean(), weights)])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_hooks_and_subclasses_are_kept():
    class Silent(nn.Linear):
        def forward(self, x):
            return 0 * super().forward(x)

    hooked, x = nn.Linear(800, 800), torch.randn(4, 800)
    hooked.register_forward_hook(lambda _, __, y: y * 0 + 1)
    assert accelerate(hooked)(x).unique().tolist() == [1]
    assert not accelerate(Silent(800, 800))(x).any()


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (torch._C, "_are_functorch_transforms_active"),
        (torch.utils._python_dispatch, "is_in_torch_dispatch_mode"),
        (torch.ops, "mkldnn"),
    ],
)
def test_without_a_private_name_the_public_call_is_used(monkeypatch, owner, name):
    layer, x = nn.Linear(800, 800), torch.randn(4, 800)
    expected = layer(x)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, None, raising=False)
        linear.fast_linear_works.cache_clear()
        try:
            assert torch.equal(accelerate(layer)(x), expected)
        finally:
            linear.fast_linear_works.cache_clear()


@pytest.mark.parametrize("size", [0, 1e-6, 1, 1e4])
def test_the_norm_of_one_vector_is_pytorchs(size):
    norm, x = accelerate(llama.RMSNorm(48)), size * torch.randn(1, 1, 48)
    nn.init.normal_(norm.weight)
    with torch.no_grad():
        torch.testing.assert_close(norm(x), torch.rms_norm(x, [48], norm.weight, 1e-5))


def test_dropout_still_drops_in_training_alone():
    dropout, x = accelerate(nn.Dropout(0.5)), torch.ones(200)
    assert dropout(x).unique().tolist() == [0, 2]
    assert torch.equal(dropout.eval()(x), x)
