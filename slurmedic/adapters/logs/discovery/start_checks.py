"""Finds the checks on which a batch script refuses to start."""

import re
from collections.abc import Iterator, Sequence

from slurmedic.adapters.logs.discovery.shell import FIELD, HOME, UNKNOWN, WORK_DIR, Command
from slurmedic.policy.start_checks import StartCheck

_PRINTS = ("echo", "printf")
_LOCKS = ("flock", "lockfile", "mkdir")
_TESTS = ("[", "test")
_FILES, _SETTINGS = frozenset(f"-{letter}" for letter in "defLrswx"), frozenset({"-n", "-z"})
_REQUIRED = re.compile(r"\$\{(\w+):?\?")
_COMPUTED = re.compile(r"\b(\w+)=\"?(?:\$\(|`)")
_TESTED = re.compile(r"-[nz] +\"?\$\{?(\w+|\()")
# The answer may be another after a restart, or on another node.
_MAY_CHANGE = re.compile(rf"{FIELD}[rN]|^/(?:dev|proc|sys)/")
_DOES_NOT_WAIT = re.compile(r"-[a-z]*[nw][a-z]*|--(?:nonblock|nb|wait|timeout)\b.*")
_FILLED_IN = re.compile(rf"{FIELD}(?:\{{[^}}]*\}}|.)|[{UNKNOWN}{WORK_DIR}{HOME}]|%[-.\d]*[sd]")
_MAX_GAPS = 4


def start_checks(listed: Sequence[Command], script: str) -> Iterator[StartCheck]:
    """`listed` are the script's commands up to its training. A check does no more than print and exit."""
    for name in set(_REQUIRED.findall(script)) - set(_COMPUTED.findall(script)):
        yield from (StartCheck(status, rf".*: (?:line )?\d+: {name}: .*") for status in (1, 2))
    options = _FILES if _tests_an_output(script) else _FILES | _SETTINGS
    for test, message, following in _decisions(listed):
        status = "".join(following.words[1:2]) if following and following.program == "exit" else ""
        if re.fullmatch(r"[1-9]\d{0,2}", status, re.ASCII):
            if _is_check(test, options) and (message or test.program == "flock"):
                yield StartCheck(int(status), message)
        elif _fails_if_locked(test):
            yield StartCheck(1, None)


def _decisions(listed: Sequence[Command]) -> Iterator[tuple[Command, str | None, Command | None]]:
    """Each command that is no print, with the last message and the command that follow it."""
    conditions: dict[int, Command] = {}
    test: Command | None = None
    message: str | None = None
    for before, command in zip([None, *listed], listed, strict=False):
        for choice, _ in command.branches:
            conditions.setdefault(choice, command)
        if before and command.branches and _is_in_another_branch(before, *command.branches[-1]):
            test, message = conditions[command.branches[-1][0]], None
        if command.program in _PRINTS:
            message = _pattern(command) or message
            continue
        if test:
            yield test, message, command
        test, message = command, None
    if test:
        yield test, message, None


def _is_in_another_branch(command: Command, choice: int, branch: int) -> bool:
    return dict(command.branches).get(choice, branch) != branch


def _tests_an_output(script: str) -> bool:
    """What a command prints, such as nvidia-smi, is no setting."""
    computed = {"(", *_COMPUTED.findall(script)}
    return not computed.isdisjoint(_TESTED.findall(script))


def _is_check(command: Command, options: frozenset[str]) -> bool:
    if any(map(_MAY_CHANGE.search, command.words)):
        return False
    if command.program in _TESTS:
        return not options.isdisjoint(command.words)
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
