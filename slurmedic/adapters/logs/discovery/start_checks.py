"""Finds the checks on which a batch script refuses to start."""

import re
from collections.abc import Iterator, Sequence

from slurmedic.adapters.logs.discovery.shell import FIELD, HOME, UNKNOWN, WORK_DIR, Command
from slurmedic.policy.start_checks import StartCheck

_PRINTS = ("echo", "printf")
_LOCKS = ("flock", "lockfile", "mkdir")
_TESTS = ("[", "test")
_FILE_OR_SETTING = re.compile(r"-[defLnrswxz]")
# The answer may be another after a restart, or on another node.
_MAY_CHANGE = re.compile(rf"{FIELD}[rN]|^/(?:dev|proc|sys)/")
_DOES_NOT_WAIT = re.compile(r"-[a-z]*[nw][a-z]*|--(?:nonblock|nb|wait|timeout)\b.*")
_FILLED_IN = re.compile(rf"{FIELD}(?:\{{[^}}]*\}}|.)|[{UNKNOWN}{WORK_DIR}{HOME}]|%[-.\d]*[sd]")
_MAX_GAPS = 4


def start_checks(listed: Sequence[Command]) -> Iterator[StartCheck]:
    """`listed` are the script's commands up to its training. A check does no more than print and exit."""
    test, message = None, None
    for command in listed:
        if command.program in _PRINTS:
            message = _pattern(command) or message
            continue
        if command.program == "exit" and test and _is_check(test):
            status = "".join(command.words[1:2])
            if re.fullmatch(r"[1-9]\d{0,2}", status, re.ASCII) and (message or test.program == "flock"):
                yield StartCheck(int(status), message)
        elif test and _fails_if_locked(test):
            yield StartCheck(1, None)
        test, message = command, None
    if test and _fails_if_locked(test):
        yield StartCheck(1, None)


def _is_check(command: Command) -> bool:
    if any(map(_MAY_CHANGE.search, command.words)):
        return False
    if command.program in _TESTS:
        return any(map(_FILE_OR_SETTING.fullmatch, command.words))
    return command.program in _LOCKS or command.words[:2] == ("kill", "-0")


def _fails_if_locked(command: Command) -> bool:
    is_lock = command.program == "flock" and any(map(_DOES_NOT_WAIT.fullmatch, command.words[1:3]))
    return is_lock and not command.status_losses


def _pattern(command: Command) -> str:
    """For the last line that it prints. Empty if nothing of that is known."""
    words = [word for word in command.words[1:] if not re.fullmatch(r"-[neE]+", word)]
    text = " ".join(words[:1] if command.program == "printf" else words)
    parts = _FILLED_IN.split(text.replace("\\n", "\n").strip().rpartition("\n")[2].strip())
    if not "".join(parts).strip():
        return ""
    # Each gap multiplies the cost of a match that fails.
    return ".*".join(map(re.escape, parts[:_MAX_GAPS])) + ".*" * (len(parts) > _MAX_GAPS)
