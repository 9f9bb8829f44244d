"""Printing that looks right in a notebook, in a terminal and through a pipe."""

import contextlib
import errno
import html
import os
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from dsx_companion.language import tr

# Colab and JupyterLab load none of the site's CSS, so a table carries its own.
_CELL_STYLE = "text-align:left;vertical-align:top;white-space:pre-wrap"
_MATRIX_STYLE = f"{_CELL_STYLE};white-space:pre;font-family:monospace;font-size:.9em"
_TITLE_STYLE = "caption-side:top;text-align:left;font-weight:600;color:inherit"
# A terminal would obey these, and a file's name or a model's text may hold them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def show_version() -> None:
    """Print the book's aim, then the versions of Python and the main libraries."""
    import platform
    from importlib.metadata import version

    aim = tr(
        "From Text to GPT: follow a sentence into a model, one step at a time.",
        "《从文字到 GPT》：跟着一句话，一步一步走进模型。",
    )
    versions = {
        "Python": platform.python_version(),
        "PyTorch": version("torch"),
        "tiktoken": version("tiktoken"),
        "dsx_companion": version("dsx-companion"),
    }
    label = tr("version: ", "版本：")
    write("\n".join([aim, *(f"{name} {label}{v}" for name, v in versions.items())]))


def print_red(text: object) -> None:
    """Print any object in red, unless the output is piped or `NO_COLOR` is set."""
    coloured = not os.environ.get("NO_COLOR") and (
        in_notebook() or is_terminal(sys.stdout)
    )
    _print(f"\033[31m{text!s}\033[0m" if coloured else str(text))


def print_table(
    table_name: str,
    field_names: Iterable[object],
    data: Iterable[Iterable[object]],
    show_headers: bool = True,
) -> None:
    """Show the rows of `data` under a title: as text, or as HTML in a notebook.

    Each row is a list with a cell for each of `field_names`; for a dict of two columns,
    pass its `.items()`. Every cell is shown as `str(cell)`; markup in it stays text.
    """
    headers = [str(name) for name in _listed(field_names, "field_names")]
    rows = [
        [str(cell) for cell in _listed(row, f"row {number}")]
        for number, row in enumerate(_listed(data, "data"), start=1)
    ]
    for number, row in enumerate(rows, start=1):
        if len(row) != len(headers):
            raise ValueError(
                f"row {number} has {len(row)} cells but the table has "
                f"{len(headers)} columns: {row}"
            )

    title, shown_headers = str(table_name), headers if show_headers else []
    show(
        _text_table(title, shown_headers, rows), _html_table(title, shown_headers, rows)
    )


def show(text: str, page: str) -> None:
    """Show the HTML `page` in a notebook, and `text` anywhere else."""
    if in_notebook():
        from IPython.display import display

        display({"text/html": page, "text/plain": text}, raw=True)
    else:
        write(text)


def printable(text: str, keep: str = "\t\n") -> str:
    """The text with its control characters as escapes, except for those in `keep`."""

    def escaped(found: re.Match[str]) -> str:
        if (sign := found[0]) in keep:
            return sign
        # JSON has escaped those below the space already, and knows only `\u`.
        return ascii(sign)[1:-1] if sign < " " else f"\\u{ord(sign):04x}"

    return _CONTROLS.sub(escaped, text)


def write(text: str, end: str = "\n") -> None:
    """Print at once. A terminal gets control characters as escapes."""
    _print(printable(text) if is_terminal(sys.stdout) else text, end)


def _print(text: str, end: str = "\n") -> None:
    """Print, escaping any character that stdout's encoding lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(text, end=end, flush=True)
    except OSError as error:
        if error.errno == errno.EINVAL:  # how Windows says that the reader has gone
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def tell(news: str, end: str = "\n") -> None:
    """Write to stderr, if anyone still reads it: lost news must not end a run."""
    if sys.stderr:
        with contextlib.suppress(OSError, ValueError):
            shown = printable(news, "\t\n\r")  # a progress bar rewrites its line
            print(shown, end=end, file=sys.stderr, flush=True)


def in_notebook() -> bool:
    """Whether this code runs in a Jupyter kernel, as in Colab or the site's build."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def is_terminal(stream: TextIO | None) -> bool:
    """Whether a person watches `stream`. One that was closed at launch is `None`."""
    return stream is not None and stream.isatty()


def _listed(values: Iterable[Any], name: str) -> list[Any]:
    """A string would fall into letters, and a dict would show its keys alone."""
    is_scalar = not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0
    if is_scalar or isinstance(values, str | bytes):
        raise ValueError(f"{name} must be a list, not {values!r:.60}: put it in one")
    if isinstance(values, Mapping):
        raise ValueError(f"{name} is a dict: pass its .keys(), .values() or .items()")
    return list(values)


def _text_table(title: str, headers: list[str], rows: list[list[str]]) -> str:
    from prettytable import PrettyTable

    # Headers go in as a row, since PrettyTable refuses two columns of one name.
    table = PrettyTable(title=title, header=False)
    if headers:
        table.add_row(headers, divider=True)
    table.add_rows(rows)
    table.align = "l"
    return table.get_string() if any(table.rows) else title


def _html_table(title: str, headers: list[str], rows: list[list[str]]) -> str:
    def line(tag: str, cells: list[str]) -> str:
        tagged = (f'<{tag} style="{_style(c)}">{escape(c)}</{tag}>' for c in cells)
        return f"<tr>{''.join(tagged)}</tr>"

    head = f"<thead>{line('th', headers)}</thead>" if headers else ""
    body = "".join(line("td", row) for row in rows)
    return (
        '<div class="dsx-table tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
        f'<table><caption style="{_TITLE_STYLE}">{escape(title)}</caption>'
        f"{head}<tbody>{body}</tbody></table></div>"
    )


def _style(cell: str) -> str:
    """Several lines, such as a matrix's, keep their columns; a single line wraps."""
    return _MATRIX_STYLE if "\n" in cell else _CELL_STYLE


def escape(text: str) -> str:
    # JupyterLab looks for `$x$` before MathJax does; a tag around each `$` hides it.
    return html.escape(text).replace("$", "<span>$</span>")
