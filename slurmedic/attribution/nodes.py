"""Maps signature matches to nodes and ranks. A node is named only if a quotable line leads to it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from slurmedic.attribution.host_names import HostNames, short_name
from slurmedic.attribution.reading.placement import PlacementLine, RankPlacement, task_numbers
from slurmedic.attribution.reading.signature_match import ExitKind, SignatureMatch
from slurmedic.hostlist import expand_from_log
from slurmedic.logtext.lines import mpi_rank, numbered_role, split_prefix
from slurmedic.model.diagnosis import Category
from slurmedic.signatures.hosts import host_pattern
from slurmedic.signatures.phrases import phrase
from slurmedic.signatures.signature import Role
from slurmedic.signatures.weight import Weight

MAX_NAMED_RANKS = 8
_NAME = re.compile(r"[A-Za-z][\w.-]*\w")
_OWN_ABORT = phrase("own_abort")
_TEE_LOCAL_RANK = host_pattern("tee_local_rank")
_EXIT_LOCAL_RANK = host_pattern("exit_local_rank")
VICTIM_ROLES = (Role.TRANSPORT, Role.TIMEOUT, Role.PEER)


class NodeMap:
    def __init__(
        self, placement: RankPlacement, allocation: Sequence[str], matches: Sequence[SignatureMatch]
    ) -> None:
        self.placement, self._matches = placement, matches
        self.names = HostNames(placement, allocation, matches)

    def rank_nodes(self) -> dict[int, str]:
        placement = self.placement
        ranks = {
            *placement.rank_hosts,
            *placement.rank_mentions,
            *placement.mpi_hosts,
            *(placement.task_hosts if self._tasks_are_ranks else ()),
        }
        ranks |= {first + n for first in placement.first_rank_hosts for n in range(placement.ranks_per_node)}
        nodes = {rank: self.names.best(self._hosts_of_rank(rank)) for rank in sorted(ranks)}
        nodes |= {
            m.rank: self.node_of(m) for m in self._matches if m.rank is not None and not nodes.get(m.rank)
        }
        return {rank: node for rank, node in nodes.items() if node}

    def node_of(self, match: SignatureMatch) -> str | None:
        """Where the line was printed, or the node that it is about."""
        return self.names.best(self._hosts_of(match))

    def placement_line(self, match: SignatureMatch, node: str) -> PlacementLine | None:
        """Return the start-up line that puts the match's rank on this node."""
        seen = None if match.rank is None else self.placement.rank_lines.get(match.rank)
        return seen if seen and short_name(node) in seen.text else None

    def origins(self, cause: SignatureMatch) -> list[str]:
        if cause.role in (Role.ENDING, Role.SIGNAL, Role.TEARDOWN):
            return []
        if "," in (named := cause.groups.get("host", "")) or "[" in named:
            return [node for host in expand_from_log(named) if (node := self.names.named(host))]
        node = self.node_of(cause) or (None if cause.address or cause.relayed else self._by_exit(cause))
        return [node] if node else []

    def ranks(self, cause: SignatureMatch) -> list[int]:
        """The ranks that failed in this way, if they are few."""
        if cause.role in (*VICTIM_ROLES, Role.ENDING, Role.SIGNAL, Role.TEARDOWN) or cause.relayed:
            return []
        related = [m for m in self._matches if m.signature is cause.signature and m.signal is cause.signal]
        if cause.exit_kind in (ExitKind.STOPPED, ExitKind.EXITED):
            related = [m for m in related if m is cause or not self._is_consequence(m)]
        ranks = {rank for m in related if m.in_same_burst(cause) for rank in self._ranks_of(m, cause)}
        alone = len(related) == 1 or cause.category is Category.PROCESS_CRASH
        if not ranks and alone and (exit := self._next_exit(cause)):
            ranks = set(self._ranks_of(exit, exit))
        size = self.placement.world_size or (len(self.placement.task_hosts) if self._tasks_are_ranks else 0)
        return sorted(ranks) if len(ranks) <= MAX_NAMED_RANKS and not 1 < size <= len(ranks) else []

    def _is_consequence(self, exit: SignatureMatch) -> bool:
        """Whether the exit is of tasks that srun stopped, or that had lost a peer."""
        tasks = set(task_numbers(exit.groups.get("tasks", "")))
        return any(
            m.role is Role.TEARDOWN or (m.role is Role.PEER and m.task in tasks)
            for m in self._matches
            if m.precedes(exit)
        )

    def _ranks_of(self, match: SignatureMatch, cause: SignatureMatch) -> list[int]:
        if match.rank is not None:
            return [match.rank]
        if (pid := match.groups.get("pid", "")).isdecimal():
            rank = self.placement.pid_ranks.get(int(pid[:9]))
            return [] if rank is None else [rank]
        if not self._tasks_are_ranks:
            return []
        if match.exit_kind is ExitKind.KILLED and match is not cause:
            return []  # srun kills the rest in the same way
        return task_numbers(match.groups.get("tasks", "")) or ([] if match.label is None else [match.label])

    def _hosts_of(self, match: SignatureMatch) -> Iterator[str | None]:
        if match.relayed:
            yield self._named_in(match)
            return
        yield match.groups.get("host")
        yield match.host
        if match.address:  # Ray's driver printed it for a worker, so the rest is about the driver's node.
            yield from (match.address, self.names.only_node)
            yield None if match.rank is None else self.placement.rank_hosts.get(match.rank)
            return
        yield self.names.in_prefix(match.text)
        if match.role not in VICTIM_ROLES and "CANCELLED" not in match.text:
            yield self._named_in(match)
        headings = [name for name in match.heading_hosts if self.names.slurm_name(name)]
        yield headings[0] if len(headings) == 1 and match.label is None else None
        if match.label is not None and not self._from_later_step(match):
            yield from self._hosts_of_task(match.label)
        if (pid := match.groups.get("pid", "")).isdecimal() and int(pid[:9]) in self.placement.pid_ranks:
            yield from self._hosts_of_rank(self.placement.pid_ranks[int(pid[:9])])
        if match.rank is not None:
            yield from self._hosts_of_rank(match.rank)
        elif (tagged := mpi_rank(match.text)) is not None and not self.placement.has_launcher:
            yield self.placement.rank_hosts.get(tagged)
        if (tagged := mpi_rank(match.text)) is not None:
            yield self.placement.mpi_hosts.get(tagged)
        yield self._by_role(match)
        yield self.names.only_node or self._by_order(match) or self._only_host

    def _named_in(self, match: SignatureMatch) -> str | None:
        words = _NAME.findall(split_prefix(match.text[:400]).text)
        named = {name for name in words if self.names.has_seen(name)}
        return named.pop() if len(named) == 1 else None

    @cached_property
    def _only_host(self) -> str | None:
        """A one-node job's host, by NCCL or by its banners. The batch script's alone does not prove one."""
        placement = self.placement
        hosts = {short_name(host) for host in (*placement.banners, *placement.own_names())}
        hosts |= {*placement.reported_nodes, *self.names.listed}
        hosts |= {short_name(host) for m in self._matches for host in (m.host, m.address) if host}
        if len(hosts) != 1 or placement.node_count > 1:
            return None
        if placement.is_whole and all((m.rank or 0) < len(placement.rank_hosts) for m in self._matches):
            return hosts.pop()
        if len(placement.banners) != 1:
            return None
        [(host, processes)] = placement.banners.items()
        size = max([placement.world_size, *((m.task or 0) + 1 for m in self._matches)])
        return host if placement.node_count == 1 or max(2, size) <= len(processes) else None

    def _by_role(self, match: SignatureMatch) -> str | None:
        """Return the host in a torchrun role. An unescaped `--role $(hostname):` is the batch host on all."""
        if not (role := numbered_role(match.text)):
            return None
        other_than_batch_host = self.names.slurm_name(role) in self.names.listed[1:]
        return role if other_than_batch_host or len(self._roles) > 1 else None

    @cached_property
    def _roles(self) -> set[str]:
        return {role for m in self._matches if (role := numbered_role(m.text))}

    def _hosts_of_task(self, task: int) -> Iterator[str | None]:
        if task not in self._shared_labels:
            yield self.placement.task_hosts.get(task) if self._has_task_reports else None
            yield self.placement.label_hosts.get(task)

    @cached_property
    def _shared_labels(self) -> set[int]:
        """Task numbers that several steps have used, on different nodes."""
        seen = self.placement.label_sightings.hosts
        return {label for label, hosts in seen.items() if self.names.are_several(hosts)}

    @cached_property
    def _has_task_reports(self) -> bool:
        """Reports that training went on after are of another step, whose tasks may have been elsewhere."""
        return any("tasks" in m.groups for m in self._matches)

    def _hosts_of_rank(self, rank: int) -> Iterator[str | None]:
        placement = self.placement
        if self.names.are_several(placement.rank_sightings.hosts.get(rank, ())):
            return
        yield placement.rank_hosts.get(rank)
        yield None if self._has_launcher else placement.mpi_hosts.get(rank)
        for local_rank in range(placement.ranks_per_node if placement.first_rank_hosts else 0):
            if host := placement.first_rank_hosts.get(rank - local_rank):
                yield host
                break
        known = {word for word in placement.rank_mentions.get(rank, ()) if self.names.slurm_name(word)}
        yield known.pop() if len(known) == 1 else None
        if self._tasks_are_ranks:
            yield from self._hosts_of_task(rank)

    def _by_order(self, match: SignatureMatch) -> str | None:
        """Infer the node from the task: with one launcher per node, tasks follow the node list's order."""
        labels = {m.label for m in self._matches if m.label is not None} | self.placement.task_hosts.keys()
        if (
            match.label is None
            or self._shared_labels
            or not self.placement.has_launcher
            or max(labels) != len(self.names.listed) - 1
        ):
            return None
        agree = all(self.names.listed[task] == host for task, host in self.placement.task_hosts.items())
        return self.names.listed[match.label] if agree else None

    def _from_later_step(self, match: SignatureMatch) -> bool:
        """Whether the line is from a check run after the failure, which numbers its own tasks."""
        reports = [m for m in self._matches if "tasks" in m.groups]
        return self._tasks_share_nodes and bool(reports) and reports[-1].precedes(match)

    @cached_property
    def _has_launcher(self) -> bool:
        """Something starts the ranks on each node, so neither a task's number nor MPI's rank is theirs."""
        return self.placement.has_launcher or any(m.signature.name == "spawn-exit" for m in self._matches)

    @cached_property
    def _tasks_are_ranks(self) -> bool:
        placement = self.placement
        if self._has_launcher:
            return False
        pairs = {(m.label, m.rank) for m in self._matches if m.label is not None and m.rank is not None}
        if pairs:
            return all(label == rank for label, rank in pairs)
        highest = max((m.rank or 0 for m in self._matches), default=0)
        enough_tasks = max(highest, placement.world_size - 1) <= max(placement.task_hosts, default=-1)
        return enough_tasks or self._tasks_share_nodes

    @cached_property
    def _tasks_share_nodes(self) -> bool:
        maps = (self.placement.task_hosts, self.placement.label_hosts)
        return any(len(set(hosts.values())) < len(hosts) for hosts in maps)

    def _next_exit(self, cause: SignatureMatch) -> SignatureMatch | None:
        """The report of the failed process's own end: one that comes before any other rank has noticed."""
        for match in self._matches:
            if match.precedes(cause) or match is cause:
                continue
            if match.role is Role.EXIT and match.groups.keys() & {"host", "pid"}:
                return match
            if match.role in (Role.TEARDOWN, Role.ENDING):
                return None
            if match.role in VICTIM_ROLES and not _OWN_ABORT.search(match.text):
                return None
        return None

    def _by_exit(self, cause: SignatureMatch) -> str | None:
        return self._first_to_exit(cause) or self._by_local_rank(cause)

    def _by_local_rank(self, cause: SignatureMatch) -> str | None:
        """The one node that lost the local rank in the line's `--tee` prefix, if no victim has that too."""
        if cause.weight is not Weight.CERTAIN or not (local := _TEE_LOCAL_RANK.match(cause.text)):
            return None
        victims = (m for m in self._matches if m.role in VICTIM_ROLES and not _OWN_ABORT.search(m.text))
        if any((other := _TEE_LOCAL_RANK.match(m.text)) and other[1] == local[1] for m in victims):
            return None
        exits = (m for m in self._matches if (n := _EXIT_LOCAL_RANK.search(m.text)) and n[1] == local[1])
        nodes = {self.node_of(m) for m in exits}
        return nodes.pop() if len(nodes) == 1 else None

    def _first_to_exit(self, cause: SignatureMatch) -> str | None:
        if not (exit := self._next_exit(cause)):
            return None
        nodes = set()
        for match in self._matches[self._matches.index(exit) :]:
            if match.role in (
                *VICTIM_ROLES,
                Role.TEARDOWN,
                Role.ENDING,
                Role.SIGNAL,
            ) or not match.in_same_burst(exit):
                break
            if match.role is Role.EXIT and (node := self.node_of(match)):
                nodes.add(node)
        if (
            cause.rank is not None
            and self._ranks_of(exit, exit)
            and cause.rank not in self._ranks_of(exit, exit)
        ):
            return None
        return nodes.pop() if len(nodes) == 1 else None
