"""`dsx count`: the tokens of a reader's files, by any tokenizers, with no PyTorch."""

import argparse
import json
from typing import TYPE_CHECKING, Any

from dsx_companion.cli.shared import Commands
from dsx_companion.display import print_table, printable, tell, write
from dsx_companion.language import tr

if TYPE_CHECKING:
    from dsx_companion.text.counting import TokenCount


def add_commands(commands: Commands) -> None:
    count = commands.add_parser(
        "count", help="count the tokens of your files, by one or more tokenizers"
    )
    add = count.add_argument
    add(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a text, PDF or Word file, a folder, or a pattern such as 'notes/*.md'",
    )
    add(
        "--model",
        action="append",
        metavar="SOURCE",
        help="gpt2 (the default), smollm2, gpt-4o, a hub name, a folder or a "
        "tokenizer's file. Repeat it to compare several. No weights are downloaded",
    )
    add("--encoding", metavar="E", help="the files' encoding (default: detected)")
    add("--json", action="store_true", help="print one JSON object in place of tables")
    count.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    from dsx_companion.checkpoints.tokenizer_files import load_tokenizer
    from dsx_companion.files.read import read_text
    from dsx_companion.text.counting import count_tokens
    from dsx_companion.training.progress import bar

    files = read_text(options.paths, options.encoding)
    # A wrong name must not come to light only after the others have been counted.
    names = dict.fromkeys(options.model or ["gpt2"])
    tokenizers = {name: load_tokenizer(name) for name in names}
    tell(str(files))

    counts, size = {}, files.n_characters
    for name, tokenizer in tokenizers.items():
        with bar(name, size, show=size > 1_000_000) as shown:
            counts[name] = count_tokens(tokenizer, files, shown.update)
            shown.update(size - shown.n)  # the markers between documents

    if options.json:
        models = [{"model": name, **_fields(count)} for name, count in counts.items()]
        skipped = [{"path": each.name, "reason": each.reason} for each in files.skipped]
        write(json.dumps({"models": models, "skipped": skipped}, indent=2))
    else:
        _print_tables(counts)


def _fields(count: "TokenCount") -> dict[str, Any]:
    names = ("characters", "tokens", "characters_per_token", "unknown", "lost")
    fields = {name: getattr(count, name) for name in names}
    if count.files:
        fields["files"] = [{"path": p, **_fields(c)} for p, c in count.files.items()]
    return fields


def _print_tables(counts: "dict[str, TokenCount]") -> None:
    """A table of files for each tokenizer, and last the totals side by side."""
    headers = tr(
        "Characters|Tokens|Per token|Unknown|Lost", "字符|词元|每词元字符数|未知|丢失"
    ).split("|")
    for model, total in counts.items():
        if len(total.files) > 1:
            rows = [_row(path, count) for path, count in total.files.items()]
            print_table(printable(model), [tr("File", "文件"), *headers], rows)
    print_table(
        tr("In all", "合计"),
        [tr("Tokenizer", "分词器"), *headers],
        [_row(model, total) for model, total in counts.items()],
    )
    if any(total.unknown or total.lost for total in counts.values()):
        tell(
            tr(
                "Unknown characters become an unknown token, and lost ones no token. "
                "`dsx trace --model` shows which they are.",
                "“未知”是变成未知词元的字符数，“丢失”是没有留下词元的字符数。"
                "具体是哪些字符，可以用 `dsx trace --model` 查看。",
            )
        )


def _row(name: str, count: "TokenCount") -> list[str]:
    ratio = count.characters_per_token
    return [
        printable(name, keep=""),
        f"{count.characters:,}",
        f"{count.tokens:,}",
        "-" if ratio is None else f"{ratio:.2f}",
        f"{count.unknown:,}",
        f"{count.lost:,}",
    ]
