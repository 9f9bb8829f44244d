"""PyTorch as the reader has it: their device, and switches that we set and put back."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn


@contextmanager
def usual_torch() -> Iterator[None]:
    """Float32 and gradients, whatever was switched before.

    Afterwards the reader has their own settings and random numbers back.
    """
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with (
            torch.random.fork_rng(devices=[]),
            torch.inference_mode(False),
            torch.enable_grad(),
        ):
            yield
    finally:
        torch.set_default_dtype(dtype)


@contextmanager
def evaluating(model: nn.Module, parts: Sequence[nn.Module] = ()) -> Iterator[None]:
    """No dropout and no gradients; afterwards each submodule has its own mode back.

    A loop may list the model's `parts` once: finding them takes 5% of a token's time.
    """
    training = [module for module in parts or model.modules() if module.training]
    try:
        for module in training:
            module.training = False
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True


def pick_device(name: str | None = None) -> torch.device:
    """The device of that name; without one, a CUDA GPU that works, or the CPU."""
    if name is None:
        usable = torch.cuda.is_available() and not _fault_of("cuda")
        return torch.device("cuda" if usable else "cpu")
    match = re.fullmatch(r"cpu|mps|cuda(?::(0|[1-9][0-9]*))?", name)
    if match is None:
        raise ValueError(f"device must be cpu, mps, cuda or cuda:N, not {name!r}")
    if name.startswith("cuda") and int(match[1] or 0) >= torch.cuda.device_count():
        fault = f"PyTorch finds {torch.cuda.device_count()} CUDA GPUs here"
    elif name == "mps" and not torch.backends.mps.is_available():
        fault = "PyTorch finds no Apple GPU here"
    else:
        fault = _fault_of(name)
    if fault:
        raise ValueError(f"there is no device {name}: {fault}; use --device cpu")
    return torch.device(name)


def _fault_of(device: str) -> str:
    """Try a product: a card that is too old for this PyTorch counts as available."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it would say the same in twenty lines
            x = torch.ones(2, 2, device=device)
            (x @ x).sum().item()
    except RuntimeError as error:
        return f"this PyTorch cannot run on it ({str(error).splitlines()[0]})"
    return ""


@contextmanager
def seeded(device: torch.device, *keys: int) -> Iterator[None]:
    """Seed the generator of a tensor's device from `keys`, and restore it after."""
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    gpu = None if device.type == "cpu" else torch.get_device_module(device)
    generator = gpu or torch.default_generator
    state = gpu.get_rng_state(device) if gpu else torch.get_rng_state()
    try:
        if device.type == "cuda":
            generator = torch.cuda.default_generators[device.index]
        generator.manual_seed(seed)
        yield
    finally:
        if gpu:
            gpu.set_rng_state(state, device)
        else:
            torch.set_rng_state(state)
