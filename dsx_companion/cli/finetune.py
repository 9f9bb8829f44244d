"""`dsx finetune`: teach a model a text or some conversations."""

import argparse
import math
from typing import TYPE_CHECKING

from dsx_companion.cli.shared import Commands, quick_start
from dsx_companion.cli.train import add_run_options, announce, keywords, read_files
from dsx_companion.display import print_table, tell, write
from dsx_companion.language import tr
from dsx_companion.training.recipe import CHAT_CONTEXT, TUNING

if TYPE_CHECKING:
    from dsx_companion.training.tuned import Tuned


def add_commands(commands: Commands) -> None:
    finetune = commands.add_parser(
        "finetune", help="teach a model your text or conversations, by LoRA"
    )
    add = finetune.add_argument
    add(
        "files",
        nargs="+",
        metavar="PATH",
        help="text files, folders, songci or shakespeare; or conversations in "
        "JSON, CSV or Parquet",
    )
    add(
        "--model",
        metavar="SOURCE",
        help="the model to start from: a folder, a hub name, gpt2 (downloads 548 MB "
        "once) or smollm2 (271 MB). --resume needs none",
    )
    add("--out", required=True, metavar="DIR", help="the folder for the new model")
    add("--test", metavar="PATH", help="data to score on (default: a tenth of PATH)")
    add(
        "--keep",
        type=float,
        metavar="X",
        help="how firmly the model keeps what it knew; 0 lets every answer change "
        f"(default: {TUNING.keep})",
    )
    add("--steps", type=int, metavar="N", help=f"default: up to {TUNING.steps}")
    add(
        "--add-tokens",
        type=int,
        metavar="N",
        help="first learn up to N new tokens from the text (default: 0)",
    )
    add("--rank", type=int, metavar="N", help=f"LoRA's rank (default: {TUNING.rank})")
    add(
        "--rate",
        type=float,
        metavar="X",
        help=f"learning rate (default: {TUNING.rate})",
    )
    add(
        "--context",
        type=int,
        metavar="N",
        help=f"tokens in a window of text (default: {TUNING.context}), or at most in "
        f"a conversation ({CHAT_CONTEXT})",
    )
    add_run_options(finetune)
    finetune.set_defaults(run=_finetune)


def _finetune(options: argparse.Namespace) -> None:
    from dsx_companion.checkpoints.store import TuningStore
    from dsx_companion.files.read import read_text

    file = read_files(options, store := TuningStore(options.out))
    options.test = read_text(options.test, options.encoding) if options.test else None
    with quick_start():
        from dsx_companion.training.finetune import finetune

    def on_start(run: "Tuned") -> None:
        announce(file, options.encoding, run)
        _tell_notes(run)

    run = finetune(file, **keywords(options), on_start=on_start)
    _report(run)
    _show_answers(run)
    write(_verdict(run))
    write(tr(f"Model: {store.out}", f"模型：{store.out}"))


def _tell_notes(run: "Tuned") -> None:
    recipe, n_tokens = run.state.recipe, len(run.data.train)
    for note in run.notes:
        tell(note)
    if run.n_added < recipe.add_tokens:
        tell(
            tr(
                f"The text has enough repeats for {run.n_added:,} new tokens only.",
                f"文本里重复的片段只够学出 {run.n_added:,} 个新词元。",
            )
        )
    if (one_pass := math.ceil(n_tokens / recipe.batch_tokens)) > recipe.steps:
        tell(
            tr(
                f"--steps {recipe.steps} reads only a part of it; "
                f"--steps {one_pass} reads it about once.",
                f"--steps {recipe.steps} 只能读到其中一部分；"
                f"--steps {one_pass} 大约读一遍。",
            )
        )


def _report(run: "Tuned") -> None:
    def row(name: str, before: float, after: float, form: str) -> list[str]:
        change = f"{after / before - 1:+.1%}" if before else ""
        return [name, format(before, form), format(after, form), change]

    old, new = run.before, run.after
    rows = [
        row(tr("held out", "留出集"), old.held_out, new.held_out, ".3f"),
        row(tr("general English", "通用英文"), old.english, new.english, ".3f"),
    ]
    print_table(
        tr("Bits per character (lower is better)", "每字符比特数（越低越好）"),
        tr("text before after change", "文本 微调前 微调后 变化").split(),
        rows[: 1 if math.isnan(old.english) else 2],
    )
    if run.n_added and old.n_tokens:
        share = new.n_tokens / old.n_tokens
        write(
            tr(
                f"Held-out text takes {new.n_tokens:,} tokens where it took "
                f"{old.n_tokens:,}: {share:.1%}.",
                f"留出文本原先是 {old.n_tokens:,} 个词元，现在是 {new.n_tokens:,} 个，"
                f"为原来的 {share:.1%}。",
            )
        )


def _show_answers(run: "Tuned") -> None:
    old, new = run.before, run.after
    # What was forgotten comes first, since that is what the reader has to see.
    everyday = [*dict.fromkeys([*run.forgotten, *old.everyday])]
    everyday = everyday[: max(3, len(run.forgotten))]
    _compare(tr("Held-out questions", "留出的问题"), old.answers, new.answers)
    before = {question: old.everyday[question] for question in everyday}
    _compare(tr("Everyday questions", "日常问题"), before, new.everyday)
    before = {question: old.similar[question] for question in run.leaked[:3]}
    _compare(tr("Similar questions", "相似的问题"), before, new.similar)


def _compare(title: str, before: dict[str, str], after: dict[str, str]) -> None:
    if before:
        write(f"\n{title}")
    for question in before:
        texts = question, before[question], after[question]
        asked, old, new = (" ".join(text.split()) for text in texts)
        write(f"  {asked}")
        write(f"    {tr('before:', '微调前：')} {old}")
        write(f"    {tr('after: ', '微调后：')} {new}")


def _verdict(run: "Tuned") -> str:
    known, verdict = len(run.before.right), "\n"
    if known:
        kept = known - len(run.forgotten)
        verdict += tr(
            f"Of {known} everyday answers that were right, {kept} still are. ",
            f"原先答对的 {known} 个日常问题，现在仍答对 {kept} 个。",
        )
    if asked := len(run.before.similar):
        verdict += tr(
            f"Of {asked} similar questions, {len(run.leaked)} now get your answer. ",
            f"{asked} 个相似的问题里，有 {len(run.leaked)} 个被套上了你的答案。",
        )
    if not run.is_worse:
        return verdict + tr(
            "The model improved on your data.", "模型在你的数据上有进步。"
        )
    if run.after.held_out >= run.before.held_out:
        return verdict + tr(
            "The model got worse on held-out data: try more data, or a lower --rate.",
            "模型在留出数据上变差了：请增加数据，或调低 --rate。",
        )
    return verdict + tr(
        "The model learned your data, and got worse at other things: try a higher "
        "--keep, or fewer --steps.",
        "模型学会了你的数据，但其他方面变差了：请调高 --keep，或减少 --steps。",
    )
