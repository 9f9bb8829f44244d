"""Greedy chat with SmolLM2 beside `transformers`: first token, a later turn."""

import argparse
import copy
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.generation import (
    LARGER_NAME,
    PEER,
    open_peer,
    peer_name,
    seconds_to_first_token,
)
from benchmarks.harness import DSX, Row, run_command
from dsx_companion.checkpoints.hub import weight_files
from dsx_companion.site.downloads import SMOLLM2_NAME, fetch_model

QUESTION = "What is the capital of France?"
# Offline, so that the peer is not charged for asking the hub whether it is up to date.
PEER_SCRIPT = f"""
import os, sys
os.environ["HF_HUB_OFFLINE"] = "1"
from transformers import LlamaForCausalLM, PreTrainedTokenizerFast
tokenizer = PreTrainedTokenizerFast.from_pretrained("{SMOLLM2_NAME}")
model = LlamaForCausalLM.from_pretrained("{SMOLLM2_NAME}", dtype="float32")
inputs = tokenizer.apply_chat_template(
    [dict(role="user", content=sys.argv[1])],
    add_generation_prompt=True,
    return_tensors="pt",
)
ids = model.generate(**inputs, max_new_tokens=1, do_sample=False)
print(tokenizer.decode(ids[0, -1:]), flush=True)
"""


def measure(options: argparse.Namespace) -> Iterator[Row]:
    fetch_model(SMOLLM2_NAME)
    yield first_token_row()
    yield from map(memory_row, (SMOLLM2_NAME, LARGER_NAME))
    yield from later_turn_rows(1.3 if options.avx2 else 2)


def first_token_row(repeats: int = 3) -> Row:
    greedy = (*DSX, "chat", QUESTION, "--temperature", "0")
    commands = [greedy, (sys.executable, "-c", PEER_SCRIPT, QUESTION)]
    turns = [[seconds_to_first_token(c, 0) for c in commands] for _ in range(repeats)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    return Row("`dsx chat`, launch to first token", ours, PEER, theirs, target=2)


def memory_row(name: str) -> Row:
    """The peak of `dsx chat` above that of `import torch`, for a bfloat16 file."""
    n_parameters = sum(path.stat().st_size for path in weight_files(name)) / 2
    ours = run_command([*DSX, "chat", QUESTION, "--model", name, "--temperature", "0"])
    bare = run_command([sys.executable, "-c", "import torch"])
    each = (ours.peak_megabytes - bare.peak_megabytes) * 2**20 / n_parameters
    return Row(
        f"`dsx chat`, {name}: memory", each, "the aim", 2.6, "bytes/parameter", 1
    )


def later_turn_rows(
    target: float, n_characters: int = 1500, n_tokens: int = 32, repeats: int = 3
) -> Iterator[Row]:
    """A turn after a long one. Each peer is handed its cache of the first turn."""
    import torch
    from transformers import DynamicCache, PreTrainedTokenizerFast

    from benchmarks import llama_cpp
    from dsx_companion import load_corpus, load_model
    from dsx_companion.generation.chat import Conversation

    model, tokenizer = load_model("smollm2", dtype="auto")
    peers = [open_peer(SMOLLM2_NAME, dtype) for dtype in ("float32", "bfloat16")]
    their_tokenizer = PreTrainedTokenizerFast.from_pretrained(SMOLLM2_NAME)
    first = f"{load_corpus('shakespeare')[50_000:][:n_characters]}\n\nWho speaks here?"
    second = "Now tell me a long story about them."

    def their_turn(peer: Any, messages: list[dict[str, str]], cache: Any) -> str:
        inputs = their_tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        [ids] = peer.generate(
            **inputs,
            past_key_values=cache,
            max_new_tokens=n_tokens,
            min_new_tokens=n_tokens,
            do_sample=False,
        )
        new_ids = ids[inputs["input_ids"].shape[1] :]
        return their_tokenizer.decode(new_ids, skip_special_tokens=True)

    opened = Conversation(model, tokenizer, None, n_tokens)
    "".join(opened.reply(first))
    messages = [*opened.turns, {"role": "user", "content": second}]
    read = torch.tensor([tokenizer.encode_chat(opened.turns, False)[:-2]])
    caches = [DynamicCache() for _ in peers]
    for peer, cache in zip(peers, caches, strict=True):
        with torch.no_grad():
            peer.model(read, past_key_values=cache)

    seconds: list[list[float]] = []
    for _ in range(repeats):
        shared = {id(model): model, id(tokenizer): tokenizer}
        ours, kept = copy.deepcopy((opened, caches), shared)
        marks, answers = [time.perf_counter()], ["".join(ours.reply(second))]
        for peer, cache in zip(peers, kept, strict=True):
            marks.append(time.perf_counter())
            answers.append(their_turn(peer, messages, cache))
        marks.append(time.perf_counter())
        if answers[0] != answers[1]:
            raise RuntimeError(f"the answers in float32 differ: {answers}")
        seconds.append([end - start for start, end in pairwise(marks)])

    our_time, *theirs = map(statistics.median, zip(*seconds, strict=True))
    n_ids = len(tokenizer.encode_chat(messages))
    work = f"a chat's second turn at {n_ids} tokens, {n_tokens} new"
    for peer, their_time in zip(peers, theirs, strict=True):
        yield Row(work, our_time, peer_name(peer), their_time, target=target)
    if not llama_cpp.PROGRAM:
        return
    for kind in llama_cpp.KINDS:
        with tempfile.TemporaryDirectory() as folder:
            path, n_cached = Path(folder, "model.gguf"), read.shape[1]
            llama_cpp.write_gguf(path, model, SMOLLM2_NAME, kind)
            # Like ours, it does not read the last new token.
            its = llama_cpp.turn_seconds(path, n_cached, n_ids - n_cached, n_tokens - 1)
        aim = 1 if kind == "float32" else None
        yield Row(work, our_time, f"llama.cpp in {kind}", its, target=aim)
