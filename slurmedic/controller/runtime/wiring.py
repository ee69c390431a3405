"""The controller's components, wired together. Only those in `actions` are given the scheduler's writer."""

from slurmedic.adapters.logs.protocol import MarksLaunches
from slurmedic.controller.actions.authorization import Authorizer
from slurmedic.controller.actions.base import ActionHandler
from slurmedic.controller.actions.cancel import Cancel
from slurmedic.controller.actions.checkpoint import Checkpoint
from slurmedic.controller.actions.dispatcher import Dispatcher
from slurmedic.controller.actions.duplicates import Duplicates
from slurmedic.controller.actions.exclude import Exclude
from slurmedic.controller.actions.executor import Executor
from slurmedic.controller.actions.giving_way import GivingWay
from slurmedic.controller.actions.handover import Handover
from slurmedic.controller.actions.in_place import RestartInPlace
from slurmedic.controller.actions.next_attempt import NextAttempt
from slurmedic.controller.actions.probe import GatedProber
from slurmedic.controller.actions.release import Release
from slurmedic.controller.actions.restart import Restart
from slurmedic.controller.actions.snapshots import SnapshotSource
from slurmedic.controller.context import Context
from slurmedic.controller.diagnosis.degraded import DegradedNodes
from slurmedic.controller.diagnosis.logs import LogDiagnoser
from slurmedic.controller.diagnosis.nodes import NodeDiagnoser
from slurmedic.controller.diagnosis.open_files import OpenFiles
from slurmedic.controller.jobs.claims import Claims
from slurmedic.controller.jobs.competitors import CompetitorFinder
from slurmedic.controller.jobs.confirmation import AlarmConfirmer
from slurmedic.controller.jobs.file_finder import FileFinder
from slurmedic.controller.jobs.log_reader import LogReader
from slurmedic.controller.jobs.queries import Queries
from slurmedic.controller.jobs.registry import JobRegistry
from slurmedic.controller.jobs.scripts import Scripts
from slurmedic.controller.jobs.shared_logs import SharedLogs
from slurmedic.controller.jobs.supervisors import Supervisors
from slurmedic.controller.jobs.trackers import TrackerFactory
from slurmedic.controller.reconcile.evidence import EvidenceGatherer
from slurmedic.controller.reconcile.follow_up import FollowUp
from slurmedic.controller.reconcile.loop import ReconcileLoop
from slurmedic.controller.reconcile.probing import Probing
from slurmedic.controller.reconcile.reconciler import JobReconciler
from slurmedic.controller.reconcile.releases import Releases
from slurmedic.controller.reconcile.writer import TransitionWriter
from slurmedic.controller.runtime.backends import Backends
from slurmedic.controller.tasks import Tasks
from slurmedic.model import Action, Method
from slurmedic.store.lease import Lease
from slurmedic.workers import WorkerPool


class Components:
    def __init__(self, context: Context, backends: Backends, lease: Lease) -> None:
        self.scheduler = scheduler = backends.scheduler
        self._tasks, self._copier = Tasks(), WorkerPool(1)
        tasks = self._tasks

        trackers = TrackerFactory(context.settings.detectors, backends.formats, backends.catalogue)
        self.registry = registry = JobRegistry(context, trackers)
        self.queries = queries = Queries(context, scheduler, registry)
        self.scripts = scripts = Scripts(context, scheduler, registry)
        self.finder = finder = FileFinder(
            context, backends.logs, registry, scripts, SharedLogs(registry, queries)
        )
        self.supervisors = supervisors = Supervisors(
            context, registry, backends.channels, marks_launches=isinstance(backends.logs, MarksLaunches)
        )
        self.reader = reader = LogReader(context, backends.logs, backends.workers, finder, supervisors)
        competitors = CompetitorFinder(scheduler, scripts)
        confirmer = AlarmConfirmer(context, scheduler, scripts)
        self.claims = claims = Claims(context, registry, backends.workers)

        authorizer, snapshots = (
            Authorizer(context, lease),
            SnapshotSource(registry, queries, reader, competitors, confirmer, claims),
        )
        next_attempt, giving_way = NextAttempt(context, queries), GivingWay(registry, queries, competitors)
        handlers: dict[Action | Method, ActionHandler] = {
            Method.REQUEUE: Restart(context, registry, reader, next_attempt, giving_way),
            Method.IN_PLACE: RestartInPlace(context, registry, supervisors),
            Action.STOP: Cancel(),
            Action.RELEASE: Release(context, registry, reader),
            Action.HANDOVER: Handover(registry, queries),
            Action.EXCLUDE: Exclude(next_attempt),
            Action.CHECKPOINT: Checkpoint(context, registry, supervisors),
        }
        executor = Executor(context, scheduler, authorizer, snapshots, handlers)
        duplicates = Duplicates(context, scheduler, authorizer, registry, queries, competitors)
        self.dispatcher = dispatcher = Dispatcher(context, executor, duplicates, tasks)
        prober = GatedProber(context, scheduler, authorizer)

        self.open_files = OpenFiles(context, registry, finder, prober)
        logs = LogDiagnoser(context, backends.logs, backends.analyzer, backends.workers)
        nodes = NodeDiagnoser(context, backends.nodes, queries)
        self.node_reports = nodes.pushed
        self.degraded_nodes = DegradedNodes(context, registry, nodes)

        writer = TransitionWriter(context, dispatcher.announce)
        evidence = EvidenceGatherer(
            context, registry, queries, scripts, competitors, logs, nodes, writer, confirmer, supervisors
        )
        follow_up = FollowUp(context, nodes, writer, self._copier, tasks)
        probing = Probing(context, prober, writer)
        reconciler = JobReconciler(
            context, registry, queries, reader, evidence, probing, writer, follow_up, claims
        )
        self.releases = releases = Releases(context, registry, queries, writer)
        self.loop = ReconcileLoop(
            context, registry, queries, reader, reconciler, releases, tasks, self._on_change
        )

    def _on_change(self, job_keys: set[str]) -> None:
        self.dispatcher.wake(job_keys)
        self.claims.note_change()

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._copier.close()
