"""The reconciler's steps that probe a job, and the transitions that record what they find."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from slurmedic.adapters.scheduler.protocol import SchedulerError
from slurmedic.agent.command import DUMP_WAIT_SECONDS
from slurmedic.agent.probe import Request
from slurmedic.analyzer import DumpReply
from slurmedic.analyzer.probe_result import ProbeResult
from slurmedic.controller.context import Context, log
from slurmedic.controller.diagnosis.probes import Prober, judged
from slurmedic.controller.jobs.attempt import AttemptTracker
from slurmedic.controller.jobs.job import JobRuntime
from slurmedic.controller.jobs.lifecycle import AttemptStatus
from slurmedic.controller.reconcile.advisor import Advisor
from slurmedic.controller.reconcile.transitions import State, Transition
from slurmedic.controller.reconcile.writer import TransitionWriter
from slurmedic.model import Anomaly, AnomalyKind, Attempt, Plan, ProbeFinding, ProbeVerdict
from slurmedic.policy import notices
from slurmedic.policy.stage_out import is_copying
from slurmedic.probes.grouping import for_storage
from slurmedic.probes.hang import judge_gpus, judge_silence
from slurmedic.probes.reports import workload_of
from slurmedic.probes.schedule import ProbeHistory
from slurmedic.probes.slowness import judge_slowness
from slurmedic.probes.survival import ranks_run_on
from slurmedic.store.audit import audit_job
from slurmedic.text import duration, printable

SILENCE_SECONDS = 3
SLOWNESS_SECONDS = 15
# A crash is restarted whatever the probe shows, so it gets little time.
_CRASH_SECONDS, _CRASH_PATIENCE = 1, 10
_REFUSED_RETRY_SECONDS = 60
_BUSY_RETRY_SECONDS = 5
_POLL_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class Probed(Transition):
    history: ProbeHistory
    finding: ProbeFinding | None
    """None if the probe failed."""
    dumps: DumpReply | None = None
    is_news: bool = True

    def apply(self, attempt: Attempt, status: AttemptStatus) -> State:
        status = replace(status, probes=self.history, dump_reply=self.dumps or status.dump_reply)
        return replace(attempt, probe=self.finding or attempt.probe), status

    def record(self, advisor: Advisor) -> None:
        if (finding := self.finding) and self.is_news:
            about: dict[str, Any] = {"attempt": advisor.attempt.number, "verdict": finding.verdict}
            audit_job(advisor.db, advisor.tracked, advisor.now, "attempt.probed", finding.summary, **about)


@dataclass(frozen=True, slots=True)
class RestartPutOff(Transition):
    history: ProbeHistory
    notice: Plan

    def apply(self, attempt: Attempt, status: AttemptStatus) -> State:
        return attempt, replace(status, probes=self.history)

    def record(self, advisor: Advisor) -> None:
        advisor.issue(self.notice, f"put-off@{self.history.restart_due_at:.1f}")


class Probing:
    def __init__(self, context: Context, prober: Prober, writer: TransitionWriter) -> None:
        self._context, self._prober, self._writer = context, prober, writer

    async def probe_silence(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        """No detector has asked for this probe. One that proves the job dead raises the alarm itself."""
        monitor, seen = tracker.monitor, tracker.seen
        if self._prober.is_busy:
            tracker.no_probe_before = seen.observed + _BUSY_RETRY_SECONDS
            return
        idle = duration(monitor.idle_seconds(seen.observed))
        # Dumps are asked for only when a restart is near, since it would destroy them.
        may_prove = seen.observed >= tracker.probes.provable_at(self._context.settings.probes)
        await self._look(runtime, tracker, f"no progress for {idle}", dumps=may_prove)
        if tracker.probes.verdict is ProbeVerdict.DEAD and not (seen.anomalies or monitor.progress.saving):
            seen.anomalies.append(monitor.raise_hang(seen.observed))
            tracker.unsaved = True

    async def examine(self, runtime: JobRuntime, tracker: AttemptTracker, anomaly: Anomaly) -> None:
        """Probe a job that has hung or crashed, unless that has just proven it dead."""
        if tracker.probes.verdict is not ProbeVerdict.DEAD or tracker.stage_out:
            crashed = anomaly.kind is AnomalyKind.CRASH
            why = "it shows a fatal error" if crashed else "it seems to hang"
            await self._look(runtime, tracker, why, dumps=not crashed, hurried=crashed)

    async def find_survivors(self, runtime: JobRuntime, tracker: AttemptTracker) -> bool | None:
        """Whether the ranks still run their program after an error. None if that is not seen."""
        silent_for = tracker.monitor.idle_seconds(tracker.seen.observed)
        request, why = Request(_CRASH_SECONDS, silent_for=silent_for), "an error does not say whose it is"
        if not (result := await self._run(runtime, tracker, request, why, _CRASH_PATIENCE)):
            return None
        return await judged(ranks_run_on, result.nodes, tracker.attempt.active_nodes, silent_for)

    async def find_slow_rank(self, runtime: JobRuntime, tracker: AttemptTracker) -> ProbeFinding | None:
        request, nodes = Request(SLOWNESS_SECONDS), tracker.attempt.active_nodes
        if (
            not (result := await self._run(runtime, tracker, request, "it has slowed down"))
            or not result.nodes
        ):
            return None
        finding = for_storage(await judged(judge_slowness, result.nodes, nodes), self._context.clock.wall())
        history = replace(tracker.status.probes, count=tracker.status.probes.count + 1)
        await self._writer.commit(runtime, tracker, Probed(history, finding))
        return finding

    async def find_broken_gpu(self, runtime: JobRuntime, tracker: AttemptTracker) -> ProbeFinding | None:
        """The launch has ended, and `slurmedic exec` still holds its nodes."""
        request, why = Request(_CRASH_SECONDS, every_gpu=True), "a GPU has failed, and no node is named"
        result = await self._run(runtime, tracker, request, why, _CRASH_PATIENCE)
        nodes = tracker.attempt.active_nodes
        if result is None or (found := await judged(judge_gpus, result.nodes, nodes)) is None:
            return None
        finding = for_storage(found, self._context.clock.wall())
        await self._writer.commit(runtime, tracker, Probed(tracker.status.probes, finding))
        return finding

    async def put_off(self, runtime: JobRuntime, tracker: AttemptTracker, anomaly: Anomaly) -> bool:
        """Whether the restart is to wait. The anomaly then stays, and is answered again later."""
        settings, finding = self._context.settings, tracker.attempt.probe
        restart_after = settings.detectors.hang.restart_after
        history = tracker.probes.putting_off(tracker.seen.observed, settings.probes, restart_after)
        if anomaly.failed_launches or not (
            anomaly.is_stall and history and finding and tracker.may_be_put_off
        ):
            return False
        notice = notices.put_off(anomaly, finding, restart_after, settings.probes.max_put_off)
        await self._writer.commit(runtime, tracker, RestartPutOff(history, notice))
        return True

    async def _look(
        self, runtime: JobRuntime, tracker: AttemptTracker, why: str, *, dumps: bool, hurried: bool = False
    ) -> None:
        settings, monitor, seen = self._context.settings, tracker.monitor, tracker.seen
        before, began, nodes = tracker.probes, seen.observed, tracker.attempt.active_nodes
        silent_for, in_training = monitor.idle_seconds(began), monitor.is_training
        seconds = _CRASH_SECONDS if hurried else SILENCE_SECONDS
        request = Request(seconds, DUMP_WAIT_SECONDS if dumps else None, silent_for=silent_for)
        result = await self._run(runtime, tracker, request, why, _CRASH_PATIENCE if hurried else None)
        tracker.workload = workload_of(result.nodes) if result else None
        if result is None:
            tracker.no_probe_before = seen.observed + max(_REFUSED_RETRY_SECONDS, silent_for / 2)
            return
        finding, fingerprint = None, ""
        if result.nodes:
            finding, fingerprint = await judged(
                judge_silence,
                result.nodes,
                nodes,
                silent_for=silent_for,
                in_training=in_training,
                stalled_here_before=monitor.stalled_here_before,
            )
        history = before.after_probe(
            finding.verdict if finding else None,
            fingerprint,
            began,
            seen.observed,
            settings.probes,
            settings.detectors.hang.restart_after,
        )
        if is_copying(tracker.workload or (), silent_for + settings.logs.read_delay):
            history = replace(history, copied_at=seen.observed)
        if finding and history.verdict:
            finding = for_storage(replace(finding, verdict=history.verdict), self._context.clock.wall())
        is_news = (history.verdict, history.fingerprint) != (before.verdict, before.fingerprint)
        reply = result.dumps if result.dumps.prefix else None
        if tracker.probes.silent_since != before.silent_since:  # It has moved on, and all this is void.
            finding, reply = None, None
        await self._writer.commit(runtime, tracker, Probed(history, finding, reply, is_news))
        if finding and finding.verdict is ProbeVerdict.DEAD and tracker.probes.shows_deadlock:
            monitor.note_stall()

    async def _run(
        self,
        runtime: JobRuntime,
        tracker: AttemptTracker,
        request: Request,
        why: str,
        patience: float | None = None,
    ) -> ProbeResult | None:
        """None if no probe is allowed. A job that ends meanwhile does not wait for the answer."""
        if self._context.settings.attribution == "off":
            return None
        clock, failed = self._context.clock, ProbeResult({}, DumpReply())
        began, probe = (
            clock.steady(),
            asyncio.ensure_future(self._prober.probe(runtime.tracked, request, why)),
        )
        try:
            while not (await asyncio.wait([probe], timeout=_POLL_SECONDS))[0]:
                lost_its_ranks = tracker.launch_is_over and not request.every_gpu
                over = runtime.running_attempt is not tracker or lost_its_ranks
                if over or (patience and clock.steady() - began > patience):
                    return failed
            result, active = probe.result(), set(tracker.attempt.active_nodes)
            return result and replace(
                result, nodes={n: each for n, each in result.nodes.items() if n in active}
            )
        except SchedulerError as error:
            log.warning("the job could not be probed", job=runtime.job.job_id, error=printable(str(error)))
            return failed
        finally:
            probe.cancel()
