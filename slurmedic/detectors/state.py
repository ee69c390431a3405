"""All that is known of one attempt, and how each sign of life changes it."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from slurmedic.config.detectors import DetectorSettings
from slurmedic.detectors.baseline import TimingBaseline
from slurmedic.detectors.errors import UnresolvedErrors
from slurmedic.detectors.launches import Launches, LaunchLog
from slurmedic.detectors.other_output import NonProgressOutput
from slurmedic.detectors.retry_loop import RetryLoop
from slurmedic.detectors.sampler import SampledLine
from slurmedic.detectors.saves import Pause, SaveTimer
from slurmedic.detectors.side_output import SideOutput
from slurmedic.detectors.silence import MIN_DIRECTORY_SAVES, PAUSES_TO_ALARM, Silence, TrainingPhase
from slurmedic.detectors.straggler import Speed
from slurmedic.progress import Movement, ProgressEvent, ProgressReading, Tracker
from slurmedic.progress.loss import LossStreak
from slurmedic.progress.reading import START_EVENTS
from slurmedic.signatures import Severity

_SAVE_EVENTS = (ProgressEvent.SAVING, ProgressEvent.SAVED, ProgressEvent.SCHEDULED)
_WORK_EVENTS = (ProgressEvent.STEP, ProgressEvent.EVALUATING, ProgressEvent.BUSY)


def _is_proof_of_work(reading: ProgressReading) -> bool:
    """Loosely worded activity may be an error's own message."""
    return reading.event is not ProgressEvent.FINISHED and (reading.step is not None or not reading.tentative)


def _may_be_a_side_process(reading: ProgressReading) -> bool:
    """A loosely worded line with no end in sight, unlike a framework's own, a bar or `3/80`."""
    loose = reading.tentative and not (reading.bar or reading.rounded)
    return loose and reading.event in _WORK_EVENTS and reading.total is None


@dataclass(slots=True)
class Raised:
    """The anomalies of the episodes that are still going on."""

    hang: bool = False
    ended: bool = False
    """An actionable crash or hang."""
    straggler: bool = False
    straggler_at_checkpoint: bool = False
    only_other_output: bool = False


@dataclass(slots=True)
class _Arrival:
    """What the lines that came together amount to."""

    phase: TrainingPhase
    checkpoints_before: int
    timed: bool
    step_before: int | None
    first_sign: ProgressEvent | None = None
    steps: int = 0
    first_step: int = 0
    output: bool = False
    work: bool = False
    """There is a sign of life that no side process could have given."""
    began_save: bool = False
    said_saved: bool = False


@dataclass(slots=True)
class DetectorState:
    """It is stored. A new field needs a default, and a renamed one its stored name as an alias."""

    silence: Silence
    baseline: Annotated[TimingBaseline, Field(alias="rhythm")] = field(default_factory=TimingBaseline)
    tracker: Tracker = field(default_factory=Tracker)
    errors: Annotated[UnresolvedErrors, Field(alias="trouble")] = field(default_factory=UnresolvedErrors)
    other_output: Annotated[NonProgressOutput, Field(alias="asides")] = field(
        default_factory=NonProgressOutput
    )
    speed: Speed = field(default_factory=Speed)
    loss: LossStreak = field(default_factory=LossStreak)
    raised: Raised = field(default_factory=Raised)
    launches: Launches = field(default_factory=Launches)
    fed_at: float = 0
    folder_changed_at: float | None = None
    """Set until the checkpoint directory settles."""
    checkpoints_before_folder: int = 0
    side_output: SideOutput = field(default_factory=SideOutput)
    printed_other_run: bool = False
    """The log began with another run's lines."""
    saves: SaveTimer = field(default_factory=SaveTimer)

    def phase(self, settings: DetectorSettings) -> TrainingPhase:
        phase = self.silence.phase(self.tracker, settings.hang)
        return (
            TrainingPhase.STARTUP if phase is TrainingPhase.OUTPUT and self.baseline.counts_steps else phase
        )

    @property
    def shows_progress(self) -> bool:
        """Its silence means something, which that of a job known only by its output does not."""
        tracker, silence = self.tracker, self.silence
        leader = tracker.counters.leader
        return (
            silence.heartbeat_at is not None
            or (tracker.counting and leader is not None and leader.rises > 0)
            or tracker.expects_steps
            or self.baseline.counts_steps
            or silence.folder_saves >= MIN_DIRECTORY_SAVES
        )

    def read(
        self, lines: list[SampledLine], now: float, settings: DetectorSettings, *, grew: bool, timed: bool
    ) -> None:
        tracker = self.tracker
        arrival = _Arrival(self.phase(settings), tracker.checkpoints_saved, timed, tracker.last_step)
        arrival.output = grew and not lines and self._output_counts(arrival.phase)
        for line in lines:
            for reading in line.readings:
                if line.severity is None or not reading.tentative:
                    self._take(reading, line.shape, now, arrival, settings)
            self._take_line(line, now, arrival)
        if arrival.first_sign is not None:
            self._time_save(arrival, now)
            self._learn(arrival, now, settings, timed=timed)
            self.note_activity(now, work=arrival.work)
        elif arrival.output and (self.errors.fatal_at is None or self.errors.relaunched):
            self._take_output(now, timed=timed)
        if self.errors.relaunched and (arrival.output or arrival.first_sign) and not self.shows_progress:
            self.errors.note_output()

    def _take_line(self, line: SampledLine, now: float, arrival: _Arrival) -> None:
        """What a line is besides progress: an error, a launcher's word or plain output."""
        if line.severity is Severity.FATAL and self.launches.confirm_recount(now):
            self._begin_stage()
        if line.context:
            self.launches.note_output(line.context)
        if line.severity is Severity.RELAUNCH:
            self.launches.note_announcement(now)
            self._begin_again(now)
        elif line.severity is not None:
            if fatal := line.severity is Severity.FATAL:
                self.launches.note_fatal(line.raw, now, restarted=self.errors.relaunched)
            self.errors.note(line, now)
            self.launches.note_error(line.context, self.errors.evidence, now, fatal=fatal)
            self.tracker.require_save_confirmation()
        elif not line.readings and not line.is_gpu_status:
            self._take_text(line, now, arrival)

    def inherit(self, lines: list[SampledLine]) -> None:
        """Lines that may be an earlier attempt's show how far the job got, and nothing about this one."""
        tracker = self.tracker
        before = tracker.checkpoints_saved, tracker.loaded_checkpoint, tracker.loaded_step
        for line in lines:
            for reading in line.readings:
                tracker.add(reading)
        tracker.checkpoints_saved, tracker.loaded_checkpoint, tracker.loaded_step = before
        tracker.missed_start |= tracker.last_step is not None
        tracker.finished = tracker.saving = False
        tracker.require_save_confirmation()

    def beat(self, now: float) -> None:
        silence = self.silence
        if silence.heartbeat_at is not None and not self.tracker.saving:
            self._learn_pause(now - (silence.since if self.tracker.certain else silence.heartbeat_at))
        self.other_output.stepped(on_time=not self._is_overdue(now))
        silence.heartbeat_at = now
        silence.beats += 1
        if not self.tracker.counting:
            self.launches.loop.note_progress(now)
        self.errors.clear()
        self.note_activity(now)

    def directory_changed(self, now: float) -> None:
        if self.folder_changed_at is None:
            self.errors.note_directory_save()
            self.checkpoints_before_folder = self.tracker.checkpoints_saved
            if self.saves.began_at is None and not self.tracker.reports_saved:
                self.saves.begin(now)
            if not self.silence.is_certain(self.tracker):
                self.baseline.learn_pause(now - self.silence.folder_saved_at)
        self.folder_changed_at = now
        self.note_activity(now)

    def directory_settled(self) -> None:
        self.silence.folder_saves += 1
        self.launches.loop.note_progress(self.folder_changed_at or 0)
        self.silence.folder_saved_at, self.folder_changed_at = self.folder_changed_at or 0, None
        # A log that reports its saves knows better when one has ended.
        if self.tracker.checkpoints_saved == self.checkpoints_before_folder and not self.tracker.saving:
            self.tracker.end_save()
            self.saves.end(self.silence.folder_saved_at)
        self.baseline.cycle_seen |= self.silence.beats > 1

    def note_activity(self, now: float, *, work: bool = True) -> None:
        silence, raised = self.silence, self.raised
        if work:
            silence.worked_at, raised.only_other_output = None, False
        elif silence.worked_at is None:
            silence.worked_at = silence.since
        silence.since = now
        raised.hang = raised.ended = False

    def note_stall(self) -> None:
        self.baseline.learn_stall(self.tracker.last_step)
        self.silence.stalls += 1

    def start_again(self, now: float, *, proven: bool) -> None:
        """Only proof ends the launch, and with it what its errors mean for the next."""
        if proven and self.errors.evidence:
            self.launches.end(now)
            self.errors.clear()
            if self.launches.loop.after_stage:
                self._begin_stage()
        self.launches.starting = True
        self._begin_again(now)

    def begin_launch(self, number: int, now: float) -> None:
        """slurmedic itself has ended a launch. Nothing that it printed says anything about the next."""
        self.launches = Launches(
            LaunchLog(number, watched=True), starting=True, loop=RetryLoop(progress_at=now)
        )
        self.errors.clear()
        self.raised, self.speed, self.loss = Raised(), Speed(), LossStreak()
        self.silence.stalls = 0
        self._begin_again(now)

    def dismiss_errors(self) -> None:
        """They were not training's. Silence goes on counting."""
        self.errors.clear()
        self.launches.forget_errors()
        self.launches.loop.forget_failures()
        self.raised.ended = False

    def disown_first_launch(self) -> None:
        """Its steps, checkpoints and errors were another run's."""
        tracker, launches, self.printed_other_run = self.tracker, self.launches, True
        printed_step = launches.oldest.last_step
        if not launches.ended:
            self.dismiss_errors()
            self.raised.hang = False
        launches.drop_first()
        stepped = [each for each in (*launches.ended, launches.current) if each.last_step is not None]
        if not stepped:
            self.tracker, self.silence.beats = Tracker(expects_steps=tracker.expects_steps), 0
            return
        tracker.first_step = (stepped[0].resumed_from or 0) + 1
        if (tracker.last_checkpoint_step or 0) > (stepped[-1].last_step or 0) and printed_step is not None:
            tracker.last_checkpoint_step, tracker.checkpoints_saved = None, 0

    def _begin_again(self, now: float) -> None:
        self.errors.relaunched = bool(self.errors.evidence)
        self.silence.beats = self.silence.arrivals = 0
        self.tracker.saving = self.tracker.finished = False
        self.saves.forget()
        self.note_activity(now)

    def _take(
        self, reading: ProgressReading, shape: int, now: float, arrival: _Arrival, settings: DetectorSettings
    ) -> None:
        tracker = self.tracker
        step_before, was_certain, followed = tracker.last_step, tracker.certain, tracker.counters.leading
        was_saving, movement = tracker.saving, tracker.add(reading)
        arrival.began_save |= tracker.saving and not was_saving
        arrival.said_saved |= reading.event is ProgressEvent.SAVED
        replaced = not was_certain and followed != tracker.counters.leading
        if replaced and (tracker.certain or tracker.position is not None):
            self.launches.forget_steps()
        self._follow_launch(reading, movement, now)
        if movement is Movement.ADVANCE and (step := tracker.last_step) is not None:
            if tracker.certain and not was_certain:
                self.silence.beats, arrival.steps, arrival.phase, self.speed = (
                    0,
                    0,
                    TrainingPhase.STARTUP,
                    Speed(),
                )
            elif step_before is not None and step > step_before:
                self.silence.stride = step - step_before
            elif step < (step_before or 0) and not tracker.within_epoch:
                self.errors.background.clear()  # What came before a new count may be a trial's heading.
            arrival.first_step = arrival.first_step if arrival.steps else step
            arrival.steps += 1
            if self.errors.evidence or self.launches.failed_at is not None:
                goes_on = not tracker.finished and step > (step_before or 0)
                self.errors.note_step(now, unfinished_bar=reading.bar and goes_on)
                self.launches.note_steps_since_error(self.errors.steps, now)
            self.silence.beats += 1
            if self.other_output.shapes or self.other_output.texts:
                self.other_output.stepped(on_time=arrival.timed and not self._is_overdue(now))
        if tracker.last_step is not None and tracker.is_about_training(reading):
            self.speed.read(tracker.last_step, reading, settings.straggler)
            if reading.loss is not None:
                self.loss.read(tracker.last_step, reading.loss)
        if movement:
            self._weigh(reading, movement, shape, now, arrival)

    def _weigh(
        self, reading: ProgressReading, movement: Movement, shape: int, now: float, arrival: _Arrival
    ) -> None:
        """Take a sign of life for what it is worth: training's, perhaps a side process's, or surely one's."""
        tracker = self.tracker
        if movement is Movement.ADVANCE:
            awaited = not tracker.certain and (tracker.expects_steps or self.baseline.counts_steps)
            arrival.work |= not (awaited and _may_be_a_side_process(reading))
        elif not _may_be_a_side_process(reading):
            arrival.work = True
        elif self._is_side_output(shape, now, arrival):
            return
        self._take_sign(reading, movement, arrival)

    def _is_side_output(self, shape: int, now: float, arrival: _Arrival) -> bool:
        idle = self.silence.without_work(now) if arrival.phase is TrainingPhase.TRAINING else 0
        if (hidden := self.side_output.note(shape, now, self.tracker.last_step, idle)) is None:
            return False
        self.baseline.longest_today = max(self.baseline.longest_today, hidden)
        return True

    def _follow_launch(self, reading: ProgressReading, movement: Movement, now: float) -> None:
        tracker, launches, before = self.tracker, self.launches, self.launches.current
        if reading.event in START_EVENTS or reading.event is ProgressEvent.FINISHED:
            launches.note_event(reading, now)
        elif reading.event is ProgressEvent.STEP and reading.step and tracker.is_about_training(reading):
            # A count within an epoch begins at 1 after a right resume too.
            loaded_a_step = bool(launches.loaded_step) or (launches.loaded and tracker.within_epoch)
            of_all = reading.epoch is None and not tracker.within_epoch
            if of_all or launches.fatal:
                last_of_all = of_all and reading.step == reading.total
                launches.note_step(
                    reading.step, now, last_of_all=last_of_all, restarted=self.errors.relaunched
                )
            elif movement is Movement.ADVANCE:  # A count within an epoch falls without a restart.
                launches.note_progress(reading.step, now)
                launches.current.completed = tracker.finished
            current = launches.current
            current.total = reading.total
            if self.errors.relaunched and launches.failed_at is None:
                self.errors.clear()  # a new launch's first step, although it lies below the last one's
            if launches.unfinished.failed and current.resumed_from is not None:
                launches.unfinished.note_first_step(
                    current.resumed_from,
                    reading.total,
                    tracker.last_checkpoint_step,
                    loaded_a_step=loaded_a_step,
                )
        if reading.event is ProgressEvent.STEP and (
            movement is Movement.ADVANCE
            or (not launches.current.point and tracker.is_about_training(reading))
        ):
            launches.current.point = tracker.point_at(reading.step, reading.position)
        if launches.current is not before:
            self.speed.bar_step = None
            self.note_activity(now)
            if before.finished:
                self._begin_stage()

    def _begin_stage(self) -> None:
        """What the last stage saved, printed and achieved says nothing about this one."""
        tracker = self.tracker
        if (tracker.last_checkpoint_step or 0) > (self.launches.current.last_step or 0):
            tracker.last_checkpoint_step = None
        tracker.finished, bar = False, tracker.counters.leader
        # The same bar drawn again is more likely the next epoch, at the same speed, unless it counted epochs.
        again = (
            bar and bar.bar and bar.rises > bar.position and (bar.per_epoch or not tracker.counters.epochs)
        )
        if not again:
            self.speed = Speed()
        self.errors.background.clear()

    def _take_sign(self, reading: ProgressReading, movement: Movement, arrival: _Arrival) -> None:
        arrival.first_sign = arrival.first_sign or reading.event
        if movement is not Movement.ADVANCE and reading.event is not ProgressEvent.METRICS:
            self.speed.timed_from = None
        if reading.event in START_EVENTS and self.errors.evidence:
            self._begin_again(self.silence.since)
            arrival.phase = TrainingPhase.STARTUP
        elif reading.event in _SAVE_EVENTS:
            self.errors.saving_after = self.errors.fatal_at is not None
        elif self.errors.evidence and movement is not Movement.ADVANCE and _is_proof_of_work(reading):
            self.errors.clear()
            self.errors.cleared_by_counter = reading.event is ProgressEvent.STEP and reading.tentative
            if reading.event is ProgressEvent.EVALUATING and arrival.phase is TrainingPhase.TRAINING:
                self.launches.loop.forget_failures()

    def _take_text(self, line: SampledLine, now: float, arrival: _Arrival) -> None:
        errors = self.errors
        if errors.evidence and not errors.relaunched and errors.shows_new_start(line, now):
            if not self.shows_progress or (
                errors.fatal_at is None and arrival.phase is TrainingPhase.STARTUP
            ):
                errors.clear()
            elif errors.fatal_at is not None:
                self._begin_again(now)
                arrival.phase = TrainingPhase.STARTUP
        if arrival.phase is TrainingPhase.TRAINING and not errors.evidence:
            errors.note_background(line)
        if self._output_counts(arrival.phase):
            arrival.output = arrival.output or line.is_output
        else:
            self.other_output.note(line, now, overdue=self._is_overdue(now), has_errors=bool(errors.evidence))

    def _is_overdue(self, now: float) -> bool:
        return now - self.silence.since > PAUSES_TO_ALARM * (self.baseline.usual or self.silence.guess)

    def _output_counts(self, phase: TrainingPhase) -> bool:
        return phase not in (TrainingPhase.TRAINING, TrainingPhase.SAVING) or not self.silence.is_certain(
            self.tracker
        )

    def _take_output(self, now: float, *, timed: bool) -> None:
        silence = self.silence
        if not self.shows_progress:
            self.tracker.assume_save_finished()
        if timed and silence.arrivals:
            silence.longest_between_output = max(silence.longest_between_output, now - silence.since)
        silence.arrivals += 1
        self.note_activity(now, work=not self.shows_progress)

    def _time_save(self, arrival: _Arrival, now: float) -> None:
        """A save whose start or end has no line of its own lies between the signs of life around it."""
        saves, tracker, since = self.saves, self.tracker, self.silence.since
        after_backlog, saves.after_backlog = saves.after_backlog, not arrival.timed
        # Several steps of unknown length may have taken all the time since the last read.
        if not arrival.timed or after_backlog or (arrival.steps > 1 and not self.baseline.usual):
            saves.forget()
            if arrival.timed and arrival.began_save and tracker.saving:
                saves.begin(now)
            return
        step_seconds = (self.baseline.usual or self.silence.guess) if arrival.steps else 0
        if tracker.checkpoints_saved > arrival.checkpoints_before:
            whole_save = saves.began_at is None or (arrival.began_save and not tracker.saving)
            if whole_save and arrival.phase is TrainingPhase.TRAINING:
                saves.begin(min(since + step_seconds, now))
                saves.end(now)
            elif arrival.said_saved and arrival.first_sign is not ProgressEvent.SAVED:
                saves.end(now)
            else:
                saves.end(now - step_seconds)
        elif arrival.steps and arrival.phase in (TrainingPhase.TRAINING, TrainingPhase.SAVING):
            saves.note_step(now - step_seconds)
            saves.note_pause(Pause(now - since - step_seconds, arrival.step_before or 0, arrival.first_step))
        if arrival.began_save and (tracker.saving or tracker.checkpoints_saved == arrival.checkpoints_before):
            saves.begin(now)

    def _learn(self, arrival: _Arrival, now: float, settings: DetectorSettings, *, timed: bool) -> None:
        tracker, baseline, pause = self.tracker, self.baseline, now - self.silence.since
        saved = tracker.checkpoints_saved > arrival.checkpoints_before
        if saved and tracker.last_step is not None:
            baseline.learn_checkpoint(tracker.last_checkpoint_step)
        if saved:
            self.launches.loop.note_progress(now)
        if arrival.work and (arrival.phase is TrainingPhase.TRAINING or self.raised.only_other_output):
            hidden = 0 if self.silence.worked_at is None else self.silence.without_work(now)
            baseline.longest_other_work = max(baseline.longest_other_work, hidden)
        if arrival.steps:
            # What comes in a single read may have been printed at exit, by a job that is otherwise silent.
            baseline.counts_steps |= tracker.certain and arrival.steps < self.silence.beats
            self._learn_steps(arrival, now, settings, timed=timed)
        if not timed:
            return
        if arrival.phase is TrainingPhase.SAVING:
            baseline.longest_save = max(baseline.longest_save, pause)
        elif arrival.phase is TrainingPhase.TRAINING and saved and arrival.first_sign in _SAVE_EVENTS:
            baseline.longest_silent_save = max(baseline.longest_silent_save, pause)
        elif arrival.phase is TrainingPhase.TRAINING or 0 < arrival.steps < self.silence.beats:
            self._learn_pause(pause)
        elif arrival.first_sign is ProgressEvent.EVALUATING and not tracker.certain:
            # A job that prints only between epochs has just shown how long one takes.
            self.silence.longest_between_output = max(self.silence.longest_between_output, pause)
            if tracker.counters.known:
                self.silence.expect(self.silence.longest_between_output)

    def _learn_steps(self, arrival: _Arrival, now: float, settings: DetectorSettings, *, timed: bool) -> None:
        tracker, silence, step = self.tracker, self.silence, self.tracker.last_step or 0
        if not timed:
            self.speed.timed_from = None
            silence.expect((tracker.step_seconds or 0) * silence.stride)
            return
        if tracker.position is None or tracker.certain:  # A solver's time advances unevenly.
            self.speed.arrived(step, now, settings.straggler)
        if arrival.steps == silence.beats:
            # The first steps took no longer than the wait for them, nor than they say they did. If
            # several came at once the output may be buffered, and the next ones will take as long.
            waited = now - silence.since
            begun = arrival.first_step - silence.stride if arrival.steps > 1 else tracker.loaded_step or 0
            reported = max(1, step - begun) * (tracker.step_seconds or waited)
            silence.expect(min(waited, reported), lasting=arrival.steps > 1)

    def _learn_pause(self, seconds: float) -> None:
        silence = self.silence
        if not seconds:
            return
        silence.pauses += 1
        if silence.pauses == 1:
            # The first pause often holds a compilation, so it must not set the limit for good.
            silence.expect(max(seconds, silence.guess if silence.guess_until > 1 else 0))
        else:
            self.baseline.learn_pause(seconds, alarming=self.raised.hang)
