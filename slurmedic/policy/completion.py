"""Whether a job that exited 0 did its work. `srun train | tee log` exits 0 whatever became of training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from slurmedic.logtext.slurm_lines import task_exit
from slurmedic.model import Attempt, Category, Diagnosis, Job, Progress
from slurmedic.model.diagnosis import TrainingEnd
from slurmedic.policy.cause import ended_by_own_timeout, shows_only_in_exit_code
from slurmedic.policy.stage_out import AfterTraining
from slurmedic.signatures.signature import ENDED_FROM_OUTSIDE

_SURVIVED = "may-have-survived"
# Longer than a launcher's teardown and a script's last `echo`.
_FURTHER_WORK_SECONDS = 30


@dataclass(frozen=True, slots=True)
class LastError:
    """What came with, and after, the last error in the log of a job that exited 0."""

    process_died: bool
    slurm_lines: Sequence[str]
    output_followed: bool
    output_seconds: float
    """How long after it the job still printed ordinary output."""
    staged_out: bool = False
    """The script went on in silence, or has only copies left, so that output was no further training's."""
    may_be_printed: bool = False
    """The script prints other logs, and a helper or an earlier attempt has spoilt its steps' status."""


def hidden_failure(
    log: Diagnosis | None, progress: Progress, error: LastError, nodes: Sequence[str], script: str
) -> Diagnosis | None:
    """The failure that exit 0 hides, if any. One that the job may have survived blames no node."""
    exited_on = {exit.node for exit in map(task_exit, error.slurm_lines) if exit}
    if log is None or (exited_on and exited_on.isdisjoint(nodes)):  # The script may print another run's log.
        return None
    printed = error.may_be_printed and may_be_done(progress) and not _has_unsaved_steps(progress)
    if error.process_died and (_may_lack_last_step(log, progress) or (printed and _failed_by_itself(log))):
        return replace(log, signature=_SURVIVED, suspect_nodes=(), after_training=False)
    if not _stopped_short(log, progress, process_died=error.process_died or log.uncaught):
        return None
    # srun reports a task that dies, so without its report the program may have caught the error.
    caught = "srun" in script and not exited_on and error.output_followed
    # Hydra's launcher catches every exception for the driver, and submitit then prints its last lines.
    caught &= not ("submitit.core._submit" in script and is_short_of_total(progress))
    if not (error.process_died or is_short_of_total(progress)):  # It may be a later command's exception.
        return replace(log, signature=_SURVIVED, suspect_nodes=())
    staged_out = error.staged_out and error.process_died and is_short_of_total(progress)
    if caught or (error.output_seconds > _FURTHER_WORK_SECONDS and not staged_out):
        return replace(log, signature=_SURVIVED, suspect_nodes=() if caught else log.suspect_nodes)
    return log


def _failed_by_itself(log: Diagnosis) -> bool:
    ended = log.interrupted or log.category in ENDED_FROM_OUTSIDE or ended_by_own_timeout(log)
    return not (ended or log.category is Category.NONE)


def _may_lack_last_step(log: Diagnosis, progress: Progress) -> bool:
    """Step 99 of 100 is the last of a count from zero, and this count was not seen to begin there."""
    one_short = progress.total_steps is not None and progress.last_step == progress.total_steps - 1
    return _failed_by_itself(log) and log.after_training and one_short and progress.first_step != 0


def _stopped_short(log: Diagnosis, progress: Progress, *, process_died: bool) -> bool:
    """Whether training stopped short on the error that ends the log of a job that exited 0."""
    if log.after_training or not _failed_by_itself(log):
        return False
    if log.category is Category.PROCESS_CRASH and 0 < (progress.total_steps or 0) <= (
        progress.last_step or 0
    ):
        return False  # Such as a helper that the script killed once training was over.
    return process_died or is_short_of_total(progress)


def may_have_finished(diagnosis: Diagnosis, progress: Progress) -> bool:
    """Whether a job that exited 0 may have done its work: it survived the error, or that came afterwards."""
    if diagnosis.signature == _SURVIVED:
        return True
    work_is_left = _has_unsaved_steps(progress) or is_short_of_total(progress)
    return diagnosis.category is Category.PROCESS_CRASH and not work_is_left


def _has_unsaved_steps(progress: Progress) -> bool:
    """A run that finishes saves its last step."""
    return progress.checkpoints_saved > 0 and (progress.last_step or 0) > (progress.last_checkpoint_step or 0)


def only_later_command_failed(
    job: Job, diagnosis: Diagnosis, progress: Progress, script: AfterTraining
) -> bool:
    """Whether training returned without an error, so that the script's exit code is another command's."""
    errors_are_kept = "/dev/null" not in job.log_patterns
    from_later_command = script.can_fail_later and shows_only_in_exit_code(job, diagnosis)
    return (may_be_done(progress) or _in_last_interval(progress)) and errors_are_kept and from_later_command


def reached_last_step(attempts: Sequence[Attempt]) -> bool:
    """Whether the last attempt is known to have. Only the run's first shows that its steps count from 0."""
    progress = attempts[-1].progress
    if not progress.total_steps or progress.last_step is None:
        return False
    if not is_short_of_total(progress):
        return True
    if not (_in_last_interval(progress) and any(each.progress.first_step == 0 for each in attempts)):
        return False
    # A job that means to be continued saves where it stops.
    saved = progress.last_checkpoint_step
    last = progress.total_steps - 1
    return last in (progress.last_step, saved) or (saved is not None and saved < progress.last_step)


def _in_last_interval(progress: Progress) -> bool:
    """Whether the last step printed would be the same, had the count run from 0 to its end."""
    total, step = progress.total_steps, progress.last_step
    return total is not None and step is not None and total - step <= progress.stride


def trained_to_the_end(diagnosis: Diagnosis, attempts: Sequence[Attempt], script: AfterTraining) -> bool:
    """Whether the last attempt finished the last training in its script."""
    *earlier, latest = (each for each in attempts if each.job_key == attempts[-1].job_key)
    may_have_been_asked = script.is_warned or latest.save_request is not None
    end = diagnosis.training_end
    if end is None or (end is TrainingEnd.ANNOUNCED and may_have_been_asked):
        return False
    if script.trainings is None or latest.stage >= script.trainings:  # Its text does not tell how many.
        return False
    before = sum(each.stage + bool(each.diagnosis and each.diagnosis.training_end) for each in earlier)
    return before + latest.stage + 1 >= script.trainings


def may_be_done(progress: Progress) -> bool:
    """Whether it has trained, and no total shows steps to be left."""
    return progress.reached is not None and not is_short_of_total(progress)


def is_short_of_total(progress: Progress) -> bool:
    is_below = progress.last_step is not None and progress.last_step < (progress.total_steps or 0)
    return is_below and not progress.ran_to_total
