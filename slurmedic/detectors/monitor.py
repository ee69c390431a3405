"""Every detector, for one attempt of one job."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from slurmedic.config.detectors import DetectorSettings
from slurmedic.detectors import alarms, file_progress
from slurmedic.detectors.baseline import TimingBaseline
from slurmedic.detectors.errors import UnresolvedErrors
from slurmedic.detectors.launches import Launches
from slurmedic.detectors.sampler import LineSampler
from slurmedic.detectors.saves import SaveTimer
from slurmedic.detectors.silence import PAUSES_TO_ALARM, Silence, TrainingPhase
from slurmedic.detectors.state import DetectorState, Raised
from slurmedic.logtext.lines import split_prefix
from slurmedic.model import Anomaly, AnomalyKind, Attempt, HangLimits, Progress
from slurmedic.progress import Formats, Tracker
from slurmedic.progress.loss import LossStreak
from slurmedic.signatures import Catalogue
from slurmedic.signatures.exceptions import is_raised
from slurmedic.text import duration

# A field that is not known may be a renamed one, whose default would pass for what was learned.
# A dataclass takes that setting only from a container.
_STATE = TypeAdapter(list[DetectorState], config=ConfigDict(extra="forbid"))
_BASELINE = TypeAdapter(TimingBaseline)
_MIN_QUIET = 3
_DIRECTORY_SETTLE_SECONDS = 30
_BACKLOG_SAMPLES = 32
# A controller that is short of processor time has nothing but backlogs, and must still catch up.
_BACKLOG_SAMPLES_IN_TRAINING = 6
_STEPS_TO_OUTLIVE = 100


class Monitor:
    """`now` is how long the attempt has been seen running with a readable log. It never goes back."""

    def __init__(
        self,
        settings: DetectorSettings,
        formats: Formats,
        catalogue: Catalogue,
        *,
        baseline: dict[str, Any] | None = None,
        restart_on_silence: bool = False,
    ) -> None:
        self._settings = settings
        self._restart_on_silence = restart_on_silence
        self._sampler = LineSampler(formats, catalogue)
        self._state = DetectorState(Silence(since=0))
        self._just_stepped = False
        if baseline:
            with suppress(ValidationError):  # another version's record is learned again
                self._state.baseline = _BASELINE.validate_python(baseline)

    def feed(
        self,
        data: bytes,
        now: float,
        *,
        grew: bool = False,
        catching_up: bool = False,
        inherited: bool = False,
    ) -> list[Anomaly]:
        """Take whole raw lines that arrived together. Crashes and hangs come from `tick`.

        `grew`: something was written, if no whole line. `catching_up`: the lines are a backlog, so their
        arrival says nothing. `inherited`: they may be an earlier state's.
        """
        self._just_stepped = False
        if not data and not grew:
            return []
        state, settings = self._state, self._settings
        samples = 2 + int(now - state.fed_at) // 2
        if catching_up:
            samples = _BACKLOG_SAMPLES_IN_TRAINING if self.is_training else _BACKLOG_SAMPLES
        expect_restart = state.launches.failed_at is not None or state.launches.starting
        lines, state.fed_at = self._sampler.sample(data, samples, expect_restart=expect_restart), now
        if inherited:
            state.inherit(lines)
            self.restart_silence(now)
            return []
        checkpoints, beats = state.tracker.checkpoints_saved, state.silence.beats
        state.read(lines, now, settings, grew=grew, timed=not catching_up)
        if catching_up:
            return []
        self._just_stepped = state.silence.beats > beats + 1
        found = self._slowdown(now, checkpoints)
        if settings.nan_loss.enabled:
            found += alarms.bad_loss(state, now, settings.nan_loss.steps)
        return found

    def is_more_of_the_same(self, data: bytes) -> bool:
        """The last lines were several steps of healthy training, and these differ only in their numbers."""
        state = self._state
        troubled = state.errors.evidence or state.loss.readings or state.speed.series.slow
        healthy = self._just_stepped and not troubled and state.silence.worked_at is None
        return healthy and state.tracker.certain and self.is_training and self._sampler.is_repeat(data)

    def pass_over(self, now: float) -> None:
        """Take such lines for a sign of life, unread."""
        self._state.silence.since = self._state.fed_at = now

    def skipped(self) -> None:
        """Part of a backlog was left out."""
        tracker = self._state.tracker
        tracker.missed_start |= tracker.first_step is None
        self._state.speed.timed_from = None

    def heartbeat(self, now: float) -> None:
        self._state.beat(now)

    def checkpoint_seen(self, now: float) -> None:
        """The watched checkpoint directory changed."""
        self._state.directory_changed(now)

    def end_save(self) -> None:
        """The job has ended in good order, so a save that was under way is complete."""
        if self._state.folder_changed_at is not None:
            self._state.directory_settled()
        tracker = self._state.tracker
        if tracker.saving and not tracker.reports_saved:
            # Steps that are read from files lag, so it may seem to be of the last checkpoint's step.
            step, tracker.last_checkpoint_step = max(tracker.saving_step or 0, tracker.last_step or 0), None
            tracker.end_save(step or None)

    @property
    def log_counts_steps(self) -> bool:
        return file_progress.log_counts_steps(self._state)

    def file_steps_so_far(self, first: int, last: int, now: float | None) -> None:
        """Steps from a metrics file that set no pace. Without `now` they are no sign of life either."""
        if not self.log_counts_steps:
            file_progress.note_step(self._state, first)
            file_progress.note_step(self._state, last)
            self._file_written(now)

    def file_step(self, step: int, now: float, pause: float) -> None:
        if not self.log_counts_steps:
            file_progress.take_step(self._state, step, now, self._settings, pause)

    def file_checkpoint(self, step: int | None, now: float | None) -> None:
        before = self._state.tracker.checkpoints_saved
        file_progress.take_checkpoint(self._state, step)
        if now is not None and self._state.tracker.checkpoints_saved > before:
            self.launches.loop.note_progress(now)
        self._file_written(now)

    def _file_written(self, now: float | None) -> None:
        if now is not None and not self.log_counts_steps:
            self._state.note_activity(now)

    def tick(self, now: float) -> list[Anomaly]:
        """Call after every look at the log."""
        state = self._state
        if state.folder_changed_at is None:
            return alarms.stall(state, now, self._settings, restart_on_silence=self._restart_on_silence)
        if now - state.folder_changed_at < min(
            _DIRECTORY_SETTLE_SECONDS, self._settings.hang.min_timeout / 2
        ):
            return []
        checkpoints = state.tracker.checkpoints_saved
        state.directory_settled()
        return self._slowdown(now, checkpoints) + self.tick(now)

    def log_ended(self, now: float) -> list[Anomaly]:
        """For a finished log, where no scheduler can say whether the job died of its last error."""
        return alarms.final_crash(self._state, now)

    def set_restart_on_silence(self, wanted: bool) -> None:
        self._restart_on_silence = wanted

    def restart_silence(self, now: float) -> None:
        """Count silence anew, as after a suspension."""
        self._state.note_activity(now)
        self._state.speed.timed_from = None

    def start_again(self, now: float, *, proven: bool) -> None:
        """Something has taken training's place, and gets the time of a start-up."""
        self._state.start_again(now, proven=proven)

    def begin_launch(self, number: int, now: float) -> None:
        """After a restart in place. What has been learned of the job's pace stays."""
        self._state.begin_launch(number, now)

    def dismiss_errors(self, *, hang_was_told: bool = True) -> None:
        """They were not training's. A hang that nobody was told of is raised again, without them."""
        self._state.dismiss_errors()
        self._state.raised.hang &= hang_was_told

    def own_errors(self) -> None:
        """They were training's, although they do not say so."""
        self._state.errors.anonymous = False

    def disown_first_launch(self) -> None:
        """The lines that opened the log were another run's."""
        self._state.disown_first_launch()

    @property
    def is_in_doubt(self) -> bool:
        """The job's steps may show the alarm to be wrong. One that has had a start-up's time is not."""
        state, loop = self._state, self.launches.loop
        if loop.reported:
            return loop.furthest < 0
        if state.errors.evidence:
            return not (state.errors.relaunched and state.shows_progress)
        return state.raised.hang and state.phase(self._settings) in (
            TrainingPhase.TRAINING,
            TrainingPhase.SAVING,
        )

    @property
    def opens_with_other_run(self) -> bool:
        """Another run's lines open the log, and too few steps have followed for an analysis to pass them."""
        tracker = self._state.tracker
        made = (tracker.last_step or 0) - (tracker.first_step or 0)
        return self._state.printed_other_run and made < _STEPS_TO_OUTLIVE * self._state.silence.stride

    @property
    def errors(self) -> UnresolvedErrors:
        return self._state.errors

    def seconds_since_failure(self, now: float) -> float:
        errors = self._state.errors
        if not errors.evidence:
            return self.idle_seconds(now)
        return now - (errors.last_at if errors.fatal_at is None else errors.fatal_at)

    @property
    def progress(self) -> Progress:
        progress = self._state.tracker.progress
        return progress if self._state.folder_changed_at is None else replace(progress, saving=True)

    @property
    def worked_at(self) -> float:
        """The last sign of life that no side process could have given."""
        silence = self._state.silence
        return silence.since if silence.worked_at is None else silence.worked_at

    @property
    def expects_steps(self) -> bool:
        return self._state.tracker.expects_steps or self._state.baseline.counts_steps

    @property
    def stride(self) -> int:
        return self._state.silence.stride

    @property
    def loss(self) -> LossStreak:
        return self._state.loss

    @property
    def saves(self) -> SaveTimer:
        return self._state.saves

    @property
    def finished(self) -> bool:
        """The log has shown the last step, or said that training is over."""
        return self._state.tracker.finished

    @property
    def has_errors(self) -> bool:
        """A fatal or error line has had no progress after it."""
        return bool(self._state.errors.evidence)

    @property
    def seconds_of_output_after_error(self) -> float:
        errors = self._state.errors
        return self._state.silence.since - errors.last_at if errors.relaunched else 0

    @property
    def error_count(self) -> int:
        return self._state.errors.count

    @property
    def alarmed(self) -> bool:
        """A crash or hang was raised, and no progress has come since."""
        raised = self._state.raised
        return raised.hang or raised.ended or raised.only_other_output or self.launches.loop.reported

    @property
    def hang_limits(self) -> HangLimits:
        """When silence from now on would raise an alarm, and when it would restart the job, if ever."""
        return alarms.hang_limits(self._state, self._settings, restart_on_silence=self._restart_on_silence)

    @property
    def is_slow(self) -> bool:
        """A straggler alarm stands, and the latest steps were slow too."""
        return self._state.speed.series.is_still_slow(self._settings.straggler.drop)

    @property
    def launches(self) -> Launches:
        return self._state.launches

    def idle_seconds(self, now: float) -> float:
        return max(0, now - self._state.silence.since)

    @property
    def silent_since(self) -> float:
        return self._state.silence.since

    @property
    def is_training(self) -> bool:
        return self._state.phase(self._settings) is TrainingPhase.TRAINING

    @property
    def has_fatal_error(self) -> bool:
        return self._state.errors.fatal_at is not None

    @property
    def error_may_be_quoted(self) -> bool:
        """No traceback, rank or exit came with the errors, and they read as exceptions or output went on."""
        errors, launch = self._state.errors, self._state.launches.current
        lines = [split_prefix(line.text) for line in errors.evidence]
        if (
            launch.slurm_lines
            or b"Traceback" in launch.output
            or any(line.rank is not None for line in lines)
        ):
            return False
        return bool(errors.ordinary_lines) or all(is_raised(line.text) for line in lines)

    def is_overdue(self, now: float, least: float) -> bool:
        """It has hung, or short of that alarm, a step is later than any pause that is normal for it."""
        state, idle = self._state, self.idle_seconds(now)
        if state.raised.hang:
            return True
        if idle < least or not self.is_training:
            return False
        longest = state.silence.longest_pause(state.baseline, state.tracker.last_step)
        # Until it has been through a checkpoint cycle, its longest pause says little.
        unsure = 0 if state.baseline.cycle_seen else PAUSES_TO_ALARM * state.baseline.usual
        return idle > max(unsure, 1.5 * longest)

    def raise_hang(self, now: float) -> Anomaly:
        """Raise the alarm before its limit, on evidence from outside the log. Progress ends it as usual."""
        state, idle = self._state, self.idle_seconds(now)
        state.raised.hang, step = True, state.tracker.step
        summary = f"No progress for {duration(idle)}{alarms.at_step(state)}"
        return Anomaly(AnomalyKind.HANG, now, summary, False, idle, step, tuple(state.errors.evidence), "now")

    @property
    def stalled_here_before(self) -> bool:
        """An earlier silence at this very step was taken for a hang."""
        return self._state.baseline.limit_factor(self._state.tracker.last_step) > 1

    def note_stall(self) -> None:
        """This silence is taken for a hang, with no fault to explain it."""
        self._state.note_stall()

    def quiet(self, now: float) -> bool:
        """Unusually silent for this job, though it may be far from an alarm."""
        state, idle = self._state, self.idle_seconds(now)
        if idle < _MIN_QUIET:
            return False
        usual = state.baseline.usual or state.silence.guess
        return idle > 1.5 * (max(usual, state.baseline.longest_save) if state.tracker.saving else usual)

    def next_output_in(self, now: float) -> float:
        state = self._state
        if self.has_errors or state.phase(self._settings) is not TrainingPhase.TRAINING:
            return 0
        # Early on purpose: a reader that always came late would never see the job speed up.
        return max(0, 0.8 * min(state.baseline.recent, default=0) - self.idle_seconds(now))

    def baseline(self) -> dict[str, Any]:
        """What the next attempt's monitor should know, as JSON."""
        return asdict(self._state.baseline)

    def dump(self) -> dict[str, Any]:
        """The whole state, as JSON of a few kilobytes."""
        state: dict[str, Any] = _STATE.dump_python([self._state], mode="json", by_alias=True)[0]
        return state

    def restore(self, state: dict[str, Any]) -> None:
        """Carry on from a `dump`. Raises `ValueError` unless all of it can be read."""
        [self._state] = _STATE.validate_python([state])

    def start_from(self, attempt: Attempt, raised: Raised, now: float) -> None:
        """Begin in the middle of an attempt, of which only its record and the standing alarms are known."""
        progress = attempt.progress
        self._state.tracker = Tracker(
            first_step=progress.first_step,
            last_step=progress.last_step,
            expects_steps=progress.last_step != progress.first_step,
            missed_start=progress.first_step is None,
            loaded_checkpoint=progress.loaded_checkpoint,
            loaded_step=progress.loaded_step,
            checkpoints_saved=progress.checkpoints_saved,
            last_checkpoint_step=progress.last_checkpoint_step,
        )
        self._state.saves = SaveTimer(list(attempt.save_seconds), list(attempt.save_blocked_seconds))
        self.restart_silence(now)
        self._state.raised, self.launches.current.number = raised, attempt.launch

    def _slowdown(self, now: float, checkpoints_before: int) -> list[Anomaly]:
        if not self._settings.straggler.enabled:
            return []
        just_saved = self._state.tracker.checkpoints_saved > checkpoints_before
        return alarms.slowdown(self._state, now, just_saved=just_saved)
