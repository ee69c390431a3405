"""Asking Slurm about a running job that seems to have failed, and correcting the detectors by its answer."""

from contextlib import suppress
from dataclasses import replace
from typing import cast

from slurmedic.adapters.logs.discovery.after_training import after_training
from slurmedic.adapters.logs.discovery.hints import script_hints
from slurmedic.adapters.scheduler.protocol import (
    SchedulerError,
    SchedulerReader,
    SchedulerRefused,
    SchedulerUnavailable,
    StepLister,
    StepStatusReader,
)
from slurmedic.controller.context import Context, log
from slurmedic.controller.jobs.attempt import AttemptTracker
from slurmedic.controller.jobs.job import JobRuntime
from slurmedic.controller.jobs.lifecycle import Lifecycle
from slurmedic.controller.jobs.scripts import Scripts
from slurmedic.logtext.lines import clean, split_prefix
from slurmedic.logtext.slurm_lines import is_batch_shells, task_exit
from slurmedic.model import Category, Diagnosis, JobStep
from slurmedic.policy.closing_lines import killed_a_helper, rules_out, were_printed
from slurmedic.policy.confirmation import Finding, Stall, is_another_runs, judge, remains_of
from slurmedic.policy.stage_out import Remains
from slurmedic.signatures.weight import only_quotes
from slurmedic.text import printable

_HARDWARE = (Category.GPU_HARDWARE, Category.NVLINK, Category.NODE_FAILURE)


class AlarmConfirmer:
    """It runs when an alarm is raised and again before a restart, and for errors that exit 0 hides."""

    def __init__(self, context: Context, scheduler: SchedulerReader, scripts: Scripts) -> None:
        self._context, self._scheduler, self._scripts = context, scheduler, scripts

    async def confirm(
        self, runtime: JobRuntime, tracker: AttemptTracker, *, again: bool = False, ranks_run_on: bool = False
    ) -> None:
        """Afterwards the monitor is `alarmed` only if the alarm stands. `ranks_run_on` is a probe's word."""
        monitor = tracker.monitor
        if not monitor.alarmed or await self.disown_printed_log(runtime, tracker) or not monitor.is_in_doubt:
            return
        script, steps, unanswered = await self._scripts.text(runtime) or "", None, False
        try:
            steps = await self._steps(runtime)
        except SchedulerUnavailable as error:
            log.warning("no list of the job's steps", job=runtime.job.job_id, error=printable(str(error)))
            unanswered = not again
        if not (monitor.alarmed and monitor.is_in_doubt):
            return
        stall = self._stall(tracker, script)
        if monitor.errors.anonymous and not monitor.launches.loop.reported:
            stall = replace(stall, anonymous=True, ranks_run_on=ranks_run_on)
        if steps and monitor.has_errors:  # A step that copies files has not taken training's place.
            after = after_training(script)
            steps = [step for step in steps if not after.is_copy(step)]
        finding = judge(stall, steps, script_hints(script), self._context.clock.wall(), unanswered=unanswered)
        if finding in (Finding.SIDE_STEP, Finding.NO_FAILURE):
            monitor.dismiss_errors(hang_was_told=tracker.lifecycle is not Lifecycle.RUNNING)
        elif finding is Finding.STANDS or monitor.launches.loop.reported:
            return
        else:
            silent_since = monitor.silent_since
            monitor.start_again(tracker.seen.observed, proven=finding is Finding.NEW_STEP)
            if steps and finding is Finding.NEW_STEP:  # Its start-up began with it, and not with this alarm.
                age = max(self._context.clock.wall() - max(step.started_at for step in steps), 0)
                monitor.restart_silence(max(tracker.seen.observed - age, silent_since))
        tracker.unsaved = True
        log.info("alarm withdrawn", job=runtime.job.job_id, because=finding.name.lower())

    async def remains(self, runtime: JobRuntime, tracker: AttemptTracker) -> Remains:
        """What is left of a job whose alarm stands. Slurm is asked only if its answer can matter."""
        script, steps = await self._scripts.text(runtime) or "", None
        after, stall = after_training(script), self._stall(tracker, script)
        if after.has_work or (after.trains_in_a_step and not tracker.monitor.has_errors):
            with suppress(SchedulerUnavailable):
                steps = await self._steps(runtime)
        if after.has_work and tracker.monitor.launches.current.last_step is None and not stall.slurm_lines:
            stall = replace(stall, since=stall.since - self._context.settings.logs.read_delay)
        return remains_of(stall, steps, script_hints(script), after, self._context.clock.wall())

    async def disown_printed_log(self, runtime: JobRuntime, tracker: AttemptTracker) -> bool:
        """Have the detectors forget the log's opening if it is another run's. Returns whether it is."""
        launches = tracker.monitor.launches
        if not launches.oldest.may_be_a_printed_log:
            return False
        script = script_hints(await self._scripts.text(runtime) or "")
        first = launches.oldest
        if not (first.may_be_a_printed_log and is_another_runs(first.slurm_lines, tracker.seen.job, script)):
            return False
        tracker.disown_first_launch()
        log.info("the log opens with another run's lines", job=runtime.job.job_id)
        return True

    async def is_scripts_doing(self, runtime: JobRuntime, tracker: AttemptTracker, found: Diagnosis) -> bool:
        """For the errors that end the log of a job that exited 0."""
        script = script_hints(await self._scripts.text(runtime) or "").end
        output, progress = tracker.monitor.launches.current.output, tracker.attempt.progress
        starts = (error.offset for error in self._context.catalogue.errors_in(output))
        errors = [clean(output[start:].partition(b"\n")[0]) for start in starts]
        if killed_a_helper(errors, found, progress, script):
            return True
        if not were_printed(errors, progress, script):
            return False
        # Had training's step failed, srun would have said so. Slurm's status may be of any earlier step.
        reports_an_exit = any(map(task_exit, (*errors, *tracker.monitor.launches.current.slurm_lines)))
        if not (reports_an_exit or script.hides_step_errors):
            return True
        return rules_out(await self._highest_step_status(runtime), errors)

    async def _highest_step_status(self, runtime: JobRuntime) -> int | None:
        if hasattr(self._scheduler, "highest_step_status"):
            with suppress(SchedulerError):
                return await cast(StepStatusReader, self._scheduler).highest_step_status(runtime.job)
        return None

    async def _steps(self, runtime: JobRuntime) -> list[JobStep] | None:
        if not hasattr(self._scheduler, "steps"):  # A site's adapter may pass calls on with `__getattr__`.
            return None
        try:
            return await cast(StepLister, self._scheduler).steps(runtime.job)
        except SchedulerRefused:
            return None

    def _stall(self, tracker: AttemptTracker, script: str) -> Stall:
        errors, launch = tracker.monitor.errors, tracker.monitor.launches.current
        lines = [split_prefix(line.text) for line in errors.evidence]
        found = [self._context.catalogue.identify(line.text) for line in lines]
        own_text = {line.strip() for line in script.splitlines()}
        reports = [
            line.text
            for line, each in zip(lines, found, strict=True)
            if line.text not in own_text and not (each and only_quotes(each.signature, line.text, line.rank))
        ]
        fatal = tracker.monitor.has_fatal_error
        return Stall(
            self._stalled_since(tracker),
            launch.slurm_lines,
            node_is_faulty=any(each and each.signature.category in _HARDWARE for each in found),
            names_a_rank=any(line.rank is not None for line in lines),
            output_followed=bool(errors.evidence and errors.ordinary_lines and not errors.relaunched),
            only_quotes=fatal and not reports,
            only_outside_steps=fatal and all(map(is_batch_shells, reports)),
        )

    def _stalled_since(self, tracker: AttemptTracker) -> float:
        """Slurm gives a step's start in whole seconds."""
        attempt, seen, launch = tracker.attempt, tracker.seen, tracker.monitor.launches.current
        if launch.last_step is not None and seen.moved_at is not None:
            # With no exit to go by, only a step that began after training was seen at work is another.
            return max(seen.moved_at - 1, 0 if launch.slurm_lines else attempt.first_step_at or 0)
        failed_at = self._context.clock.wall() - tracker.monitor.seconds_since_failure(seen.observed)
        return failed_at - (self._context.settings.logs.read_delay if launch.slurm_lines else 0)
