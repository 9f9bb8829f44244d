"""`dsx search`: the passages of your files that best match a query."""

import argparse
import gc
import json
from dataclasses import asdict

from dsx_companion.cli.shared import QUOTING, Commands, quick_start
from dsx_companion.display import printable, write
from dsx_companion.language import tr

_UNITS_IN_CHINESE = {"page": "页", "cell": "个单元格", "paragraph": "段"}


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser(
        "search", help="find passages in your files by meaning and by words"
    )
    add = parser.add_argument
    add("query", metavar="QUERY", help=f"what you look for, {QUOTING}")
    add("paths", nargs="+", metavar="PATH", help="folders, or text, PDF and Word files")
    add("--top", type=int, default=5, metavar="N", help="passages to show (default: 5)")
    add("--json", action="store_true", help="print the hits as a JSON list")
    add(
        "--model",
        metavar="SOURCE",
        help="a sentence model's folder or hub name (default: a multilingual MiniLM, "
        "which downloads 480 MB once)",
    )
    for kind in ("query", "passage"):
        about = f"text to put before each {kind} (default: the model's own)"
        add(f"--{kind}-prompt", metavar="S", help=about)
    add("--encoding", metavar="NAME", help="the files' encoding (default: detected)")
    add("--no-cache", action="store_true", help="neither read nor save cached vectors")
    parser.set_defaults(run=_search)


def _search(options: argparse.Namespace) -> None:
    with quick_start():
        from dsx_companion.checkpoints.sentence_model import MULTILINGUAL_NAME
        from dsx_companion.files.sources import MissingPath
        from dsx_companion.retrieval.index import check_query, index_files

    check_query(options.query, options.top)
    try:
        index = index_files(
            options.paths,
            model=MULTILINGUAL_NAME if options.model is None else options.model,
            encoding=options.encoding,
            cache=not options.no_cache,
            copy=False,
            query_prompt=options.query_prompt,
            passage_prompt=options.passage_prompt,
        )
    except MissingPath as error:
        # Perhaps a word of the query, or the whole of it after the folder.
        raise FileNotFoundError(
            f'{error}. The query comes first, in quotes: dsx search "QUERY" PATH'
        ) from None
    hits = index.search(options.query, options.top)
    # A frozen cycle is never freed. Freeing the vocabulary takes a tenth of the time.
    options.kept = options, index
    gc.freeze()
    if options.json:
        listed = json.dumps(list(map(asdict, hits)), ensure_ascii=False, indent=2)
        write(printable(listed))
        return
    for hit in hits:
        unit, number = hit.place.split()
        place = f":{number}"
        if unit != "line":
            place = tr(f", {hit.place}", f"，第 {number} {_UNITS_IN_CHINESE[unit]}")
        write(printable(f"{hit.file}{place}  {hit.score:.3f}", keep=""))
        write("    " + printable(hit.text).replace("\n", "\n    "))
