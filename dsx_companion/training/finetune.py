"""Fine-tuning with LoRA: the run that `finetune` and `dsx finetune` build."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import nn

from dsx_companion._checks import FilePath, user_path
from dsx_companion._torch import pick_device, seeded, usual_torch
from dsx_companion.checkpoints import hub
from dsx_companion.checkpoints.export import Export
from dsx_companion.checkpoints.saved_model import (
    check_loadable,
    checked_model,
    save_model,
)
from dsx_companion.checkpoints.store import RUN_FOLDER, TuningStore
from dsx_companion.core.lora import add_lora
from dsx_companion.files.read import TextFile
from dsx_companion.model.new_rows import free_rows
from dsx_companion.text.chat_template import Messages
from dsx_companion.text.growing import grow, learn_tokens
from dsx_companion.text.tokenizer import BaseTokenizer
from dsx_companion.training import start
from dsx_companion.training.conversations import Conversations, with_template
from dsx_companion.training.material import Prose, as_material
from dsx_companion.training.new_tokens import grow_tables
from dsx_companion.training.own_questions import similar_questions
from dsx_companion.training.recipe import Recipe, given
from dsx_companion.training.replay import Replay, can_chat, own_answers, own_prose
from dsx_companion.training.scoring import everyday_questions
from dsx_companion.training.state import State, open_store
from dsx_companion.training.tuned import Tuned, score


@usual_torch()
def finetune(
    data: str | TextFile | Iterable[Messages | Mapping[str, Any]],
    model: nn.Module | FilePath | None = None,
    *,
    tokenizer: BaseTokenizer | None = None,
    test: str | TextFile | Iterable[Messages] | None = None,
    keep: float | None = None,
    steps: int | None = None,
    add_tokens: int | None = None,
    rank: int | None = None,
    rate: float | None = None,
    context: int | None = None,
    seed: int | None = None,
    device: str | torch.device | None = None,
    out: FilePath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    on_start: Callable[[Tuned], object] | None = None,
) -> Tuned:
    """Teach a trained model a text or conversations: `dsx finetune` in Python.

    `data` is a text, a list of conversations, or what `read_text` returns. Of a
    conversation, only the answers are learned. `model` is a folder or a name, as for
    `load_model`, or a `GPT` with its `tokenizer`. It is never changed.

    It trains LoRA, by default with a `rank` of 8 and a learning `rate` of 0.001, for at
    most 100 `steps`. `add_tokens` first learns up to that many tokens from the data,
    and trains their embeddings too. `context` is the length of a text's windows, 128 by
    default, or the length at which a conversation is cut, 1,024 by default.

    So that the model keeps what it knew, each step also replays texts that it wrote
    before tuning. `keep` is their weight in the loss, 3 by default. With 0, the data
    may change every answer, as is wanted for a new style.

    With `out`, the result is saved. If `model` names a published model, `transformers`
    opens that folder too. The other options are as in `train`.

    The result has the `.model`, its `.tokenizer`, and its scores `.before` and `.after`
    tuning, which `.is_worse` sums up. Each of the two holds:

    - `.held_out`: bits per character on `test`, or else on a tenth of `data`;
    - `.english`: bits per character on four paragraphs of general English;
    - `.answers` and `.everyday`: replies to held-out and to everyday questions;
    - `.similar`: replies to questions that start like yours, on other subjects.
    """
    flags = given(steps=steps, add_tokens=add_tokens, rank=rank, rate=rate)
    flags |= given(context=context, seed=seed, keep=keep)
    material = as_material(data, test)
    recipe = Recipe.for_tuning({"context": material.context} | flags)
    state = State.new(recipe, material.text, data, device)
    _check_apart(model, out)
    store = open_store(TuningStore, out, resume, overwrite)
    if store and resume:
        state = state.resumed(store, flags, data)
    if (source := model or state.source) is None:
        raise ValueError(
            "name the model to start from, as a folder or a hub name: --model smollm2 "
            '(in Python, model="smollm2", or a GPT and its tokenizer)'
        )
    run = _prepared(source, tokenizer, material, state, store, flags)
    if on_start:
        on_start(run)
    run.finish(progress)
    return run


def _prepared(
    source: Any,
    tokenizer: BaseTokenizer | None,
    material: Prose | Conversations,
    state: State,
    store: TuningStore | None,
    flags: dict[str, Any],
) -> Tuned:
    """The run before its next step. A new one notes in `state` what it settles."""
    device, is_new = pick_device(state.device), not state.steps_done
    model, old_tokenizer = start.copy_of(source, tokenizer)
    check_loadable(model := checked_model(model, old_tokenizer))
    is_chat_model = can_chat(model.to(device), old_tokenizer)
    if isinstance(material, Conversations):
        old_tokenizer = with_template(model, old_tokenizer)
    if is_new:
        state.source = start.name_of(source) if start.is_source(source) else None
        state.weights = start.weights_checksum(source) if store else None
        longest = model.config.context_length
        state.recipe = state.recipe.within(longest, flags.get("context"))
        state.max_scored = material.max_scored
    else:
        start.check_same(source, state)

    recipe = state.recipe
    material.divide(old_tokenizer, recipe, state.max_scored)
    if is_new and recipe.add_tokens:
        tokens = learn_tokens(old_tokenizer, material.training_text, recipe.add_tokens)
        state.tokens = [token.hex() for token in tokens]
    pieces: list[list[int]] = []
    tokenizer = old_tokenizer
    if recipe.add_tokens:
        tokenizer, pieces = grow(old_tokenizer, map(bytes.fromhex, state.tokens))
    task = material.task(model, tokenizer, recipe)
    pairs = material.pairs if is_chat_model else []
    similar = similar_questions(model, old_tokenizer, pairs, recipe.seed)
    # The verdict asks a seventh of them, which replay therefore leaves out.
    tested, similar = similar[::7], [q for n, q in enumerate(similar) if n % 7]
    everyday = everyday_questions() if is_chat_model else ()
    before = score(model, old_tokenizer, material, everyday, tested)
    if is_new and "steps" not in flags:
        state.recipe = recipe.enough_for(material.n_passes * len(task.data.train))
        if state.recipe.batch_tokens != recipe.batch_tokens:
            task = material.task(model, tokenizer, state.recipe)

    replay = None
    if recipe.keep and state.steps_done < state.recipe.steps:
        if is_chat_model:
            texts = own_answers(model, old_tokenizer, pairs, similar, recipe.seed)
        else:
            texts = own_prose(model, old_tokenizer, recipe.seed)
        replay = Replay(model, texts, recipe.keep)
    grow_tables(model, pieces)
    with seeded(torch.device("cpu"), recipe.seed, 0):
        add_lora(model, recipe.rank, alpha=2 * recipe.rank)
    if pieces:
        free_rows(model, old_tokenizer.vocab_size)

    is_published = start.is_source(source) and not hub.is_saved(source)
    return Tuned(
        model,
        tokenizer,
        task,
        state,
        store=store,
        side_loss=replay,
        material=material,
        write=Export(source).write if is_published else save_model,
        n_added=len(pieces),
        before=before,
    )


def _check_apart(source: Any, out: FilePath | None) -> None:
    if out is None or not (start.is_source(source) and user_path(source).is_dir()):
        return
    folder = user_path(out).resolve()
    files = (path.resolve() for path in user_path(source).iterdir() if path.is_file())
    if {folder, folder / RUN_FOLDER} & {file.parent for file in files}:
        raise ValueError(
            f"{out} holds the model to start from, which is never changed: "
            "choose another folder"
        )
