"""The reconciler's steps for a job under `slurmedic exec`, and the transitions that record them."""

from dataclasses import dataclass, replace

from slurmedic.agent.messages import Order, OrderKind, Phase, Report
from slurmedic.controller.context import Context, log
from slurmedic.controller.diagnosis.nodes import Cause
from slurmedic.controller.diagnosis.probes import lacks_its_gpu, with_probe
from slurmedic.controller.jobs.attempt import AttemptTracker
from slurmedic.controller.jobs.claims import Claims
from slurmedic.controller.jobs.job import JobRuntime
from slurmedic.controller.jobs.lifecycle import AttemptStatus
from slurmedic.controller.jobs.log_reader import LogReader
from slurmedic.controller.jobs.supervisors import Supervisors
from slurmedic.controller.reconcile.advisor import Advisor
from slurmedic.controller.reconcile.anomalies import Commit
from slurmedic.controller.reconcile.evidence import EvidenceGatherer
from slurmedic.controller.reconcile.probing import Probing
from slurmedic.controller.reconcile.saving import RequestedSaves
from slurmedic.controller.reconcile.transitions import GotStuck, Relaunched, State, Transition
from slurmedic.model import Action, Advice, AdviceStatus, Attempt, Launch, Method
from slurmedic.policy.cause import slowness_behind
from slurmedic.policy.enrolment import routed_elsewhere
from slurmedic.policy.in_place import as_if_ended, cause_of_launch_end, describe_swaps, only_helpers_failed
from slurmedic.store import advice as advices
from slurmedic.store.advice import RESTART_SLOT, STOP_SLOT
from slurmedic.store.audit import audit_job
from slurmedic.text import duration

_ANSWER_GAP = 0.5
# So that the controller ends the wait, and says why.
_HOLD_MARGIN = 10


def _lost_beside(nodes: tuple[str, ...], report: Report, attempt: Attempt) -> tuple[str, ...]:
    return tuple(sorted(set(report.lost).intersection(attempt.nodes).difference(nodes)))


@dataclass(frozen=True, slots=True)
class SupervisorSeen(Transition):
    """Which of the allocation's nodes train, and which are spares."""

    queues = False

    report: Report

    def apply(self, attempt: Attempt, status: AttemptStatus) -> State:
        *earlier, latest = attempt.launches or (Launch(0, attempt.started_at, attempt.nodes),)
        report = self.report
        latest = replace(latest, nodes=report.nodes, spare_nodes=report.spares, supervised=report.launch)
        latest = replace(latest, lost_nodes=_lost_beside(report.nodes, report, attempt))
        return replace(attempt, launches=(*earlier, latest)), status


@dataclass(frozen=True, slots=True)
class LaunchClosed(Transition):
    """The end of the launch's output is marked, so the next one may start."""

    queues = False

    following: Launch

    def apply(self, attempt: Attempt, status: AttemptStatus) -> State:
        ended = replace(attempt.all_launches[-1], ended_at=self.following.started_at)
        closed = replace(attempt, launches=(*attempt.launches[:-1], ended))
        return closed, replace(status, next_launch=self.following)


@dataclass(frozen=True, slots=True)
class RestartedInPlace(Relaunched):
    """The supervisor has begun the launch that Advice asked for: to RUNNING."""

    def apply(self, attempt: Attempt, status: AttemptStatus) -> State:
        attempt, status = Relaunched.apply(self, attempt, status)
        return attempt, replace(status, next_launch=None, resume_checked=False)

    def record(self, advisor: Advisor) -> None:
        self.audit(advisor)
        advice = advisor.in_slot(RESTART_SLOT)
        if advice and advice.status.live and advice.ordered_in_place:
            swaps = describe_swaps(self.ended.nodes, self.begun.nodes)
            outcome = f"Restarted in place as launch {self.begun.number}, {swaps}."
            advices.conclude(advisor.db, advice, AdviceStatus.CONVERGED, outcome, advisor.now)
        advisor.withdraw("the job has been restarted in place")


@dataclass(frozen=True, slots=True)
class SupervisorAnswered(Transition):
    queues = False

    order: Order

    def record(self, advisor: Advisor) -> None:
        event, summary = f"exec.{self.order.kind}", f"Told the job's supervisor: {self.order.reason}."
        audit_job(advisor.db, advisor.tracked, advisor.now, event, summary, attempt=self.order.attempt)


class SupervisedLaunches:
    def __init__(
        self,
        context: Context,
        supervisors: Supervisors,
        reader: LogReader,
        evidence: EvidenceGatherer,
        claims: Claims,
        saves: RequestedSaves,
        probing: Probing,
        commit: Commit,
    ) -> None:
        self._context, self._supervisors, self._reader = context, supervisors, reader
        self._evidence, self._claims, self._commit = evidence, claims, commit
        self._saves, self._probing = saves, probing

    async def record(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        report, following = tracker.supervisor.report, tracker.status.next_launch
        assert report is not None
        if following is None or report.launch == tracker.supervised_launch:
            await self._commit(runtime, tracker, SupervisorSeen(report))
            return
        attempt, now = tracker.attempt, self._context.clock.wall()
        advice = await self._advice(tracker, RESTART_SLOT)
        ended = replace(attempt.launches[-1], diagnosis=attempt.diagnosis or slowness_behind(advice))
        ended = replace(ended, failed_at=attempt.failed_at)
        started_at = report.at if report.phase is Phase.RUNNING else following.started_at
        begun = replace(following, started_at=min(max(started_at, following.started_at), now))
        await self._commit(runtime, tracker, RestartedInPlace(ended, begun))
        tracker.note_where_launch_resumed(now)
        log.info("restarted in place", job=attempt.job_id, attempt=attempt.number, launch=begun.number)

    async def judge_end(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        """The command has ended, or one of its nodes is dead. The policy is asked, as for any failure."""
        report, evidence = tracker.supervisor.report, self._evidence
        assert report is not None
        await self._reader.catch_up(runtime, tracker)
        if tracker.monitor.launches.ended or report != tracker.supervisor.report:
            return
        if cause := await self._cause_of_end(runtime, tracker, report):
            around = await evidence.surroundings(runtime)
            if runtime.running_attempt is not tracker:
                return
            await self._commit(runtime, tracker, GotStuck(cause, around, self._context.clock.wall()))
            tracker.seen.anomalies.clear()
        tracker.supervisor.judged = report

    async def _cause_of_end(
        self, runtime: JobRuntime, tracker: AttemptTracker, report: Report
    ) -> Cause | None:
        evidence, ended = self._evidence, as_if_ended(runtime.tracked, report).job
        if not report.dead and (planned := await self._saves.cause_of_end(runtime, tracker, ended)):
            return planned
        found = await evidence.required(runtime, evidence.logs.diagnose(runtime.tracked, tracker))
        if report.status == 0 and not report.dead:
            found = await evidence.hidden_failure(runtime, tracker, found)
            progress, moved_at = tracker.attempt.progress, tracker.seen.moved_at
            if found and only_helpers_failed(
                report, found, progress, moved_at, await evidence.hints(runtime)
            ):
                tracker.monitor.dismiss_errors()
                tracker.unsaved, found = True, None
        else:
            found = cause_of_launch_end(runtime.job, report, found)
            found = await evidence.with_refusal(runtime, tracker, ended, found)
        if found and lacks_its_gpu(found):
            finding = await self._probing.find_broken_gpu(runtime, tracker)
            found = with_probe(found, finding, report.nodes, self._context.catalogue)
        return await evidence.nodes.weigh(tracker, found) if found else None

    async def close(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        """Nothing is left of the launch. Its output is read to the end, kept and marked off."""
        report, attempt = tracker.supervisor.report, tracker.attempt
        assert report is not None
        if not await self.has_begun_restart(tracker):
            tracker.supervisor.judged = report  # Another controller is restarting it.
            return
        await self._reader.close_launch(runtime, tracker)
        following = Launch(
            attempt.launch + 1,
            self._context.clock.wall(),
            report.next_nodes,
            attempt.launches[-1].stage,
            spare_nodes=report.next_spares,
            supervised=report.launch + 1,
            earlier_progress=tracker.attempt.progress,
            lost_nodes=_lost_beside(report.next_nodes, report, attempt),
        )
        await self._commit(runtime, tracker, LaunchClosed(following))

    async def answer(self, runtime: JobRuntime, tracker: AttemptTracker) -> None:
        """Tell a supervisor to wait longer, or not at all. It ends by itself anyway, so no gate is asked."""
        link, report = tracker.supervisor, tracker.supervisor.report
        assert report is not None
        restart, stop = await self._advice(tracker, RESTART_SLOT), await self._advice(tracker, STOP_SLOT)
        advice = restart or stop
        order = self._order_for(report, advice, stop.held_until if stop else 0)
        if order and stop and stop.plan.hold:
            order = order._replace(stopped=True)
        answer = order and (order.kind, advice.id if advice else 0)
        if order and answer != link.answered and await self._is_ours(runtime):
            await self._commit(runtime, tracker, SupervisorAnswered(order))
            await self._supervisors.send(tracker, order)
            link.answered = answer
        link.answer_due = self._context.clock.steady() + _ANSWER_GAP

    async def has_begun_restart(self, tracker: AttemptTracker) -> bool:
        """Whether this controller has ordered the latest launch to be ended."""
        advice = None if tracker.supervised_launch is None else await self._advice(tracker, RESTART_SLOT)
        return bool(advice and advice.ordered_in_place)

    def _order_for(self, report: Report, advice: Advice | None, held_until: float) -> Order | None:
        """None while the executor is about to act."""
        order = Order(report.attempt, report.launch, OrderKind.EXIT, "no restart is called for")
        if advice is None:
            return order
        now = self._context.clock.wall()
        if advice.plan.hold and now < held_until:
            seconds = min(held_until - now, advice.plan.hold)
            what = f"`slurmedic relaunch {advice.job_id}`"
            reason = f"not restarted; keeping the nodes for {duration(seconds)}, for {what}"
            return order._replace(kind=OrderKind.HOLD, reason=reason, seconds=seconds + _HOLD_MARGIN)
        if not (advice.status.live and advice.plan.action is Action.RESTART):
            return order._replace(reason=f"not restarted, see `slurmedic explain {advice.job_id}`")
        waits = advice.outcome if not all(check.passed for check in advice.checks) else ""
        if advice.plan.method is Method.REQUEUE:
            return order._replace(reason=f"Advice {advice.id} is to requeue the job") if waits else None
        if not (waits or advice.plan.delay):
            return None
        policy = self._context.settings.policy
        bound = max(advice.created_at, report.at) + policy.in_place_wait - now
        seconds = max(min(bound, policy.in_place_wait), held_until - now if advice.relaunch else 0, 0)
        if waits and not seconds:
            return order._replace(reason=f"Advice {advice.id} has not been acknowledged in time")
        what = f"`slurmedic ack {advice.id}`" if waits else "its back-off"
        if {check.name for check in advice.checks if not check.passed} == {"pause"}:
            what = "`slurmedic resume`"
        reason = (
            f"Advice {advice.id} would restart the job in place; waiting up to {duration(seconds)} for {what}"
        )
        return order._replace(kind=OrderKind.HOLD, reason=reason, seconds=seconds + _HOLD_MARGIN)

    async def _advice(self, tracker: AttemptTracker, slot: str) -> Advice | None:
        attempt = tracker.attempt
        return await self._context.store.read(advices.advice_in_slot, attempt.job_key, attempt.number, slot)

    async def _is_ours(self, runtime: JobRuntime) -> bool:
        if routed_elsewhere(runtime.tracked.options, self._context.settings.scope):
            return False
        return await self._claims.other_controller(runtime.job) is None
