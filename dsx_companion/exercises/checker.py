"""Marks an answer on generated inputs, and names the mistake where it knows it."""

import difflib
import dis
from collections.abc import Callable, Mapping
from typing import Any

from dsx_companion._torch import usual_torch
from dsx_companion.display import print_table
from dsx_companion.exercises.exercise import Arguments, Exercise, all_exercises
from dsx_companion.exercises.feedback import (
    Result,
    describe_failure,
    describe_rule,
    diagnose,
)
from dsx_companion.exercises.outcomes import Outcome, agree, attempt, attempt_watched
from dsx_companion.language import tr

_OPERATIONS_OF_AN_EMPTY_BODY = {
    "RESUME",
    "NOP",
    "LOAD_CONST",
    "RETURN_CONST",
    "RETURN_VALUE",
}


def check(name: str, answer: Callable[..., Any]) -> Result:
    """Try the function `answer` on the inputs of the exercise called `name`.

    It shows its verdict, in a notebook or a script, and returns it with `.passed` and
    `.message`. For a wrong answer, it shows the smallest input on which the function
    fails, and anything that it printed. An error in it is explained, not raised. An
    endless loop is stopped, and an answer that breaks a rule of the task fails.
    """
    result = _mark(name, answer)
    result.show()
    return result


@usual_torch()
def _mark(name: str, answer: Callable[..., Any]) -> Result:
    if callable(name):
        raise ValueError('the name comes first, as in check("name", my_function)')
    exercise = _find(name)
    if not callable(answer):
        raise ValueError(
            f"pass the function itself, as in check({name!r}, my_function), "
            f"not a {type(answer).__name__}"
        )

    cases = exercise.cases()
    outcomes: list[Outcome] = []
    for case in cases:
        outcomes.append(attempt_watched(answer, case, note_calls=bool(exercise.rules)))
        if outcomes[-1].stopped:
            break
    if all(_is_stub(answer, outcome) for outcome in outcomes):
        message = tr(f"{name}: not attempted yet.", f"{name}：尚未作答。")
        return Result(passed=False, message=message, attempted=False)

    runs = [(case, o.footprint) for case, o in zip(cases, outcomes, strict=False)]
    finished = not any(outcome.error or outcome.stopped for outcome in outcomes)
    faults = [
        describe_rule(rule)
        for rule in exercise.rules
        if (finished or not rule.needs_whole_run) and rule.is_broken(runs)
    ]
    faults += _wrong_result(exercise, cases, outcomes)
    if faults:
        verdict = tr(f"{name}: not yet: ", f"{name}：还不对，")
        also = tr("\nAlso, ", "\n另外，")
        return Result(passed=False, message=verdict + also.join(faults))

    message = tr(
        f"{name}: correct on all {len(cases)} inputs.",
        f"{name}：{len(cases)} 组输入全部正确。",
    )
    return Result(passed=True, message=message)


def check_all(answers: Mapping[str, str], defined: Mapping[str, Any]) -> None:
    """Sum up a workbook. `answers` names each exercise's function in `defined`."""
    rows, passed = [], 0
    for name, function in answers.items():
        answer = defined.get(function)  # its cell may not have run
        result = _mark(name, answer) if callable(answer) else None
        if result is None or not result.attempted:
            verdict = tr("not attempted", "尚未作答")
        elif result.passed:
            verdict, passed = tr("✓ passes", "✓ 通过"), passed + 1
        else:
            verdict = tr("✗ not yet", "✗ 还不对")
        rows.append([function, verdict])
    title = tr(
        f"Checks passed: {passed} of {len(rows)}",
        f"{len(rows)} 项检查，通过 {passed} 项",
    )
    print_table(title, [tr("Your function", "你的函数"), tr("Result", "结果")], rows)


def _wrong_result(
    exercise: Exercise, cases: list[Arguments], outcomes: list[Outcome]
) -> list[str]:
    """The input that it did not finish, or else the first that it got wrong, if any."""
    runs = list(zip(cases, outcomes, strict=False))
    for case, outcome in runs[-1:] if outcomes[-1].stopped else runs:
        expected = attempt(exercise.solution, case)
        if outcome.stopped or not agree(expected, outcome, exercise.tolerance):
            cause = None if outcome.stopped else _known_mistake(exercise, outcomes)
            cause = cause or diagnose(expected.value, outcome)
            details = describe_failure(exercise, case, expected.value, outcome)
            return [f"{cause}\n{details}"]
    return []


def _find(name: str) -> Exercise:
    exercises = all_exercises()
    if str(name) not in exercises:
        nearest = difflib.get_close_matches(str(name), exercises, cutoff=0)
        raise ValueError(f"no exercise {name!r}; the nearest are {', '.join(nearest)}")
    return exercises[name]


def _is_stub(answer: Callable[..., Any], outcome: Outcome) -> bool:
    """Whether the body is `raise NotImplementedError`, `pass` or `...`."""
    if outcome.stopped:
        return False
    if outcome.error:
        return isinstance(outcome.error, NotImplementedError)
    if outcome.value is not None and outcome.value is not ...:
        return False
    return hasattr(answer, "__code__") and all(
        step.opname in _OPERATIONS_OF_AN_EMPTY_BODY
        for step in dis.get_instructions(answer)
    )


def _known_mistake(exercise: Exercise, outcomes: list[Outcome]) -> str | None:
    """The message of the wrong solution that acts like the answer on every input."""
    cases = exercise.cases()
    for mistake in exercise.mistakes:
        if all(
            agree(attempt(mistake.solution, case), outcome, exercise.tolerance)
            for case, outcome in zip(cases, outcomes, strict=True)
        ):
            return tr(mistake.english, mistake.chinese)
    return None
