"""Finds in a batch script what else than training may have printed an error, or ended a step."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

from slurmedic.adapters.logs.discovery.after_training import MAX_SCRIPT_CHARS, own_commands
from slurmedic.adapters.logs.discovery.script import logs_of, own_options
from slurmedic.adapters.logs.discovery.shell import UNKNOWN, Command
from slurmedic.agent.supervisor.batch_script import original
from slurmedic.model.launchers import LAUNCHERS
from slurmedic.policy.script_hints import NO_HINTS, ScriptEnd, ScriptHints

_LAUNCHER = re.compile(rf"python[\d.]*|{'|'.join(LAUNCHERS)}")
_PREFIXES = ("exec", "time", "timeout", "nohup", "setsid", "stdbuf", "env")
_SHELLS = re.compile(r"\b(?:ba|z)?sh\b")
_PRINTS = ("tail", "head", "cat", "tac", "zcat", "grep")
_READS = (*_PRINTS, "egrep", "zgrep", "rg", "awk", "sed")
_LOG_NAME = re.compile(r"\.(?:out|err|log)\b|slurm-")
_LOG_VARIABLE = re.compile(
    rf"\b(?:{'|'.join(_PRINTS)})\s[^;&\n]{{0,200}}\$\{{?\w{{0,40}}(?i:log|out|err|prev)"
)
_FOLLOWS, _ONLY_COUNTS = re.compile(r"-\w*[fF]"), re.compile(r"-\w*[qcl]\w*")
_KILLS = ("kill", "pkill", "killall", "scancel")
_SIGKILL = re.compile(r"\s-(?:-signal[= ]|s )?(?:9|(?:SIG)?KILL)\b")


def script_hints(script: str) -> ScriptHints:
    return _parsed(original(script)) if len(script) <= MAX_SCRIPT_CHARS else NO_HINTS


@lru_cache(maxsize=256)
def _parsed(script: str) -> ScriptHints:
    listed = own_commands(script)
    launches = [place for place, command in enumerate(listed) if _launcher(command)]
    last = launches[-1] if launches else len(listed)
    steps = [command for command in listed if _launcher(command) == "srun"]
    waits = any(command.program == "wait" for command in listed)
    kills = [command for command in listed if command.program in _KILLS]
    in_background = any(listed[place].in_background for place in launches)
    return ScriptHints(
        prints_a_log=any(_prints_a_log(command, listed, script) for command in listed[:last]),
        has_only_side_steps=bool(steps)
        and all("--overlap" in step.words or (step.in_background and not waits) for step in steps),
        signals_itself=any(_kills_own_group(command, script) for command in kills),
        launches_in_background=in_background,
        has_a_helper_step=len(launches) > 1 and any(step.in_background for step in steps),
        ends_a_helper=in_background and bool(kills),
        end=_end(listed[: last + 1], listed[last + 1 :], script) if launches else ScriptEnd(),
    )


def _end(before: Sequence[Command], after: Sequence[Command], script: str) -> ScriptEnd:
    """`before` ends with the last launch."""
    launches = [command for command in before if _launcher(command)]
    steps = [command for command in launches if _launcher(command) == "srun"]
    helpers = [step for step in steps if step.in_background]
    kills = [command for command in after if command.program in _KILLS]
    reports = ["Killed" if _SIGKILL.search(" ".join(each.words)) else "Terminated" for each in kills]
    filters = [command for command in after if launches[-1] in command.piped_from]
    logs = [path for command in (*before, *filters) for path, _, _ in logs_of(command, appends=False)]
    hidden = [step for step in steps if _hides_errors(step, [*before, *filters])]
    return ScriptEnd(
        goes_on=len(after) > len(filters) or (bool(steps) and steps[-1] is not launches[-1]),
        prints_a_file=any(command.program in _READS for command in after if command not in filters),
        keeps_own_log=any(not path.startswith("/dev/") for path in logs),
        status_reaches_slurm=launches == steps and not any(_SHELLS.search(" ".join(s.words)) for s in steps),
        hides_step_errors=bool(hidden),
        kill_reports=tuple(reports) if helpers and not launches[-1].in_background else (),
        helpers_report="$!" not in script and not any(helper in hidden for helper in helpers),
    )


def _launcher(command: Command) -> str:
    """The launcher or interpreter that it starts, if any."""
    words = command.words if command.program in _PREFIXES else command.words[:1]
    return next(filter(_LAUNCHER.fullmatch, map(posixpath.basename, words)), "")


def _prints_a_log(command: Command, listed: Sequence[Command], script: str) -> bool:
    if command.program not in _PRINTS:
        return False
    arguments, silent = command.words[1:], _ONLY_COUNTS if command.program == "grep" else _FOLLOWS
    named = any(map(_LOG_NAME.search, arguments)) or (UNKNOWN in arguments and _LOG_VARIABLE.search(script))
    if not named or any(map(silent.fullmatch, arguments)):
        return False
    writers = (command, *(each for each in listed if command in each.piped_from))
    return not any(redirect.takes_output for each in writers for redirect in each.redirects)


def _kills_own_group(command: Command, script: str) -> bool:
    target = command.words[-1]
    return command.program == "kill" and (target == "0" or (target == f"-{UNKNOWN}" and "-$$" in script))


def _hides_errors(step: Command, listed: Sequence[Command]) -> bool:
    shared = [redirect for each in listed if each.words == ("exec",) for redirect in each.redirects]
    return (
        any(redirect.takes_errors for redirect in (*shared, *step.redirects))
        or any(word.startswith(("--error", "--output")) for word in own_options(step.words[1:]))
        or any(step in each.piped_from and each.program != "tee" for each in listed)
    )
