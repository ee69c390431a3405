"""Holding what the log suggests against what Slurm shows, before a running job is ended.

An error in the log may be a side step's, that of a trial which the next has followed, or another run's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from slurmedic.logtext.slurm_lines import ends_job, job_number, task_exit
from slurmedic.model import Job, JobStep, Launch
from slurmedic.policy.script_hints import ScriptHints
from slurmedic.policy.stage_out import AfterTraining, Remains

# A step is named after its program. These watch the training, and are never it.
_MONITORS = frozenset({"nvidia-smi", "dcgmi", "rocm-smi", "amd-smi", "tensorboard", "top", "vmstat", "watch"})
# Until then its tasks may not have been started.
_LAUNCH_SECONDS = 5


class Finding(Enum):
    STANDS = auto()
    """Nothing speaks against the alarm."""
    NEW_STEP = auto()
    """Another step has taken training's place."""
    SCRIPT_WENT_ON = auto()
    """No step is left from before, and the script has printed something since the error."""
    SIDE_STEP = auto()
    """The step that failed was not the training, or cannot be shown to be."""
    NO_FAILURE = auto()
    """The lines only quote an error, or report the death of a process that is no rank."""


@dataclass(frozen=True, slots=True)
class Stall:
    """A running job that has stopped making progress, as its log shows it."""

    since: float
    """A step that began later is not the one that trained."""
    slurm_lines: Sequence[str] = ()
    node_is_faulty: bool = False
    """An error is the hardware's, whichever step met it."""
    names_a_rank: bool = False
    output_followed: bool = False
    """Ordinary output came after the last error."""
    only_quotes: bool = False
    """Each fatal line is the script's own text, or names an error in the middle of a sentence."""
    only_outside_steps: bool = False
    """Each is that, or the batch shell's report that a child of its own has died."""
    anonymous: bool = False
    """Any program might have printed the errors, and no launcher has reported an exit."""
    ranks_run_on: bool = False
    """A probe has since found every rank in its program."""


def judge(
    stall: Stall, steps: Sequence[JobStep] | None, script: ScriptHints, now: float, *, unanswered: bool
) -> Finding:
    """`steps` is None where the scheduler cannot list them, or was asked and left that `unanswered`."""
    exited_on = {exit.node for exit in map(task_exit, stall.slurm_lines) if exit}
    working = [step for step in steps or () if step.name not in _MONITORS]
    for step in working:
        if step.intact is False and exited_on & set(step.nodes) and now - step.started_at > _LAUNCH_SECONDS:
            return Finding.STANDS
    # One that is smaller than the step that failed is the helper of the two.
    old = [step for step in working if step.started_at < stall.since and len(step.nodes) >= len(exited_on)]
    new = [step for step in working if step.started_at >= stall.since]
    nothing_lost = not exited_on and all(step.intact is not False for step in old)
    trains_in_a_step = bool(old or unanswered) and not script.has_only_side_steps
    if nothing_lost and (
        stall.ranks_run_on
        or ((stall.only_outside_steps or stall.anonymous) and trains_in_a_step)
        or (stall.only_quotes and (old or not (new or stall.output_followed)))
    ):
        return Finding.NO_FAILURE
    if old and (stall.node_is_faulty or not exited_on):
        return Finding.STANDS
    if old and stall.names_a_rank and not any(step.intact for step in old):
        return Finding.STANDS
    if new:
        return Finding.NEW_STEP
    if old or (exited_on and not stall.node_is_faulty and (unanswered or script.has_only_side_steps)):
        return Finding.SIDE_STEP
    return Finding.SCRIPT_WENT_ON if stall.output_followed else Finding.STANDS


def remains_of(
    stall: Stall, steps: Sequence[JobStep] | None, script: ScriptHints, after: AfterTraining, now: float
) -> Remains:
    exited_on = {exit.node for exit in map(task_exit, stall.slurm_lines) if exit}
    working = [step for step in steps or () if step.name not in _MONITORS]
    new = [step for step in working if step.started_at >= stall.since]
    may_train = not (exited_on or script.has_only_side_steps)
    in_training = any(may_train or step.intact is False for step in working if step not in new)
    has_gone = after.trains_in_a_step and steps is not None and new == working
    return Remains(now - stall.since, after, new, in_training, has_gone)


def is_another_runs(slurm_lines: Sequence[str], job: Job, script: ScriptHints) -> bool:
    """For the steps and errors that open a running job's log, if they all came at once."""
    own = {None, job.array_id or job.job_id, *(str(part.number) for part in job.placements)}
    return (
        any(job_number(line) not in own or ends_job(line) for line in slurm_lines)
        or any(exit.node not in job.nodes for exit in map(task_exit, slurm_lines) if exit)
        or script.prints_a_log
    )


def failure_beside(launches: Sequence[Launch], script: ScriptHints) -> str:
    """What to tell of a job that stays once a training is over. One log cannot tell two trainings apart."""
    cause = next((each.diagnosis for each in reversed(launches[:-1]) if each.diagnosis), None)
    if cause is None or not script.launches_in_background:
        return ""
    return (
        "If its script runs trainings side by side, one of them has failed and is unfinished, "
        f"and `scontrol requeue` would run them all again. The failure: {cause.summary}"
    )
