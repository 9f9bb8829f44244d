"""The words of a verdict: the input that failed, what was expected and what came."""

import html
import inspect
import sys
import textwrap
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from dsx_companion._checks import plain
from dsx_companion.display import in_notebook, show
from dsx_companion.exercises.exercise import Arguments, Exercise
from dsx_companion.exercises.outcomes import Outcome
from dsx_companion.exercises.rules import Rule
from dsx_companion.exercises.watchdog import Reason
from dsx_companion.figures.palette import GREEN, GREY, RED
from dsx_companion.language import tr


@dataclass(frozen=True, repr=False)
class Result:
    """The verdict on an answer. It is true if the answer passed."""

    passed: bool
    message: str
    attempted: bool = True
    _shown_in: set[int] = field(default_factory=set, init=False, compare=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"Result(passed={self.passed})"  # a prompt echoes it under the message

    def show(self) -> None:
        """Show the message, unless this run of a notebook's cell has shown it."""
        if in_notebook():
            cell = sys.modules["IPython"].get_ipython().execution_count
            if cell in self._shown_in:
                return
            self._shown_in.add(cell)
        show(self.message, self._repr_html_())

    _ipython_display_ = show  # for a cell that ends on a result

    def _repr_html_(self) -> str:
        colour = GREEN if self.passed else RED if self.attempted else GREY
        verdict, _, details = html.escape(self.message).partition("\n")
        if details:
            details = f'<pre style="overflow-x:auto;margin:.5em 0 0">{details}</pre>'
        return (
            '<div class="dsx-check tex2jax_ignore mathjax_ignore" style="padding:.5em '
            f'.8em;border-left:4px solid {colour};background:{colour}1a">'
            f"{verdict}{details}</div>"
        )


def describe_failure(
    exercise: Exercise, arguments: Arguments, expected: Any, outcome: Outcome
) -> str:
    """The input, argument by argument, then the expected result against the actual."""
    named = inspect.signature(exercise.solution).bind(*arguments).arguments
    if outcome.stopped:
        lines = [tr("It did not finish on this input:", "没能运行完的输入：")]
    else:
        lines = [tr("Smallest failing input:", "最小的出错输入：")]
    lines += [_indent(f"{name} = {_show(value)}") for name, value in named.items()]
    lines += [tr("Expected:", "期望结果："), _indent(_show(expected))]
    if outcome.stopped:
        if outcome.last_line:
            lines += [tr("Stopped at:", "中止的位置："), _indent(outcome.last_line)]
    elif outcome.error:
        lines += [tr("Actual error:", "实际报错："), _indent(_locate(outcome.error))]
    else:
        lines += [tr("Actual:", "实际结果："), _indent(_show(outcome.value))]
    if outcome.printed:
        lines += [tr("It printed:", "打印的内容："), _indent(outcome.printed)]
    return "\n".join(lines)


def describe_rule(rule: Rule) -> str:
    return tr(
        f"it breaks a rule of the task: {rule.english}.",
        f"它不符合题目的要求：{rule.chinese}。",
    )


def diagnose(expected: Any, outcome: Outcome) -> str:
    """What can be said of a wrong answer that is none of the known mistakes."""
    if outcome.stopped:
        stopped = tr("your function did not finish. ", "你的函数没能运行完。")
        return stopped + _why_stopped(outcome.stopped)
    if outcome.error:
        kind = type(outcome.error).__name__
        raised = tr(f"your function raised {kind}.", f"你的函数抛出了 {kind}。")
        return raised + _advice(outcome.error)
    if outcome.value is None:
        return tr(
            "your function returned None. Is a `return` missing?",
            "你的函数返回了 None，是不是漏了 return？",
        )
    if all(isinstance(v, np.ndarray | Tensor) for v in (expected, outcome.value)):
        wanted, got = tuple(expected.shape), tuple(outcome.value.shape)
        if wanted != got:
            return tr(
                f"the shape should be {wanted}, but is {got}.",
                f"形状应该是 {wanted}，实际是 {got}。",
            )
    differs = tr("the result differs from the expected one.", "结果和期望的不一样。")
    if _family(expected) == _family(outcome.value):
        return differs
    wanted_type, got_type = type(expected).__name__, type(outcome.value).__name__
    return differs + tr(
        f" Its type should be {wanted_type}, but is {got_type}.",
        f"它的类型应该是 {wanted_type}，实际是 {got_type}。",
    )


def _why_stopped(reason: Reason) -> str:
    return {
        Reason.LOOP: tr(
            "Does every pass through its loop bring it nearer to the end?",
            "循环每执行一轮，是不是都离结束更近了一步？",
        ),
        Reason.MEMORY: tr(
            "It took far too much memory. Does something grow without end?",
            "它占用的内存太多了，是不是有什么东西在无限增长？",
        ),
        Reason.RECURSION: tr(
            "It keeps calling itself. Which case should end the recursion?",
            "它一直在调用自己，递归应该在什么情况下结束？",
        ),
        Reason.INPUT: tr(
            "It waits for the keyboard. Use its arguments, not `input()`.",
            "它在等待键盘输入。请使用传入的参数，不要用 input()。",
        ),
    }[reason]


def _family(value: Any) -> object:
    """Types that `agree` can find equal are one family, such as lists and tensors."""
    if getattr(value, "ndim", 0) or isinstance(value, list | tuple):
        return list
    if hasattr(value, "ndim") or isinstance(value, int | float):
        return float
    return dict if isinstance(value, Mapping) else type(value)


def _advice(error: BaseException) -> str:
    if isinstance(error, RecursionError):
        return tr(" ", "") + _why_stopped(Reason.RECURSION)
    if isinstance(error, SystemExit):
        return tr(" Use `return`, not `exit()`.", "请用 return，不要用 exit()。")
    if isinstance(error, NameError):
        return tr(
            " It uses a name that is not defined: check the spelling and the imports.",
            "有个名字没有定义，请检查拼写和 import。",
        )
    if isinstance(error, LookupError):
        return tr(
            " It asked for an index or a key that is not there.",
            "它访问了不存在的下标或键。",
        )
    if isinstance(error, TypeError | AttributeError):
        return tr(
            " Check that it takes the arguments below, and the type of each value.",
            "请确认它能接收下面这些参数，再看看各个值的类型。",
        )
    if "shape" in str(error) or "size" in str(error):
        return tr(
            " Two shapes do not fit: call it on the input below and print them.",
            "有两个形状对不上，可以用下面的输入调用一次，把形状打印出来看看。",
        )
    return ""


def _locate(error: BaseException) -> str:
    """The error, under the line of the answer that led to it."""
    frames = traceback.extract_tb(error.__traceback__)[3:]  # after the checker's own
    line = f"{frames[0].line}\n" if frames and frames[0].line else ""
    return f"{line}{type(error).__name__}: {error}"


def _show(value: Any) -> str:
    try:
        if getattr(value, "ndim", 0) > 0:
            array = np.array(plain(value))
            text = np.array2string(array, 72, 4, True, separator=", ", threshold=100)
            return f"\n{text}" if "\n" in text else text
        text = repr(plain(value))
    except Exception:  # an answer may return anything, such as a sparse tensor
        text = f"<{type(value).__name__}>"
    return text if len(text) <= 600 else f"{text[:600]} ..."


def _indent(text: str) -> str:
    return textwrap.indent(text.lstrip("\n"), "    ")
