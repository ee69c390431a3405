"""How long a job has been idle, and how long it may be."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from slurmedic.config.detectors import HangSettings
from slurmedic.detectors.baseline import TimingBaseline
from slurmedic.progress import Tracker

PAUSES_TO_ALARM = 3
# The first changes to a checkpoint directory may be a job's settings and not its checkpoints.
MIN_DIRECTORY_SAVES = 3
_PHASE_MULTIPLE = 3
_MIN_SAVE_TIMEOUT = 600
_SHORT_PAUSE = 10
_PAUSES_TO_KNOW = 5
_ARRIVALS_TO_KNOW = 10


class TrainingPhase(StrEnum):
    """Each completes "No progress for 5 min ..."."""

    STARTUP = "during start-up"
    OUTPUT = "and no output"
    TRAINING = "in training"
    SAVING = "during a checkpoint save"
    WIND_DOWN = "after the last step"


class SilenceLimits(NamedTuple):
    alarm: float
    restart: float
    """On silence alone."""
    other_output: float
    """How long output that may be a side process's can put the alarm off."""


@dataclass(slots=True)
class Silence:
    since: float
    """The last sign of life. It has no default: stored state without it would read as a long silence."""
    beats: int = 0
    """Steps and heartbeats since start-up began."""
    heartbeat_at: float | None = None
    folder_saves: int = 0
    folder_saved_at: float = 0
    stride: int = 1
    pauses: int = 0
    guess: float = 0
    """A likely pause, to go by until enough have been measured."""
    guess_until: int = 0
    arrivals: int = 0
    longest_between_output: float = 0
    worked_at: float | None = None
    """The last sign of life that no side process could have given, if other output has followed it."""
    stalls: int = 0
    """How many of the baseline's are this launch's. They lengthen only the next one's limits."""

    def without_work(self, now: float) -> float:
        return now - (self.since if self.worked_at is None else self.worked_at)

    def is_certain(self, tracker: Tracker) -> bool:
        """The job's progress can be told from its other output."""
        return self.heartbeat_at is not None or tracker.certain

    def phase(self, tracker: Tracker, settings: HangSettings) -> TrainingPhase:
        if tracker.saving:
            return TrainingPhase.SAVING
        if tracker.finished and tracker.certain:
            return TrainingPhase.WIND_DOWN
        if self.beats > 1 and (self.is_certain(tracker) or (tracker.counting and not tracker.expects_steps)):
            return TrainingPhase.TRAINING
        if self.folder_saves >= MIN_DIRECTORY_SAVES and not tracker.expects_steps:
            return TrainingPhase.TRAINING
        steady = self.arrivals >= _ARRIVALS_TO_KNOW and self.since >= settings.initial_timeout / 2
        return (
            TrainingPhase.OUTPUT
            if steady and not (tracker.expects_steps or tracker.certain)
            else TrainingPhase.STARTUP
        )

    def expect(self, seconds: float, *, lasting: bool = True) -> None:
        self.guess, self.guess_until = seconds, self.pauses + (_PAUSES_TO_KNOW if lasting else 1)

    def longest_pause(self, baseline: TimingBaseline, step: int | None) -> float:
        """The longest that would be normal at this step."""
        longest = max(baseline.longest, self.guess if self.pauses < self.guess_until else 0)
        if baseline.longest_silent_save > longest and baseline.save_may_be_due(step, self.stride):
            return baseline.longest_silent_save
        return longest

    def limits(
        self, phase: TrainingPhase, baseline: TimingBaseline, step: int | None, settings: HangSettings
    ) -> SilenceLimits:
        longest = self.longest_pause(baseline, step)
        generous = _PHASE_MULTIPLE * settings.initial_timeout
        match phase:
            case TrainingPhase.TRAINING:
                least = settings.min_timeout if baseline.cycle_seen else settings.initial_timeout
                if baseline.longest_silent_save and baseline.save_may_be_due(step, self.stride):
                    # One save says little about the next, and nothing shows that this one has begun.
                    least = max(least, min(settings.initial_timeout, 10 * baseline.longest_silent_save))
            case TrainingPhase.SAVING:
                least = settings.save_timeout or max(generous, _MIN_SAVE_TIMEOUT)
                longest = max(longest, baseline.longest_save)
            case TrainingPhase.OUTPUT:
                least, longest = settings.initial_timeout, self.longest_between_output
            case TrainingPhase.STARTUP:
                least = settings.startup_timeout or generous
            case TrainingPhase.WIND_DOWN:
                least = settings.wind_down_timeout or generous
        alarm = max(least, PAUSES_TO_ALARM * longest)
        # A slow job's own pauses come on top of the evaluation or stall that `restart_after` allows for.
        allowance = 2 * max(0, max(longest, baseline.outlived) - _SHORT_PAUSE)
        unmeasured = phase in (TrainingPhase.STARTUP, TrainingPhase.WIND_DOWN)
        restart = max(2 * alarm if unmeasured else alarm, settings.restart_after + allowance)
        limit_factor = baseline.limit_factor(step, without=self.stalls)
        other_output = max(generous, 2 * alarm, PAUSES_TO_ALARM * baseline.longest_other_work)
        return SilenceLimits(alarm * limit_factor, restart * limit_factor, other_output * limit_factor)
