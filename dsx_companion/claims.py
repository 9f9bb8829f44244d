"""What a page says is true, checked as the page runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from dsx_companion.display import escape, show
from dsx_companion.language import tr

STRICT = "DSX_STRICT_CLAIMS"  # set by the build, and by `pytest --nbmake book`

# Colab and JupyterLab load none of the site's CSS, so a claim carries its own.
# Where SVG is stripped, as in an untrusted notebook, the sign inside it is left.
_TICK = (
    '<svg viewBox="0 0 16 16" width="16" height="16" fill="none" stroke-width="2.2" '
    'stroke="{}" style="flex:none;width:1em;height:1.5em" role="img" aria-label="{}">'
    '<path d="{}"/>{} </svg>'
)


@contextmanager
def claim(sentence: str) -> Iterator[None]:
    """Show `sentence` with a tick, if the `assert` lines under it hold.

    Write `with claim("Each row adds up to 1."):` and indent the `assert` lines below
    it. If one fails, or raises anything else, the sentence is shown as no longer true
    and the notebook goes on. Where `DSX_STRICT_CLAIMS` is set, as in the book's build,
    that is an error.
    """
    try:
        yield
    except Exception as error:
        if os.environ.get(STRICT):
            raise AssertionError(f"this claim is false: {sentence}") from error
        news = tr("No longer holds: ", "已不再成立：") + sentence
        if not isinstance(error, AssertionError):
            news += f" ({type(error).__name__}: {str(error).partition(chr(10))[0]})"
        _show(news, holds=False)
    else:
        _show(sentence, holds=True)


def _show(sentence: str, holds: bool) -> None:
    label = tr("Checked", "已验证") if holds else tr("Not true", "不成立")
    path = "M2 8.5l4 4 8-9" if holds else "M3 3l10 10M13 3L3 13"
    colour, sign = ("#2e9457", "✓") if holds else ("#e0524d", "✗")
    mark = _TICK.format(colour, label, path, sign)
    show(
        f"{sign} {sentence}",
        '<div class="dsx-claim tex2jax_ignore mathjax_ignore" '
        f'style="display:flex;gap:.5em;line-height:1.5">{mark}<span>'
        f"{escape(sentence)}</span></div>",
    )
