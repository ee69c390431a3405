"""Tracks one attempt's steps and checkpoints from its progress readings."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

from slurmedic.model.progress import Point, Progress, Unit, place_of
from slurmedic.progress.counters import EPOCHS_FORMAT, StepCounters
from slurmedic.progress.reading import ProgressEvent, ProgressReading

MIN_RISES_TO_TRUST = 2
_UNITS = {EPOCHS_FORMAT: Unit.EPOCH, "simulation": Unit.TIME}


class Movement(IntEnum):
    NONE = 0
    ACTIVITY = 1
    """The job is at work on something else: an evaluation, a checkpoint, a download."""
    ADVANCE = 2
    """Training made a step."""


@dataclass(slots=True)
class Tracker:
    counters: StepCounters = field(default_factory=StepCounters)
    first_step: int | None = None
    last_step: int | None = None
    """Where the job counts no steps, this and the other steps here are whole epochs or units of time."""
    total_steps: int | None = None
    step_seconds: float | None = None
    throughput: float | None = None
    loss: float | None = None
    finished: bool = False
    """The last step is done."""
    expects_steps: bool = False
    """A trainer whose steps can be read has shown itself."""
    missed_start: bool = False
    loaded_checkpoint: bool = False
    loaded_step: int | None = None
    checkpoints_saved: int = 0
    last_checkpoint_step: int | None = None
    saving: bool = False
    saving_step: int | None = None
    reports_saved: bool = False
    """This job says when a save has ended, so a further step is no proof of it."""
    other_work: str = ""
    first_position: float | None = None
    position: float | None = None
    checkpoint_named_step: bool = False
    in_last_epoch: bool = False
    """Or in the one before it, since epochs may be numbered from 0."""
    within_epoch: bool = False
    """The steps are counted afresh in each epoch."""
    recounted_since_save: bool = False
    """Another epoch has begun, so a save at the last one's step is a new one."""
    stride: int = 1
    """How far the count last rose."""
    saved_final: bool = False
    """A save since the last step was called the final one."""

    @property
    def step(self) -> int | None:
        """The last step, if steps are what the job counts."""
        return self.last_step if self.position is None else None

    @property
    def point(self) -> Point | None:
        return self.point_at(self.last_step, self.position)

    @property
    def place(self) -> str | None:
        return place_of(self.point, self.last_step)

    def point_at(self, step: int | None, position: float | None) -> Point | None:
        """What these figures of the counter being followed stand for. None if that is a step of the run."""
        counters = self.counters
        if position is not None:
            return Point(_UNITS.get((counters.leading or "").partition("/")[0], Unit.OTHER), position)
        if step is None or not self.within_epoch:
            return None
        announced = int(counters.epochs.position) if counters.epochs else None
        return Point(Unit.WITHIN_EPOCH, step, (counters.leader and counters.leader.epoch) or announced)

    @property
    def progress(self) -> Progress:
        in_steps = self.position is None
        return Progress(
            first_step=self.first_step if in_steps and not self.missed_start else None,
            last_step=self.step,
            total_steps=self.total_steps if in_steps else None,
            checkpoints_saved=self.checkpoints_saved,
            last_checkpoint_step=self.last_checkpoint_step
            if in_steps or self.checkpoint_named_step
            else None,
            loaded_checkpoint=self.loaded_checkpoint,
            loaded_step=self.loaded_step,
            saving=self.saving,
            step_seconds=self.step_seconds,
            throughput=self.throughput,
            loss=self.loss,
            first_position=None if self.missed_start else self.first_position,
            position=self.position,
            within_epoch=self.within_epoch and in_steps,
            point=self.point,
            checkpoint_within_epoch=self.within_epoch and not self.checkpoint_named_step,
            stride=self.stride,
            ran_to_total=self.ran_to_total,
        )

    @property
    def ran_to_total(self) -> bool:
        """Whether a count that stops just short of its total was followed by a sign of training's end.

        Steps that are counted from 0, or printed at intervals, do not show the last one.
        """
        left = (self.total_steps or 0) - (self.step or 0)
        if not 0 < left <= self.stride or self.position is not None or self._has_epochs_left:
            return False
        saved_last = self.last_checkpoint_step == self.total_steps
        return saved_last or self.saved_final or self.finished

    @property
    def certain(self) -> bool:
        """The counter being followed is known to count training steps."""
        leader = self.counters.leader
        return leader is not None and leader.confirmed

    @property
    def counting(self) -> bool:
        """Some counter has risen often enough that its stopping means something."""
        leader = self.counters.leader
        if leader is None:
            return False
        return leader.confirmed or (leader.rises >= MIN_RISES_TO_TRUST and not leader.complete)

    def add(self, reading: ProgressReading) -> Movement:
        self.saved_final |= reading.final
        match reading.event:
            case ProgressEvent.STEP:
                return self._step(reading)
            case ProgressEvent.METRICS:
                return self._metrics(reading)
            case ProgressEvent.EVALUATING | ProgressEvent.BUSY:
                return self._other_work(reading)
            case ProgressEvent.SAVING | ProgressEvent.SCHEDULED:
                return self._begin_save(reading)
            case ProgressEvent.SAVED:
                self.reports_saved = True
                self.end_save(reading.step)
            case ProgressEvent.LOADED:
                self.loaded_checkpoint = True
                self.loaded_step = self.loaded_step if reading.step is None else reading.step
            case ProgressEvent.STARTING:
                self.expects_steps = True
            case ProgressEvent.FINISHED:
                self.finished = self.last_step is not None
                self.assume_save_finished()
        return Movement.ACTIVITY

    def is_about_training(self, reading: ProgressReading) -> bool:
        """Whether the figures of the reading just added are training's."""
        if reading.event is ProgressEvent.STEP:
            return self.counters.leading == next(reversed(self.counters.known), "")
        return reading.event is ProgressEvent.METRICS

    def require_save_confirmation(self) -> None:
        """Count the save under way only if it reports its end, since an error occurred."""
        self.saving_step = None

    def end_save(self, step: int | None = None) -> None:
        """Count a checkpoint, once however many ranks and lines report it."""
        named = step is not None and step != self.last_step
        if step is None:
            step = self.last_step if self.saving_step is None else self.saving_step
        if step is None or step != self.last_checkpoint_step or (self.recounted_since_save and not named):
            self.checkpoints_saved += 1
        self.recounted_since_save = False
        self.last_checkpoint_step, self.saving, self.saving_step = step, False, None
        self.checkpoint_named_step = step != self.last_step

    def _begin_save(self, reading: ProgressReading) -> Movement:
        step = self.last_step if reading.step is None else reading.step
        self.reports_saved |= reading.event is ProgressEvent.SCHEDULED
        if reading.step is not None and step == self.last_checkpoint_step:
            return Movement.NONE  # a slower rank's line about a save that has ended
        if self.saving and step == self.saving_step:
            return Movement.NONE
        self.saving, self.saving_step = True, step
        return Movement.ACTIVITY

    def assume_save_finished(self) -> None:
        """Count a save that only logs its start as finished, since training has continued."""
        if self.saving and not self.reports_saved and self.saving_step is not None:
            self.end_save()
        self.saving = False

    def _step(self, reading: ProgressReading) -> Movement:
        if reading.bar and not (reading.step if reading.count is None else reading.count):
            return self._other_work(reading)  # a bar is drawn before its first step
        followed, was_certain = self.counters.leading, self.certain
        moved, leads = self.counters.record(reading)
        epoch = reading.epoch if reading.position is None else reading.position
        if reading.epochs and epoch is not None:
            self.in_last_epoch = epoch + 1 >= reading.epochs
        if not leads:
            if moved and reading.format == EPOCHS_FORMAT and self._has_epochs_left:
                self.finished, self.within_epoch = False, self.within_epoch or self.finished
            return Movement.ACTIVITY if moved else Movement.NONE
        self._keep_metrics(reading)
        if not moved:
            return Movement.ACTIVITY if reading.rounded else Movement.NONE
        changed_unit = (self.position is None) != (reading.position is None)
        if self.first_step is None or changed_unit or (followed != self.counters.leading and not was_certain):
            self.first_step, self.first_position = reading.step, reading.position
        self.assume_save_finished()
        self.recounted_since_save |= self._counts_per_epoch and (reading.step or 0) < (self.last_step or 0)
        self.stride = 1 if self.last_step is None else max((reading.step or 0) - self.last_step, 1)
        self.last_step, self.position, self.saved_final = reading.step, reading.position, False
        # A bar whose label names the epoch may still span the whole run, until it is seen to start again.
        of_epoch = None if reading.bar and reading.count is None else reading.epoch
        self.total_steps = None if of_epoch else reading.total
        is_full = of_epoch is None and 0 < (reading.total or 0) <= (reading.step or 0)
        self.finished = is_full and not self._has_epochs_left
        # With its epoch beside it, a count gives the run's step. Keras names the epoch on a line before.
        self.within_epoch = (reading.count is None or reading.epoch is None) and self._counts_per_epoch
        self.other_work = ""
        return Movement.ADVANCE

    @property
    def _counts_per_epoch(self) -> bool:
        leader = self.counters.leader
        return leader is not None and leader.per_epoch

    @property
    def _has_epochs_left(self) -> bool:
        """As far as the log shows, a full count ends an epoch and not training."""
        return self._counts_per_epoch and not self.in_last_epoch

    def _metrics(self, reading: ProgressReading) -> Movement:
        self._keep_metrics(reading)
        if reading.loss is not None and self.counters.confirm_latest_bar() and (bar := self.counters.leader):
            self.first_step = self.last_step = int(bar.position)
            self.first_position = self.position = None
            self.total_steps, self.finished = bar.total, bar.complete and not self._has_epochs_left
            return Movement.ADVANCE
        # With its bar turned off, a trainer's losses are all that shows it working.
        return Movement.NONE if reading.loss is None else Movement.ACTIVITY

    def _other_work(self, reading: ProgressReading) -> Movement:
        work = f"{reading.label}/{reading.step}/{reading.total}"
        redrawn = reading.bar and work == self.other_work
        self.other_work = work
        return Movement.NONE if redrawn else Movement.ACTIVITY

    def _keep_metrics(self, reading: ProgressReading) -> None:
        self.step_seconds = reading.step_seconds or self.step_seconds
        self.throughput = reading.throughput or self.throughput
        if reading.loss is not None and math.isfinite(reading.loss):
            self.loss = reading.loss
