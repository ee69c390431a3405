"""Gathering what a decision rests on, and what to do when some of it cannot be had."""

import math
from collections.abc import Awaitable

from slurmedic.adapters.logs.discovery.after_training import after_training
from slurmedic.adapters.logs.discovery.hints import script_hints
from slurmedic.adapters.logs.protocol import LogUnavailable
from slurmedic.controller.context import Context, log
from slurmedic.controller.diagnosis.logs import LogDiagnoser
from slurmedic.controller.diagnosis.nodes import NodeDiagnoser
from slurmedic.controller.jobs.attempt import AttemptTracker
from slurmedic.controller.jobs.competitors import CompetitorFinder
from slurmedic.controller.jobs.confirmation import AlarmConfirmer
from slurmedic.controller.jobs.job import JobRuntime
from slurmedic.controller.jobs.queries import Queries
from slurmedic.controller.jobs.registry import JobRegistry
from slurmedic.controller.jobs.scripts import Scripts
from slurmedic.controller.jobs.supervisors import Supervisors
from slurmedic.controller.reconcile.advisor import Surroundings
from slurmedic.controller.reconcile.writer import TransitionWriter
from slurmedic.errors import SlurmedicError
from slurmedic.model import Category, Diagnosis, Job, JobState
from slurmedic.policy import notices
from slurmedic.policy.cause import shows_only_in_exit_code
from slurmedic.policy.completion import LastError, hidden_failure
from slurmedic.policy.early_ends import (
    may_hide_a_kill,
    says_it_was_signalled,
    was_near_its_limit,
    was_signalled,
)
from slurmedic.policy.script_hints import ScriptHints
from slurmedic.policy.stage_out import AfterTraining
from slurmedic.policy.start_checks import with_refusal
from slurmedic.text import printable

MAX_TRIES = 5
"""With the loop's back-off they take about 15 s."""

_FAILURES = (JobState.FAILED, JobState.NODE_FAIL, JobState.BOOT_FAIL)


class EvidenceGatherer:
    def __init__(
        self,
        context: Context,
        registry: JobRegistry,
        queries: Queries,
        scripts: Scripts,
        competitors: CompetitorFinder,
        logs: LogDiagnoser,
        nodes: NodeDiagnoser,
        writer: TransitionWriter,
        alarms: AlarmConfirmer,
        supervisors: Supervisors,
    ) -> None:
        self._context, self._registry, self._queries, self._scripts = context, registry, queries, scripts
        self._competitors, self._writer, self._supervisors = competitors, writer, supervisors
        self.logs, self.nodes, self.alarms = logs, nodes, alarms

    async def required(self, runtime: JobRuntime, analysis: Awaitable[Diagnosis]) -> Diagnosis | None:
        """The result of an analysis that a restart may rest on. None if the log cannot be read.

        A failed analysis raises, so that it is tried again: the log may show that someone cancelled the job.
        """
        tries_left = runtime.failures + 1 < MAX_TRIES
        try:
            return await analysis
        except LogUnavailable as error:
            if tries_left and runtime.tracker and runtime.tracker.seen.wrote_output:
                raise
            _log_failure(runtime, error)
        except SlurmedicError as error:
            if tries_left:
                raise
            if not runtime.tracked.gone and runtime.job.state is not JobState.CANCELLED:
                await self._writer.issue(runtime, notices.not_analysed(printable(str(error))), "not-analysed")
                raise
            _log_failure(runtime, error)
        return None

    async def optional(self, runtime: JobRuntime, analysis: Awaitable[Diagnosis]) -> Diagnosis | None:
        """The result of an analysis that is only for the record, and must hold nothing up."""
        try:
            return await analysis
        except SlurmedicError as error:
            _log_failure(runtime, error)
            return None

    async def script(self, runtime: JobRuntime) -> str:
        return await self._scripts.text(runtime) or ""

    async def after_training(self, runtime: JobRuntime) -> AfterTraining:
        return after_training(await self.script(runtime))

    async def hints(self, runtime: JobRuntime) -> ScriptHints:
        return script_hints(await self.script(runtime))

    async def with_refusal(
        self, runtime: JobRuntime, tracker: AttemptTracker, job: Job, cause: Diagnosis
    ) -> Diagnosis:
        """`job` is as it ended, or as it would have with its launch."""
        if not shows_only_in_exit_code(job, cause):
            return cause
        checks = (await self.after_training(runtime)).start_checks
        return with_refusal(cause, job, tracker.attempt, checks, tracker.last_lines)

    async def hidden_failure(
        self, runtime: JobRuntime, tracker: AttemptTracker, found: Diagnosis | None
    ) -> Diagnosis | None:
        """The failure that the log of a job which exited 0 shows, if it shows one."""
        monitor, script = tracker.monitor, await self.script(runtime)
        wait, hints = tracker.status.stage_out, script_hints(script)
        was_waited_for = wait is not None and wait.since >= monitor.errors.last_at
        error = LastError(
            monitor.launches.fatal,
            monitor.launches.current.slurm_lines,
            output_followed=bool(monitor.errors.ordinary_lines),
            output_seconds=math.inf
            if tracker.only_counts_since_death
            else monitor.seconds_of_output_after_error,
            staged_out=was_waited_for or after_training(script).only_copies,
            may_be_printed=hints.end.prints_a_file
            and not hints.end.keeps_own_log
            and (hints.has_a_helper_step or tracker.attempt.number > 0),
        )
        return hidden_failure(found, tracker.attempt.progress, error, tracker.attempt.nodes, script)

    async def success(
        self, runtime: JobRuntime, tracker: AttemptTracker, log: Diagnosis | None
    ) -> tuple[Diagnosis | None, bool]:
        """All that matters of a log which shows no failure, and whether something cut training short.

        Only a success that may lead to an action is looked into.
        """
        interrupted = bool(log and log.interrupted)
        if tracker.monitor.finished or not self._is_followed(runtime):
            return log and Diagnosis(Category.NONE, interrupted=interrupted), False
        script, attempt = await self.after_training(runtime), tracker.attempt
        if was_near_its_limit(runtime.job, script):
            return None, False
        log = log or await self.optional(runtime, self.logs.diagnose(runtime.tracked, tracker))
        signalled = log is not None and was_signalled(log, attempt.progress, await self.hints(runtime))
        found = Diagnosis(Category.NONE, interrupted=interrupted or signalled)
        signalled |= says_it_was_signalled(tracker.last_lines, attempt.progress)
        return found, signalled or may_hide_a_kill(attempt, script)

    def _is_followed(self, runtime: JobRuntime) -> bool:
        """By its own requeue, or by the release of a child."""
        options = runtime.tracked.options
        return bool(options.continue_on_success or options.workflow) or any(
            each.tracked.options.after and each.job.uid == runtime.job.uid
            for each in self._registry.by_key.values()
        )

    async def surroundings(self, runtime: JobRuntime) -> Surroundings:
        await self._scripts.save(runtime)
        nodes = await self._queries.nodes()
        others = await self._queries.recent_jobs_of_owner(runtime.job)
        since = self._context.clock.wall() - self._context.settings.policy.breaker.window
        failing = {
            other.tracked.family: other.job.user
            for other in self._registry.by_key.values()
            if other.job.state in _FAILURES and other.awaits_decision and (other.job.ended_at or 0) >= since
        }
        competing = await self._competitors.among(others, runtime)
        script = await self.after_training(runtime)
        return Surroundings(competing, nodes, failing, self._supervisors.supervision(runtime), script)


def _log_failure(runtime: JobRuntime, error: SlurmedicError) -> None:
    log.warning("no diagnosis from the log", job=runtime.job.job_id, error=printable(str(error)))
