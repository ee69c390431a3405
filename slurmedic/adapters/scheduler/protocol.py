"""What the controller needs from a scheduler. Every call has a time-out; only reads are retried."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from slurmedic.errors import SlurmedicError
from slurmedic.model import Cluster, Dependency, Job, JobStep, Node


class SchedulerError(SlurmedicError):
    pass


class SchedulerUnavailable(SchedulerError):
    """No answer came. A read can be tried again; a change may or may not have been made."""


class SchedulerRefused(SchedulerError):
    """The scheduler said no and changed nothing. Asking again will not help."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a job was submitted."""

    nodes: frozenset[str] = frozenset()
    """The cluster's nodes on that machine. None for a login node."""
    session: str = ""
    """The same for all that one shell or script submits. Empty where it is not shown."""


class SchedulerReader(Protocol):
    async def cluster(self) -> Cluster: ...

    async def jobs(self, users: Sequence[str]) -> list[Job]:
        """Every job of these users (of everyone, if empty), ended ones included."""

    async def jobs_by_id(self, job_ids: Sequence[str]) -> list[Job]:
        """Those of these jobs that are still known. An array's id gives all its tasks."""

    async def nodes(self) -> list[Node]: ...

    async def array_throttle(self, job: Job) -> int | None:
        """How many tasks of this job's array may run at once, if that is limited."""

    async def batch_script(self, job: Job) -> str | None:
        """The job's script, or None where it cannot be had."""

    async def accounted_end(self, job: Job) -> Job | None:
        """How a job that has left the queue ended, or None where no accounting tells."""

    async def close(self) -> None: ...


class StepLister(Protocol):
    """Optional. Without it, a side step's failure cannot be told from the training's."""

    async def steps(self, job: Job) -> list[JobStep]:
        """The steps that a running job has started and that have not ended. Probes are left out."""


class OriginLister(Protocol):
    """Optional. Without it, no job is known to have been submitted by another's script."""

    async def origins(self, job_ids: Sequence[str]) -> dict[str, Origin]: ...


class StepStatusReader(Protocol):
    """Optional. Without it, errors that a script prints from another log may pass for its training's."""

    async def highest_step_status(self, job: Job) -> int | None:
        """As `wait` gives it: an exit code times 256, or a signal. None if it is not known."""


class SchedulerWriter(Protocol):
    """Only the actuator holds one. A call that returns proves nothing: read the job back."""

    async def requeue(self, job: Job) -> None:
        """Requeue the job. If `job` had not ended, do nothing should it have ended since."""

    async def update(
        self, address: str, *, exclude_nodes: Sequence[str] | None = None, start_in: float | None = None
    ) -> None:
        """On a pending job or component, replace the excluded nodes and move the earliest start."""

    async def set_dependencies(self, job: Job, dependencies: Sequence[Dependency]) -> None: ...

    async def release(self, job: Job) -> None: ...

    async def cancel(self, job: Job) -> None: ...

    async def submit(self, like: Job, script: str, exclude_nodes: Sequence[str]) -> str:
        """Submit `script` as the owner of `like`, with the same request. Returns the new id."""

    async def run_on_nodes(self, job: Job, command: Sequence[str], timeout: float) -> str:
        """Run `command` once on each of the job's nodes, as its owner. Returns standard output."""


class Scheduler(SchedulerReader, SchedulerWriter, Protocol):
    pass
