"""Greedy generation beside `transformers` and llama.cpp: speed, first token, memory."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import DSX, Row, median_seconds, run_command
from dsx_companion.checkpoints.hub import (
    GPT2_NAME,
    SHORT_NAMES,
    read_config,
    weight_files,
)

PEER = "transformers"
LARGER_NAME = "HuggingFaceTB/SmolLM2-360M-Instruct"  # nothing was tuned on it
PROMPT = "Every effort moves you"
# Offline, so that the peer is not charged for asking the hub whether it is up to date.
PEER_SCRIPT = f"""
import os, sys
os.environ["HF_HUB_OFFLINE"] = "1"
from transformers import GPT2LMHeadModel, GPT2Tokenizer
tokenizer = GPT2Tokenizer.from_pretrained("{GPT2_NAME}")
model = GPT2LMHeadModel.from_pretrained("{GPT2_NAME}")
inputs = tokenizer(sys.argv[1], return_tensors="pt")
ids = model.generate(**inputs, max_new_tokens=int(sys.argv[2]), do_sample=False)
print(tokenizer.decode(ids[0]), flush=True)
"""


def measure(options: argparse.Namespace) -> Iterator[Row]:
    from huggingface_hub import hf_hub_download

    read_config(GPT2_NAME)
    weight_files(GPT2_NAME)
    for name in ("vocab.json", "merges.txt"):  # the peer's tokenizer
        hf_hub_download(GPT2_NAME, name)
    # Commands first: a child's peak memory starts from this process's.
    yield from command_rows()
    yield from gpt2_rows()
    yield from smollm2_rows("SmolLM2", SHORT_NAMES["smollm2"], options.avx2)
    yield from smollm2_rows("SmolLM2-360M", LARGER_NAME, options.avx2)


def commands(n_tokens: int) -> list[Sequence[str]]:
    options = ("--model", "gpt2", "--temperature", "0", "--max-new-tokens")
    return [
        (*DSX, "generate", PROMPT, *options, str(n_tokens)),
        (sys.executable, "-c", PEER_SCRIPT, PROMPT, str(n_tokens)),
    ]


def seconds_to_first_token(
    command: Sequence[str], n_echoed: int = len(PROMPT)
) -> float:
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout is not None
        printed = process.stdout.read(n_echoed + 1)
        seconds = time.perf_counter() - start
        process.kill()
    if len(printed) <= n_echoed:
        raise RuntimeError(f"{command} printed no token")
    return seconds


def command_rows() -> Iterator[Row]:
    ours, theirs = map(run_command, commands(32))
    if ours.stdout != theirs.stdout:
        raise RuntimeError(f"the texts differ: {ours.stdout!r}, {theirs.stdout!r}")
    work = "`dsx generate --model gpt2`"
    memory = (ours.peak_megabytes, PEER, theirs.peak_megabytes)
    yield Row(f"{work}, 32 tokens, peak memory", *memory, unit="MB", target=1)

    turns = [[seconds_to_first_token(c) for c in commands(1)] for _ in range(3)]
    our_wait, their_wait = map(statistics.median, zip(*turns, strict=True))
    yield Row(f"{work}, launch to first token", our_wait, PEER, their_wait, target=2)


def gpt2_rows() -> Iterator[Row]:
    from dsx_companion import load_corpus, load_model

    model, tokenizer = load_model("gpt2")
    peers = [open_peer(GPT2_NAME, "float32")]
    play = tokenizer.encode(load_corpus("shakespeare")[50_000:60_000])
    batch = [play[100 * row :][: 4 + 4 * row] for row in range(8)]
    for work, prompts, n_tokens, target in [
        ("a 4-token prompt", [tokenizer.encode(PROMPT)], 96, 3),
        ("a 512-token prompt", [play[:512]], 32, 2),
        ("8 prompts of 4 to 32 tokens", batch, 32, 2),
    ]:
        yield from race(f"GPT-2, {work}", model, peers, prompts, n_tokens, target)
    yield from llama_cpp_rows("GPT-2", GPT2_NAME, model, tokenizer, ["float32"])
    yield floor_row("GPT-2", model)


def smollm2_rows(label: str, name: str, avx2: bool) -> Iterator[Row]:
    from benchmarks.llama_cpp import KINDS
    from dsx_companion import load_model

    model, tokenizer = load_model(name, dtype="auto")
    peers = [open_peer(name, dtype) for dtype in ("float32", "bfloat16")]
    prompts = [tokenizer.encode(PROMPT)]
    work, target = f"{label}, a 4-token prompt", 1.3 if avx2 else 2
    yield from race(work, model, peers, prompts, 48, target)
    yield from llama_cpp_rows(label, name, model, tokenizer, KINDS)
    yield floor_row(label, model)
    yield from race(
        f"{work}, loaded in float32", model.float(), peers, prompts, 48, None
    )


def open_peer(name: str, dtype: str) -> Any:
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(name, dtype=dtype)


def peer_name(peer: Any) -> str:
    return f"{PEER} in {str(peer.dtype).removeprefix('torch.')}"


def race(
    work: str,
    model: Any,
    peers: list[Any],
    prompts: list[list[int]],
    n_tokens: int,
    target: float | None,
) -> Iterator[Row]:
    """The time for each new token, prompts' reading included. Float32 must agree."""
    import torch

    from dsx_companion import generate

    width = max(map(len, prompts))
    padded = torch.tensor([[-1] * (width - len(ids)) + ids for ids in prompts])

    def ours() -> list[list[int]]:
        return generate(model, prompts, n_tokens, temperature=0, stop_id=[])

    def theirs(peer: Any) -> list[list[int]]:
        peer.generation_config.eos_token_id = None  # all run to the full length
        ids = peer.generate(
            padded.clamp(min=0),
            attention_mask=(padded >= 0).long(),
            max_new_tokens=n_tokens,
            do_sample=False,
        )
        return ids[:, width:].tolist()

    if ours() != theirs(peers[0]):
        raise RuntimeError("the two libraries chose different tokens")
    seconds = median_seconds(ours, *(partial(theirs, peer) for peer in peers))
    mine, *others = (1000 * each / (n_tokens * len(prompts)) for each in seconds)
    work = f"`generate`, {work}, {n_tokens} new"
    for peer, cost in zip(peers, others, strict=True):
        yield Row(work, mine, peer_name(peer), cost, "ms/token", target)


def llama_cpp_rows(
    label: str, name: str, model: Any, tokenizer: Any, kinds: Iterable[str]
) -> Iterator[Row]:
    from benchmarks import llama_cpp
    from dsx_companion import generate

    if not llama_cpp.PROGRAM:
        print("llama-completion is not on PATH: its row is left out", file=sys.stderr)
        return
    n_tokens, prompts = 48, [tokenizer.encode(PROMPT)]
    work = f"`generate`, {label}, a 4-token prompt, {n_tokens} new"
    for kind in kinds:
        turns, is_exact = [], kind == "float32"
        with tempfile.TemporaryDirectory() as folder:
            llama_cpp.write_gguf(path := Path(folder, "model.gguf"), model, name, kind)
            for _ in range(3):
                text, theirs = llama_cpp.complete(path, PROMPT, n_tokens)
                start = time.perf_counter()
                [ids] = generate(model, prompts, n_tokens, 0, stop_id=[])
                turns.append((time.perf_counter() - start, theirs))
        if is_exact and text.strip() != tokenizer.decode(ids).strip():
            raise RuntimeError(f"llama.cpp wrote another text: {text!r}")
        ours, its = (
            1000 * statistics.median(s) / n_tokens for s in zip(*turns, strict=True)
        )
        yield Row(
            work, ours, f"llama.cpp in {kind}", its, "ms/token", 1 if is_exact else None
        )


def floor_row(label: str, model: Any, n_tokens: int = 48) -> Row:
    """A token reads every weight from memory, so none can be quicker than their sum."""
    import torch

    from dsx_companion import generate

    # Any bytes will do, and PyTorch sums float32 at the memory's speed.
    weights = [
        (w.T if w.stride(0) == 1 else w).detach().view(torch.float32)
        for w in model.parameters()
        if w.ndim == 2
    ]
    seconds = median_seconds(
        lambda: generate(model, [[1]], n_tokens, 0, stop_id=[]),
        lambda: [w.sum() for _ in range(n_tokens) for w in weights],
    )
    ours, floor = (1000 * each / n_tokens for each in seconds)
    return Row(f"a token of {label}", ours, "only reading its weights", floor, "ms")
