"""What the nodes themselves say: kernel logs, health monitors and Slurm's node states."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from slurmedic.adapters.nodes.gathering import NodeEvidence
from slurmedic.adapters.nodes.states import events_from_states
from slurmedic.attribution.node_evidence import unresolved_events, with_node_events
from slurmedic.controller.context import Context
from slurmedic.controller.jobs.attempt import AttemptTracker
from slurmedic.controller.jobs.queries import Queries
from slurmedic.model import Attempt, Category, Diagnosis, NodeEvent
from slurmedic.signatures.signature import ENDED_FROM_OUTSIDE

_LATE_LINE_SECONDS = 10.0
_UNSEEN_LAST_SECONDS = 900.0
_NOT_CAUSED_BY_A_NODE = ENDED_FROM_OUTSIDE | {Category.NONE}


@dataclass(slots=True)
class PushedReports:
    """The latest that a health monitor has pushed."""

    events: deque[NodeEvent] = field(default_factory=lambda: deque(maxlen=10_000))
    expected: bool = False


@dataclass(frozen=True, slots=True)
class Cause:
    diagnosis: Diagnosis
    confirmed_nodes: tuple[str, ...] = ()
    """The suspects that the nodes' own evidence shows at fault."""


class NodeDiagnoser:
    def __init__(self, context: Context, sources: NodeEvidence, queries: Queries) -> None:
        self._context, self._sources, self._queries = context, sources, queries
        self.pushed = PushedReports()

    async def weigh(
        self, tracker: AttemptTracker, diagnosis: Diagnosis, *, only_unresolved: bool = False
    ) -> Cause:
        """The diagnosis with what the nodes say."""
        if self._context.settings.attribution == "off" or diagnosis.category in _NOT_CAUSED_BY_A_NODE:
            return Cause(diagnosis)
        events, nodes = await self._events_near_the_end(tracker), tracker.attempt.active_nodes
        catalogue = self._context.catalogue
        if only_unresolved:
            events = unresolved_events(events, catalogue)

        def informed(known: Diagnosis) -> Diagnosis:
            return with_node_events(known, events, nodes, uid=tracker.seen.job.uid, catalogue=catalogue)

        # A late rank's node is only a guess, which a node's own evidence replaces.
        guessed = diagnosis.category in (Category.HANG, Category.COLLECTIVE_TIMEOUT)
        confirmed = informed(Diagnosis(Category.HANG)).suspect_nodes
        diagnosis = informed(replace(diagnosis, suspect_nodes=()) if guessed and confirmed else diagnosis)
        return Cause(diagnosis, tuple(node for node in confirmed if node in diagnosis.suspect_nodes))

    def may_report_late(self, attempt: Attempt) -> bool:
        """Whether evidence that has not arrived yet could still name a node."""
        sources, diagnosis = self._context.settings.node_evidence, attempt.diagnosis
        if attempt.faulty_nodes or diagnosis is None or diagnosis.category in _NOT_CAUSED_BY_A_NODE:
            return False
        return bool(sources.files or sources.logs or sources.dcgm or self.pushed.expected)

    async def _events_near_the_end(self, tracker: AttemptTracker) -> list[NodeEvent]:
        context, attempt = self._context, tracker.attempt
        ended_at = attempt.ended_at or tracker.seen.job.ended_at or attempt.failed_at or context.clock.wall()
        # What the job outlived did not end it.
        moved_at = tracker.seen.moved_at or ended_at - _UNSEEN_LAST_SECONDS
        since = max(moved_at - context.settings.logs.poll_interval, attempt.started_at)
        return await self.events(attempt.active_nodes, since, ended_at + _LATE_LINE_SECONDS)

    async def events(self, nodes: Sequence[str], since: float, until: float) -> list[NodeEvent]:
        """From every source. Some may be about other nodes."""
        context, events = self._context, await self._sources.gather(nodes, since, until)
        events += [event for event in self.pushed.events if since <= (event.at or 0) <= until]
        events += events_from_states(await self._queries.nodes() or (), since, until)
        if self._sources.problems:
            context.problems.report("node evidence", "; ".join(self._sources.problems.values()))
        else:
            context.problems.clear("node evidence")
        return events
