"""`dsx explore`: one web page that shows a model at work."""

import argparse
from typing import TYPE_CHECKING

from dsx_companion._checks import user_path
from dsx_companion.cli.shared import Commands, generating
from dsx_companion.display import write
from dsx_companion.language import tr

if TYPE_CHECKING:
    from dsx_companion.text.tokenizer import BaseTokenizer


def add_commands(commands: Commands) -> None:
    explore = commands.add_parser(
        "explore", help="write a web page that shows a model's attention and guesses"
    )
    add = explore.add_argument
    add(
        "--model",
        required=True,
        metavar="SOURCE",
        help="gpt2, smollm2, a hub name or a folder. A small model runs in the page "
        "as you type; for a larger one, it shows a recording of one forward pass",
    )
    add(
        "--out",
        required=True,
        metavar="FILE.html",
        help="the page, which works offline; a small model's page contains its weights",
    )
    add(
        "--text",
        action="append",
        help="the text to look at; repeat the option to get a button for each text "
        "(default: a few tokens that the model writes)",
    )
    add(
        "--chat",
        action="store_true",
        help="send TEXT as a chat message, and record the model's answer",
    )
    add("--overwrite", action="store_true", help="replace FILE.html if it exists")
    explore.set_defaults(run=_explore)


def _explore(options: argparse.Namespace) -> None:
    out = user_path(options.out)
    if out.is_dir() or out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--out must name a file such as page.html, not {out}")
    if not out.parent.is_dir():
        raise ValueError(f"there is no folder {out.parent}: make it, or change --out")
    if out.exists() and not options.overwrite:
        raise ValueError(f"{out} exists: name another file, or add --overwrite")

    from dsx_companion.checkpoints import hub
    from dsx_companion.figures.interactive.explore import explore, ids_to_record

    def check(tokenizer: "BaseTokenizer") -> None:
        """A published model is recorded, so refuse a long text before its download."""
        for text in options.text or []:
            if hub.is_name(options.model):
                ids_to_record(tokenizer, text, options.chat)

    with generating(options, check) as (model, tokenizer):
        explore(model, tokenizer, options.text, chat=options.chat).save(out)
    size = f"{out.stat().st_size / 1e6:.1f} MB"
    write(
        tr(
            f"Wrote {out} ({size}). Open it in a browser.",
            f"已写入 {out}（{size}），用浏览器打开即可。",
        )
    )
