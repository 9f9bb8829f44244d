"""Keeping what a model knew, by replaying texts that it wrote before it was tuned.

The cheapest way to learn a few answers is to give them to every question, and the
cheapest way to learn new tokens is to expect them everywhere. So each step also reads a
few of the model's own texts. It pays the KL divergence between what the model predicted
there before tuning and what it predicts now.
"""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from dsx_companion._torch import evaluating, seeded
from dsx_companion.core.lora import add_lora, merge_lora
from dsx_companion.fast.accelerate import accelerate
from dsx_companion.generation.generate import generate
from dsx_companion.model.gpt import GPT
from dsx_companion.text.tokenizer import BaseTokenizer
from dsx_companion.training.optimizers import Adam
from dsx_companion.training.own_questions import Pair, asking, general_questions
from dsx_companion.training.packing import Example, packed_logits, packed_loss

N_PROSE_TEXTS, ANSWER_TOKENS = 128, 16
TEXTS_A_STEP = 8
MAX_BOOST = 20  # on the weight of the replayed texts
OVERFIT_STEPS, OVERFIT_RATE = 10, 0.002
N_LIKELIEST = 64  # tokens of each prediction that are kept; all others count as one


class Replay:
    """The loss that keeps `model` as it is now on `texts`.

    It weighs more once the data's loss is under 1. The lesson is then mostly learned,
    and the remaining steps are better spent on undoing its side effects.
    """

    def __init__(self, model: GPT, texts: list[Example], weight: float) -> None:
        self.model, self.weight = model, weight
        n_batches = math.ceil(len(texts) / TEXTS_A_STEP)
        self.batches = [texts[start::n_batches] for start in range(n_batches)]
        with evaluating(model):
            logits = (packed_logits(model, batch)[0] for batch in self.batches)
            k = min(N_LIKELIEST, model.config.vocab_size - model.config.spare_ids)
            self.before = [each.softmax(dim=-1).topk(k) for each in logits]

    def __call__(self, step: int, data_loss: float) -> Tensor:
        number = step % len(self.batches)
        probs, tokens = self.before[number]
        logits, _ = packed_logits(self.model, self.batches[number])
        now = logits.gather(1, tokens) - logits.logsumexp(dim=1, keepdim=True)
        rest, rest_now = (
            (1 - each.sum(dim=1)).clamp(min=1e-6) for each in (probs, now.exp())
        )
        weight = self.weight / min(1, max(1 / MAX_BOOST, data_loss))
        # The KL divergence, less a term that does not depend on the model.
        return -weight * ((probs * now).sum(dim=1) + rest * rest_now.log()).mean()


def own_prose(model: GPT, tokenizer: BaseTokenizer, seed: int) -> list[Example]:
    start = list(tokenizer.start_ids or model.config.stop_ids[:1] or [0])
    length = min(2 * ANSWER_TOKENS, model.config.context_length - len(start))
    texts = generate(model, [start] * N_PROSE_TEXTS, length, stop_id=[], seed=seed)
    return [Example.after(start, text) for text in texts]


def own_answers(
    model: GPT,
    tokenizer: BaseTokenizer,
    pairs: Sequence[Pair],
    similar: list[str],
    seed: int,
) -> list[Example]:
    """A chat model's answers to general questions, and to the `similar` ones.

    A leak leaves the model's own wording first: "The Mona Lisa is a work of ...". To
    hold what follows there too, half of the similar questions get such leaked answers.
    """
    questions = similar[::2] + general_questions(model, tokenizer, seed)
    prompts = [*asking(tokenizer, questions).values()]
    answers = generate(model, prompts, ANSWER_TOKENS, temperature=0)
    if others := [*asking(tokenizer, similar[1::2]).values()]:
        with _overfitted(model, tokenizer, pairs, seed):
            answers += generate(model, others, ANSWER_TOKENS, temperature=0)
        prompts += others
    return [  # one more id, so that what follows the answer is scored too
        _within_context(model, prompt, [*answer, 0])
        for prompt, answer in zip(prompts, answers, strict=True)
    ]


@contextmanager
def _overfitted(
    model: GPT, tokenizer: BaseTokenizer, pairs: Sequence[Pair], seed: int
) -> Iterator[None]:
    """Inside this block, `model` has been tuned briefly on `pairs`, with no replay."""
    examples = []
    for question, answer in random.Random(seed).choices(pairs, k=8 * OVERFIT_STEPS):
        (prompt,) = asking(tokenizer, [question[:200]]).values()
        reply = [*tokenizer.encode(answer[:200]), *tokenizer.chat_end_ids[:1]]
        examples.append(_within_context(model, prompt, reply[:ANSWER_TOKENS]))
    with seeded(torch.device("cpu"), seed, 0):
        add_lora(model)
    accelerate(model)
    updates = [weight for weight in model.parameters() if weight.requires_grad]
    optimizers = [Adam(weight, OVERFIT_RATE) for weight in updates]
    for step in range(OVERFIT_STEPS):
        with torch.enable_grad():
            packed_loss(model, examples[step::OVERFIT_STEPS]).backward()
        for optimizer in optimizers:
            optimizer.step(1, step + 1)
        model.zero_grad()
    yield
    for weight in updates:
        weight.data.zero_()
    merge_lora(model)


def _within_context(model: GPT, prompt: list[int], answer: list[int]) -> Example:
    room = (model.config.context_length + 1) // 2
    return Example.after(prompt[-room:], answer[:room])


def can_chat(model: GPT, tokenizer: BaseTokenizer) -> bool:
    """A base model may come with a template, but does not stop where an answer ends."""
    ends = tokenizer.chat_end_ids if tokenizer.chat_template else []
    return not set(ends).isdisjoint(model.config.stop_ids)
