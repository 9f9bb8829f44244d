"""`dsx chat`: one answer, or a conversation, printed as it is written."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from dsx_companion._checks import plain_newlines
from dsx_companion.cli.shared import (
    QUOTING,
    Commands,
    add_sampling,
    generating,
    sampling_of,
)
from dsx_companion.cli.terminal_input import (
    line_editor,
    read_stdin,
    stdin_is_redirected,
)
from dsx_companion.display import is_terminal, tell, write
from dsx_companion.language import tr

if TYPE_CHECKING:
    from dsx_companion.generation.chat import Conversation
    from dsx_companion.text.tokenizer import BaseTokenizer

# A penalty on the prompt would fall on the end marker, and replies would ramble.
PENALTY = {"repetition_penalty": 1.1, "penalize_prompt": False}


def add_commands(commands: Commands) -> None:
    chat = commands.add_parser("chat", help="talk to a chat model")
    add = chat.add_argument
    add(
        "prompt",
        nargs="?",
        metavar="PROMPT",
        help=f"one question, {QUOTING}. A lone - reads it from stdin. With no PROMPT, "
        "each line that you type or pipe in is a turn of one conversation",
    )
    add(
        "--model",
        metavar="SOURCE",
        help="a Llama or Qwen chat model's folder or hub name, or a folder from "
        "`dsx finetune` (default: smollm2, which downloads 271 MB once; with "
        "--image, smolvlm, 517 MB)",
    )
    add(
        "--image",
        action="append",
        default=[],
        metavar="FILE",
        help="a picture to talk about, seen as one tile of 512 x 512 pixels, so crop "
        "to any small print; repeat the flag for more pictures",
    )
    add("--system", metavar="TEXT", help="instructions that come before the first turn")
    add(
        "--think",
        action=argparse.BooleanOptionalAction,
        help="whether a thinking model, such as Qwen3, reasons before it answers",
    )
    add_sampling(
        chat, "256, or 8192 while thinking", "the model's own, or 0.5; 0 with --image"
    )
    add(
        "--repetition-penalty",
        type=float,
        metavar="X",
        help="1 is none; higher repeats less (default: the model's own, or 1.1 on the "
        "reply's tokens alone)",
    )
    chat.set_defaults(run=_chat)


def _chat(options: argparse.Namespace) -> None:
    if (prompt := options.prompt) == "-":
        prompt = read_stdin(whole=True).rstrip("\n") if sys.stdin else ""
    if prompt is not None and not prompt.strip():
        raise ValueError(
            "the prompt is empty: ask something, or leave it out to hold a conversation"
        )
    if options.prompt not in (None, "-") and stdin_is_redirected():
        tell(
            tr(
                "(With a PROMPT, the model does not see stdin. To ask about a file, "
                "pipe both the question and the file to `dsx chat -`.)",
                "（给出 PROMPT 时，模型看不到标准输入。要针对文件提问，"
                "请把问题和文件内容一起通过管道传给 `dsx chat -`。）",
            )
        )
    system = options.system and plain_newlines(options.system)
    if options.model is None:
        options.model = "smolvlm" if options.image else "smollm2"
    pictures = _opened(options.image)
    with generating(options, lambda t: _variables(t, options)) as (model, tokenizer):
        from dsx_companion.generation.chat import Conversation

        settings = _own_sampling(options.model) | sampling_of(options)
        settings |= {} if "repetition_penalty" in settings else PENALTY
        if not (images := list(pictures)):  # sampling makes up what is in a picture
            settings.setdefault("temperature", 0.5)  # at 1, a small model rambles
        settings |= _variables(tokenizer, options)
        conversation = Conversation(model, tokenizer, system, images=images, **settings)
        if prompt is not None:
            _answer(conversation, plain_newlines(prompt))
        elif is_terminal(sys.stdin):
            _talk(conversation)
        elif sys.stdin:
            _answer_lines(conversation)


def _opened(paths: list[str]) -> Iterator[object]:
    """Decoded now, before any download, and scaled while PyTorch is imported."""
    from concurrent.futures import ThreadPoolExecutor

    from dsx_companion.embeddings.picture_files import open_picture, prescale

    return ThreadPoolExecutor(1).map(prescale, [open_picture(path) for path in paths])


def _variables(
    tokenizer: "BaseTokenizer", options: argparse.Namespace
) -> dict[str, Any]:
    """Refuse what the model cannot do, and give the variables for `--think`."""
    from dsx_companion.checkpoints import hub

    if options.image and not hub.sees(options.model):
        raise ValueError(
            f"{options.model} cannot see pictures: leave out --model, to use smolvlm"
        )
    _ = tokenizer.chat_end_ids  # refuses a model that has no template
    template = tokenizer.chat_template
    assert template
    roles = ["user"] if options.system is None else ["system", "user"]
    template.render({"role": role, "content": ""} for role in roles)
    if options.think is not None and "enable_thinking" in template.source:
        return {"enable_thinking": options.think}
    if options.think not in (None, template.thinks):
        flag = "--think" if options.think else "--no-think"
        raise ValueError(
            f"this model's template has no switch for thinking: leave out {flag}"
        )
    return {}


def _own_sampling(source: str) -> dict[str, Any]:
    """The settings in the model's `generation_config.json`."""
    from dsx_companion.checkpoints import hub

    own = hub.read_generation(source)
    names = ["repetition_penalty"]
    if own.get("do_sample"):
        names += ["temperature", "top_k", "top_p"]
    return {name: own[name] for name in names if own.get(name)}  # a top_k of 0 is none


def _talk(conversation: "Conversation") -> None:
    """With a person: neither a mistake nor one Ctrl-C loses the conversation."""
    leave = "Ctrl-Z, Enter" if sys.platform == "win32" else "Ctrl-D"
    tell(
        tr(
            f"Type a message. Ctrl-C stops a reply, and {leave} leaves.",
            f"请输入消息。Ctrl-C 打断回复，{leave} 退出。",
        )
    )
    ask, was_warned = line_editor(), False
    while True:
        try:
            question = ask()
        except EOFError:
            return tell("")
        except KeyboardInterrupt:
            if was_warned:
                raise
            was_warned = True
            tell(tr("\nCtrl-C again leaves.", "\n再按一次 Ctrl-C 退出。"))
            continue
        was_warned = False
        try:
            with suppress(KeyboardInterrupt):
                if question.strip():
                    _answer(conversation, question)
        except ValueError as error:
            tell(f"dsx: {error}")


def _answer_lines(conversation: "Conversation") -> None:
    """From a pipe or a file. Ctrl-C stops one reply, and two in a row stop it all."""
    was_stopped = False
    while line := read_stdin(whole=False):
        try:
            if line.strip():
                _answer(conversation, line.removesuffix("\n"))
                was_stopped = False
        except KeyboardInterrupt:
            if was_stopped:
                raise
            was_stopped = True


def _answer(conversation: "Conversation", question: str) -> None:
    if count := conversation.make_room(question):
        oldest = "exchange" if count == 1 else f"{count} exchanges"
        tell(
            tr(
                f"(The context is full, so the model forgets the oldest {oldest}.)",
                f"（上下文已满，模型不再能看到最早的 {count} 轮对话。）",
            )
        )
    try:
        with closing(conversation.reply(question)) as reply:
            for text in reply:
                write(text, end="")
    finally:
        write("")
    if conversation.was_cut:
        tell(
            tr(
                "(The reply was cut off by --max-new-tokens or a full context.)",
                "（回复达到了 --max-new-tokens 或上下文的上限，已截断。）",
            )
        )
