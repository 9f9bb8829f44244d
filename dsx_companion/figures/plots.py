"""The four kinds of plot that the chapters use. They take lists, arrays or tensors."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import (
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
    StrMethodFormatter,
)

from dsx_companion._checks import as_array
from dsx_companion.figures.palette import GREY, SERIES
from dsx_companion.figures.picture import Picture
from dsx_companion.figures.plot_inputs import (
    as_labels,
    as_matrix,
    counted,
    group_members,
    named_series,
    plain_zero,
    shaped,
)
from dsx_companion.figures.pooling import (
    block_size,
    distinct_dots,
    outline,
    pool_matrix,
)
from dsx_companion.figures.style import AMOUNT, SIGNED, new_figure, styled
from dsx_companion.language import tr

# Past these, the labels could not be read, and each costs time and memory.
_MOST_BARS = 500
_MOST_POINT_LABELS = 500
_MOST_TICK_LABELS = 40


@styled
def plot_lines(
    lines: Mapping[str, Any],
    x: Any = None,
    *,
    xlabel: str,
    ylabel: str,
    title: str = "",
    alt: str = "",
    log_x: bool = False,
    log_y: bool = False,
    dashed: Sequence[str] = (),
    height: float = 3.4,
) -> Picture:
    """One curve for each name in `lines`, over `x` or over 0, 1, 2, ...

    `lines` maps each name to a list, an array or a tensor; the names in `dashed` get a
    dashed line. `alt` describes the plot to a screen reader. To show the plot, make
    this call the last line of a cell; `.save(path)` writes it to a file. A very long
    curve is drawn through the highest and lowest points of each thin slice, so no spike
    is lost.
    """
    steps = None if x is None else shaped(as_array(x), "x", (None,))
    curves = named_series(lines, "lines", None if steps is None else len(steps))
    figure = new_figure(height)
    axes = figure.subplots()
    for name, values in curves.items():
        xs = np.arange(len(values)) if steps is None else steps
        marker = "o" if len(values) <= 12 else ""
        kept, stroke = outline(xs, values, log_x), "--" if name in dashed else "-"
        axes.plot(xs[kept], values[kept], marker + stroke, ms=5)
    axes.set(xlabel=xlabel, ylabel=ylabel, title=title)
    axes.grid()
    for axis, logarithmic in (("x", log_x), ("y", log_y)):
        if logarithmic:
            use_log_scale(axes, axis)
    add_legend(axes, axes.lines, list(lines))
    return Picture(figure, alt or f"{title} {ylabel} / {xlabel}".strip())


@styled
def plot_bars(
    labels: Sequence[object],
    bars: Mapping[str, Any],
    *,
    xlabel: str,
    title: str = "",
    alt: str = "",
    value_format: str = "{:.2f}",
) -> Picture:
    """A row for each label, holding one horizontal bar for each name in `bars`.

    `bars` maps each name to one number for each label, written in `value_format`.
    """
    labels = counted(labels, "labels")
    bars = named_series(bars, "bars", len(labels))
    if (n_bars := len(labels) * len(bars)) > _MOST_BARS:
        raise ValueError(
            f"{n_bars:,} bars are too many to read: pick {_MOST_BARS} or fewer, such "
            "as the largest, or draw them all with plot_lines"
        )
    figure = new_figure(1.3 + len(labels) * (0.1 + 0.2 * len(bars)))
    axes = figure.subplots()
    rows, thickness = np.arange(len(labels)), 0.8 / len(bars)
    for index, values in enumerate(bars.values()):
        shift = (index - (len(bars) - 1) / 2) * thickness
        drawn = axes.barh(rows + shift, values, thickness * 0.92)
        for text in axes.bar_label(drawn, fmt=value_format, padding=3, fontsize=10.5):
            text.set_text(plain_zero(text.get_text()))
    axes.set_yticks(rows, as_labels(labels))
    axes.set(xlabel=xlabel, title=title, ylim=(len(labels) - 0.5, -0.5))
    axes.margins(x=0.18)
    are_counts = all((values % 1 == 0).all() for values in bars.values())
    is_share = "%}" in value_format  # then the axis, like the bars, says 50% for 0.5
    axes.locator_params("x", integer=are_counts and not is_share)
    if is_share:
        axes.xaxis.set_major_formatter(PercentFormatter(xmax=1))
    add_legend(axes, axes.containers, list(bars))
    return Picture(figure, alt or f"{title} {xlabel}".strip())


@styled
def plot_heatmap(
    matrix: Any,
    *,
    xlabel: str,
    ylabel: str,
    title: str = "",
    alt: str = "",
    rows: Sequence[object] | None = None,
    columns: Sequence[object] | None = None,
) -> Picture:
    """A matrix as colours: blue below zero, orange above. A small one shows numbers.

    `rows` and `columns` label each row and column. NaN and infinity are left blank.
    Past 1,024 rows or columns, a cell stands for a block of values and shows the one
    farthest from zero; a note under the plot says so.
    """
    matrix = as_matrix(matrix)
    n_rows, n_columns = matrix.shape
    tall, wide = block_size(n_rows), block_size(n_columns)
    values = np.ma.masked_invalid(pool_matrix(matrix, tall, wide))
    figure = new_figure(min(3.8, 1.2 + 0.45 * n_rows))
    axes = figure.subplots()
    # Rounded, or a last bit would decide whether the scale has a tick at its end.
    limit, signed = float(f"{np.abs(values).max() or 1:.4g}"), values.min() < 0
    colours, lowest = (SIGNED, -limit) if signed else (AMOUNT, 0)
    # Sharp cells, unless they are so thin that sharp edges would make false stripes.
    blend = "hanning" if max(values.shape) > 200 else "nearest"
    image = axes.imshow(values, colours, aspect="auto", interpolation=blend)
    image.set_clim(lowest, limit)
    alt = alt or f"{title} {ylabel} / {xlabel}".strip()
    if tall * wide > 1:
        bottom, right = values.shape[0] * tall, values.shape[1] * wide
        image.set_extent((-0.5, right - 0.5, bottom - 0.5, -0.5))
        note = tr(
            f"Each cell stands for {tall} × {wide} values: the one farthest from 0.",
            f"每格代表 {tall} × {wide} 个数，显示其中绝对值最大的一个。",
        )
        figure.supxlabel(note, size=11)
        alt = f"{alt} {note}"
    if n_rows <= 10 and n_columns <= 10:
        image.set_clim(2 * lowest, 2 * limit)  # paler, so that numbers stand out
        for (row, column), value in np.ma.ndenumerate(values):
            axes.text(
                column,
                row,
                plain_zero(f"{value:.2f}"),
                ha="center",
                va="center",
                size=11,
            )
    else:
        figure.colorbar(image, pad=0.02)
    for axis, kind, names, count in (
        (axes.yaxis, "rows", rows, n_rows),
        (axes.xaxis, "columns", columns, n_columns),
    ):
        axis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
        if names is not None:
            step = 1 if count <= _MOST_TICK_LABELS else -(-count // 8)
            shown = islice(counted(names, kind, count), 0, None, step)
            axis.set_ticks(range(0, count, step), as_labels(shown))
    axes.set(xlabel=xlabel, ylabel=ylabel, title=title)
    axes.spines[:].set_visible(False)
    return Picture(figure, alt)


@styled
def plot_points(
    points: Any,
    labels: Sequence[object],
    groups: Sequence[str] | None = None,
    *,
    xlabel: str,
    ylabel: str,
    title: str = "",
    alt: str = "",
) -> Picture:
    """A map of `(N, 2)` points, each written as its label and coloured by its group.

    More than 500 points are drawn as dots, without their labels.
    """
    figure = new_figure(4.6)
    axes = figure.subplots()
    places = shaped(as_array(points), "points", (None, 2))
    labels = counted(labels, "labels", len(places))
    members = {"": np.arange(len(places))}
    if groups is not None:
        members = group_members(counted(groups, "groups", len(places)))
    colours = dict(zip(members, cycle(SERIES)))
    if len(places) <= _MOST_POINT_LABELS:
        shades = {int(i): colours[name] for name in members for i in members[name]}
        for index, label in enumerate(as_labels(labels)):
            x, y = places[index]
            axes.text(x, y, label, color=shades[index], ha="center", va="center")
        axes.update_datalim(places)
    else:
        for name, indices in members.items():
            x, y = distinct_dots(places[indices]).T
            axes.plot(x, y, ".", color=colours[name], ms=3, mew=0, rasterized=True)
        note = tr(
            f"{len(places):,} points are too many to label. Dots may hide one another.",
            f"共 {len(places)} 个点，数量太多，不再标注；点与点可能互相遮挡。",
        )
        axes.set_title(note, loc="right", size=11)
        title = title and f"{title}\n"  # a line above the note
    axes.margins(0.08)
    axes.set(xlabel=xlabel, ylabel=ylabel, title=title)
    axes.grid(color=GREY)
    keys = [axes.plot([], [], "o", color=colour)[0] for colour in colours.values()]
    add_legend(axes, keys, list(members))
    return Picture(figure, alt or f"{title} {ylabel} / {xlabel}".strip())


def add_legend(axes: Axes, handles: Sequence[Any], names: Sequence[Any]) -> None:
    """Name the series under the plot, where the legend can hide no data."""
    if len(names) > 1:
        names = [str(name) for name in names]
        n_columns = 3 if max(map(len, names)) <= 16 else 2
        axes.figure.legend(handles, names, loc="outside lower center", ncols=n_columns)


def use_log_scale(axes: Axes, axis: str) -> None:
    """Make `"x"` or `"y"` logarithmic, with plain numbers in place of TeX powers."""
    axes.set(**{f"{axis}scale": "log"})
    ticks = axes.xaxis if axis == "x" else axes.yaxis
    ticks.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ticks.set_minor_formatter(NullFormatter())
