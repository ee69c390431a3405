"""Whether a script is still at work after its training has failed, as when it copies checkpoints away.

A requeue would end that work, and with it whatever is only on the nodes' own disks.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from slurmedic.model import JobStep
from slurmedic.model.launchers import TASK_LAUNCHERS
from slurmedic.model.probes import ProcessActivity
from slurmedic.policy.start_checks import StartCheck

COPY_PROGRAM = re.compile(
    r"cp|mv|dd|rsync|tar|zip|gzip|pigz|zstd|scp|sftp|sgather|rclone|aws|s5cmd|s3cmd|gsutil|gcloud|azcopy"
    r"|d(?:cp|sync)|globus|hsi|htar|sync"
)

_PAUSES = ("sleep", "tail")
# Bytes a second. The first is well above what a monitor moves, and the second above any log.
_NEW_PROCESS_IO, _BULK_WRITES = 64_000, 1_000_000
_CPU_WORKS = 0.01
_FIRST_GAP, _LONGEST_GAP = 5, 60


@dataclass(frozen=True, slots=True)
class AfterTraining:
    """What a script's text has after the command that trains, or in a trap."""

    has_work: bool = False
    only_copies: bool = False
    """It trains once, and all its later work is to copy files."""
    copy_steps: frozenset[str] = frozenset()
    """The names of the steps that it starts for that."""
    trains_in_a_step: bool = False
    trainings: int | None = 1
    """How many it runs in turn, and at least one. None if it trains in a loop of unknown length."""
    is_warned: bool = False
    """It has `--signal`, so Slurm may ask it to stop before its time limit."""
    killed_after: float = math.inf
    """The seconds after which its own `timeout` may send training SIGKILL, which reads like a crash."""
    can_fail_later: bool = False
    """A later command can fail it, and none says `exit`. Training's own failure would have been printed."""
    hides_a_kill: bool = False
    """Training has no launcher and loses its status in a pipe, where the shell does not report a signal."""
    start_checks: tuple[StartCheck, ...] = ()

    def is_copy(self, step: JobStep) -> bool:
        return step.name in self.copy_steps or bool(COPY_PROGRAM.fullmatch(step.name))


@dataclass(frozen=True, slots=True)
class Remains:
    """What Slurm and the script's text show of a job whose training has stopped."""

    seconds: float
    """Since training was last seen at work. A younger process is not part of it."""
    script: AfterTraining
    steps: Sequence[JobStep] = ()
    """Those that began since."""
    still_in_training: bool = False
    """Training's step is still there, so the script cannot have got past it."""
    step_has_gone: bool = False
    """The script trains with srun, and Slurm shows no step from before."""


class Sign(NamedTuple):
    summary: str
    is_work: bool
    """Otherwise the script is waiting for something, and may be stuck."""


NEXT_STAGE = Sign("Its script has gone on, and its next training may be starting.", False)
"""For a script that got past its training with no failure, and whose work after that has just ended."""


def has_returned(remains: Remains, processes: Sequence[ProcessActivity] | None) -> bool:
    """Whether training's srun has returned, and no command of the script can be the training instead."""
    if not remains.step_has_gone:
        return False
    if remains.script.only_copies or not remains.script.has_work:
        return True
    commands = [each for each in processes or () if each.run_by_script and not each.shell]
    return processes is not None and all(each.age <= remains.seconds for each in commands)


def is_copying(processes: Sequence[ProcessActivity], silent_for: float) -> bool:
    """Whether the script itself has gone on to a command that moves data."""
    return any(each.run_by_script and each.age <= silent_for and _moves_data(each) for each in processes)


def _moves_data(new: ProcessActivity) -> bool:
    return new.reads + new.writes >= _NEW_PROCESS_IO


def sign_of_stage_out(
    remains: Remains, processes: Sequence[ProcessActivity] | None, *, has_failed: bool
) -> Sign | None:
    """`processes` is None if the job could not be probed. Beside a hang, only the script's own count."""
    if step := next(filter(remains.script.is_copy, remains.steps), None):
        return Sign(f"Its step `{step.name}` is copying files.", True)
    is_past_training = not remains.still_in_training if has_failed else remains.step_has_gone
    may_go_on = remains.script.has_work and is_past_training
    if processes is None:
        return Sign("Its script has more to do, and may be doing it.", False) if may_go_on else None
    if not has_failed:
        processes = [each for each in processes if each.run_by_script]
    # After `exec`, the script's last command has the place and the age of its shell.
    shells = [each for each in processes if each.shell and each.run_by_script]
    replaced = has_failed and may_go_on and remains.step_has_gone and not shells
    new = [each for each in processes if each.age <= remains.seconds or (replaced and each.run_by_script)]
    moving = list(filter(_moves_data, new))
    if moving := moving or [each for each in processes if each.writes >= _BULK_WRITES]:
        return Sign(f"`{moving[0].program}` is moving data on {moving[0].node}.", True)
    begun = [
        each for each in new if each.run_by_script and not (each.shell or each.program in TASK_LAUNCHERS)
    ]
    copying = [each for each in processes if each.run_by_script and COPY_PROGRAM.fullmatch(each.program)]
    if commands := copying or [each for each in begun if each.program not in _PAUSES]:
        works = any(each.cpu >= _CPU_WORKS or each.reads or each.writes for each in commands)
        return Sign(f"Its script has gone on to `{commands[0].program}`.", works)
    # Short commands end between two looks, and leave their I/O with the shell.
    if may_go_on and (begun or any(each.shell and each.reads for each in (*shells, *new))):
        return Sign("Its script has gone on, and has more to do.", False)
    return None


@dataclass(frozen=True, slots=True)
class StageOutWait:
    """It is stored, so a new field needs a default. Times are on the detectors' clock."""

    since: float
    worked_at: float
    until: float = 0
    """When the job is looked at again."""

    def extended(self, sign: Sign, now: float, patience: float, longest: float) -> "StageOutWait | None":
        """None once no work has been seen for `patience`, or the whole wait has lasted `longest`."""
        worked_at = now if sign.is_work else self.worked_at
        end = min(worked_at + patience, self.since + longest)
        gap = min(max((now - self.since) / 2, _FIRST_GAP), _LONGEST_GAP)
        return replace(self, worked_at=worked_at, until=min(now + gap, end)) if now < end else None
