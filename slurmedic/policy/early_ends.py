"""Signs that a job which succeeded, with no error in its log, has left work undone."""

import math
from collections.abc import Sequence
from statistics import median_high

from slurmedic.model import Attempt, Diagnosis, Job, Launch, Progress
from slurmedic.policy.cause import may_have_been_warned
from slurmedic.policy.completion import is_short_of_total
from slurmedic.policy.script_hints import ScriptHints
from slurmedic.policy.stage_out import AfterTraining
from slurmedic.signatures.phrases import phrase

_FAR_SHORT, _NEARLY_ALL = 0.5, 0.95
_GOT_A_SIGNAL = phrase("got_a_signal")


def was_signalled(log: Diagnosis, progress: Progress, script: ScriptHints) -> bool:
    """Whether a signal came through Slurm before the last step. A helper's end is logged alike."""
    may_have_steps_left = not progress.total_steps or is_short_of_total(progress)
    return bool(log.cancelled_in_slurm) and may_have_steps_left and not script.has_a_helper_step


def says_it_was_signalled(last_lines: Sequence[str], progress: Progress) -> bool:
    """Slurm logs no USR1, nor a signal to the batch shell alone. The script's own timer may have sent it."""
    return is_short_of_total(progress) and any(map(_GOT_A_SIGNAL.search, last_lines))


def was_near_its_limit(job: Job, script: AfterTraining) -> bool:
    """Whether a signal may have been the warning that `--signal` asks for, and no person's."""
    is_late = script.is_warned and 2 * job.run_seconds >= (job.time_limit_seconds or math.inf)
    return is_late or may_have_been_warned(job)


def may_hide_a_kill(attempt: Attempt, script: AfterTraining) -> bool:
    """Whether a success stopped short without a word, in a script where a kill would look just so."""
    progress = attempt.progress
    if not script.hides_a_kill or attempt.finished or progress.last_step is None:
        return False
    return progress.last_step + progress.stride < _NEARLY_ALL * (progress.total_steps or 0)


def may_have_been_killed(attempt: Attempt, script: AfterTraining) -> bool:
    """A job that stops short on purpose saves its last step."""
    progress = attempt.progress
    return may_hide_a_kill(attempt, script) and progress.last_checkpoint_step != progress.last_step


def left_unfinished(launches: Sequence[Launch]) -> Launch | None:
    """The last launch that trained, if it failed and the script went on to steps that did not train."""
    if not launches or launches[-1].resumed_from is not None:
        return None
    last = next((launch for launch in reversed(launches[:-1]) if launch.last_step is not None), None)
    failed = last and last.diagnosis and not last.diagnosis.after_training
    return last if last and failed and last.stage == launches[-1].stage else None


def steps_of_siblings(attempt: Attempt, siblings: Sequence[Attempt]) -> int | None:
    """The step that the other tasks of its array reached, if the attempt ended far short of that."""
    progress, step = attempt.progress, attempt.progress.last_step or 0
    if attempt.finished:
        return None
    reached = [
        other.progress.last_step
        for other in siblings
        if other.job_key != attempt.job_key and other.progress.last_step and not _continues(other, step)
    ]
    if not reached:
        return None
    # One long run does not make the others short, unless their own totals say that they are.
    usual = min(max(reached), progress.total_steps) if progress.total_steps else median_high(reached)
    return usual if step < _FAR_SHORT * usual else None


def _continues(other: Attempt, step: int) -> bool:
    """Whether a task began beyond `step`, as those do that carry on one training in turn."""
    return other.number == 0 and 0 < step < (other.progress.first_step or 0)
