"""Reading a user's messages from stdin, whether typed, pasted or piped."""

import io
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress

MAX_CHARACTERS = 10_000_000  # in one message


def line_editor() -> Callable[[], str]:
    """A prompt with arrow keys and a history, at which a paste is one message."""
    from prompt_toolkit import PromptSession, key_binding, keys, output

    bindings = key_binding.KeyBindings()

    @bindings.add("enter")
    def enter(event: key_binding.KeyPressEvent) -> None:
        # Not every terminal marks a paste, but more of it is then waiting to be read.
        if any(k.key != keys.Keys.CPRResponse for k in event.key_processor.input_queue):
            event.current_buffer.insert_text("\n")
        else:
            event.current_buffer.validate_and_handle()

    screen = output.create_output(always_prefer_tty=True)  # not a saved transcript
    return PromptSession[str]("> ", key_bindings=bindings, output=screen).prompt


def stdin_is_redirected() -> bool:
    """Whether stdin is a pipe or a file. It is not read: a shell's loop may own it."""
    with suppress(AttributeError, OSError, ValueError):  # closed, or not a real stream
        status = os.fstat(sys.stdin.fileno())
        return stat.S_ISFIFO(status.st_mode) or stat.S_ISREG(status.st_mode)
    return False


def read_stdin(whole: bool) -> str:
    """One line of stdin, or all of it, as UTF-8 with any system's line ends."""
    stdin = sys.stdin
    if isinstance(stdin, io.TextIOWrapper) and stdin.encoding != "utf-8-sig":
        stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)
    with suppress(UnicodeDecodeError):
        text = (stdin.read if whole else stdin.readline)(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise ValueError(
                f"a message has over {MAX_CHARACTERS:,} characters: shorten it"
            )
        if "\0" not in text:
            return text
    raise ValueError("the input is not UTF-8 text: save it as UTF-8")
