"""Reviewing held jobs that name their parents."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256

from slurmedic.controller.context import Context
from slurmedic.controller.jobs.job import JobRuntime
from slurmedic.controller.jobs.queries import Queries
from slurmedic.controller.jobs.registry import JobRegistry
from slurmedic.controller.reconcile.writer import TransitionWriter
from slurmedic.model import Action, Job, JobState
from slurmedic.policy.workflow import decide_release, trace_parents
from slurmedic.store import jobs
from slurmedic.store.advice import live_advice


class Releases:
    def __init__(
        self, context: Context, registry: JobRegistry, queries: Queries, writer: TransitionWriter
    ) -> None:
        self._context, self._registry, self._queries, self._writer = context, registry, queries, writer

    def _children(self) -> list[JobRuntime]:
        return [
            runtime
            for runtime in self._registry.by_key.values()
            if runtime.tracked.options.after
            and runtime.tracked.enrolment
            and not runtime.tracked.gone
            and runtime.missing_since is None
            and runtime.job.state is JobState.PENDING
            and runtime.job.held_by_user
            and runtime.job.attempt == 0  # A later hold is its owner's own business.
        ]

    async def review_children_of(self, parent: Job) -> None:
        if any(
            known.job_id == parent.job_id for child in self._children() for known in child.tracked.parents
        ):
            await self.review(await self._queries.jobs_of_owner(parent), parent.uid)

    async def review(self, queue: Sequence[Job], uid: int | None = None) -> None:
        """`queue` holds every job of the user `uid`, or of the whole scope."""
        if not (children := [child for child in self._children() if uid in (None, child.job.uid)]):
            return
        # In this order, a failed parent is always caught at one of the three stages of its restart.
        undecided = {
            runtime.job.job_id for runtime in self._registry.by_key.values() if runtime.awaits_decision
        }
        undecided |= {advice.job_id for advice in await self._context.store.read(live_advice)}
        queue = [self._registry.as_concluded(job) for job in queue]
        undecided |= {
            runtime.job.job_id for runtime in self._registry.by_key.values() if runtime.awaits_decision
        }
        for child in children:
            await self._review(child, queue, undecided)

    async def _review(self, child: JobRuntime, queue: Sequence[Job], undecided: set[str]) -> None:
        context, tracked = self._context, child.tracked
        references = [*tracked.options.after, *(parent.job_id for parent in tracked.parents)]
        forgotten = await context.store.read(jobs.forgotten_jobs_called, tracked.job.user, references)
        lineage = trace_parents(tracked, queue, [replace(each.job, state=each.outcome) for each in forgotten])
        child.update(replace(child.tracked, parents=lineage.parents))
        parents = (self._registry.with_id(parent.job_id) for parent in lineage.parents)
        known = [*forgotten, *(each.tracked for each in parents if each and not each.tracked.gone)]
        stopped = {each.job.job_id for each in known if each.stopped_early_in == each.job.attempt}
        plan = decide_release(lineage, undecided, stopped)
        if plan is None or plan == child.release_plan:
            child.release_plan = plan
            return
        slot = (
            "release"
            if plan.action is Action.RELEASE
            else f"held:{sha256(plan.reason.encode()).hexdigest()[:12]}"
        )
        await self._writer.issue(child, plan, slot)
        child.release_plan = plan
