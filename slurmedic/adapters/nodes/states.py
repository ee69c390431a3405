"""The scheduler's state and reason for a node, as events."""

import math
import re
from collections.abc import Iterable

from slurmedic.logtext.evidence import quote
from slurmedic.model import Node
from slurmedic.model.node_event import NodeEvent

# Slurm itself finds these, minutes after the fact.
_FOUND_LATE = re.compile(r"(?i)not?[ _]respond|unexpectedly rebooted")


def events_from_states(nodes: Iterable[Node], since: float, until: float = math.inf) -> list[NodeEvent]:
    """Nodes that are down, and those drained from `since` on: an older drain did not stop the job.

    A node that someone has set down after `until` did not stop it either, so only its reason counts.
    """
    return [
        NodeEvent(node.name, node.reason_at, quote(_words(node)), "in Slurm", _was_down(node, until))
        for node in nodes
        if node.down or (not node.usable and node.reason and (node.reason_at or 0) >= int(since))
    ]


def _was_down(node: Node, until: float) -> bool:
    return node.down and ((node.reason_at or 0) <= until or bool(_FOUND_LATE.search(_words(node))))


def _words(node: Node) -> str:
    return ": ".join(filter(None, (node.state or ("down" if node.down else "drained"), node.reason)))
