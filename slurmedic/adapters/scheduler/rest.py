"""Slurm through slurmrestd. What the server has no route for goes through the client programs, if present."""

import asyncio
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from slurmedic.adapters.scheduler import notation, structs
from slurmedic.adapters.scheduler.base import PendingJobUpdate, SlurmScheduler
from slurmedic.adapters.scheduler.cli import CliScheduler
from slurmedic.adapters.scheduler.failures import parsing_reply, with_retries
from slurmedic.adapters.scheduler.narrowing import MAX_NARROW_QUERIES, by_family, from_each_family
from slurmedic.adapters.scheduler.notation import Release
from slurmedic.adapters.scheduler.protocol import (
    Origin,
    SchedulerError,
    SchedulerRefused,
    SchedulerUnavailable,
)
from slurmedic.adapters.scheduler.records import Record
from slurmedic.adapters.scheduler.restclient import RestClient
from slurmedic.adapters.scheduler.site_config import cluster_from
from slurmedic.config.scheduler import SchedulerSettings
from slurmedic.model import Cluster, Job, JobStep, Node

_REQUEUE = "jobs/requeue"


class RestScheduler(SlurmScheduler):
    def __init__(self, settings: SchedulerSettings) -> None:
        super().__init__(settings)
        self._rest = RestClient(settings)
        self._cli = CliScheduler(settings)
        self._cli_cluster: Cluster | None = None
        self._name = ""
        self._version = ""

    async def cluster(self) -> Cluster:
        routes = (await with_retries(self._rest.api)).routes
        if "conf" in routes:
            config = (await with_retries(lambda: self._read("conf"))).get("slurm_conf", {})
            cluster = cluster_from(structs.settings(config))
        else:
            await with_retries(lambda: self._read("nodes" if self._name else "jobs"))
            cluster = Cluster(self._name)
        if "conf" not in routes or _REQUEUE not in routes:
            try:
                await self._cli_fallback("requeue a job", refresh=True)
                cluster = self._cli_cluster or cluster
            except SchedulerError as error:
                cluster = replace(cluster, cannot_act="" if _REQUEUE in routes else str(error))
        if not cluster.name:
            raise SchedulerUnavailable(
                f"slurmrestd {self._version} names its cluster only once that has a job"
            )
        return replace(cluster, version=self._version)

    async def nodes(self) -> list[Node]:
        nodes, reservations = [await self._list(route) for route in ("nodes", "reservations")]
        return await asyncio.to_thread(structs.nodes, nodes, reservations)

    async def array_throttle(self, job: Job) -> int | None:
        if job.array_id is None:
            return None
        answer = await with_retries(lambda: self._read(f"job/{job.array_id}"))
        return structs.array_throttle(answer.get("jobs", ()), job.array_id)

    async def batch_script(self, job: Job) -> str | None:
        try:
            return await (await self._cli_fallback("fetch a job's script")).batch_script(job)
        except SchedulerRefused:
            return None

    async def accounted_end(self, job: Job) -> Job | None:
        try:
            return await (await self._cli_fallback("read accounting")).accounted_end(job)
        except SchedulerError:
            return None

    async def steps(self, job: Job) -> list[JobStep]:
        return await (await self._cli_fallback("list a job's steps")).steps(job)

    async def origins(self, job_ids: Sequence[str]) -> dict[str, Origin]:
        """slurmrestd shows no session, and older releases no submit host."""
        try:
            return await (await self._cli_fallback("see where a job was submitted")).origins(job_ids)
        except SchedulerRefused:
            return await super().origins(job_ids)

    async def highest_step_status(self, job: Job) -> int | None:
        return await (await self._cli_fallback("tell how a job's steps ended")).highest_step_status(job)

    async def close(self) -> None:
        await self._rest.close()

    async def requeue(self, job: Job) -> None:
        if _REQUEUE in (await self._rest.api()).routes:
            body = {
                "jobs": [notation.address(job.job_id)],
                "flags": [] if job.state.ended else ["Incomplete"],
            }
            await self._rest.change("POST", _REQUEUE, body)
        else:
            await (await self._cli_fallback("requeue a job")).requeue(job)

    async def release(self, job: Job) -> None:
        if not await self._post(notation.address(job.job_id), {"hold": False}):
            await (await self._cli_fallback(_one_task(job.job_id))).release(job)

    async def cancel(self, job: Job) -> None:
        await self._rest.change("DELETE", f"job/{notation.address(job.job_id)}", ignoring="already complet")

    async def submit(self, like: Job, script: str, exclude_nodes: Sequence[str]) -> str:
        return await (await self._cli_fallback("submit as a job's owner")).submit(like, script, exclude_nodes)

    async def run_on_nodes(self, job: Job, command: Sequence[str], timeout: float) -> str:
        return await (await self._cli_fallback("run a command on nodes")).run_on_nodes(job, command, timeout)

    async def _release(self) -> Release:
        if not self._version:
            await self._read("ping")
        return notation.release(self._version)

    async def _records_of(self, users: Sequence[str]) -> list[Record]:
        return await self._records("jobs", users)  # The route has no filter.

    async def _records_by_id(self, job_ids: Sequence[str]) -> list[Record]:
        if len(families := by_family(job_ids)) > MAX_NARROW_QUERIES:
            return await self._records("jobs")
        return await from_each_family(families, lambda number, _: self._records(f"job/{number}"))

    async def _hostnames(self) -> dict[str, str]:
        nodes = await self._list("nodes")
        with parsing_reply():
            return {node["name"]: structs.text(node["hostname"]) for node in nodes}

    async def _addresses(self) -> dict[str, str]:
        nodes = await self._list("nodes")
        with parsing_reply():
            return {node["name"]: structs.text(node.get("address")) for node in nodes}

    async def _change(self, address: str, change: PendingJobUpdate) -> None:
        if not await self._post(address, await self._description(change)):
            await (await self._cli_fallback(_one_task(address)))._change(address, change)

    async def _description(self, change: PendingJobUpdate) -> dict[str, Any]:
        first_version = (await self._rest.api()).version == 38
        body: dict[str, Any] = {} if change.dependency is None else {"dependency": change.dependency}
        if change.excluded is not None:
            body |= (
                {"exclude_nodes": change.excluded} if first_version else {"excluded_nodes": [change.excluded]}
            )
        if change.start_in is not None:
            body["begin_time"] = (
                f"now+{change.start_in}" if first_version else int(time.time()) + change.start_in
            )
        return body

    async def _post(self, address: str, body: dict[str, Any]) -> bool:
        """Update a job, task or component. False, and nothing is changed, if it cannot be singled out."""
        targets: Sequence[str | int] = [quote(address)]
        if (await self._rest.api()).version >= 40:  # From this version on, the route takes only numbers.
            targets = await self._numbers(address)
        for target in targets:
            await self._rest.change("POST", f"job/{target}", body)
        return bool(targets)

    async def _cli_fallback(self, purpose: str, refresh: bool = False) -> CliScheduler:
        """The client programs, provided that they reach the same cluster as slurmrestd."""
        problem = f"slurmrestd {self._version} cannot {purpose}, and"
        if not shutil.which("scontrol"):
            raise SchedulerRefused(f"{problem} scontrol is not installed here")
        if refresh or self._cli_cluster is None:
            try:
                self._cli_cluster = await self._cli.cluster()
            except SchedulerError as error:
                raise type(error)(f"{problem} scontrol does not work here ({error})") from error
        if self._name and self._name != self._cli_cluster.name:
            raise SchedulerRefused(
                f"{problem} scontrol reaches the cluster {self._cli_cluster.name}, not {self._name}"
            )
        return self._cli

    async def _records(self, route: str, users: Sequence[str] = ()) -> list[Record]:
        answer = await self._read(route)
        if (answer or route == "jobs") and not isinstance(answer.get("jobs"), list):
            raise SchedulerUnavailable("slurmrestd's answer has no list of jobs")
        return await asyncio.to_thread(structs.job_records, answer.get("jobs", []), users, self._user_names)

    async def _list(self, route: str) -> list[structs.Struct]:
        answer = await with_retries(lambda: self._read(route))
        with parsing_reply():
            return list(answer.get(route) or ())

    async def _read(self, route: str) -> dict[str, Any]:
        answer = await self._rest.read(route)
        with parsing_reply():
            meta = answer.get("meta") or {}
            slurm = meta.get("slurm") or meta.get("Slurm") or {}
            # Slurm 22.05 names the cluster only in its jobs.
            name = slurm.get("cluster") or (answer.get("jobs") or [{}])[0].get("cluster")
            self._version = notation.readable(slurm.get("release") or self._version)
            self._name = notation.readable(name or self._name)
        return answer


def _one_task(address: str) -> str:
    return f"change {address} without changing the other pending tasks of its array"
