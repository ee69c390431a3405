"""Whether training had done its work before anything failed."""

from slurmedic.attribution.attempt_evidence import AttemptEvidence
from slurmedic.attribution.first_cause import RootCause
from slurmedic.attribution.reading.attempt_log import AttemptLog
from slurmedic.attribution.reading.signature_match import ExitKind, SignatureMatch
from slurmedic.model.diagnosis import Category, TrainingEnd
from slurmedic.signatures.signature import Role


def finished_first(evidence: AttemptEvidence, root: RootCause | None) -> bool:
    """Whether training reached its end, or stopped as it was asked to, before the failure."""
    trainer = evidence.trainer
    if trainer is None or not trainer.advances:
        return False
    tracker = trainer.tracker
    failure = (root.explains or root.match) if root else None
    if _has_work_left(trainer, failure):
        return False
    saved = tracker.last_checkpoint_step == tracker.last_step
    # These are how a process ends whose exit handlers crash, or a later command of the script.
    may_be_at_exit = root is None or (
        root.category is Category.PROCESS_CRASH and root.match.exit_kind is not ExitKind.KILLED
    )
    # So ends a helper's srun that the script kills as it exits.
    may_be_at_exit |= root is not None and root.match.matched.startswith("srun: forcing")
    unsaved = tracker.checkpoints_saved > 0 and not saved
    bare_crash = root is not None and root.category is Category.PROCESS_CRASH
    if _reached_total(trainer) and (saved or may_be_at_exit or (bare_crash and not unsaved)):
        return True
    if may_be_at_exit and _saved_at_its_end(trainer, crashed=root is not None):
        return True
    for stream, attempt in enumerate(evidence.attempts):
        if (said := attempt.announced_end) is None:
            continue
        if failure is None or (failure.stream == stream and said.line < failure.line):
            return True
        # A script prints "training complete" whatever happened, and two files do not show what came first.
        plausible = may_be_at_exit and not unsaved and (_reached_total(trainer) or not tracker.total_steps)
        if failure.stream != stream and (said.by_trainer or plausible):
            return True
    return False


def training_end(evidence: AttemptEvidence, root: RootCause | None) -> TrainingEnd | None:
    """None unless training finished first, and another run would find nothing left of it."""
    if (trainer := evidence.trainer) is None or not finished_first(evidence, root):
        return None
    tracker = trainer.tracker
    said = [attempt.announced_end for attempt in evidence.attempts if attempt.announced_end]
    left = (tracker.total_steps or 0) - (tracker.last_step or 0)
    if trainer.epochs.completed or (_reached_total(trainer) and left <= (tracker.first_step == 0)):
        return TrainingEnd.REACHED
    asked = evidence.with_role(Role.SIGNAL) or any(each.stop_request for each in evidence.attempts)
    if asked or not said or any(each.on_timer for each in said):
        return None
    if _reached_total(trainer) or any(each.early_stop for each in said):
        return TrainingEnd.REACHED
    return None if left > 0 or trainer.has_epochs_left else TrainingEnd.ANNOUNCED


def stopped_on_request(evidence: AttemptEvidence, root: RootCause | None) -> bool:
    """Whether the program said that it was asked to stop, and neither a failure nor Slurm had asked."""
    if any(stop.category is not Category.CANCELLED for stop in evidence.stops):
        return False
    for stream, attempt in enumerate(evidence.attempts):
        if attempt.stop_request is None:
            continue
        if root is None:
            return True
        failure = root.explains or root.match
        if failure.stream == stream and attempt.stop_request < failure.line:
            return True
        if failure.stream != stream and root.match.exit_kind is ExitKind.EXITED:
            return True
    return False


def _has_work_left(trainer: AttemptLog, failure: SignatureMatch | None) -> bool:
    """Whatever its count says. A script may print a finished run's log after its own has crashed."""
    tracker = trainer.tracker
    if trainer.starting_again or (
        failure and failure.advances < trainer.advances and trainer.leapt_after_exit
    ):
        return True
    # A final save often logs only its start, so any line after that will do.
    went_on = tracker.saved_final and (failure is None or failure.line > trainer.final_save_line + 1)
    return tracker.saving and tracker.reports_saved and not went_on


def _saved_at_its_end(trainer: AttemptLog, *, crashed: bool) -> bool:
    """Whether a save followed a step that may be the last one printed, as 90 of 100 is when counted from 0.

    A `finally` block saves a "final" model too, but it does not run before a process dies of a signal.
    """
    tracker = trainer.tracker
    if not tracker.certain or tracker.last_step is None or trainer.has_epochs_left:
        return False
    if not tracker.total_steps:
        return crashed and tracker.saved_final
    saved = tracker.last_checkpoint_step == tracker.last_step
    in_last_interval = tracker.total_steps - tracker.last_step <= trainer.stride
    return tracker.ran_to_total or (in_last_interval and saved and tracker.first_step == 0)


def _reached_total(trainer: AttemptLog) -> bool:
    """Whether no further step would have been printed. Counts may be zero-based, or printed at intervals."""
    tracker = trainer.tracker
    if trainer.epochs.completed:
        return True
    if not tracker.certain or not tracker.total_steps or tracker.last_step is None or trainer.has_epochs_left:
        return False
    return tracker.total_steps - tracker.last_step < max(trainer.stride, 2)
