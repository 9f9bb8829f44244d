"""`dsx train`: a small GPT from text files."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dsx_companion._checks import user_path
from dsx_companion.cli.shared import Commands, quick_start
from dsx_companion.display import tell, write
from dsx_companion.language import tr
from dsx_companion.training.recipe import PRESETS, TOKENIZERS

if TYPE_CHECKING:
    from dsx_companion.checkpoints.store import Store
    from dsx_companion.files.read import TextFile
    from dsx_companion.training.run import Run


def add_commands(commands: Commands) -> None:
    train = commands.add_parser("train", help="train a small GPT on your own text")
    add = train.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="text, PDF, Word or JSON Lines files, folders of them, or a corpus that "
        "comes with the book: songci or shakespeare",
    )
    add("--out", required=True, metavar="DIR", help="the folder to save the model in")
    add(
        "--tokenizer",
        choices=TOKENIZERS,
        help="char (the default) makes each character a token; bpe learns subwords "
        "from your text; gpt2 is GPT-2's",
    )
    add(
        "--preset",
        choices=PRESETS,
        help="quick (the default) takes seconds, cpu takes minutes, gpu needs a GPU",
    )
    add(
        "--position",
        metavar="P",
        help="the position scheme: none, learned, sinusoidal, relative, rope (the "
        "default) or alibi",
    )
    add("--context", type=int, metavar="N", help="the context length, in tokens")
    add(
        "--steps",
        type=int,
        metavar="N",
        help="training steps (default: the preset's, or fewer for a short text)",
    )
    add_run_options(train)
    train.set_defaults(run=_train)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """The options of every command that trains."""
    add = parser.add_argument
    add("--seed", type=int, metavar="N", help="the random seed (default: 0)")
    add(
        "--device", metavar="D", help="cpu, cuda or mps (default: cuda if there is one)"
    )
    add(
        "--encoding",
        metavar="E",
        help="the files' encoding (default: detected); utf-8:replace replaces bad "
        "bytes instead of stopping",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", action="store_true", help="go on with the run saved in DIR")
    add(
        "--overwrite",
        action="store_true",
        help="replace the model in DIR, once the new one has finished",
    )


def _train(options: argparse.Namespace) -> None:
    from dsx_companion.checkpoints.store import Store

    store = Store(options.out)
    if not options.resume:
        store.check_vacant(options.overwrite)  # before the wait for PyTorch
    file = read_files(options, store)
    with quick_start():
        from dsx_companion.training.train import train

    on_start = partial(announce, file, options.encoding)
    _report(train(file, **keywords(options), on_start=on_start))


def keywords(options: argparse.Namespace) -> dict[str, Any]:
    """Each flag is the keyword of that name, of `train` or of `finetune`."""
    others = ("run", "version", "files", "encoding")
    return {name: value for name, value in vars(options).items() if name not in others}


def read_files(options: argparse.Namespace, store: "Store") -> "TextFile":
    """A run that is resumed reads them in the encoding that it began with."""
    from dsx_companion.files.read import read_text
    from dsx_companion.training.state import State

    if options.resume:
        options.encoding = options.encoding or State.saved_in(store).encoding
    file, out = read_text(options.files, options.encoding), store.out.resolve()
    # A folder that holds a model is not read as text, so it must not hold the text.
    is_inside = any(out.is_relative_to(user_path(s).resolve()) for s in options.files)
    if is_inside and any(Path(n).resolve().is_relative_to(out) for n in file.encodings):
        raise ValueError(
            f"{out} holds the text, and could not be read again with a model in it: "
            "choose another folder for --out"
        )
    return file


def announce(file: "TextFile", encoding: str | None, run: "Run") -> None:
    """Say what was read and what will be trained."""
    run.state.encoding = encoding  # saved, for `read_files`
    tell(str(file))
    weights = [weight for weight in run.model.parameters() if weight.requires_grad]
    size, device = sum(weight.numel() for weight in weights), weights[0].device
    n_tokens, n_ids = len(run.data.train), run.tokenizer.vocab_size
    tell(
        tr(
            f"{n_tokens:,} training tokens, {n_ids:,} ids, "
            f"{size:,} parameters to train, {device}.",
            f"训练词元 {n_tokens:,}，词表大小 {n_ids:,}，"
            f"待训练参数 {size:,}，设备 {device}。",
        )
    )


def _report(run: "Run") -> None:
    from dsx_companion.checkpoints.manifest import PLOT
    from dsx_companion.figures.plots import plot_lines

    assert run.store
    labels = tr("step", "步数"), tr("loss", "损失")
    picture = plot_lines(
        run.curves(), run.history.steps, xlabel=labels[0], ylabel=labels[1]
    )
    plot = run.store.add(PLOT, picture.save)

    total, most = len(run.data.held_out), run.max_scored
    scored = tr(f"all {total:,} tokens", f"全部 {total:,} 个词元")
    if total - 1 > most:
        scored = tr(
            f"about {most:,} tokens spread over {total:,}",
            f"从 {total:,} 个词元中均匀抽取约 {most:,} 个",
        )
    write(
        tr(
            f"Held-out loss: {run.loss:.4f} ({scored})\n"
            f"Model: {run.store.path}\nLoss plot: {plot}\nSample:\n",
            f"留出集损失：{run.loss:.4f}（{scored}）\n"
            f"模型：{run.store.path}\n损失曲线：{plot}\n生成示例：\n",
        )
    )
    write(run.sample(seed=run.state.recipe.seed))
