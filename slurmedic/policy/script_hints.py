"""What a batch script's text says about its log and its end. None of it is ground for a restart."""

import re
from dataclasses import dataclass

from slurmedic.model.launchers import LAUNCHERS

_START = r"(?:^|[;&|(]|\b(?:then|do|else|exec|time)\s)\s*(?:\w+=\S*\s+){0,9}(?:\S{0,200}/)?"
_SRUN = re.compile(rf"{_START}srun\s")
_TRAINER = re.compile(rf"{_START}(?:python[\d.]*|{'|'.join(LAUNCHERS)})\s")
_WAIT = re.compile(rf"{_START}wait\b")
_PRINT = re.compile(
    r"(?:^|[;&|]|\b(?:then|do|else)\s)\s*(?:tail|head|cat|tac|zcat|grep)\s(?!-\w*[fF]\b)(?P<rest>[^;&]*)"
)
_LOG_NAME = re.compile(r"\.(?:out|err|log)\b|slurm-|\$\{?\w{0,40}(?i:log|out|err|prev)")
_REDIRECTED = re.compile(r"(?<!2)>(?!&?$)|<<|^-\w*[qcl]\b")
_KILLS_GROUP = re.compile(r"""\bkill(?: -[-\w]+| TERM){0,3} (?:0|"?-\$\$)(?![\w.])""")
_KILLS = re.compile(r"\b(?:p?kill|killall|scancel)\s")
_BACKGROUND = re.compile(r"(?<![&>|])&(?![&>])")
_SIGKILL = re.compile(r"\s-(?:-signal[= ]|s )?(?:9|(?:SIG)?KILL)\b")
_READS_A_FILE = re.compile(rf"{_START}(?:tail|head|z?cat|tac|[ez]?grep|rg|awk|sed)\s")
_KEEPS_OUTPUT = re.compile(r">(?![&>]|\s*/dev/null)|\btee\s|\bsrun\s.*(?:--output|--error|\s-[oe]\s)")
_WRAPS = re.compile(r"\b(?:ba|z)?sh\b")
_MAX_LINE = 2000


def _commands(script: str) -> list[str]:
    lines = (line.strip()[:_MAX_LINE] for line in re.sub(r"\\\r?\n", " ", script).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def prints_a_log(script: str) -> bool:
    """Whether it prints a log file, such as an earlier run's, before it has launched everything."""
    commands = _commands(script)
    launches = [
        (number, found.start()) for number, line in enumerate(commands) for found in _TRAINER.finditer(line)
    ]
    return any(
        _LOG_NAME.search(found["rest"])
        and not _REDIRECTED.search(found["rest"])
        and (not launches or (number, found.start()) < launches[-1])
        for number, line in enumerate(commands)
        for found in _PRINT.finditer(line)
    )


def has_only_side_steps(script: str) -> bool:
    """Whether each srun overlaps other work or is left in the background, so training may be in no step."""
    commands = _commands(script)
    waits = any(map(_WAIT.search, commands))
    sruns = list(filter(_SRUN.search, commands))
    return bool(sruns) and all("--overlap" in line or (line.endswith("&") and not waits) for line in sruns)


def signals_itself(script: str) -> bool:
    """Whether it signals its own process group, as `trap 'kill 0' EXIT` does."""
    return any(map(_KILLS_GROUP.search, _commands(script)))


def launches_in_background(script: str) -> bool:
    return any(_TRAINER.search(line) and _BACKGROUND.search(line) for line in _commands(script))


def ends_a_helper(script: str) -> bool:
    """Whether it leaves something running in the background, and has a command that kills."""
    return launches_in_background(script) and any(map(_KILLS.search, _commands(script)))


@dataclass(frozen=True, slots=True)
class ScriptEnd:
    """What a script does after its last launch."""

    goes_on: bool = False
    prints_a_file: bool = False
    keeps_own_log: bool = False
    """It sends output to a file, so what it prints may be this training's."""
    status_reaches_slurm: bool = False
    """Each launch is an srun, with no shell inside that could hide a failure."""
    hides_step_errors: bool = False
    """What srun says of a task that has failed may not reach the log."""
    kill_reports: tuple[str, ...] = ()
    """The words for what it does to a step in the background, after one in the foreground."""
    helpers_report: bool = False
    """It kills a helper's tasks and not its srun, whose errors are in the log."""


def script_end(script: str) -> ScriptEnd:
    commands = _commands(script)
    launches = [line for line in commands if _TRAINER.search(line) and not line.startswith("echo")]
    steps = [line for line in launches if _SRUN.search(line)]
    if not launches:
        return ScriptEnd()
    last = launches[-1]
    after = commands[len(commands) - commands[::-1].index(last) :]
    helpers = [line for line in steps if _BACKGROUND.search(line)]
    kills = [line for line in commands if _KILLS.search(line) and (line in after or line.startswith("trap"))]
    reports = ["Killed" if _SIGKILL.search(line) else "Terminated" for line in kills]
    return ScriptEnd(
        goes_on=commands[-1] != (steps or launches)[-1],
        prints_a_file=any(map(_READS_A_FILE.search, after)),
        keeps_own_log=any(
            _KEEPS_OUTPUT.search(line)
            for line in commands
            if line not in after and not line.startswith("echo")
        ),
        status_reaches_slurm=launches == steps and not any(map(_WRAPS.search, steps)),
        hides_step_errors=any(re.search(r"[2&]>(?!&1)|\|&|2>&1\s*\|", line) for line in commands),
        kill_reports=tuple(reports) if helpers and last not in helpers else (),
        helpers_report=not any("$!" in line for line in commands)
        and not any(re.search(r"[2&]>|--error|--output", re.sub("'.*?'", "", line)) for line in helpers),
    )
