"""Bringing one job to where its present state says that it should be.

`JobRuntime.need` says what is next. Each step here gathers the evidence for it and commits one transition.
A step that fails has changed nothing, so the loop simply tries it again.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from slurmedic.controller.context import Context, log
from slurmedic.controller.diagnosis.nodes import Cause
from slurmedic.controller.jobs.attempt import AttemptTracker
from slurmedic.controller.jobs.claims import Claims
from slurmedic.controller.jobs.job import JobRuntime, Need
from slurmedic.controller.jobs.lifecycle import Lifecycle
from slurmedic.controller.jobs.log_reader import LogReader
from slurmedic.controller.jobs.queries import Queries
from slurmedic.controller.jobs.registry import JobRegistry
from slurmedic.controller.reconcile import advisor, transitions
from slurmedic.controller.reconcile.advisor import Surroundings
from slurmedic.controller.reconcile.anomalies import AnomalyResponder
from slurmedic.controller.reconcile.blamed_nodes import report_return
from slurmedic.controller.reconcile.evidence import EvidenceGatherer
from slurmedic.controller.reconcile.follow_up import FollowUp
from slurmedic.controller.reconcile.holds import answer_hold
from slurmedic.controller.reconcile.probing import Probing
from slurmedic.controller.reconcile.saving import RequestedSaves
from slurmedic.controller.reconcile.supervised import SupervisedLaunches
from slurmedic.controller.reconcile.transitions import Transition
from slurmedic.controller.reconcile.unprotected import report_if_unprotected
from slurmedic.controller.reconcile.writer import TransitionWriter
from slurmedic.model import (
    Advice,
    Category,
    Diagnosis,
    JobState,
    Launch,
)
from slurmedic.policy import notices
from slurmedic.policy.cause import cause_of_end, cause_of_launch, cause_of_requeue, slowness_behind
from slurmedic.policy.completion import is_short_of_total
from slurmedic.policy.script_hints import NO_HINTS
from slurmedic.store import attempts
from slurmedic.store.advice import RESTART_SLOT, advice_in_slot


class JobReconciler:
    def __init__(
        self,
        context: Context,
        registry: JobRegistry,
        queries: Queries,
        reader: LogReader,
        evidence: EvidenceGatherer,
        probing: Probing,
        writer: TransitionWriter,
        follow_up: FollowUp,
        claims: Claims,
    ) -> None:
        self._context, self._registry, self._queries, self._reader = context, registry, queries, reader
        self._evidence, self._writer, self._follow_up = evidence, writer, follow_up
        anomalies = AnomalyResponder(context, queries, reader, evidence, probing, self._commit)
        self._saves = saves = RequestedSaves(context, queries, reader, evidence, writer)
        self._supervised = supervised = SupervisedLaunches(
            context, reader.supervisors, reader, evidence, claims, saves, probing, self._commit
        )
        self._job_steps: dict[Need, Callable[[JobRuntime], Awaitable[None]]] = {
            Need.OPEN_ATTEMPT: self._open,
            Need.REVIEW_ADVICE: self._review,
            Need.ANSWER_HOLD: partial(answer_hold, context, registry, evidence, writer),
            Need.REPORT_NOT_STARTING: self._report_not_starting,
            Need.DROP: self._drop,
        }
        self._attempt_steps = {
            Need.READ_TO_END: self._read_to_end,
            Need.RECORD_SUPERVISOR: supervised.record,
            Need.JUDGE_LAUNCH_END: supervised.judge_end,
            Need.CLOSE_LAUNCH: supervised.close,
            Need.ANSWER_SUPERVISOR: supervised.answer,
            Need.RECORD_LAUNCH: self._record_launch,
            Need.REPORT_UNFINISHED: self._report_unfinished,
            Need.RESUME: self._resume,
            Need.CHECK_FIRST_STEP: self._check_first_step,
            Need.ANSWER_ANOMALY: anomalies.answer,
            Need.PROBE: probing.probe_silence,
            Need.PLAN_SAVE: saves.plan,
            Need.CONCLUDE: self._conclude,
            Need.CLOSE_ATTEMPT: self._close,
            Need.REPORT_LOG: self._report_log,
            Need.CHECK_PROTECTION: self._check_protection,
        }

    def need_of(self, runtime: JobRuntime) -> Need | None:
        settings, now = self._context.settings, self._context.clock.steady()
        return runtime.need(now, settings.policy.stuck_after, settings.probes.overdue_after)

    async def reconcile(self, runtime: JobRuntime) -> None:
        while need := self.need_of(runtime):
            if need in self._attempt_steps and runtime.tracker:
                await self._attempt_steps[need](runtime, runtime.tracker)
            else:
                await self._job_steps[need](runtime)

    async def _commit(
        self, runtime: JobRuntime, tracker: AttemptTracker, transition: Transition
    ) -> list[Advice]:
        known = tracker.attempt.diagnosis
        issued = await self._writer.commit(runtime, tracker, transition)
        if tracker.attempt.diagnosis not in (None, known):
            self._follow_up.start(runtime, tracker)
        return issued

    async def _open(self, runtime: JobRuntime) -> None:
        if runtime.tracker is not None:
            await report_return(self._context, self._writer, runtime, runtime.tracker.attempt)
            if self.need_of(runtime) is not Need.OPEN_ATTEMPT:
                return
        old, job = runtime.tracker, runtime.job
        runtime.tracker, runtime.read_due = self._registry.new_tracker(runtime), 0.0
        log.info("attempt began", job=job.job_id, attempt=job.attempt, nodes=len(job.nodes))
        if old is not None:
            await self._registry.save_now([runtime])
            await self._context.store.write(attempts.stop_following, runtime.tracked.key, job.attempt)

    async def _read_to_end(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        await self._reader.catch_up(runtime, tracker)
        tracker.read_to_end = True

    async def _report_log(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        await self._writer.issue(runtime, notices.log_unusable(tracker.log_notice or ""), "log-unusable")
        tracker.log_notice = None

    async def _check_protection(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        await report_if_unprotected(self._context, self._writer, runtime, tracker)

    async def _check_first_step(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        await self._commit(runtime, tracker, transitions.FirstStepMade())

    async def _record_launch(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        if tracker.lifecycle is Lifecycle.STUCK and not await self._is_still_current(runtime, tracker):
            return
        if await self._evidence.alarms.disown_printed_log(runtime, tracker):
            return
        launches, attempt, now = tracker.monitor.launches, tracker.attempt, self._context.clock.wall()
        old, new = [*launches.ended, launches.current][:2]
        if new.number > attempt.launch:  # Otherwise an earlier controller has recorded it.
            found = attempt.diagnosis
            if found is None and old.evidence:
                analysis = self._evidence.logs.diagnose_launch(runtime.tracked, tracker, old)
                found = await self._evidence.optional(runtime, analysis)
            last = attempt.all_launches[-1]
            ended = replace(
                last,
                resumed_from=old.resumed_from,
                last_step=old.last_step,
                point=old.point,
                ended_at=now,
                diagnosis=cause_of_launch(found, old.evidence),
            )
            begun = Launch(new.number, now, last.nodes, last.stage + old.finished, new.resumed_from)
            begun = replace(
                begun,
                point=new.point,
                spare_nodes=last.spare_nodes,
                supervised=last.supervised,
                lost_nodes=last.lost_nodes,
            )
            await self._commit(runtime, tracker, transitions.Relaunched(ended, begun))
            log.info("launch began", job=attempt.job_id, attempt=attempt.number, launch=new.number)
        launches.ended.remove(old)

    async def _report_unfinished(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        unreported = tracker.monitor.launches.unfinished.unreported
        await self._commit(runtime, tracker, transitions.LeftUnfinished(unreported[0]))
        del unreported[0]

    async def _resume(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        if await self._is_still_current(runtime, tracker) and self.need_of(runtime) is Need.RESUME:
            await self._commit(runtime, tracker, transitions.Resumed(self._context.clock.wall()))
            log.info("resumed making progress", job=runtime.job.job_id)

    async def _is_still_current(self, runtime: JobRuntime, tracker: AttemptTracker) -> bool:
        """Slurm sends SIGCONT before SIGTERM, so a stopped rank makes one last step as it is requeued."""
        await self._queries.refresh([runtime.job.job_id])
        return runtime.current_attempt is tracker

    async def _conclude(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        if runtime.tracked.gone and not runtime.job.state.ended:
            ended = await self._queries.accounted_end(runtime.job)
            if runtime.tracked.gone:
                runtime.update(
                    replace(runtime.tracked, job=ended or replace(runtime.job, state=JobState.UNKNOWN))
                )
        job = tracker.seen.job = runtime.job
        if planned := await self._saves.cause_of_end(runtime, tracker, job):
            cause, hidden = planned, job.state is JobState.COMPLETED
        else:
            found, hidden = await self._diagnose_end(runtime, tracker)
            if job.state is JobState.COMPLETED and not hidden:
                found, was_cut_short = await self._evidence.success(runtime, tracker, found)
                if was_cut_short:
                    runtime.update(replace(runtime.tracked, stopped_early_in=job.attempt))
            script = await self._evidence.hints(runtime) if job.exit_signal else NO_HINTS
            found = cause_of_end(job, found, wrote_output=tracker.seen.wrote_output, script=script)
            cause = Cause(await self._evidence.with_refusal(runtime, tracker, job, found))
        if hidden:
            runtime.update(replace(runtime.tracked, hidden_failure_in=job.attempt))
        around, continues = Surroundings(), hidden or runtime.tracked.options.continue_on_success
        plain_success = job.state is JobState.COMPLETED and not continues
        if not plain_success and job.state is not JobState.CANCELLED:
            around = await self._evidence.surroundings(runtime)
            cause = planned or await self._evidence.nodes.weigh(tracker, cause.diagnosis)
        elif plain_success and is_short_of_total(tracker.attempt.progress):
            around = Surroundings(script=await self._evidence.after_training(runtime))
        if runtime.job.attempt == job.attempt and runtime.has_ended:
            now, finished = self._context.clock.wall(), tracker.monitor.finished and not planned
            await self._commit(runtime, tracker, transitions.Ended(job, cause, around, now, hidden, finished))
            tracker.seen.anomalies.clear()

    async def _diagnose_end(
        self, runtime: JobRuntime, tracker: AttemptTracker
    ) -> tuple[Diagnosis | None, bool]:
        """What the log says of the attempt's end, and whether that is a failure which exit 0 hides."""
        completed, monitor = runtime.job.state is JobState.COMPLETED, tracker.monitor
        if (known := tracker.attempt.diagnosis) and await self._supervised.has_begun_restart(tracker):
            return known, completed  # The end of its log is slurmedic's own doing.
        if completed and not (monitor.has_errors or tracker.only_counts_since_death):
            if monitor.progress.saving:
                await self._reader.end_save(runtime, tracker)
            return None, False
        analysis = self._evidence.logs.diagnose_at_end(runtime.tracked, tracker)
        found = await self._evidence.required(runtime, analysis)
        if not completed:
            return found, False
        if hidden := await self._evidence.hidden_failure(runtime, tracker, found):
            is_scripts = await self._evidence.alarms.is_scripts_doing(runtime, tracker, hidden)
            return (None, False) if is_scripts else (hidden, True)
        return found, False

    async def _close(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        """The job has been requeued, and the old attempt is over."""
        job = runtime.job
        # Once the next attempt has begun, the log no longer tells whose lines are whose.
        log_is_whole = not runtime.has_begun and tracker.lifecycle is not Lifecycle.QUEUED
        if not tracker.is_over:
            if log_is_whole:
                await self._reader.catch_up(runtime, tracker)
            while tracker.monitor.launches.ended and tracker.lifecycle is not Lifecycle.STUCK:
                await self._record_launch(runtime, tracker)
            cause = await self._cause_before_requeue(runtime, tracker, log_is_whole=log_is_whole)
            cause = await self._saves.cause_of_requeue(runtime, tracker, cause, log_is_whole=log_is_whole)
            ended_at = min(job.submitted_at, self._context.clock.wall())
            failed = cause.diagnosis.category is not Category.NONE
            around = Surroundings(nodes=await self._queries.nodes() if failed else None)
            await self._commit(runtime, tracker, transitions.Requeued(cause, around, ended_at))
        if log_is_whole and tracker.seen.cursor.get("kept"):
            await self._reader.keep(tracker)
        cursor = await self._reader.cursor_after(tracker, job)
        await self._commit(runtime, tracker, transitions.Closed(job.attempt, cursor))
        await self._registry.save_now([runtime])

    async def _cause_before_requeue(
        self, runtime: JobRuntime, tracker: AttemptTracker, *, log_is_whole: bool
    ) -> Cause:
        attempt = tracker.attempt
        ours = await self._context.store.read(advice_in_slot, attempt.job_key, attempt.number, RESTART_SLOT)
        if (known := attempt.diagnosis or slowness_behind(ours)) or not log_is_whole:
            return Cause(cause_of_requeue(known), tracker.attempt.faulty_nodes)
        found = await self._evidence.optional(runtime, self._evidence.logs.diagnose(runtime.tracked, tracker))
        return await self._evidence.nodes.weigh(tracker, cause_of_requeue(found))

    async def _review(self, runtime: JobRuntime) -> None:
        """Keep the job's Advice open, and decide that on a failure afresh."""
        store, tracker = self._context.store, runtime.current_attempt
        if tracker and (earlier := await store.write(advisor.unanswered_advice, runtime.tracked)):
            found = None
            if runtime.running_attempt and tracker.has_new_errors and not earlier.ordered_in_place:
                found = await self._evidence.required(
                    runtime, self._evidence.logs.diagnose(runtime.tracked, tracker)
                )
            around = await self._evidence.surroundings(runtime)
            if self.need_of(runtime) is not Need.REVIEW_ADVICE:
                return
            log.debug("reviewing Advice", job=earlier.job_id, advice=earlier.id)
            await self._commit(
                runtime, tracker, transitions.Reviewed(around, bool(found and found.interrupted))
            )
        await store.write(advisor.extend_deadlines, self._context, runtime.tracked)
        runtime.review_due = False

    async def _report_not_starting(self, runtime: JobRuntime) -> None:
        await self._queries.confirm(runtime.job)
        if self.need_of(runtime) is Need.REPORT_NOT_STARTING:
            plan = notices.not_starting(runtime.job, self._context.clock.steady() - runtime.waiting_since)
            await self._writer.issue(runtime, plan, f"stuck:{runtime.job.state}")
            runtime.reported_not_starting = True

    async def _drop(self, runtime: JobRuntime) -> None:
        tracked, job = runtime.tracked, runtime.job
        if tracked.enrolment and not (runtime.answers or runtime.current_attempt or job.state.ended):
            # It was waiting when the last controller stopped. Only a log shows that it ran after that.
            runtime.update(replace(tracked, job=replace(job, started_at=job.submitted_at)))
            await self._reader.catch_up(runtime, tracker := self._registry.new_tracker(runtime))
            if tracker.seen.wrote_output:
                runtime.tracker = tracker
                return
        await self._registry.drop(runtime)
