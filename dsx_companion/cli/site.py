"""The book's commands: `sync`, `store`, `compare`, `build`, `serve` and `fetch`."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from dsx_companion.cli.shared import Commands
from dsx_companion.display import tell, write
from dsx_companion.language import LANGUAGES, tr

if TYPE_CHECKING:
    from dsx_companion.site.sync import Synced


def add_commands(commands: Commands) -> None:
    sync = commands.add_parser(
        "sync",
        help="fill the notebooks' install and source cells, and drop stale outputs",
    )
    sync.add_argument(
        "notebooks", nargs="*", type=Path, metavar="NOTEBOOK", help="default: all"
    )
    sync.add_argument(
        "--repo",
        metavar="URL",
        help="the book's GitHub repository, for install cells, Colab and the READMEs",
    )
    sync.add_argument(
        "--force",
        action="store_true",
        help="refill cells whose code was edited by hand; a copy goes to .dsx-kept",
    )
    sync.set_defaults(run=_sync)

    store = commands.add_parser(
        "store", help="run the book's pages and store their outputs"
    )
    compare = commands.add_parser(
        "compare", help="compare the pages' stored outputs with their last run"
    )
    for command in (store, compare):
        command.add_argument(
            "notebooks", nargs="*", type=Path, metavar="NOTEBOOK", help="default: all"
        )
    for flag, meaning in (
        ("--stale", "only pages whose outputs are missing or out of date"),
        ("--force", "replace outputs even where they agree with the new ones"),
        ("--no-run", "use each page's last run, in _build/runs"),
    ):
        store.add_argument(flag, action="store_true", help=meaning)
    store.set_defaults(run=_store)
    compare.set_defaults(run=_compare)

    build = commands.add_parser("build", help="build the book's website")
    build.add_argument(
        "--run",
        action="store_true",
        dest="run_all",
        help="run every page; by default, only those with no current outputs",
    )
    build.add_argument("--edition", choices=LANGUAGES, help="default: both")
    build.add_argument(
        "--pdf", action="store_true", help="also print each edition as one PDF"
    )
    build.set_defaults(run=_build)

    serve = commands.add_parser("serve", help="read the built book on this machine")
    serve.add_argument("--port", type=int, default=8000, help="default: 8000")
    serve.set_defaults(run=_serve)

    fetch = commands.add_parser("fetch", help="download every model that the book uses")
    fetch.add_argument(
        "--to",
        metavar="DIR",
        help="also copy the models into DIR; on a machine with no network, set "
        "HF_HUB_CACHE to that folder",
    )
    fetch.set_defaults(run=_fetch)


def _sync(options: argparse.Namespace) -> None:
    from dsx_companion.site.book import find_root
    from dsx_companion.site.readmes import stamp_readmes
    from dsx_companion.site.sync import sync

    root = find_root(options.notebooks[0].parent if options.notebooks else None)
    changed = sync(root, options.notebooks, options.repo, options.force)
    _report_synced(changed)
    readmes = [] if options.notebooks else stamp_readmes(root)
    for name in map(os.path.relpath, readmes):
        write(tr(f"updated {name}", f"已更新 {name}"))
    if not changed:
        write(tr("The notebooks are up to date.", "所有 notebook 都已是最新。"))


def _report_synced(changed: list["Synced"]) -> None:
    for result in changed:
        name = os.path.relpath(result.path)
        write(tr(f"updated {name}", f"已更新 {name}"))
        if result.copy:
            copy = os.path.relpath(result.copy)
            write(tr(f"  kept what it held in {copy}", f"  原内容已另存为 {copy}"))
        if result.path.resolve().parent.name == "zh":
            for spec in result.refilled:
                write(
                    tr(
                        f"  refilled {spec}: translate its comments and docstrings",
                        f"  已重新填入 {spec}：请翻译其中的注释和文档字符串",
                    )
                )


def _store(options: argparse.Namespace) -> None:
    from dsx_companion.site.book import find_root, read_notebook
    from dsx_companion.site.outputs import must_run
    from dsx_companion.site.store import pages_with_code, store
    from dsx_companion.site.sync import sync

    root = find_root(options.notebooks[0].parent if options.notebooks else None)
    _report_synced(sync(root, options.notebooks))
    pages = pages_with_code(root, options.notebooks)
    pages = [page for page in pages if must_run(read_notebook(page), not options.stale)]
    if not pages:
        write(tr("No page needs to run.", "没有需要运行的页面。"))
        return
    failed = []
    for page in store(root, pages, force=options.force, run=not options.no_run):
        name = os.path.relpath(page.path)
        if page.failure:
            failed.append(name)
            tell(page.failure)
        elif page.changed:
            write(tr(f"stored {name}", f"已保存 {name} 的输出"))
        else:
            write(tr(f"{name} agrees with its outputs", f"{name} 的输出没有变化"))
    if failed:
        raise ValueError(f"could not store {' '.join(failed)}: see the messages above")


def _compare(options: argparse.Namespace) -> None:
    from dsx_companion.site.book import find_root
    from dsx_companion.site.running import last_run
    from dsx_companion.site.store import faults, pages_with_code

    root = find_root(options.notebooks[0].parent if options.notebooks else None)
    pages = pages_with_code(root, options.notebooks)
    found = {p: faults(p, run) for p in pages if (run := last_run(root, p))}
    if not found:
        raise ValueError("there is no run to compare: run `pytest --nbmake book` first")
    for fault in sum(found.values(), []):
        write(fault)
    n_runs, n_wrong = len(found), sum(map(bool, found.values()))
    if n_wrong:
        raise ValueError(
            f"pages that disagree: {n_wrong} of {n_runs}; if the change is meant, "
            "`dsx store --no-run` stores it"
        )
    write(
        tr(
            f"Pages with a run to compare: {n_runs} of {len(pages)}. All agree.",
            f"{len(pages)} 个页面中有 {n_runs} 个可以比较，结果全部一致。",
        )
    )


def _build(options: argparse.Namespace) -> None:
    from dsx_companion.site.book import find_root
    from dsx_companion.site.build import build, site_folder
    from dsx_companion.site.downloads import left_out_line
    from dsx_companion.site.pdf.publishing import check_printer, publish_pdf

    root = find_root()
    editions = [options.edition] if options.edition else LANGUAGES
    if options.pdf:
        check_printer()
    for name, reason in build(root, editions, options.run_all).items():
        write(left_out_line(name, reason))
    for edition in editions if options.pdf else ():
        pdf = os.path.relpath(publish_pdf(root, edition))
        write(tr(f"Printed {pdf}", f"已生成 {pdf}"))
    page = os.path.relpath(site_folder(root, editions[0]) / "index.html")
    write(
        tr(
            f"The book is built. Open {page}, or run `dsx serve`.",
            f"构建完成。请打开 {page}，或运行 `dsx serve`。",
        )
    )


def _serve(options: argparse.Namespace) -> None:
    from dsx_companion.site.book import find_root
    from dsx_companion.site.build import built_editions, site_folder
    from dsx_companion.site.serve import local_server

    root = find_root()
    editions = built_editions(root)
    if not editions:
        raise ValueError("the book is not built yet: run `dsx build` first")
    with local_server(site_folder(root), options.port) as server:
        address = f"http://127.0.0.1:{server.server_port}/"
        for edition in editions:
            write(f"English: {address}" if edition == "en" else f"中文：{address}zh/")
        write(tr("Press Ctrl+C to stop.", "按 Ctrl+C 停止。"))
        server.serve_forever()


def _fetch(options: argparse.Namespace) -> None:
    from dsx_companion._checks import user_path
    from dsx_companion.site.classroom import copy_model
    from dsx_companion.site.downloads import (
        fetch_files,
        models_of_the_book,
        without_folder_advice,
    )

    cache = None if options.to is None else user_path(options.to).resolve()
    if cache:
        if cache.is_file():
            raise ValueError(f"{options.to} is a file; give --to a folder")
        cache.mkdir(parents=True, exist_ok=True)  # or fail before any download
    total = 0.0
    for model in models_of_the_book():
        try:
            size = sum(path.stat().st_size for path in fetch_files(model)) / 1e6
        except OSError as error:
            raise OSError(without_folder_advice(error)) from None
        if cache:
            copy_model(model, cache)
        total += size
        write(f"{size:8,.1f} MB  {model}")
    write(f"{total:8,.1f} MB  {tr('in all', '合计')}")
    if cache:
        write(
            tr(
                f"Copy {cache} to each machine, and set HF_HUB_CACHE to the copy.",
                f"请把 {cache} 复制到每台机器，并把 HF_HUB_CACHE 设为副本的路径。",
            )
        )
