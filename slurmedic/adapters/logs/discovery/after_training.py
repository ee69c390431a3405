"""What a batch script does once its training command has returned, from its text alone."""

import math
import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

from slurmedic.adapters.logs.discovery.script import is_utility, own_options
from slurmedic.adapters.logs.discovery.shell import Command, commands
from slurmedic.adapters.logs.discovery.start_checks import start_checks
from slurmedic.adapters.scheduler.scripts import directives
from slurmedic.agent.supervisor.batch_script import original
from slurmedic.model.launchers import LAUNCHERS
from slurmedic.policy.hidden_status import StatusLoss
from slurmedic.policy.stage_out import COPY_PROGRAM, AfterTraining

MAX_SCRIPT_CHARS = 64 * 1024

_PROGRAM = re.compile(r"(?:.*/)?python[\d.]*|\./.*|.*\.py")
_LOOKS_ONLY = re.compile(
    r"declare|echo|printf|date|hostname|sleep|wait|exit|return|break|continue|true|false|:|\[|test|set|cd|trap"
    r"|p?kill|killall|rm|mkdir|ls|du|df|cat|tee|tail|head|grep|sed|awk|sort|wc|ps|seq|shift|read|deactivate"
    r"|scontrol|squeue|sacct|sstat|seff|scancel|nvidia-smi|rocm-smi|dcgmi"
)
"""Nothing is lost if these never run."""
_TRAINS = re.compile(r"train|tune|tuning|sft|dpo", re.I)
_OTHER_WORK = re.compile(
    r"(?<![a-z])(?:eval|test|valid|infer|predict|score|plot|report|export|conver|merge|upload|download|push"
    r"|publish|sync|copy|prep|tokeni[sz]|setup|install|check(?!point)|clean|notif|pip|venv)",
    re.I,
)
_TIMEOUT = re.compile(
    r"(?<![\w-])timeout (?P<options>(?:(?:-[sk]|--signal|--kill-after) \S+ |-\S+ ){1,6}+)"
    r"(?P<count>\d{1,9}(?:\.\d+)?)(?P<unit>[smhd]?) "
)
_KILLS = re.compile(r"-k|KILL|(?:-s|--signal)[ =]?9 ")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_FAIL_ON_PURPOSE = ("exit", "return", "false")


def after_training(script: str) -> AfterTraining:
    """Training is taken to be the last launcher's command, or else the first program's."""
    return _parsed(script) if len(script) <= MAX_SCRIPT_CHARS else AfterTraining()


@lru_cache(maxsize=256)  # The controller's event loop asks at each look at a stalled job.
def _parsed(script: str) -> AfterTraining:
    listed = own_commands(original(script))
    is_warned = any(option.name == "signal" for component in directives(script) for option in component)
    copies = [command for command in listed if _copies(command)]
    others = [command for command in listed if command not in copies and not is_utility(command)]
    main = [command for command in others if "--overlap" not in command.words] or others
    launches = [each for each in main if any(_name(word) in LAUNCHERS for word in each.words)]
    programs = [each for each in main if any(map(_PROGRAM.fullmatch, each.words))]
    if (training := launches[-1] if launches else next(iter(programs), None)) is None:
        return AfterTraining(is_warned=is_warned)
    place = next(place for place, command in enumerate(listed) if command is training)
    work = [each for each in listed[place + 1 :] if not _LOOKS_ONLY.fullmatch(each.program)]
    steps = {_step_name(each) for each in work if each in copies} - set(map(_step_name, others)) - {""}
    only_copies = bool(work) and len(launches) <= 1 and all(each in copies for each in work)
    in_a_step, trainings = training.program == "srun", _count_trainings(main, launches or programs)
    return AfterTraining(
        bool(work),
        only_copies,
        frozenset(steps),
        in_a_step,
        trainings,
        is_warned,
        killed_after=_killed_after(training),
        can_fail_later=trainings == 1 and _can_fail_later(training, listed[place + 1 :]),
        hides_a_kill=not launches and StatusLoss.PIPE in training.status_losses,
        start_checks=tuple(start_checks(listed[: place + 1], script)),
    )


def _killed_after(training: Command) -> float:
    found = _TIMEOUT.search(" ".join(training.words))
    kills = found and _KILLS.search(found["options"])
    return (float(found["count"]) * _SECONDS[found["unit"]] if found and kills else 0) or math.inf


def _can_fail_later(training: Command, later: Sequence[Command]) -> bool:
    """srun reports a task that fails. Any other program may be silent, so its status must be dropped."""
    reported = training.program == "srun" and not any(each.takes_errors for each in training.redirects)
    if not later or not (reported or StatusLoss.LATER in training.status_losses):
        return False
    return not any(each.program in _FAIL_ON_PURPOSE and each.words != ("exit", "0") for each in later)


def _count_trainings(listed: Sequence[Command], likely: Sequence[Command]) -> int | None:
    """Each `likely` command counts unless its program is named for other work; of branches, only one."""
    count, taken = 0, dict[int, int]()
    for command in listed:
        name = _program_name(command)
        trains = _TRAINS.search(name) or (command in likely and name != "-c")
        if not trains or _OTHER_WORK.search(name):
            continue
        if command.repeats:
            return None
        count += all(taken.setdefault(choice, branch) == branch for choice, branch in command.branches)
    return max(count, 1)


def _program_name(command: Command) -> str:
    """The script, module or executable that it runs, past any launcher. `-c` for Python's inline code."""
    words = command.words
    for before, word in zip(("", *words), words, strict=False):
        if word.endswith((".py", ".sh")) or word.startswith("./"):
            return _name(word)
        if before == "-m" and not word.startswith("torch.distributed"):
            return word
        if word == "-c" and _name(before).startswith("python"):
            return word
    return ""


@lru_cache(maxsize=8)  # A script's hints are asked for at about the same time.
def own_commands(script: str) -> tuple[Command, ...]:
    """The script's own commands, and then those of its traps on EXIT and ERR."""
    listed = commands(script, lambda _: None)
    traps = [
        each.words[1]
        for each in listed
        if each.program == "trap" and {"EXIT", "ERR", "0"} & {word.upper() for word in each.words[2:]}
    ]
    if traps:
        listed = commands("\n".join([script, *traps]), lambda _: None)
    return tuple(command for command in listed if not command.in_launch)


def _copies(command: Command) -> bool:
    words = _launched(command)
    if words and _name(words[0]) in ("bash", "sh") and words[2:]:
        inner = [
            each for each in commands(words[2], lambda _: None) if not _LOOKS_ONLY.fullmatch(each.program)
        ]
        return bool(inner) and all(COPY_PROGRAM.fullmatch(each.program) for each in inner)
    return bool(words and COPY_PROGRAM.fullmatch(_name(words[0])))


def _launched(command: Command) -> Sequence[str]:
    """The words after srun and its options. A flag's value cannot be told from a program that copies."""
    if command.program not in ("srun", "time"):
        return command.words
    rest = command.words[1:]
    options = own_options(rest)
    return rest[next((n for n, word in enumerate(options) if COPY_PROGRAM.fullmatch(word)), len(options)) :]


def _step_name(command: Command) -> str:
    words = _launched(command) if command.program == "srun" else ()
    return _name(words[0]) if words else ""


def _name(word: str) -> str:
    return posixpath.basename(word)
