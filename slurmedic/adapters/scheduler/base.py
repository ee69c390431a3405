"""What is the same however Slurm is reached."""

import asyncio
import contextlib
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from slurmedic.adapters.scheduler import notation, owner, sacct
from slurmedic.adapters.scheduler.failures import with_retries
from slurmedic.adapters.scheduler.logpaths import NODE_NAME_SINCE
from slurmedic.adapters.scheduler.notation import Release
from slurmedic.adapters.scheduler.protocol import Origin, SchedulerError, SchedulerRefused
from slurmedic.adapters.scheduler.records import Record, assemble, job_id_of, select
from slurmedic.adapters.scheduler.steps import highest_status, steps_of
from slurmedic.config.scheduler import SchedulerSettings
from slurmedic.model import Dependency, Job, JobStep

MAX_IDS = 5000  # More would not fit in one argument.
MAX_HET_WAIT = 5


@dataclass(frozen=True)
class PendingJobUpdate:
    """An update to a pending job, in Slurm's notation. None leaves a field alone."""

    excluded: str | None = None
    start_in: int | None = None
    dependency: str | None = None


class SlurmScheduler(ABC):
    def __init__(self, settings: SchedulerSettings) -> None:
        self._timeout = settings.timeout
        self._known_hostnames: dict[str, str] = {}
        self._user_names: dict[str, str] = {}

    @abstractmethod
    async def _release(self) -> Release: ...

    @abstractmethod
    async def _records_of(self, users: Sequence[str]) -> list[Record]: ...

    @abstractmethod
    async def _records_by_id(self, job_ids: Sequence[str]) -> list[Record]:
        """The records of these jobs, and perhaps of others."""

    @abstractmethod
    async def _hostnames(self) -> dict[str, str]:
        """The host name of each node."""

    @abstractmethod
    async def _addresses(self) -> dict[str, str]:
        """The name or number by which Slurm reaches each node."""

    @abstractmethod
    async def _change(self, address: str, change: PendingJobUpdate) -> None: ...

    async def jobs(self, users: Sequence[str]) -> list[Job]:
        return await self._assemble(await with_retries(lambda: self._records_of(users)))

    async def jobs_by_id(self, job_ids: Sequence[str]) -> list[Job]:
        if not (wanted := list(filter(notation.is_address, dict.fromkeys(job_ids)))):
            return []
        few = len(wanted) <= MAX_IDS
        records = await with_retries(lambda: self._records_by_id(wanted) if few else self._records_of(()))
        return await self._assemble(select(records, wanted))

    async def accounted_end(self, job: Job) -> Job | None:
        return await sacct.accounted_end(job, self._timeout)

    async def steps(self, job: Job) -> list[JobStep]:
        return await steps_of(job, self._timeout)

    async def origins(self, job_ids: Sequence[str]) -> dict[str, Origin]:
        records = select(await with_retries(lambda: self._records_by_id(job_ids)), job_ids)
        hostnames, addresses = await self._hostnames(), await self._addresses()
        on_machine: dict[str, set[str]] = {}
        for node, hostname in hostnames.items():
            for name in filter(None, (node, hostname, addresses.get(node))):
                on_machine.setdefault(_machine(name), set()).add(node)
        return {
            job_id_of(record): Origin(
                frozenset(on_machine.get(_machine(record["AllocNodes"]), ())),
                f"{record['AllocNodes']}:{record['AllocSID']}" if notation.count(record["AllocSID"]) else "",
            )
            for record in records
        }

    async def highest_step_status(self, job: Job) -> int | None:
        return await highest_status(job, self._timeout)

    async def update(
        self, address: str, *, exclude_nodes: Sequence[str] | None = None, start_in: float | None = None
    ) -> None:
        change = PendingJobUpdate(
            excluded=None if exclude_nodes is None else notation.fold_hosts(exclude_nodes),
            start_in=None if start_in is None else notation.whole_seconds(start_in),
        )
        if change == PendingJobUpdate():
            return
        await self._change(notation.address(address), change)
        if "+" in address and change.start_in and change.start_in <= MAX_HET_WAIT:
            # Only backfill starts a heterogeneous job, and on a quiet cluster it runs only after a change.
            # One that came before the start time is spent, so make another once that time has come.
            await asyncio.sleep(change.start_in)
            with contextlib.suppress(SchedulerError):
                await self._change(address, PendingJobUpdate(start_in=0))

    async def set_dependencies(self, job: Job, dependencies: Sequence[Dependency]) -> None:
        text = notation.format_dependencies(dependencies, job.any_dependency)
        await self._change(notation.address(job.job_id), PendingJobUpdate(dependency=text))

    async def submit(self, like: Job, script: str, exclude_nodes: Sequence[str]) -> str:
        return await owner.submit(like, script, exclude_nodes, self._timeout)

    async def run_on_nodes(self, job: Job, command: Sequence[str], timeout: float) -> str:
        return await owner.run_on_nodes(job, command, timeout)

    async def _numbers(self, address: str) -> list[int]:
        """The numbers of exactly this job, task or component, for interfaces that take no address.

        Empty for a task that has never started, and so shares its number with others.
        """
        family = await self._records_by_id([notation.address(address)])
        meant = [address in (record["JobArrayID"], job_id_of(record)) for record in family]
        numbers = [record["JobID"] for record in itertools.compress(family, meant)]
        if not numbers:
            raise SchedulerRefused(f"Slurm knows no job {address}")
        shared = sum(record["JobID"] in numbers for record in family) > len(numbers)
        return [] if shared else list(map(int, numbers))

    async def _assemble(self, records: Sequence[Record]) -> list[Job]:
        release = await self._release()
        if release < NODE_NAME_SINCE:
            hosts = {r["BatchHost"] for r in records if re.search(r"%\d*N", r["StdOut"] + r["StdErr"])}
            if unknown := set(filter(notation.present, hosts)) - self._known_hostnames.keys():
                self._known_hostnames |= {name: name for name in unknown} | await self._hostnames()
        return await asyncio.to_thread(assemble, records, release, self._known_hostnames)


def _machine(name: str) -> str:
    """Slurm names a submit host by looking up its address, with or without the domain."""
    if name.startswith("127."):
        return "localhost"
    return name if name.replace(".", "").isdecimal() else name.partition(".")[0]
