"""Answering a detector's anomaly while the job is still allocated: confirm it, diagnose it, and decide."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from slurmedic.controller.context import Context
from slurmedic.controller.diagnosis.probes import is_beside_a_stopped_rank, with_probe
from slurmedic.controller.jobs.attempt import AttemptTracker
from slurmedic.controller.jobs.job import JobRuntime
from slurmedic.controller.jobs.lifecycle import Lifecycle
from slurmedic.controller.jobs.log_reader import LogReader
from slurmedic.controller.jobs.queries import Queries
from slurmedic.controller.reconcile import transitions
from slurmedic.controller.reconcile.evidence import EvidenceGatherer
from slurmedic.controller.reconcile.probing import Probing
from slurmedic.controller.reconcile.transitions import Transition
from slurmedic.model import (
    Advice,
    Anomaly,
    AnomalyKind,
    Category,
    Diagnosis,
    ProbeFinding,
    ProbeVerdict,
    RankState,
)
from slurmedic.policy import notices, planned_end
from slurmedic.policy.cause import cause_of_anomaly
from slurmedic.policy.completion import may_be_done
from slurmedic.policy.confirmation import failure_beside
from slurmedic.policy.decide import calls_for_decision
from slurmedic.policy.exclusions import blamed_nodes
from slurmedic.policy.history import cause_of_retry_loop
from slurmedic.policy.stage_out import NEXT_STAGE, StageOutWait, has_returned, sign_of_stage_out

Commit = Callable[[JobRuntime, AttemptTracker, Transition], Awaitable[list[Advice]]]


def _stands(anomaly: Anomaly, tracker: AttemptTracker) -> bool:
    """A slow job that has been asked for a checkpoint is restarted once it has saved."""
    if anomaly.kind is AnomalyKind.STRAGGLER:
        return planned_end.open_request(tracker.attempt) is None
    return tracker.monitor.alarmed or not anomaly.is_stall


class AnomalyResponder:
    def __init__(
        self,
        context: Context,
        queries: Queries,
        reader: LogReader,
        evidence: EvidenceGatherer,
        probing: Probing,
        commit: Commit,
    ) -> None:
        self._context, self._queries, self._reader = context, queries, reader
        self._evidence, self._probing, self._commit = evidence, probing, commit

    async def answer(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        """The job is still allocated, and a detector says that something is wrong."""
        anomaly = tracker.seen.anomalies[0]
        await self._reader.supervisors.read(runtime, tracker, search=True)
        if tracker.has_unrecorded_report or tracker.launch_is_over:
            return
        await self._queries.confirm(runtime.job)
        if anomaly.is_stall and runtime.running_attempt is tracker:
            await self._reader.verify(runtime, tracker)
        if runtime.running_attempt is not tracker:
            return
        if anomaly.is_stall:
            await self._confirm(runtime, tracker, anomaly)
        if anomaly in tracker.seen.anomalies and _stands(anomaly, tracker):
            diagnosis, proven = await self._examine(runtime, tracker, anomaly)
            proven &= not planned_end.is_awaited(tracker.attempt, self._context.clock.wall())
            if calls_for_decision(anomaly, diagnosis, self._context.settings.policy, proven=proven):
                found = await self._unless_at_work(runtime, tracker, anomaly, diagnosis, proven=proven)
                if found is None:
                    return
                around = await self._evidence.surroundings(runtime)
                cause = await self._evidence.nodes.weigh(tracker, found)
                if runtime.running_attempt is not tracker or tracker.launch_is_over:
                    return
                if not anomaly.is_stall:
                    await self._commit(runtime, tracker, transitions.Slowed(cause.diagnosis, around))
                elif tracker.monitor.alarmed and not tracker.monitor.launches.ended:
                    stuck = transitions.GotStuck(cause, around, self._context.clock.wall())
                    await self._commit(runtime, tracker, stuck)
            elif anomaly.is_stall and tracker.lifecycle is Lifecycle.RUNNING:
                await self._commit(runtime, tracker, transitions.AlarmRaised(anomaly, diagnosis))
        tracker.dismiss(anomaly)

    async def _confirm(self, runtime: JobRuntime, tracker: AttemptTracker, anomaly: Anomaly) -> None:
        monitor, survived = tracker.monitor, None
        if anomaly.actionable and monitor.errors.anonymous and not anomaly.failed_launches:
            survived = await self._probing.find_survivors(runtime, tracker)
            await self._reader.catch_up(runtime, tracker)
        if survived is False:
            monitor.own_errors()
        if runtime.running_attempt is tracker:
            await self._evidence.alarms.confirm(runtime, tracker, ranks_run_on=bool(survived))
        # With no errors left, an alarm that rested on them is void, although a hang's may stand.
        is_void = anomaly.evidence and not (monitor.has_errors or anomaly.failed_launches)
        if is_void or runtime.running_attempt is not tracker:
            tracker.dismiss(anomaly)

    async def _unless_at_work(
        self,
        runtime: JobRuntime,
        tracker: AttemptTracker,
        anomaly: Anomaly,
        diagnosis: Diagnosis,
        *,
        proven: bool,
    ) -> Diagnosis | None:
        """The cause to decide on. None while the ranks or the script work: the anomaly is answered again."""
        if not proven and await self._probing.put_off(runtime, tracker, anomaly):
            return None
        monitor, finding, settings = tracker.monitor, tracker.probe_finding, self._context.settings
        if not anomaly.is_stall or anomaly.failed_launches:
            return diagnosis
        remains, progress = await self._evidence.alarms.remains(runtime, tracker), tracker.attempt.progress
        has_failed = monitor.has_errors or (finding is not None and finding.fault == RankState.GONE)
        # srun reports a task that fails, so one that has returned in silence has succeeded.
        if not has_failed and may_be_done(progress) and has_returned(remains, tracker.workload):
            return replace(cause_of_anomaly(anomaly, None), after_training=True)
        sign = sign_of_stage_out(remains, tracker.workload, has_failed=has_failed)
        now, copied_at = tracker.seen.observed, tracker.probes.copied_at
        so_far = tracker.stage_out or StageOutWait(now, now if sign or copied_at is None else copied_at)
        if (tracker.stage_out or copied_at is not None) and not has_failed:
            sign = sign or NEXT_STAGE
        if sign is None or runtime.running_attempt is not tracker or not monitor.alarmed:
            return diagnosis
        bounds = settings.detectors.hang.restart_after, settings.probes.max_put_off
        if (wait := so_far.extended(sign, now, *bounds)) is None:
            return diagnosis
        notice = notices.staging_out(diagnosis, sign.summary, *bounds)
        await self._commit(runtime, tracker, transitions.StagingOut(wait, notice, diagnosis))
        return None

    async def _examine(
        self, runtime: JobRuntime, tracker: AttemptTracker, anomaly: Anomaly
    ) -> tuple[Diagnosis, bool]:
        """Diagnose the anomaly, tell the owner, and probe the job. Also says whether that has proven it."""
        if not anomaly.is_stall:
            return await self._examine_moving_job(runtime, tracker, anomaly), False

        async def diagnose() -> Diagnosis:
            analysis = self._evidence.logs.diagnose(runtime.tracked, tracker)
            found = cause_of_anomaly(anomaly, await self._evidence.required(runtime, analysis))
            if found.after_training and (beside := await self._failure_beside(runtime, tracker)):
                found = replace(found, summary=f"{found.summary} {beside}")
            return planned_end.cause_of_stall(tracker.attempt, found)

        diagnosis, dumps = await diagnose(), tracker.status.dump_reply
        if anomaly.failed_launches:  # Its processes come and go, so a probe would show nothing.
            diagnosis = cause_of_retry_loop(diagnosis, tracker.attempt.launches)
            if not (proven := bool(blamed_nodes(diagnosis, tracker.attempt.nodes))):
                await self._tell_owner(runtime, tracker, anomaly, diagnosis, None)
            return diagnosis, proven
        await self._tell_owner(runtime, tracker, anomaly, diagnosis, tracker.probe_finding)
        await self._probing.examine(runtime, tracker, anomaly)
        if runtime.running_attempt is not tracker or tracker.launch_is_over:
            return diagnosis, False
        if tracker.status.dump_reply != dumps or tracker.has_new_errors:
            diagnosis = await diagnose()
        finding = tracker.probe_finding
        if not tracker.monitor.has_errors and is_beside_a_stopped_rank(diagnosis, finding):
            diagnosis = cause_of_anomaly(
                anomaly, replace(diagnosis, category=Category.NONE, suspect_ranks=())
            )
        diagnosis = with_probe(diagnosis, finding, tracker.attempt.active_nodes, self._context.catalogue)
        if anomaly.kind is not AnomalyKind.HANG or self._context.settings.attribution == "off":
            return diagnosis, False
        # A job can outlive a link's flap, so that explains a silence but does not prove it final.
        cause = await self._evidence.nodes.weigh(tracker, diagnosis, only_unresolved=True)
        dead = tracker.probes.verdict is ProbeVerdict.DEAD
        proven = dead or bool(cause.confirmed_nodes or (diagnosis.dumps and diagnosis.dumps.proves_hang))
        return cause.diagnosis, proven and not tracker.monitor.progress.saving

    async def _examine_moving_job(
        self, runtime: JobRuntime, tracker: AttemptTracker, anomaly: Anomaly
    ) -> Diagnosis:
        diagnosis, finding = cause_of_anomaly(anomaly, None), None
        if anomaly.kind is AnomalyKind.STRAGGLER and (
            not anomaly.actionable or self._context.settings.policy.restart_stragglers
        ):
            finding = await self._probing.find_slow_rank(runtime, tracker)
        await self._tell_owner(runtime, tracker, anomaly, diagnosis, finding)
        return with_probe(diagnosis, finding, tracker.attempt.active_nodes, self._context.catalogue)

    async def _tell_owner(
        self,
        runtime: JobRuntime,
        tracker: AttemptTracker,
        anomaly: Anomaly,
        diagnosis: Diagnosis,
        finding: ProbeFinding | None,
    ) -> None:
        """Of an alarm, and of a hang that had none before its limit."""
        unreported = anomaly.kind is AnomalyKind.HANG and tracker.lifecycle is Lifecycle.RUNNING
        if anomaly.actionable and not unreported:
            return
        if diagnosis.after_training and (beside := await self._failure_beside(runtime, tracker)):
            anomaly = replace(anomaly, summary=f"{anomaly.summary}. {beside.rstrip('.')}")
        if finding:
            anomaly = replace(anomaly, summary=f"{anomaly.summary}. {finding.summary}")
            diagnosis = with_probe(diagnosis, finding, tracker.attempt.active_nodes, self._context.catalogue)
        await self._commit(runtime, tracker, transitions.AlarmRaised(anomaly, diagnosis))

    async def _failure_beside(self, runtime: JobRuntime, tracker: AttemptTracker) -> str:
        return failure_beside(tracker.attempt.launches, await self._evidence.hints(runtime))
