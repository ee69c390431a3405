"""How far one attempt has come, as its log tells it."""

from dataclasses import dataclass
from enum import StrEnum


class Unit(StrEnum):
    """What a job counts instead of its run's steps. Each is the word that goes before the number."""

    EPOCH = "epoch"
    TIME = "simulated time"
    WITHIN_EPOCH = "batch or sample"
    OTHER = "count"


@dataclass(frozen=True, slots=True)
class Point:
    """A place in a run that is not one of its steps."""

    unit: Unit
    value: float
    epoch: int | None = None
    """Which one the count is within, if the log says."""

    @property
    def brief(self) -> str:
        """For a table's cell."""
        return str(self if self.epoch is None else Point(Unit.EPOCH, self.epoch))

    def __str__(self) -> str:
        place = f"{self.unit} {self.value:,.12g}"
        if self.unit is not Unit.WITHIN_EPOCH:
            return place
        return f"{place} of an epoch" if self.epoch is None else f"{place} of epoch {self.epoch:,}"


def place_of(point: Point | None, step: int | None) -> str | None:
    """As in "step 18" or "epoch 3". Whatever tells a person how far a job has come says it this way."""
    return str(point) if point else None if step is None else f"step {step:,}"


@dataclass(frozen=True, slots=True)
class Progress:
    first_step: int | None = None
    last_step: int | None = None
    total_steps: int | None = None
    checkpoints_saved: int = 0
    last_checkpoint_step: int | None = None
    loaded_checkpoint: bool = False
    loaded_step: int | None = None
    saving: bool = False
    """A checkpoint save has begun and not ended."""
    step_seconds: float | None = None
    throughput: float | None = None
    loss: float | None = None
    """The latest finite loss."""
    first_position: float | None = None
    position: float | None = None
    """The epoch or the simulated time, where a job counts those and no steps."""
    within_epoch: bool = False
    """The steps are counted afresh in each epoch, so they do not say how far training has come."""
    point: Point | None = None
    """Where it is, if it has a `position` or counts `within_epoch`."""
    checkpoint_within_epoch: bool = False
    """`last_checkpoint_step` is such a count too."""
    stride: int = 1
    """How far the count last rose."""
    ran_to_total: bool = False
    """The last step printed is just short of the total, and a last save or a line shows that it got there."""

    @property
    def place(self) -> str | None:
        return place_of(self.point, self.last_step)

    @property
    def saved_step(self) -> int | None:
        """That of its last checkpoint, if it is one of the run's steps."""
        return None if self.checkpoint_within_epoch else self.last_checkpoint_step

    @property
    def reached(self) -> float | None:
        """How far the job has come, in whatever it counts."""
        return self.position if self.last_step is None else self.last_step
