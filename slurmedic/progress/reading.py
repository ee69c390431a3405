"""What one line says about a job's progress."""

from dataclasses import dataclass
from enum import StrEnum


class ProgressEvent(StrEnum):
    """Each is also a key of a `[[progress]]` table. A format's patterns are tried in this order."""

    SCHEDULED = "scheduled"
    """A checkpoint is being written in the background."""
    SAVED = "saved"
    SAVING = "saving"
    LOADED = "loaded"
    FINISHED = "finished"
    STARTING = "starting"
    """A trainer that will print steps is starting up."""
    EVALUATING = "evaluating"
    BUSY = "busy"
    """Work that is not training, such as a download."""
    STEP = "step"
    METRICS = "metrics"
    """Figures for the latest step, on a line of their own."""


START_EVENTS = (ProgressEvent.STARTING, ProgressEvent.LOADED)
"""After a failure, these show that training has been launched again."""


@dataclass(slots=True)
class ProgressReading:
    event: ProgressEvent
    format: str
    priority: int = 0
    tentative: bool = False
    """The counter may count something other than training steps."""
    bar: bool = False
    label: str = ""
    """Tells apart the counters of one format."""
    step: int | None = None
    total: int | None = None
    epoch: int | None = None
    """Set where the total, and perhaps the step, is that of one epoch."""
    count: int | None = None
    """The position within the epoch, where the line shows it beside or instead of the step."""
    step_seconds: float | None = None
    averaged: bool = False
    """`step_seconds` is a mean since the epoch began, pauses included."""
    throughput: float | None = None
    loss: float | None = None
    batch: float | None = None
    position: float | None = None
    """The epoch or the simulated time, on a line that gives no step. `step` then only puts lines in order."""
    epochs: int | None = None
    """How many there are in all, on a line that counts them."""
    rounded: bool = False
    """The step has only a few digits, so it stays the same while training goes on."""
    final: bool = False
    """The save is called the final one."""
