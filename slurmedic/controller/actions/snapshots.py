"""A job and its surroundings, as the gate sees them."""

from dataclasses import replace

from slurmedic.controller.actions.gate import JobSnapshot
from slurmedic.controller.jobs.claims import Claims
from slurmedic.controller.jobs.competitors import CompetitorFinder
from slurmedic.controller.jobs.confirmation import AlarmConfirmer
from slurmedic.controller.jobs.job import JobRuntime
from slurmedic.controller.jobs.log_reader import LogReader
from slurmedic.controller.jobs.queries import Queries
from slurmedic.controller.jobs.registry import JobRegistry
from slurmedic.model import Action, Advice, JobState
from slurmedic.policy.workflow import unfinished_parent


class SnapshotSource:
    def __init__(
        self,
        registry: JobRegistry,
        queries: Queries,
        reader: LogReader,
        competitors: CompetitorFinder,
        confirmer: AlarmConfirmer,
        claims: Claims,
    ) -> None:
        self._confirmer, self._claims = confirmer, claims
        self._registry, self._queries, self._reader, self._competitors = (
            registry,
            queries,
            reader,
            competitors,
        )

    def known(self, advice: Advice) -> JobSnapshot:
        """As last seen, with no query."""
        if (runtime := self._registry.queued(advice.job_key)) is None:
            return JobSnapshot(None)
        if (tracker := runtime.current_attempt) and tracker.launch_is_over:
            return JobSnapshot(
                runtime.job,
                stuck=True,
                slow=True,
                launch=tracker.attempt.launch,
                undecided=runtime.awaits_decision,
            )
        if tracker is None or not tracker.readable:
            return JobSnapshot(runtime.job, undecided=runtime.awaits_decision)
        monitor = tracker.monitor
        return JobSnapshot(
            runtime.job,
            stuck=monitor.alarmed,
            slow=monitor.is_slow,
            saving=monitor.progress.saving,
            launch=monitor.launches.current.number,
            script_goes_on=tracker.script_goes_on,
            undecided=runtime.awaits_decision,
        )

    async def with_claims(self, advice: Advice) -> JobSnapshot:
        """As last seen, and with any other controller that comes first."""
        runtime = self._registry.queued(advice.job_key)
        other = await self._claims.other_controller(runtime.job) if runtime else None
        return replace(self.known(advice), other_controller=other)

    async def fresh(self, advice: Advice, *, with_others: bool) -> JobSnapshot:
        """The log first and Slurm last, so that the state that the gate sees is the freshest thing."""
        if (runtime := self._registry.queued(advice.job_key)) is None:
            return JobSnapshot(None)
        if (tracker := runtime.running_attempt) and tracker.attempt.number == advice.attempt:
            await self._reader.catch_up(runtime, tracker)
            if not (advice.calls or tracker.launch_is_over):
                await self._confirmer.confirm(runtime, tracker, again=True)
        if not with_others:
            await self._queries.confirm(runtime.job)
            return self.known(advice)
        others = await self._queries.jobs_of_owner(runtime.job)
        if advice.plan.action is Action.RELEASE and not advice.attempt:
            queue = [self._registry.as_concluded(job) for job in others]
            return replace(self.known(advice), obstacle=unfinished_parent(runtime.tracked, queue))
        competing = await self._competitors.among(others, runtime)
        if runtime.job.state is JobState.PENDING:
            # Before Slurm 24.05, only a query by id shows a waiting job's exclusions afresh.
            await self._queries.confirm(runtime.job)
        return replace(self.known(advice), others=others, obstacle=competing.describe())

    def has_new_errors(self, advice: Advice) -> bool:
        """Lines that nobody has analysed may say that someone has cancelled the job's step."""
        runtime = self._watched(advice)
        tracker = runtime.running_attempt if runtime else None
        return bool(tracker and tracker.has_new_errors and not (advice.calls and tracker.launch_is_over))

    def request_review(self, advice: Advice) -> bool:
        """Have the reconciler decide the Advice afresh. False if it no longer looks after the job."""
        if runtime := self._watched(advice):
            self._registry.request_review(runtime)
        return runtime is not None

    def is_in_review(self, advice: Advice) -> bool:
        return bool((runtime := self._watched(advice)) and runtime.review_due)

    def _watched(self, advice: Advice) -> JobRuntime | None:
        runtime = self._registry.queued(advice.job_key)
        return runtime if runtime and runtime.tracked.enrolment else None
