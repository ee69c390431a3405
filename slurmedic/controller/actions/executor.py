"""Applies Advice to Slurm. It writes the intent, then acts, then confirms."""

from collections.abc import Mapping

from slurmedic.adapters.scheduler.protocol import SchedulerError, SchedulerRefused, SchedulerWriter
from slurmedic.controller.actions.authorization import Authorizer, GateRequest, Intent, finish, has_changed
from slurmedic.controller.actions.base import ActionHandler, ActionState, Call, Finish, Move, Wait
from slurmedic.controller.actions.gate import JobSnapshot, Step, Verdict, is_out_of_date
from slurmedic.controller.actions.snapshots import SnapshotSource
from slurmedic.controller.context import Context, log
from slurmedic.model import Action, Advice, AdviceStatus, Job, Method
from slurmedic.store.advice import advice_by_id
from slurmedic.text import printable

# A request whose answer was lost may still be on its way. Asking again before it has landed or
# timed out (MessageTimeout, 10 s by default) could requeue the next attempt.
SETTLE_SECONDS = 12.0

_FRESH_SECONDS = 5.0
_RETRY_SECONDS = 2.0
_OTHER_CONTROLLER_SECONDS = 12.0
_MAX_CALLS = 10


class Executor:
    def __init__(
        self,
        context: Context,
        writer: SchedulerWriter,
        authorizer: Authorizer,
        snapshots: SnapshotSource,
        handlers: Mapping[Action | Method, ActionHandler],
    ) -> None:
        self._context, self._writer, self._authorizer = context, writer, authorizer
        self._snapshots, self._handlers = snapshots, handlers
        self._states: dict[int, ActionState] = {}

    async def step(self, number: int) -> float | None:
        """Take Advice one step on. Returns the seconds until the next step, or None when it is settled."""
        advice, clock = await self._context.store.read(advice_by_id, number), self._context.clock
        if advice is None or not advice.status.live:
            self._states.pop(number, None)
            if advice is not None:
                log.info(
                    printable(advice.outcome), job=advice.job_id, advice=number, status=str(advice.status)
                )
            return None
        # A person's request has not been put to the policy yet.
        has_waited = clock.wall() - advice.created_at > _FRESH_SECONDS or advice.relaunch is not None
        state = self._states.setdefault(
            number, ActionState(clock.steady() if advice.calls else None, has_waited)
        )
        if not advice.calls and (wait := await self._before_first_call(advice, state)) is not None:
            return wait
        snapshot = await self._snapshots.fresh(advice, with_others=advice.job_ended or not advice.calls)
        if snapshot.job is None:
            return await self._ask_gate(advice, snapshot) or 0.0
        match await self._next_move(advice, snapshot.job, snapshot, state):
            case Call() as call:
                return await self._call(advice, snapshot, call, state)
            case Wait(seconds):
                return seconds
            case Finish(outcome, status):
                await self._context.store.write(finish, advice.id, status, outcome, clock.wall())
                return 0.0

    async def _before_first_call(self, advice: Advice, state: ActionState) -> float | None:
        """None once the gate would let it go. Waiting for a person costs Slurm only the reviews."""
        if self._awaits_review(advice):
            return _RETRY_SECONDS
        if (wait := await self._ask_gate(advice, await self._snapshots.with_claims(advice))) is not None:
            state.has_waited, state.reviewed = True, False
            return wait
        # The budget, the nodes and the configuration may all have changed while it waited.
        if state.has_waited and self._review_once(advice, state):
            return _RETRY_SECONDS
        await self._handler(advice).prepare(advice)
        return None

    def _handler(self, advice: Advice) -> ActionHandler:
        plan = advice.plan
        return self._handlers[plan.method if plan.action is Action.RESTART else plan.action]

    def _awaits_review(self, advice: Advice) -> bool:
        now, lifetime = self._context.clock.wall(), self._context.settings.policy.advice_expiry
        if not advice.can_expire and is_out_of_date(advice, now, lifetime):
            return self._snapshots.request_review(advice)
        return self._snapshots.is_in_review(advice)

    def _review_once(self, advice: Advice, state: ActionState) -> bool:
        """Once only, or a job that never stops printing errors would never be restarted."""
        was_reviewed, state.reviewed = state.reviewed, True
        return not was_reviewed and self._snapshots.request_review(advice)

    async def _next_move(self, advice: Advice, job: Job, snapshot: JobSnapshot, state: ActionState) -> Move:
        handler = self._handler(advice)
        may_have_landed = advice.calls and not (state.refused_in and advice.calls == 1)
        if may_have_landed and (move := await handler.confirm(advice, job, snapshot, state)):
            return move
        if (
            advice.calls
            and state.unsure_since is not None
            and self._context.clock.steady() - state.unsure_since < SETTLE_SECONDS
        ):
            return Wait(1.0)
        if state.refused_in is job.state:
            return Finish(f"Slurm refused: {state.last_error}", AdviceStatus.ABANDONED)
        if self._awaits_review(advice) or (
            self._snapshots.has_new_errors(advice) and self._review_once(advice, state)
        ):
            return Wait(_RETRY_SECONDS)
        move = await handler.apply(advice, job)
        if isinstance(move, Call) and advice.calls >= _MAX_CALLS + len(advice.plan.successors):
            return Finish("Slurm never showed the change.", AdviceStatus.ABANDONED)
        return move

    async def _call(self, advice: Advice, snapshot: JobSnapshot, call: Call, state: ActionState) -> float:
        """Every change goes through here. Whatever the call says, the next step reads the job back."""
        steady = self._context.clock.steady
        asked_at = steady()
        if (wait := await self._ask_gate(advice, snapshot, call.step, call.intent)) is not None:
            state.has_waited, state.reviewed = True, False
            return wait
        if steady() - asked_at > _FRESH_SECONDS:
            return 0.0
        log.info(call.intent.summary, job=advice.job_id, advice=advice.id)
        state.unsure_since = steady()
        try:
            await call.make(self._writer)
        except SchedulerRefused as refusal:
            state.last_error = str(refusal)
            if call.step is Step.CHANGE and snapshot.job is not None:
                state.refused_in = snapshot.job.state
            log.warning("Slurm refused", job=advice.job_id, advice=advice.id, error=printable(str(refusal)))
        except SchedulerError as error:
            log.warning(
                "Slurm did not answer", job=advice.job_id, advice=advice.id, error=printable(str(error))
            )
            state.unsure_since = steady()
            return 1.0
        state.unsure_since = None
        return 0.0

    async def _ask_gate(
        self, advice: Advice, snapshot: JobSnapshot, step: Step = Step.CHANGE, intent: Intent | None = None
    ) -> float | None:
        """None if the gate says go; else the seconds until the next step."""
        handler = self._handler(advice)
        objection = handler.objection(snapshot.job, snapshot) if snapshot.job else None
        request = GateRequest(advice, snapshot, step, objection, intent)
        stored, verdict = await self._context.store.write(self._authorizer.authorize, request)
        if verdict is Verdict.GO:
            return None
        if not stored.status.live or has_changed(advice, stored):
            return 0.0
        if stored.outcome != advice.outcome:
            log.info(printable(stored.outcome), job=advice.job_id, advice=advice.id)
        failed = {check.name for check in stored.checks if not check.passed}
        if snapshot.other_controller:
            return _OTHER_CONTROLLER_SECONDS
        for_a_person = step is Step.CHANGE and failed <= {"acknowledgement", "pause"}
        return max(stored.expires_at - self._context.clock.wall(), 0.5) if for_a_person else _RETRY_SECONDS
