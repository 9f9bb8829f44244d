"""llama.cpp as a peer: our model's weights as a GGUF file, and timed runs."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import gguf
import torch

from benchmarks.harness import run_command
from dsx_companion.site.downloads import fetch_file

# Build it from source: conda-forge's uses no AVX, which would flatter us.
PROGRAM = shutil.which("llama-completion")
KINDS = {"float32": "F32", "float16": "F16", "8 bits": "Q8_0"}
LAYERS = {
    "embedding.token": "token_embd",
    "embedding.position.table": "position_embd",
    "norm": "output_norm",
    "attention_norm": "attn_norm",
    "attention.qkv": "attn_qkv",
    "attention.out": "attn_output",
    "feed_forward_norm": "ffn_norm",
    "feed_forward.up": "ffn_up",
    "feed_forward.gate_and_up": "ffn_gate_up",
    "feed_forward.out": "ffn_down",
}


def write_gguf(path: Path, model: Any, name: str, kind: str) -> None:
    """GPT-2, or a Llama with a tied head. `name` is where its tokenizer lies."""
    config = model.config
    file = gguf.GGUFWriter(path, "llama" if config.swiglu else "gpt2")
    file.add_context_length(config.context_length)
    file.add_embedding_length(config.emb_dim)
    file.add_feed_forward_length(config.ff_dim or 4 * config.emb_dim)
    file.add_block_count(config.n_layers)
    file.add_head_count(config.n_heads)
    file.add_head_count_kv(config.key_heads)
    file.add_layer_norm_eps(config.norm_eps)
    file.add_layer_norm_rms_eps(config.norm_eps)
    if config.swiglu:
        file.add_rope_freq_base(model.embedding.position.base)

    bpe = json.loads(fetch_file(name, "tokenizer.json").read_bytes())["model"]
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm" if config.swiglu else "gpt-2")
    file.add_token_list(sorted(bpe["vocab"], key=bpe["vocab"].get))
    file.add_token_merges(bpe["merges"])
    file.add_eos_token_id(config.stop_ids[0])
    file.add_add_bos_token(False)

    for key, weight in model.named_parameters():
        block, layer, role = re.split(r"^(blocks\.\d+\.|)(.+)\.(\w+)$", key)[1:4]
        for part, tensor in _parts(LAYERS[layer], weight.detach(), config).items():
            full_name = f"{block.replace('blocks', 'blk')}{part}.{role}"
            packing = gguf.GGMLQuantizationType[
                KINDS[kind] if tensor.ndim > 1 else "F32"
            ]
            packed = gguf.quantize(tensor.float().contiguous().numpy(), packing)
            file.add_tensor(full_name, packed, raw_dtype=packing)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def _parts(name: str, weight: torch.Tensor, config: Any) -> dict[str, torch.Tensor]:
    """Its Llama wants our fused matrices apart, and RoPE's dimensions in pairs."""
    if name == "ffn_gate_up":
        return dict(zip(("ffn_gate", "ffn_up"), weight.chunk(2), strict=True))
    if name != "attn_qkv" or not config.swiglu:
        return {name: weight}
    heads = weight.unflatten(0, (-1, 2, config.head_width // 2))
    q, k, v = heads.split([config.n_heads, config.key_heads, config.key_heads])
    parts = {"attn_q": q.transpose(1, 2), "attn_k": k.transpose(1, 2), "attn_v": v}
    return {part: rows.flatten(0, 2) for part, rows in parts.items()}


def complete(path: Path, prompt: str, n_tokens: int) -> tuple[str, float]:
    """The greedy continuation, and the seconds that it reports for making it."""
    options = [
        "--temp",
        "0",
        "--ignore-eos",
        "-no-cnv",
        "--no-display-prompt",
        "--perf",
    ]
    options += ["-n", str(n_tokens), "-t", str(torch.get_num_threads())]
    done = run_command([str(PROGRAM), "-m", str(path), "-p", prompt, *options])
    times = re.findall(r"eval time = +([\d.]+) ms", done.stderr)
    return done.stdout, sum(map(float, times)) / 1000


def turn_seconds(path: Path, n_cached: int, n_read: int, n_new: int) -> float:
    """What `llama-bench` takes to read and then write tokens, after a full cache."""
    options = ["-d", str(n_cached), "-pg", f"{n_read},{n_new}", "-p", "0", "-n", "0"]
    options += ["-t", str(torch.get_num_threads()), "-r", "3", "-o", "json"]
    program = Path(str(PROGRAM)).with_name("llama-bench")
    [result] = json.loads(run_command([str(program), "-m", str(path), *options]).stdout)
    return sorted(result["samples_ns"])[1] / 1e9
