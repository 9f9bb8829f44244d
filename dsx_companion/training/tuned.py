"""A fine-tuning run: what it saves, its scores before and after, and its verdict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from dsx_companion.checkpoints.store import Store, TuningStore
from dsx_companion.core.lora import merge_lora
from dsx_companion.model.gpt import GPT
from dsx_companion.model.new_rows import merge_rows
from dsx_companion.text.tokenizer import BaseTokenizer
from dsx_companion.training.conversations import Conversations
from dsx_companion.training.material import Prose
from dsx_companion.training.own_questions import asking, shared, words
from dsx_companion.training.progress import held_interrupts
from dsx_companion.training.run import Run
from dsx_companion.training.scoring import (
    Scores,
    english_bits,
    replies,
)


@dataclass(eq=False, repr=False, kw_only=True)
class Tuned(Run):
    """What `finetune` returns: a `model`, a `tokenizer`, and `before` and `after`.

    `notes` says which conversations were held out, cut short or left out.
    """

    store: TuningStore | None
    material: Prose | Conversations
    write: Callable[[GPT, BaseTokenizer, Path], None]  # the model, into a folder
    n_added: int
    before: Scores
    after: Scores = field(init=False)

    @property
    def forgotten(self) -> list[str]:
        """The everyday questions that it answered rightly before, and no longer."""
        return sorted(self.before.right - self.after.right)

    @property
    def leaked(self) -> list[str]:
        """The questions about other subjects that now get the data's answer.

        An answer has leaked if it holds a word that is common in the data's answers,
        and that the model used for none of these questions before tuning.
        """
        before = self.before.similar | self.before.everyday
        taught = shared([words(answer) for _, answer in self.material.pairs])
        taught -= words(" ".join([*before, *before.values()]))
        return [q for q, answer in self.after.similar.items() if taught & words(answer)]

    @property
    def is_worse(self) -> bool:
        """Whether tuning failed or did harm.

        It did if the held-out loss has not fallen, if over a tenth of the answers are
        `forgotten` or `leaked`, or if the loss on English has risen by over a tenth.
        """
        return (
            self.after.held_out >= self.before.held_out
            or len(self.forgotten) > len(self.before.right) / 10
            or len(self.leaked) > len(self.before.similar) / 10
            or self.after.english > 1.1 * self.before.english
        )

    @property
    def notes(self) -> list[str]:
        return self.material.notes

    def finish(self, progress: bool = True) -> None:
        """Take the remaining steps, merge what was learned, write it out, score it."""
        super().finish(progress)
        merge_rows(self.model)
        merge_lora(self.model)
        if self.store:
            with held_interrupts():
                self.store.publish(partial(self.write, self.model, self.tokenizer))
        asked = self.before.everyday, self.before.similar
        self.after = score(self.model, self.tokenizer, self.material, *asked)

    def _tensors(self) -> dict[str, Tensor]:
        """The updates too, since the model that they change is not saved with them."""
        named = self.model.named_parameters()
        updates = {name: each.detach() for name, each in named if each.requires_grad}
        return updates | super()._tensors()

    def _commit(self, store: Store, run: dict[str, Any], writers: Any) -> None:
        store.commit(store.manifest | {"run": run}, writers)


def score(
    model: GPT,
    tokenizer: BaseTokenizer,
    material: Prose | Conversations,
    everyday: Iterable[str],
    similar: Iterable[str],
) -> Scores:
    bits = material.bits(model, tokenizer), english_bits(model, tokenizer)
    others = (asking(tokenizer, questions) for questions in (everyday, similar))
    prompts = material.prompts(tokenizer), *others
    answers = (replies(model, tokenizer, each) if each else {} for each in prompts)
    return Scores(*bits, material.n_tokens(tokenizer), *answers)
