"""Adds node events, such as kernel log lines and Slurm's node states, to a diagnosis."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from slurmedic.attribution.wording import NEXT_STEPS
from slurmedic.model import Category, Diagnosis, DumpVerdict, Evidence
from slurmedic.model.node_event import NodeEvent
from slurmedic.signatures import Catalogue, load_catalogue
from slurmedic.signatures.phrases import phrase
from slurmedic.signatures.signature import Role, Signature

_BY_PRECEDENCE = (
    Category.GPU_HARDWARE,
    Category.NODE_FAILURE,
    Category.NVLINK,
    Category.HOST_OOM,
    Category.NETWORK,
    Category.STORAGE,
)
"""The faults a node can cause. A lost GPU or node makes its peers report link errors, so those come first."""
_WITHOUT_CAUSE = (Category.COLLECTIVE_TIMEOUT, Category.HANG, Category.PROCESS_CRASH)
_NODE_DOWN = Signature(
    "node-down", "", "", Role.FAULT, Category.NODE_FAILURE, "Slurm lost a node", blames_node=True
)
_PLANNED = phrase("planned_work")
_KILLED_USER = re.compile(r"\bUID:(\d{1,10})\b")
MAX_QUOTED_EVENTS = 3
MAX_NOTES = 3


@dataclass(frozen=True, slots=True)
class _MatchedEvent:
    event: NodeEvent
    signature: Signature

    @property
    def strong(self) -> bool:
        return self.signature.blames_node or self.signature.role is Role.FAULT

    @property
    def is_planned(self) -> bool:
        """An operator has taken the node down for work on it, which is no fault of the node's."""
        return self.signature is _NODE_DOWN and bool(_PLANNED.search(self.event.text))

    @property
    def evidence(self) -> Evidence:
        return Evidence(None, self.event.text, " ".join(filter(None, (self.event.node, self.event.source))))


def with_node_events(
    diagnosis: Diagnosis,
    events: Iterable[NodeEvent],
    allocation: Sequence[str],
    *,
    uid: int | None = None,
    catalogue: Catalogue | None = None,
) -> Diagnosis:
    """Give a bare time-out, hang or crash the cause that a node shows. A clear cause stays as it is.

    `events` should date from the attempt's last progress on: what the job outlived did not end it.
    `uid` is the job's owner, by which another user's out-of-memory kill on a shared node is left out.
    """
    catalogue = catalogue or load_catalogue()
    nodes = set(allocation)
    matches = [
        match for event in events if event.node in nodes and (match := _match_event(event, catalogue, uid))
    ]
    matches.sort(key=lambda match: (match.event.at is None, match.event.at, match.event.node))
    causes = [m for m in matches if not m.is_planned and _could_explain(m, diagnosis, catalogue)]
    if causes:
        best = min(
            causes, key=lambda match: (not match.strong, _BY_PRECEDENCE.index(match.signature.category))
        )
        related = [
            m for m in causes if (m.signature.category, m.strong) == (best.signature.category, best.strong)
        ]
        diagnosis = _explained(diagnosis, related)
        matches = [match for match in matches if match not in related]
    if diagnosis.category is Category.NODE_FAILURE:
        planned = {match.event.node for match in matches if match.is_planned}
        blamed = tuple(node for node in diagnosis.suspect_nodes if node not in planned)
        diagnosis = replace(diagnosis, suspect_nodes=blamed)
    return _with_other_events(diagnosis, matches)


def unresolved_events(events: Sequence[NodeEvent], catalogue: Catalogue) -> list[NodeEvent]:
    """Return the events without the faults that their node has since recovered from."""
    signatures = [found.signature if (found := catalogue.identify(e.text)) else None for e in events]
    recovered_at: dict[tuple[str, Category], float] = {}
    for event, signature in zip(events, signatures, strict=True):
        if signature and signature.role is Role.RECOVERY:
            key = (event.node, signature.category)
            recovered_at[key] = max(recovered_at.get(key, 0), event.at or 0)
    return [
        event
        for event, signature in zip(events, signatures, strict=True)
        if event.down
        or not signature
        or recovered_at.get((event.node, signature.category), -1) < (event.at or 0)
    ]


def is_node_related(signature: Signature) -> bool:
    """Whether a line of this kind in a node's own log is relevant to a diagnosis."""
    return _is_node_fault(signature) or signature.role is Role.RECOVERY or signature.name == "xid-application"


def _is_node_fault(signature: Signature) -> bool:
    if signature.category is Category.HOST_OOM:
        return signature.role is Role.FAULT
    return signature.role in (Role.FAULT, Role.CAUSE) and signature.category in _BY_PRECEDENCE


def _match_event(event: NodeEvent, catalogue: Catalogue, uid: int | None) -> _MatchedEvent | None:
    found = catalogue.identify(event.text)
    if event.down and not (found and found.signature.blames_node):
        return _MatchedEvent(event, _NODE_DOWN)
    if not found or found.signature.role is Role.RECOVERY or not is_node_related(found.signature):
        return None
    killed = _KILLED_USER.search(event.text)
    return None if killed and uid not in (None, int(killed[1])) else _MatchedEvent(event, found.signature)


def _could_explain(match: _MatchedEvent, diagnosis: Diagnosis, catalogue: Catalogue) -> bool:
    if not _is_node_fault(match.signature) or diagnosis.suspect_nodes:
        return False
    if diagnosis.dumps and diagnosis.dumps.verdict in (DumpVerdict.MISMATCH, DumpVerdict.CYCLE):
        return False
    if diagnosis.category in _WITHOUT_CAUSE:
        return True
    if diagnosis.category in _BY_PRECEDENCE and diagnosis.category is not Category.HOST_OOM:
        return match.signature.blames_node
    # Some errors, such as an illegal memory access, are known to follow from a hardware fault too.
    name = diagnosis.signature.partition(":")[0]
    return match.signature.role is Role.FAULT and any(
        known.name == name and match.signature.category in known.explained_by
        for known in catalogue.signatures
    )


def _explained(diagnosis: Diagnosis, related: list[_MatchedEvent]) -> Diagnosis:
    signature = related[0].signature
    first = list({match.event.node: match for match in reversed(related)}.values())
    nodes = tuple(sorted(match.event.node for match in first))
    # The same fault on several nodes at once is that of something they share. A dead node is still dead.
    down = {m.event.node for m in related if m.event.down and signature.category is Category.NODE_FAILURE}
    max_nodes = 2 if signature.category is Category.GPU_HARDWARE else 1
    blamed = nodes if signature.blames_node and len(set(nodes) - down) <= max_nodes else tuple(sorted(down))
    what = signature.summary.removesuffix(".") or f"A node's log shows {signature.name}"
    where = ", ".join(nodes) if len(nodes) <= 4 else f"{len(nodes)} nodes"
    quoted = [match.evidence for match in related if match in first][:MAX_QUOTED_EVENTS]
    own_step = signature.next_step if blamed or not signature.blames_node else ""
    return replace(
        diagnosis,
        category=signature.category,
        confidence=0.9 if related[0].strong else 0.65,
        summary=f"{what} ({where}).",
        next_step=own_step or NEXT_STEPS[signature.category],
        signature=signature.name,
        evidence=tuple(dict.fromkeys((*quoted, *diagnosis.evidence))),
        suspect_nodes=blamed,
        origin_nodes=nodes,
        guess=False,
    )


def _with_other_events(diagnosis: Diagnosis, matches: list[_MatchedEvent]) -> Diagnosis:
    """Add supporting events to the evidence, and the others as notes that blame no node."""
    evidence, notes = list(diagnosis.evidence), list(diagnosis.notes)
    quoted = {match.event.node for match in matches if match.evidence in evidence}
    other_notes: dict[tuple[str, Category], str] = {}
    for match in matches:
        node, category = match.event.node, match.signature.category
        if category is not diagnosis.category or node not in (
            *diagnosis.suspect_nodes,
            *diagnosis.origin_nodes,
        ):
            other_notes.setdefault((node, category), f"{node} also reported: {match.event.text}")
        elif node not in quoted and len(quoted) < MAX_QUOTED_EVENTS:
            quoted.add(node)
            evidence.append(match.evidence)
    notes += list(other_notes.values())[:MAX_NOTES]
    return replace(diagnosis, evidence=tuple(evidence), notes=tuple(dict.fromkeys(notes)))
