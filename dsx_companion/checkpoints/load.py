"""Opening a model, wherever it is. Only its weights import PyTorch."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dsx_companion._checks import FilePath, require, user_path
from dsx_companion.checkpoints import hub
from dsx_companion.checkpoints.families import read_settings
from dsx_companion.checkpoints.manifest import MANIFEST
from dsx_companion.checkpoints.store import RUN_FOLDER, Store
from dsx_companion.checkpoints.tokenizer_files import load_tokenizer
from dsx_companion.text.tokenizer import BaseTokenizer

if TYPE_CHECKING:
    from dsx_companion.checkpoints.precision import Dtype
    from dsx_companion.model.gpt import GPT

_TYPES = "torch.float32", "torch.bfloat16", "torch.float16", "torch.float64"


def load_model(
    folder: FilePath, *, dtype: "Dtype" = None, copy: bool = True
) -> "tuple[GPT, BaseTokenizer]":
    """Open a model as `(model, tokenizer)`, on the CPU and in eval mode.

    Give it a folder that `dsx train` or `save_model` wrote; or a GPT-2, Llama, Qwen2
    or Qwen3 model, as a folder, a hub name such as `"Qwen/Qwen3-0.6B"`, or the short
    name `"gpt2"` or `"smollm2"`. Those are read from safetensors, and are
    downloaded once; `HF_ENDPOINT` names a mirror. No downloaded code runs.
    `"smolvlm"` opens a model that also reads the pictures that you pass to `chat`.

    By default a published model is float32, and a saved one is as it was saved. `dtype`
    names another type, and `"auto"` keeps the file's own. In bfloat16, only the
    matrices have 16 bits, and the arithmetic stays float32. So on a bfloat16 file,
    `"auto"` gives the same results with half the memory, and generates faster on a CPU.

    A damaged file, or a setting that `GPT` does not implement, is an error that names
    it. A run that has not finished opens with a warning. `copy` is as in `load_gpt2`.
    """
    is_type = not isinstance(dtype, str) and str(dtype) in _TYPES
    wanted = f"'auto' or one of {', '.join(_TYPES)}"
    require("dtype", dtype, is_type or dtype in (None, "auto"), wanted)
    return load_after_check(folder, lambda tokenizer: None, copy, dtype)


def load_after_check(
    source: FilePath,
    check: Callable[[BaseTokenizer], object],
    copy: bool,
    dtype: "Dtype" = None,
) -> "tuple[GPT, BaseTokenizer]":
    """`load_model`, where `check` may refuse the tokenizer before any long download."""
    if hub.is_saved(source):
        from dsx_companion.checkpoints.precision import converted
        from dsx_companion.checkpoints.saved_model import read_latest

        model, tokenizer = read_latest(Store(source))
        check(tokenizer)
        return converted(model, dtype) if dtype else model, tokenizer
    entries = (user_path(source) / name for name in ("config.json", hub.ADAPTER))
    if not (hub.is_name(source) or any(path.is_file() for path in entries)):
        raise ValueError(f"no model: {source} {_why_no_model(source)}")

    settings = hub.read_config(source)
    if sees := hub.sees(source):  # its language model is a Llama
        settings = {"model_type": "llama"} | (settings.get("text_config") or {})
    family, fields = read_settings(settings, source)
    check(tokenizer := load_tokenizer(source))
    if type(size := fields["vocab_size"]) is int:
        fields["spare_ids"] = max(0, size - tokenizer.vocab_size)
        ends = _end_ids(family.defaults | settings | hub.read_generation(source))
        fields["stop_ids"] = [end for end in ends if end in range(size)]
    if sees:
        from dsx_companion.checkpoints.vision import read_smolvlm

        marks = tokenizer.special_tokens
        return read_smolvlm(source, family, fields, copy, dtype, marks), tokenizer
    from dsx_companion.checkpoints.pretrained import read_gpt

    return read_gpt(source, family, fields, copy, dtype), tokenizer


def _why_no_model(source: FilePath) -> str:
    path = user_path(source)
    if (path / RUN_FOLDER).is_dir():
        return "holds an unfinished run; finish it with `dsx finetune --resume`"
    found = "is a file" if path.exists() else "does not exist"
    if path.is_dir():
        found = f"has no {MANIFEST} or config.json"
    return f"{found}; name a model's folder, {hub.NAMES}"


def _end_ids(settings: dict[str, Any]) -> list[Any]:
    """The ids at which `transformers` would stop."""
    ends = settings.get("eos_token_id")
    return ends if isinstance(ends, list) else [ends] if type(ends) is int else []
