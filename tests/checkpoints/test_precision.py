"""`load_model(dtype=...)`, against `transformers` in float32."""

import shutil
import sys
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from dsx_companion import (
    finetune,
    generate,
    inspect_model,
    load_corpus,
    load_model,
    save_model,
)
from tests.tiny_hub import FAMILIES, contents, save_tiny

IDS = torch.tensor([[5, 300, 17, 17, 42]])


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("llama"), hidden_size=96)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_auto_keeps_16_bits_and_gives_float32s_results(tmp_path, family, copy):
    save_tiny(tmp_path, family, hidden_size=96)
    peer = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype="float32")
    model, _ = load_model(tmp_path, dtype="auto", copy=copy)
    assert model.head.weight.dtype == model.blocks[0].attention.qkv.weight.dtype
    assert model.head.weight.dtype == torch.bfloat16
    for ids in IDS[:, :1], IDS, IDS.repeat(2, 4):
        torch.testing.assert_close(model(ids), peer(ids).logits, atol=1e-4, rtol=1e-4)
    theirs = peer.generate(IDS, max_new_tokens=20, suppress_tokens=range(401, 408))
    [ours] = generate(model, IDS, 20, temperature=0)
    assert ours and ours == theirs[0, 5:].tolist()[: len(ours)]


@pytest.mark.parametrize("dtype", [None, torch.float32, torch.float16, torch.float64])
def test_any_other_type_is_for_every_tensor(llama, dtype):
    model, _ = load_model(llama, dtype=dtype)
    assert {each.dtype for each in model.parameters()} == {dtype or torch.float32}
    expected = load_model(llama)[0](IDS)
    torch.testing.assert_close(model(IDS).float(), expected, atol=0.05, rtol=0)


def test_auto_rounds_nothing_in_a_file_of_mixed_types(tmp_path):
    path = save_tiny(tmp_path) / "model.safetensors"
    tensors = load_file(path)
    key = "model.layers.0.mlp.down_proj.weight"
    tensors[key] = tensors[key].float() + 1e-5
    save_file({name: each.clone() for name, each in tensors.items()}, path)
    model, _ = load_model(tmp_path, dtype="auto")
    assert torch.equal(model.blocks[0].feed_forward.out.weight, load_file(path)[key])


@pytest.mark.parametrize(
    "dtype", ["bfloat16", "fastest", "torch.float32", torch.int8, 16]
)
def test_a_wrong_type_is_refused_with_the_choices(llama, dtype):
    with pytest.raises(
        ValueError, match="dtype must be 'auto' or one of torch.float32"
    ):
        load_model(llama, dtype=dtype)


@torch.no_grad()
def test_an_edit_reaches_the_logits_and_not_the_file(llama):
    before = contents(llama)
    model, _ = load_model(llama, dtype="auto", copy=False)
    model(IDS[:, :1])
    model.head.weight.data[7] = 0
    assert model(IDS[:, :1])[0, 0, 7] == 0
    assert contents(llama) == before


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's list of maps")
def test_a_bfloat16_model_does_not_keep_its_file_in_memory_too(llama, tmp_path):
    folder = shutil.copytree(llama, tmp_path / "own")
    model, _ = load_model(folder, dtype="auto", copy=False)
    assert model.head.weight.dtype is torch.bfloat16
    assert str(folder) not in Path("/proc/self/maps").read_text()


def test_a_16_bit_model_is_saved_inspected_and_tuned_like_any_other(llama, tmp_path):
    (half, tokenizer), (full, _) = load_model(llama, dtype="auto"), load_model(llama)
    save_model(half, tokenizer, tmp_path / "half")
    assert torch.equal(load_model(tmp_path / "half")[0](IDS), half(IDS))
    save_model(full, tokenizer, tmp_path / "full")
    narrowed, _ = load_model(tmp_path / "full", dtype=torch.bfloat16)
    assert torch.equal(narrowed(IDS), half(IDS))

    seen = [inspect_model(model, IDS[0].tolist()).attention for model in (half, full)]
    torch.testing.assert_close(*seen)
    text, options = load_corpus("shakespeare")[:4000], {"steps": 2, "keep": 0}
    runs = [finetune(text, m, tokenizer=tokenizer, **options) for m in (half, full)]
    assert runs[0].after.held_out == pytest.approx(runs[1].after.held_out, abs=1e-4)
