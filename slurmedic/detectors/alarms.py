"""When what is known of an attempt amounts to an anomaly."""

from slurmedic.config.detectors import DetectorSettings
from slurmedic.detectors.silence import PAUSES_TO_ALARM, SilenceLimits, TrainingPhase
from slurmedic.detectors.state import DetectorState
from slurmedic.model import Anomaly, AnomalyKind, HangLimits
from slurmedic.text import duration

_GRACES_BEFORE_TRAINING = 6
_RESTART_LIMITS_WHILE_PRINTING = 10


def stall(
    state: DetectorState, now: float, settings: DetectorSettings, *, restart_on_silence: bool
) -> list[Anomaly]:
    """A crash or a hang, if one is due."""
    raised, errors = state.raised, state.errors
    if state.launches.loop.failures and (
        found := _retry_loop(state, now, settings, restart_on_silence=restart_on_silence)
    ):
        return found
    if raised.ended or state.launches.loop.actionable:
        return []
    idle, phase = now - state.silence.since, state.phase(settings)
    limits = state.silence.limits(phase, state.baseline, state.tracker.last_step, settings.hang)
    evidence = tuple(errors.evidence)
    step = state.tracker.step
    if errors.fatal_at is not None:
        waited = min(idle, now - errors.fatal_at)
        if waited >= _grace(state, phase, limits, settings) or idle >= limits.alarm:
            raised.ended = True
            summary = f"A fatal error{at_step(state)}, and no progress for {duration(idle)}"
            return [Anomaly(AnomalyKind.CRASH, now, summary, True, idle, step, evidence)]
    if idle < limits.alarm:
        return _only_other_output(state, now, phase, limits)
    # A job that prints new things may be at work. So that a talkative hang ends too, that has a limit.
    patient = idle < _RESTART_LIMITS_WHILE_PRINTING * limits.restart
    silent = min(idle, now - state.other_output.at) if patient else idle
    explained = bool(evidence) and silent >= limits.alarm and idle > state.baseline.outlived
    restartable = state.shows_progress or restart_on_silence
    actionable = restartable and ((explained and not errors.ordinary_lines) or silent >= limits.restart)
    if raised.hang and not actionable:
        return []
    raised.hang, raised.ended = True, actionable
    if actionable and not explained:
        state.note_stall()
    if phase is TrainingPhase.OUTPUT or not state.shows_progress:
        summary = f"No output for {duration(idle)}"
    else:
        summary = f"No progress for {duration(idle)}{_where(state, phase)}"
    summary += f" (the limit is {duration(limits.alarm)})" + (", after an error" if evidence else "")
    when = ""
    if restartable and not actionable:
        when = f"if it stays silent for another {duration(limits.restart - silent)}"
        if silent < idle:
            latest = _RESTART_LIMITS_WHILE_PRINTING * limits.restart - idle
            when += f", or makes no progress for another {duration(latest)}"
    return [Anomaly(AnomalyKind.HANG, now, summary, actionable, idle, step, evidence, when)]


def at_step(state: DetectorState) -> str:
    """As in " at step 18", to follow what has happened. Empty if the job counts no steps."""
    return "" if state.tracker.step is None else f" at {state.tracker.place}"


def _where(state: DetectorState, phase: TrainingPhase) -> str:
    return at_step(state) if phase is TrainingPhase.TRAINING else f" {phase}"


def hang_limits(state: DetectorState, settings: DetectorSettings, *, restart_on_silence: bool) -> HangLimits:
    limits = state.silence.limits(
        state.phase(settings), state.baseline, state.tracker.last_step, settings.hang
    )
    restartable = state.shows_progress or restart_on_silence
    return HangLimits(round(limits.alarm), round(limits.restart) if restartable else None)


def _only_other_output(
    state: DetectorState, now: float, phase: TrainingPhase, limits: SilenceLimits
) -> list[Anomaly]:
    """It may be a long evaluation as well as a side process beside a hang, so this is never actionable."""
    idle, printed_for = state.silence.without_work(now), state.silence.without_work(state.silence.since)
    if printed_for < limits.other_output or state.raised.only_other_output or not state.shows_progress:
        return []
    state.raised.only_other_output = True
    where = _where(state, phase)
    summary = (
        f"No progress for {duration(idle)}{where} (the limit is {duration(limits.other_output)}), "
        "though something else is still printing"
    )
    when = f"only if that output stops for {duration(limits.restart)}"
    return [Anomaly(AnomalyKind.HANG, now, summary, False, idle, state.tracker.step, (), when)]


def _retry_loop(
    state: DetectorState, now: float, settings: DetectorSettings, *, restart_on_silence: bool
) -> list[Anomaly]:
    """A sweep's trials can fail in a row too, so the loop gets as long as silence would."""
    loop, step = state.launches.loop, state.tracker.last_step
    if not loop.stands(now, settings.crash.launches_without_progress):
        loop.reported = loop.actionable = False
        return []
    phase = TrainingPhase.STARTUP if loop.record is None else TrainingPhase.TRAINING
    limit = state.silence.limits(phase, state.baseline, step, settings.hang).restart
    trained = loop.after_stage or state.launches.current.completed
    restartable = (state.shows_progress or restart_on_silence) and not trained
    idle = loop.failed_at - loop.progress_at
    actionable = restartable and idle >= limit
    if loop.actionable or (loop.reported and not actionable):
        return []
    loop.reported, loop.actionable = True, actionable
    summary = f"{loop.failures} launches in a row have failed, with no progress for {duration(idle)}"
    when = (
        f"if they go on failing for another {duration(limit - idle)}"
        if restartable and not actionable
        else ""
    )
    evidence = tuple(state.errors.evidence)
    return [
        Anomaly(
            AnomalyKind.CRASH,
            now,
            summary,
            actionable,
            idle,
            state.tracker.step,
            evidence,
            when,
            loop.failures,
        )
    ]


def final_crash(state: DetectorState, now: float) -> list[Anomaly]:
    errors, tracker = state.errors, state.tracker
    if not errors.evidence or state.raised.ended or (tracker.finished and tracker.certain):
        return []
    state.raised.ended = True
    summary = "The log ends with an error, and no progress after it"
    idle = now - state.silence.since
    return [Anomaly(AnomalyKind.CRASH, now, summary, True, idle, tracker.step, tuple(errors.evidence))]


def _grace(
    state: DetectorState, phase: TrainingPhase, limits: SilenceLimits, settings: DetectorSettings
) -> float:
    """How long a job may make no progress after a fatal line."""
    silence, baseline, least = state.silence, state.baseline, settings.crash.grace
    longest = silence.longest_pause(baseline, state.tracker.last_step)
    if state.errors.relaunched or phase is TrainingPhase.WIND_DOWN:
        return limits.alarm
    if phase is TrainingPhase.SAVING:
        if state.errors.saving_after:
            return limits.alarm
        # The other ranks may still be writing.
        least, longest = max(least, settings.hang.min_timeout), max(longest, baseline.longest_save)
    elif phase is TrainingPhase.OUTPUT:
        longest = silence.longest_between_output
    elif phase is TrainingPhase.STARTUP and not silence.beats:
        least *= _GRACES_BEFORE_TRAINING
    return max(least, PAUSES_TO_ALARM * longest)


def slowdown(state: DetectorState, now: float, *, just_saved: bool) -> list[Anomaly]:
    """One alarm an episode, and one more at the next checkpoint, when a restart would lose nothing."""
    raised, series, tracker = state.raised, state.speed.series, state.tracker
    if not series.slow:
        raised.straggler = raised.straggler_at_checkpoint = False
    if not series.slow or not series.window:
        return []
    actionable = raised.straggler and just_saved and not tracker.saving
    if raised.straggler_at_checkpoint or (raised.straggler and not actionable):
        return []
    raised.straggler, raised.straggler_at_checkpoint = True, actionable
    summary = f"Throughput is {series.drop:.0%} below this job's normal"
    summary += ", and a checkpoint has just been saved" if actionable else ""
    return [Anomaly(AnomalyKind.STRAGGLER, now, summary, actionable, step=tracker.step)]


def bad_loss(state: DetectorState, now: float, steps: int) -> list[Anomaly]:
    streak = state.loss
    if streak.reported or not streak.has_lasted(steps):
        return []
    streak.reported = True
    point = state.tracker.point
    when = (
        f"for {streak.readings:,} readings, up to {point}" if point else f"since step {streak.first_step:,}"
    )
    summary = f"The loss has been NaN or infinite {when}"
    return [Anomaly(AnomalyKind.NAN_LOSS, now, summary, step=None if point else streak.last_step)]
