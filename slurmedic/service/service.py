"""The service's methods. Their annotations validate outside arguments, and describe the HTTP API."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field
from sqlalchemy import Connection

from slurmedic.adapters.scheduler.protocol import SchedulerError, SchedulerReader
from slurmedic.config.base import PositiveDuration
from slurmedic.config.settings import Settings
from slurmedic.errors import SlurmedicError
from slurmedic.model import Action, Advice, AdviceStatus, Category, Job
from slurmedic.policy.protection import Site
from slurmedic.policy.reliability import JobSize
from slurmedic.service import auth, decisions, listings, queries, reporting
from slurmedic.service.attention import AttentionView, needing_attention, set_dismissed
from slurmedic.service.caller import Caller, NotFound
from slurmedic.service.node_faults import ClearedView, FaultsView, clear_faults, list_faults
from slurmedic.service.partitions import GivenAckView, PartitionsView, check_partition, known_partitions
from slurmedic.service.planning import PlanningView, for_script
from slurmedic.service.relaunching import request_relaunch
from slurmedic.service.slurm_nodes import NodeList, SlurmNodes, SlurmNodeView
from slurmedic.service.views import (
    AdviceView,
    AuditEntryView,
    Item,
    JobFields,
    NodeFields,
    PageView,
    View,
    view_of,
)
from slurmedic.store import pages
from slurmedic.store.database import Store
from slurmedic.store.free_space import space_problem
from slurmedic.store.lease import Lease
from slurmedic.store.rows import encode

JobId = Annotated[
    str,
    Field(pattern=r"^[0-9]{1,10}([_+][0-9]{1,10})?$"),
    AfterValidator(lambda given: given.partition("+")[0]),  # A heterogeneous job is watched as one.
]
Partition = Annotated[str, Field(pattern=r"^[^\s,\x00-\x1f\x7f]{1,128}$")]
NodeName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,255}$")]
SearchText = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Cursor = Annotated[str, Field(max_length=2000)]
Limit = Annotated[int, Field(gt=0, le=200)]
NodeLimit = Annotated[int, Field(gt=0, le=2000)]

Key = TypeVar("Key")

_BATCH_SIZE = 500
PAGE_SIZE = 50
WEEK = 7 * 86400.0


class Service:
    def __init__(self, settings: Settings, store: Store, lease: Lease, scheduler: SchedulerReader) -> None:
        self.settings, self.store = settings, store
        self._lease, self._scheduler, self._slurm_nodes = lease, scheduler, SlurmNodes(scheduler)

    async def _in_batches(
        self, keys: Sequence[Key], read: Callable[[Connection, Sequence[Key]], list[Item]]
    ) -> list[Item]:
        """Read views in batches, because on SQLite the controller cannot commit while anyone reads."""
        listed = []
        for start in range(0, len(keys), _BATCH_SIZE):
            listed += await self.store.read(read, keys[start : start + _BATCH_SIZE])
        return listed

    async def status(self, caller: Caller) -> queries.StatusView:
        """The mode, backends, last poll, problems, pause and standing acknowledgements."""
        holder = await asyncio.to_thread(self._lease.holder)
        controls = await self.store.read(queries.operator_controls, caller, time.time())
        # With no space the controller cannot write down that it has none.
        full = await asyncio.to_thread(space_problem, self.settings)
        return {**queries.controller_status(holder, self.settings, caller, full), **controls}

    async def _site(self, caller: Caller) -> Site:
        return queries.site_of(await self.status(caller), self.settings)

    async def _job_views(self, caller: Caller, keys: Sequence[str]) -> list[JobFields]:
        return await self._in_batches(keys, partial(queries.job_views, site=await self._site(caller)))

    async def _ask_slurm(self, caller: Caller, job_id: str) -> list[Job]:
        found = await self._scheduler.jobs_by_id([job_id])
        return [job for job in found if caller.only_jobs_of in (None, job.user)]

    async def jobs(self, caller: Caller) -> list[JobFields]:
        return await self._job_views(caller, await self.store.read(queries.job_keys, caller))

    async def advice(self, caller: Caller, job_id: JobId | None = None) -> list[AdviceView]:
        return await self._in_batches(
            await self.store.read(queries.advice_ids, caller, job_id), queries.advice_views
        )

    async def explain(self, caller: Caller, job_id: JobId) -> list[queries.JobHistory]:
        """A job that the store lacks is looked up in Slurm, since it may have been submitted just now."""
        site = await self._site(caller)
        try:
            return await self.store.read(queries.explain, caller, job_id, site)
        except NotFound as unknown:
            try:
                if not (seen := await self._ask_slurm(caller, job_id)):
                    raise
                cluster = await self._scheduler.cluster()
            except SchedulerError as error:
                raise NotFound(f"{unknown}. Slurm could not be asked: {error}") from None
        site = replace(site, requeue_by_default=cluster.requeue_by_default)
        return await self.store.read(queries.explain_unseen, seen, cluster.name, site)

    async def batch_script(self, caller: Caller, job_id: JobId) -> queries.BatchScriptView:
        """For its owner or root. Until the job has run and its script is saved, Slurm is asked."""
        try:
            job, script = await self.store.read(queries.saved_script, caller, job_id)
        except NotFound:
            if not (seen := await self._ask_slurm(caller, job_id)):
                raise
            job, script = seen[0], None
        caller.require_owner(job, "read the script of")
        if (script := script or await self._scheduler.batch_script(job)) is None:
            raise NotFound(f"Slurm gives no script for job {job_id}")
        return {"job": encode(job), "script": script}

    async def nodes(self, caller: Caller) -> list[NodeFields]:
        return await self.store.read(queries.list_nodes, caller, self.settings, time.time())

    async def unusable_nodes(self, caller: Caller) -> dict[str, SlurmNodeView | None]:
        """Those that Slurm shows drained or down."""
        slurm = await self._nodes_in_slurm(caller, wait=True)
        return (
            {name: slurm.view(name) for name, node in slurm.nodes.items() if not node.usable} if slurm else {}
        )

    async def _nodes_in_slurm(self, caller: Caller, *, wait: bool) -> NodeList | None:
        known = await self._slurm_nodes.latest(wait=wait)
        return None if known and known.private and not caller.operator else known

    async def node_faults(self, caller: Caller, node: NodeName, wait: bool = True) -> FaultsView:
        """One node's faults with their evidence, oldest first; its state in Slurm; a text for a ticket."""
        slurm = await self._nodes_in_slurm(caller, wait=wait)
        return await self.store.read(list_faults, caller, node, self.settings, time.time(), slurm)

    async def partitions(self, caller: Caller, wait: bool = True) -> PartitionsView:
        """Those that a standing acknowledgement can name. Operators only."""
        caller.require_operator("list the partitions")
        return await self.store.read(known_partitions, await self._slurm_nodes.latest(wait=wait))

    async def clear_node(self, caller: Caller, node: NodeName) -> ClearedView:
        """Withdraw a node's faults from the ledger. Operators only."""
        return await self.store.write(clear_faults, caller, node, self.settings, time.time())

    async def audit(
        self,
        caller: Caller,
        job_id: JobId | None = None,
        limit: Annotated[int, Field(gt=0, lt=2**31)] | None = None,
    ) -> list[AuditEntryView]:
        numbers = await self.store.read(queries.audit_ids, caller, job_id, limit)
        return await self._in_batches(numbers, queries.audit_views)

    async def job(self, caller: Caller, job_id: JobId) -> listings.StoryView:
        """One job or array task, with its attempts, diagnoses, Advice, alarms and throughput."""
        return await self.store.read(listings.one_job, caller, job_id, await self._site(caller))

    async def one_advice(self, caller: Caller, advice_id: int) -> AdviceView:
        """One piece of Advice, with each of the gate's checks."""
        found = await self.store.read(queries.visible_advice, caller, advice_id)
        return (await self.store.read(queries.described, [found], time.time()))[0]

    async def attention(self, caller: Caller) -> list[AttentionView]:
        return await self.store.read(needing_attention, caller, await self._site(caller), time.time())

    async def dismiss(self, caller: Caller, advice_id: int) -> AttentionView:
        """Take a job off the caller's own list of what needs attention, until its problem changes."""
        site = await self._site(caller)
        return await self.store.write(set_dismissed, caller, advice_id, True, site, time.time())

    async def undo_dismissal(self, caller: Caller, advice_id: int) -> AttentionView:
        """Put it back."""
        site = await self._site(caller)
        return await self.store.write(set_dismissed, caller, advice_id, False, site, time.time())

    async def job_page(
        self,
        caller: Caller,
        q: SearchText = "",
        state: pages.JobGroup | None = None,
        user: SearchText | None = None,
        workflow: SearchText | None = None,
        cursor: Cursor | None = None,
        limit: Limit = PAGE_SIZE,
        node: NodeName | None = None,
        array: JobId | None = None,
    ) -> PageView[listings.JobView]:
        """Watched jobs, newest first. `q` searches ids, names, users, partitions, workflows and nodes.

        The job whose id `q` is comes first. `array` gives that array's tasks, in their order.
        """
        site, filters = await self._site(caller), {"user": user, "workflow": workflow, "node": node}
        return await self.store.read(
            listings.jobs, caller, site, cursor, limit, text=q, group=state, array=array, **filters
        )

    async def workflow_page(
        self, caller: Caller, q: SearchText = "", cursor: Cursor | None = None, limit: Limit = PAGE_SIZE
    ) -> PageView[listings.WorkflowView]:
        """Workflows, the one with the newest job first."""
        return await self.store.read(listings.workflows, caller, cursor, limit, q)

    async def _advice_page(
        self, caller: Caller, query: Callable[..., pages.ResultPage[Advice]], cursor: str | None, limit: int
    ) -> PageView[AdviceView]:
        query = partial(query, cursor=cursor, limit=limit, viewer=caller.only_jobs_of)
        return await self.store.read(listings.advice, query, time.time())

    async def queue_page(
        self, caller: Caller, cursor: Cursor | None = None, limit: Limit = PAGE_SIZE
    ) -> PageView[AdviceView]:
        return await self._advice_page(caller, pages.queue_page, cursor, limit)

    async def advice_page(
        self,
        caller: Caller,
        job_id: JobId | None = None,
        status: AdviceStatus | None = None,
        action: Action | None = None,
        category: Category | None = None,
        cursor: Cursor | None = None,
        limit: Limit = PAGE_SIZE,
    ) -> PageView[AdviceView]:
        """Advice, newest first. `status=awaiting_ack` is the acknowledgement queue."""
        query = partial(pages.advice_page, job_id=job_id, status=status, action=action, category=category)
        return await self._advice_page(caller, query, cursor, limit)

    async def notification_page(
        self,
        caller: Caller,
        job_id: JobId | None = None,
        cursor: Cursor | None = None,
        limit: Limit = PAGE_SIZE,
    ) -> PageView[AdviceView]:
        """Notices, stops and handovers, and Advice that waits, was abandoned or expired; newest first."""
        query = partial(pages.advice_page, job_id=job_id, notifications=True)
        return await self._advice_page(caller, query, cursor, limit)

    async def audit_page(
        self,
        caller: Caller,
        q: SearchText = "",
        event: SearchText | None = None,
        job_id: JobId | None = None,
        cursor: Cursor | None = None,
        limit: Limit = PAGE_SIZE,
    ) -> PageView[AuditEntryView]:
        """The audit trail, newest first."""
        query = partial(pages.audit_page, text=q, event=event, job_id=job_id)
        page = await self.store.read(query, cursor, limit, viewer=caller.only_jobs_of)
        return {"items": [view_of(AuditEntryView, entry) for entry in page.items], "next": page.next}

    async def node_page(
        self,
        caller: Caller,
        q: SearchText = "",
        cursor: Cursor | None = None,
        limit: NodeLimit = PAGE_SIZE,
        wait: bool = False,
    ) -> PageView[listings.NodeView]:
        """The node ledger, worst first, with each node's state in Slurm. `q` is a part of the name."""
        slurm = await self._nodes_in_slurm(caller, wait=wait)
        return await self.store.read(
            listings.nodes, caller, self.settings, time.time(), cursor, limit, q, slurm
        )

    async def report(
        self, caller: Caller, since: PositiveDuration = WEEK, manual_recovery: PositiveDuration | None = None
    ) -> reporting.ReportView:
        manual_recovery = manual_recovery or self.settings.api.manual_recovery
        read_gap = self.settings.logs.poll_interval
        return await self.store.read(reporting.report, caller, since, manual_recovery, time.time(), read_gap)

    async def planning(
        self,
        caller: Caller,
        name: SearchText,
        nodes: Annotated[int, Field(gt=0, lt=2**31)],
        gpus: Annotated[int, Field(ge=0, lt=2**31)],
        time_limit: PositiveDuration | None = None,
        saves_at_limit: bool = False,
    ) -> PlanningView:
        """How often a script of this name and size should checkpoint, and whether spares would pay."""
        size, read_gap = JobSize(nodes, gpus, time_limit, saves_at_limit), self.settings.logs.poll_interval
        return await self.store.read(for_script, caller.name, name, size, time.time(), read_gap)

    async def issue_token(self, caller: Caller, duration: PositiveDuration = 30 * 86400.0) -> View:
        return await self.store.write(auth.issue_token, caller, duration, time.time())

    async def revoke_tokens(self, caller: Caller, user: SearchText | None = None) -> View:
        return await self.store.write(auth.revoke_tokens, caller, user or caller.name, time.time())

    async def sign_in_link(self, caller: Caller) -> View:
        status = await self.status(caller)
        if not status["dashboard"]:
            why = status["problems"].get("web") or "it is served by `slurmedic run`"
            raise SlurmedicError(f"no dashboard is up: {why}")
        return await self.store.write(auth.issue_link, caller, status["dashboard"], time.time())

    async def ack(self, caller: Caller, advice_id: int, plan_digest: SearchText | None = None) -> AdviceView:
        """Let waiting Advice be applied, unless `plan_digest` shows it revised. Operators only."""
        return await self.store.write(decisions.acknowledge, caller, advice_id, time.time(), plan_digest)

    async def reject(self, caller: Caller, advice_id: int) -> AdviceView:
        """Turn down waiting Advice. The job's owner may, too."""
        return await self.store.write(decisions.reject, caller, advice_id, time.time())

    async def undo_rejection(self, caller: Caller, advice_id: int) -> AdviceView:
        """Let rejected Advice wait again, to be decided afresh. For operators, and whoever rejected it."""
        return await self.store.write(decisions.undo_rejection, caller, advice_id, time.time())

    async def ack_all(
        self, caller: Caller, partition: Partition | None = None, duration: PositiveDuration | None = None
    ) -> GivenAckView:
        caller.require_operator("acknowledge")
        checked = True
        if partition is not None:
            nodes = await self._slurm_nodes.latest(wait=True, max_age=0)
            checked = check_partition(partition, await self.store.read(known_partitions, nodes))
        given = await self.store.write(decisions.acknowledge_all, caller, partition, duration, time.time())
        return {**given, "checked": checked}

    async def revoke(self, caller: Caller, partition: Partition | None = None) -> decisions.RevokedView:
        """Withdraw one partition's standing acknowledgement, or all of them. Operators only."""
        return await self.store.write(decisions.revoke, caller, partition, time.time())

    async def set_paused(self, caller: Caller, paused: bool) -> decisions.PausedView:
        return await self.store.write(decisions.set_paused, caller, paused, time.time())

    async def set_watched(self, caller: Caller, job_id: JobId, watched: bool) -> list[JobFields]:
        if not (seen := await self._ask_slurm(caller, job_id)):
            raise NotFound(f"Slurm knows no job {job_id}{'' if caller.operator else ' of yours'}")
        cluster = (await self._scheduler.cluster()).name
        keys = await self.store.write(
            decisions.set_watched, caller, seen, cluster, self.settings, watched, time.time()
        )
        return await self._job_views(caller, keys)

    async def relaunch(self, caller: Caller, job_id: JobId, exclude: tuple[NodeName, ...] = ()) -> AdviceView:
        """Ask for the next launch of a stopped job that has kept its nodes. For its owner and operators."""
        policy = self.settings.policy
        return await self.store.write(request_relaunch, caller, job_id, exclude, policy, time.time())

    async def claim_resubmission(self, caller: Caller, job_id: JobId, again: bool = False) -> View:
        return await self.store.write(decisions.claim_resubmission, caller, job_id, again, time.time())

    async def record_resubmission(self, caller: Caller, job_id: JobId, new_id: JobId | None) -> View:
        return await self.store.write(decisions.record_resubmission, caller, job_id, new_id, time.time())
