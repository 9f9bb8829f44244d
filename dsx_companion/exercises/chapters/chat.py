"""Chapter 15."""

import math
import os
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from dsx_companion.exercises.exercise import Arguments, Exercise, Mistake

Messages = list[dict[str, str]]
_HEADER = "<|im_start|>assistant\n"


def turns(messages: Messages) -> str:
    return "".join(
        f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in messages
    )


def chat_text(messages: Messages, default: str) -> str:
    system = [{"role": "system", "content": default}]
    has_own = messages[0]["role"] == "system"
    return turns(messages if has_own else system + messages) + _HEADER


def conversations(rng: np.random.Generator) -> Iterator[Arguments]:
    yield [{"role": "user", "content": "Hi"}], "Be kind."
    texts = ["Why?", "Yes.", "你好", "Two\nlines", "Go on."]
    for n_exchanges in range(3):
        for first in (["system"], []):
            roles = first + ["user", "assistant"] * n_exchanges + ["user"]
            messages = [{"role": r, "content": str(rng.choice(texts))} for r in roles]
            yield messages, "Be brief."


def recent_messages(messages: Messages, limit: int, step: int = 2) -> Messages:
    system = messages[:1] if messages[0]["role"] == "system" else []
    rest = messages[len(system) :]
    while len(system) + len(rest) > limit:
        rest = rest[step:]
    return system + rest


def long_conversations(rng: np.random.Generator) -> Iterator[Arguments]:
    for n_exchanges in range(1, 4):
        for first in (["system"], []):
            roles = first + ["user", "assistant"] * n_exchanges + ["user"]
            messages = [{"role": r, "content": str(n)} for n, r in enumerate(roles)]
            for limit in range(2, len(messages) + 2):
                yield messages, limit


def masked_probs(logits: Tensor, allowed: list[int], fill: float = -math.inf) -> Tensor:
    masked = torch.full_like(logits, fill)
    masked[allowed] = logits[allowed]
    return masked.softmax(dim=-1)


def masked_too_late(logits: Tensor, allowed: list[int]) -> Tensor:
    is_allowed = torch.isin(torch.arange(len(logits)), torch.tensor(allowed))
    return logits.softmax(dim=-1) * is_allowed


def logits_and_choices(rng: np.random.Generator) -> Iterator[Arguments]:
    yield torch.tensor([2.0, 0.0, 1.0, 0.0]), [1, 3]
    for n_allowed in (1, 2, 3, 6):
        allowed = rng.choice(6, n_allowed, replace=False).tolist()
        yield torch.tensor(rng.normal(size=6), dtype=torch.float32), allowed


def reusable(prompt: list[int], earlier: list[list[int]], page: int) -> int:
    shared = [len(os.path.commonprefix([old, prompt])) for old in earlier]
    return min(max(shared, default=0), len(prompt) - 1) // page * page


def prompts_and_pages(rng: np.random.Generator) -> Iterator[Arguments]:
    yield [1, 2, 3, 4, 5, 6], [[1, 2, 3, 4, 5, 9], [1, 9, 3, 4]], 2
    yield [1, 2, 3, 4], [[1, 2, 3, 4, 5]], 2
    yield [1, 2, 3], [], 1
    for page in (1, 2, 3, 4):
        prompt = rng.integers(1, 9, size=9).tolist()
        cuts = rng.choice(9, 3, replace=False)
        yield prompt, [[*prompt[:cut], 0, *prompt[cut + 1 :]] for cut in cuts], page


def matching_anywhere(prompt: list[int], earlier: list[list[int]], page: int) -> int:
    same = [sum(map(int.__eq__, old, prompt)) for old in earlier]
    return min(max(same, default=0), len(prompt) - 1) // page * page


EXERCISES = [
    Exercise(
        "chat_text",
        chat_text,
        conversations,
        (
            Mistake(
                lambda messages, default: chat_text(messages, default).removesuffix(
                    _HEADER
                ),
                "the generation prompt is missing: open the assistant's turn.",
                "少了生成提示：最后要替助手把这一轮开个头。",
            ),
            Mistake(
                lambda messages, default: chat_text(messages, default)[:-1],
                "a new line must follow the last `assistant`, as it does every role.",
                "最后的 assistant 后面也要换行，和其他角色名一样。",
            ),
            Mistake(
                lambda messages, default: chat_text(messages, default).replace(
                    "<|im_end|>\n", "<|im_end|>"
                ),
                "a new line is missing after each <|im_end|>.",
                "每个 <|im_end|> 后面少了一个换行。",
            ),
            Mistake(
                lambda messages, default: turns(messages) + _HEADER,
                "a chat with no system message should get the default one.",
                "对话里没有系统消息时，要补上默认的那一条。",
            ),
            Mistake(
                lambda messages, default: chat_text(
                    [{"role": "system", "content": default}, *messages], default
                ),
                "the default is added even to a chat that has its own system message.",
                "对话已经自带系统消息，就不该再加默认的了。",
            ),
        ),
    ),
    Exercise(
        "recent_messages",
        lambda messages, limit: recent_messages(messages, limit),
        long_conversations,
        (
            Mistake(
                lambda messages, limit: messages[-limit:],
                "the system message is dropped with the old turns. Keep it in front.",
                "系统消息和旧的轮次一起被丢掉了，它应该留在最前面。",
            ),
            Mistake(
                lambda messages, limit: recent_messages(messages, limit, step=1),
                "a reply is kept without its question. Drop the two together.",
                "留下了回答，却丢了它的问题。两条要一起丢。",
            ),
            Mistake(
                lambda messages, limit: messages[:limit],
                "this drops the newest messages. Drop the oldest.",
                "丢掉的是最新的消息，应该丢最早的。",
            ),
        ),
    ),
    Exercise(
        "masked_probs",
        lambda logits, allowed: masked_probs(logits, allowed),
        logits_and_choices,
        (
            Mistake(
                lambda logits, allowed: masked_probs(logits, allowed, fill=0),
                "a logit of 0 still has a probability. Set the others to -inf.",
                "logit 为 0 的词元仍然有概率，要把其余的设为 -inf。",
            ),
            Mistake(
                masked_too_late,
                "these do not add up to 1. Mask first, and then take the softmax.",
                "这些概率加起来不等于 1。应该先加掩码，再做 softmax。",
            ),
            Mistake(
                lambda logits, allowed: logits[allowed].softmax(dim=-1),
                "the forbidden tokens are missing. Each keeps its place, as a 0.",
                "被禁止的词元不见了。它们的位置要留着，概率填 0。",
            ),
        ),
    ),
    Exercise(
        "reusable_tokens",
        reusable,
        prompts_and_pages,
        (
            Mistake(
                lambda prompt, earlier, page: reusable(prompt, earlier, 1),
                "a page that is only partly shared cannot be used. Round down.",
                "只有一部分相同的页不能用，要向下取整。",
            ),
            Mistake(
                lambda prompt, earlier, page: reusable([*prompt, -1], earlier, page),
                "the prompt's last token must be computed, even if it is in the cache.",
                "提示词的最后一个词元即使在缓存里，也必须重新计算。",
            ),
            Mistake(
                lambda prompt, earlier, page: reusable(prompt, earlier[-1:], page),
                "only the latest prompt is tried. An older one may share more.",
                "只比较了最近的一条提示词，更早的也许有更长的相同前缀。",
            ),
            Mistake(
                matching_anywhere,
                "ids that match after a difference do not count. Stop at the first "
                "difference.",
                "出现不同之后，再相同的 ID 也不算数，要在第一处不同就停下。",
            ),
        ),
    ),
]
