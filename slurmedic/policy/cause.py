"""One cause, from what the scheduler shows and what the log says."""

import signal
from collections.abc import Sequence
from dataclasses import replace

from slurmedic.model import Advice, Anomaly, AnomalyKind, Category, Diagnosis, Evidence, Job, JobState
from slurmedic.policy.script_hints import NO_HINTS, ScriptHints
from slurmedic.text import sentence

FAILED_LAUNCH = "failed-launch"
NO_SLOW_NODE = "straggler:no-node"
"""The signature of a slowdown that a probe has tied to no node."""
OWN_SIGNAL = "own-signal"
"""The signature of a script that has ended itself, with no failure in its log."""
UNREAD = "unread:"
"""Begins the signature of a failure whose output could not be read."""
SHELL_SIGNAL_BASE = 128
"""A shell reports a death by signal as this plus its number."""

_LAUNCH_SECONDS = 2
_SHORTEST_WARNING, _LONGEST_WARNING = 360, 1800
_AFTER_A_FAULT = frozenset({signal.SIGTERM, signal.SIGQUIT})
_SENT_BY_PEOPLE = _AFTER_A_FAULT | {signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2}
_WARNINGS = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGURG, signal.SIGXCPU)
_TIMED_OUT = 124  # The status of coreutils' `timeout`.
_PROGRAM_SAID_PREEMPTED = "preemption-signal"
# What a log shows of these is a consequence whenever the scheduler knows better.
_SYMPTOMS = frozenset({Category.NONE, Category.PROCESS_CRASH, Category.CANCELLED})
_PEER_SYMPTOMS = _SYMPTOMS | {Category.NETWORK, Category.COLLECTIVE_TIMEOUT}
_ONLY_STOPPED = (Category.NONE, Category.CANCELLED)
_ENDS_A_STUCK_JOB = (Category.CANCELLED, Category.TIME_LIMIT)
_BY_STATE = {
    JobState.TIMEOUT: (Category.TIME_LIMIT, _SYMPTOMS, "The job reached its time limit."),
    JobState.DEADLINE: (Category.CANCELLED, frozenset(Category), "The job reached its deadline."),
    JobState.PREEMPTED: (Category.PREEMPTED, _PEER_SYMPTOMS, "Slurm preempted the job."),
    JobState.NODE_FAIL: (Category.NODE_FAILURE, _PEER_SYMPTOMS, "One of the job's nodes failed."),
    JobState.BOOT_FAIL: (Category.NODE_FAILURE, _PEER_SYMPTOMS, "One of the job's nodes did not boot."),
    JobState.OUT_OF_MEMORY: (Category.HOST_OOM, _PEER_SYMPTOMS, "The job ran out of host memory."),
}


def without_attribution(log: Diagnosis) -> Diagnosis:
    """Only what keeps a person's cancel from being undone, and finished training from being run again."""
    interrupted = log.interrupted or log.category is Category.CANCELLED
    return Diagnosis(
        Category.NONE,
        interrupted=interrupted,
        after_training=log.after_training,
        training_end=log.training_end,
        stopped_on_request=log.stopped_on_request,
        cancelled_in_slurm=log.cancelled_in_slurm,
    )


def cause_of_end(
    job: Job,
    log: Diagnosis | None,
    *,
    wrote_output: bool,
    shown_by: str = "Slurm",
    script: ScriptHints = NO_HINTS,
) -> Diagnosis:
    """Why an attempt ended. `log` is None when the log could not be read."""
    found = log or Diagnosis(Category.NONE, confidence=0.3)
    shown = Evidence(None, f"{job.state}, exit code {job.exit_code}:{job.exit_signal}", shown_by)

    def because(category: Category, summary: str, signature: str = "") -> Diagnosis:
        return replace(
            found,
            category=category,
            summary=summary,
            next_step="",
            signature=signature or f"{'' if log else UNREAD}{job.state}:{job.exit_code}:{job.exit_signal}",
            evidence=(*found.evidence, shown),
            suspect_nodes=(),
            guess=False,
        )

    if job.state is JobState.COMPLETED:
        return found
    if job.state is JobState.CANCELLED:
        return replace(because(Category.CANCELLED, "The job was cancelled."), interrupted=True)
    if job.state in _BY_STATE:
        category, outranked, summary = _BY_STATE[job.state]
        return replace(
            because(category, summary) if found.category in outranked else found, interrupted=False
        )
    if _ended_on_a_warning(job, found):
        summary = "The job ended on the signal that warns of its time limit."
        return replace(because(Category.TIME_LIMIT, summary), interrupted=False)
    if ended_by_own_timeout(found, job.exit_code):
        summary = "The script's own `timeout` ended training."
        return replace(because(Category.TIME_LIMIT, summary), interrupted=False)
    if job.exit_code == _TIMED_OUT and found.category not in _ONLY_STOPPED:
        return replace(found, interrupted=False)  # It had failed, and `timeout` sent the signal.
    if log is not None and _only_cleaned_up(job, log, script):
        summary = (
            "The script ended on a SIGTERM of its own, as `trap 'kill 0' EXIT` sends, so Slurm shows FAILED."
        )
        return replace(because(Category.PROCESS_CRASH, summary, OWN_SIGNAL), interrupted=False)
    if _was_signalled(job, log):
        summary = "The job ended on a signal of the kind that `scancel` sends."
        return replace(
            because(Category.CANCELLED, summary) if found.category in _SYMPTOMS else found, interrupted=True
        )
    if found.category is not Category.NONE or job.state is JobState.UNKNOWN:
        return found
    if log is not None and not wrote_output and _ended_at_once(job):
        return because(Category.PROCESS_CRASH, "The attempt failed at once, with no output.", FAILED_LAUNCH)
    ending = f"signal {job.exit_signal}" if job.exit_signal else f"exit code {job.exit_code}"
    detail = "its log could not be read or analysed" if log is None else "no cause is known"
    return because(Category.PROCESS_CRASH, f"The job ended with {ending}; {detail}.")


def cause_of_requeue(log: Diagnosis | None) -> Diagnosis:
    """Why an attempt that was requeued had failed, if it had. The requeue itself reads as a cancel."""
    return Diagnosis(Category.NONE) if log is None or log.category is Category.CANCELLED else log


def slowness_behind(restart: Advice | None) -> Diagnosis | None:
    """The cause of a slow job's restart. It had not failed, so only the Advice holds that."""
    slow = restart and restart.calls and restart.plan.category is Category.STRAGGLER
    return restart.diagnosis if restart and slow else None


def cause_of_launch(log: Diagnosis | None, errors: Sequence[Evidence]) -> Diagnosis | None:
    """Why a launch ended that another has followed. None if it printed no error."""
    if log is not None and log.category is not Category.NONE:
        return replace(log, dumps=None)
    summary = "Training stopped on an error whose cause is not known."
    return Diagnosis(Category.PROCESS_CRASH, 0.3, summary, evidence=tuple(errors)) if errors else None


def lasting_cause(earlier: Diagnosis | None, at_end: Diagnosis) -> Diagnosis | None:
    """The cause to record. A stuck job that is cancelled or times out still failed for the earlier one."""
    if at_end.category is Category.NONE or (earlier and at_end.category in _ENDS_A_STUCK_JOB):
        return earlier
    return at_end


def may_have_been_warned(job: Job) -> bool:
    """Whether the job is so near its time limit that `--signal`, which leaves no trace, may have come."""
    if not (limit := job.time_limit_seconds):
        return False
    return limit - job.run_seconds <= min(max(limit / 10, _SHORTEST_WARNING), _LONGEST_WARNING, limit / 2)


def ended_by_own_timeout(log: Diagnosis, exit_code: int = 0) -> bool:
    """Whether `timeout` has ended a training that had not failed. Around srun, that reads as a cancel."""
    trained = log.last_step is not None or log.last_position is not None
    around_srun = exit_code == _TIMED_OUT and log.category in _ONLY_STOPPED
    return trained and (around_srun or log.signature == f"exit:{_TIMED_OUT}")


def shows_only_in_exit_code(job: Job, diagnosis: Diagnosis) -> bool:
    """Whether the log was read and has no failure, and no signal had a part in the script's."""
    return diagnosis.signature == f"{JobState.FAILED}:{job.exit_code}:0" and job.exit_code < SHELL_SIGNAL_BASE


def _ended_on_a_warning(job: Job, log: Diagnosis) -> bool:
    """As a program with no handler does under `--signal`, and a script whose `wait` that interrupts."""
    signals = {job.exit_signal, job.exit_code - SHELL_SIGNAL_BASE}
    if log.cancelled_in_slurm or log.after_training or signals.isdisjoint(_WARNINGS):
        return False
    return log.category is Category.TIME_LIMIT or (
        log.category in _PEER_SYMPTOMS and may_have_been_warned(job)
    )


def _was_signalled(job: Job, log: Diagnosis | None) -> bool:
    if job.exit_signal in _SENT_BY_PEOPLE:
        return not _killed_itself(job, log)
    passed_on = job.exit_code - SHELL_SIGNAL_BASE
    if log is None:
        return passed_on in _SENT_BY_PEOPLE or passed_on == signal.SIGKILL
    # A launcher answers a fault with SIGTERM or SIGQUIT, but only a person sends the others.
    if log.category not in _SYMPTOMS and passed_on in _SENT_BY_PEOPLE - _AFTER_A_FAULT:
        return True
    return log.category is Category.NONE and (log.interrupted or passed_on in _SENT_BY_PEOPLE)


def _killed_itself(job: Job, log: Diagnosis | None) -> bool:
    """As `trap 'kill 0' EXIT` does once training is over. Slurm logs a SIGTERM that `scancel` sends."""
    if job.exit_signal != signal.SIGTERM or log is None or log.interrupted:
        return False
    return log.after_training or log.category is not Category.NONE


def _only_cleaned_up(job: Job, log: Diagnosis, script: ScriptHints) -> bool:
    """Whether the script has signalled its own processes, which hides its exit status, and nothing failed."""
    if job.exit_signal != signal.SIGTERM or log.category not in _ONLY_STOPPED:
        return False
    if any("." not in cancelled for cancelled in log.cancelled_in_slurm):
        return False
    if log.interrupted:  # The end of a helper's step reads like a cancel.
        return log.after_training and script.signals_itself
    return log.after_training or script.signals_itself


def _ended_at_once(job: Job) -> bool:
    """As an attempt does whose credential Slurm revoked along with the last one's."""
    return job.attempt > 0 and job.exit_code == 1 and job.run_seconds <= _LAUNCH_SECONDS


def _said_it_would_stop(log: Diagnosis) -> bool:
    """A job that is still allocated has reached no limit, and only Slurm knows whether it is preempted."""
    return log.category is Category.TIME_LIMIT or log.signature == _PROGRAM_SAID_PREEMPTED


def cause_of_anomaly(anomaly: Anomaly, log: Diagnosis | None) -> Diagnosis:
    """Why a job that is still allocated is stuck or slow."""
    if anomaly.is_stall and log and _said_it_would_stop(log):
        summary = f"{sentence(anomaly.summary)} It had begun to stop on a warning, and never finished."
        return replace(
            log, category=Category.HANG, summary=summary, next_step="", signature=str(anomaly.kind)
        )
    if anomaly.is_stall and log and log.category is not Category.NONE:
        return log
    category = {
        AnomalyKind.CRASH: Category.PROCESS_CRASH,
        AnomalyKind.HANG: Category.HANG,
        AnomalyKind.STRAGGLER: Category.STRAGGLER,
        AnomalyKind.NAN_LOSS: Category.NUMERICAL,
    }[anomaly.kind]
    return replace(
        log or Diagnosis(Category.NONE),
        category=category,
        summary=sentence(anomaly.summary),
        next_step="",
        signature=str(anomaly.kind),
        evidence=anomaly.evidence,
        last_step=anomaly.step,
        guess=False,
    )
