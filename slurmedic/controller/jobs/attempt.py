"""One attempt, followed through its log."""

import asyncio
import math
from dataclasses import replace
from typing import NamedTuple

from slurmedic.adapters.logs.protocol import Cursor, LogChunk
from slurmedic.agent.messages import Phase, Report
from slurmedic.controller.jobs.lifecycle import ALARMED, OVER, AttemptStatus, Lifecycle
from slurmedic.controller.jobs.save_plan import SavePlan
from slurmedic.controller.jobs.stored_state import Observations, StoredAttemptState, dump_state
from slurmedic.controller.jobs.supervisor_link import SupervisorLink
from slurmedic.controller.jobs.timekeeper import Read, Timekeeper
from slurmedic.detectors.monitor import Monitor
from slurmedic.logtext.tail import LogTail
from slurmedic.model import (
    Anomaly,
    Attempt,
    JobOptions,
    ProbeFinding,
    ProbeVerdict,
    Progress,
    SaveRequest,
)
from slurmedic.model.probes import ProcessActivity
from slurmedic.policy.restarts import split_at_restarts
from slurmedic.policy.stage_out import StageOutWait
from slurmedic.probes.schedule import MAX_UNPROMPTED, ProbeHistory
from slurmedic.store.attempts import StoredState

# A node that has only lost touch with its supervisor goes on training.
_IDLE_BESIDE_DEAD_NODE = 10


class _Unparsed(NamedTuple):
    """The latest read that was passed over."""

    chunk: LogChunk
    wall: float
    asked_at: float
    parsed_to: Cursor


class AttemptTracker:
    """It takes in observations. Only a transition replaces `status`, or gives `attempt` a cause or an end."""

    def __init__(self, attempt: Attempt, status: AttemptStatus, seen: Observations, monitor: Monitor) -> None:
        self.attempt, self.status, self.seen, self.monitor = attempt, status, seen, monitor
        self.reading = asyncio.Lock()
        self.supervisor = SupervisorLink()
        self.timekeeper = Timekeeper(attempt, monitor)
        self.unsaved = True
        self.readable = False
        self.read_to_end = False
        """The log has been read since the attempt ended."""
        self.is_quiet = False
        """It may have died without printing an error."""
        self.busy_reads = 0
        """In a row, each with several new lines."""
        self.errors_diagnosed: int | None = None
        self.no_probe_before = 0.0
        """On the detectors' clock, after a probe that was not allowed or had no turn."""
        self.workload: list[ProcessActivity] | None = None
        """As the latest probe of a silence saw it. None if that failed."""
        self.search_due = self.searched_at = 0.0
        self.output_at = 0.0
        """When its log last grew, on the steady clock."""
        self.steps_due: float | None = None
        """When its metrics files are read next, if its steps come from there."""
        self.directories: tuple[str, ...] = ()
        """Those that its script names for checkpoints and metrics."""
        self.shares_with: set[str] = set()
        """The jobs whose output Slurm writes to the same file."""
        self.unusable_since: float | None = None
        self.log_notice: str | None = None
        """What is wrong with the log, until the owner has been told."""
        self.protection_due = math.inf
        """The run time at which it is next checked for being unprotected."""
        self.parsed_at = 0.0
        """When a read was last taken in whole, on the steady clock."""
        self._unparsed: _Unparsed | None = None
        self._tail = LogTail(seen.last_lines)
        self.save_plan = SavePlan()
        self._read_at: float | None = None
        self._asked_at: float | None = None
        self._dated_until = attempt.last_step_at or attempt.started_at
        self._written_at: float | None = None
        self._is_behind = self._has_backlog = False
        self._limits_noted = False
        """A restored attempt has those of the settings before a reload."""

    @property
    def lifecycle(self) -> Lifecycle:
        return self.status.lifecycle

    @property
    def is_over(self) -> bool:
        return self.status.lifecycle in OVER

    @property
    def has_recovered(self) -> bool:
        return self.status.lifecycle in ALARMED and not (self.monitor.alarmed or self.script_goes_on)

    @property
    def supervised_launch(self) -> int | None:
        """The supervisor's number for the latest launch on record."""
        launches = self.attempt.launches
        return launches[-1].supervised if launches else None

    @property
    def launch_report(self) -> Report | None:
        """What the supervisor says of that launch."""
        report = self.supervisor.report
        return report if report and report.launch == self.supervised_launch else None

    @property
    def has_unrecorded_report(self) -> bool:
        if (report := self.supervisor.report) is None:
            return False
        if report.launch != self.supervised_launch:
            return True
        return report.phase is Phase.RUNNING and report.spares != self.attempt.spare_nodes

    @property
    def launch_is_over(self) -> bool:
        """By its supervisor's word, which is a fact where the log is a hint. The job still has its nodes."""
        if (report := self.launch_report) is None or report.phase is Phase.EXITED:
            return self.status.next_launch is not None
        if report.is_waiting:
            return True
        return bool(report.dead) and self.monitor.idle_seconds(self.seen.observed) >= _IDLE_BESIDE_DEAD_NODE

    @property
    def script_goes_on(self) -> bool:
        """The failed launch's supervisor is gone, and the script has neither ended nor trained since."""
        attempt, report = self.attempt, self.launch_report
        if attempt.failed_at is None or self.supervised_launch is None:
            return False
        gone = report is None or report.phase is Phase.EXITED
        return gone and (attempt.last_step_at or 0) <= attempt.failed_at

    @property
    def only_counts_since_death(self) -> bool:
        """A process died, and since then only some other counter has moved, which may be a monitor's."""
        launches = self.monitor.launches
        died = launches.fatal and not launches.stepped_since_error
        return died and self.monitor.errors.cleared_by_counter and not self.monitor.has_errors

    @property
    def has_first_step(self) -> bool:
        return (
            not self.status.resume_checked
            and split_at_restarts([self.attempt])[-1].progress.reached is not None
        )

    @property
    def shows_steps(self) -> bool:
        return self.attempt.progress.last_step is not None

    @property
    def has_new_errors(self) -> bool:
        """Error lines have come since the log was last analysed."""
        return self.errors_diagnosed != self.monitor.error_count

    @property
    def probes(self) -> ProbeHistory:
        """Of the present silence."""
        return self.status.probes.of(self.monitor.silent_since)

    @property
    def probe_finding(self) -> ProbeFinding | None:
        """Of the present silence."""
        return self.attempt.probe if self.probes.verdict else None

    @property
    def may_be_put_off(self) -> bool:
        """Work outweighs a silence, or an error's mere text. Only a person at the job outweighs a crash."""
        monitor, paused = self.monitor, self.probes.verdict is ProbeVerdict.PAUSED
        return not monitor.has_fatal_error or paused or monitor.error_may_be_quoted

    @property
    def is_put_off(self) -> bool:
        if (wait := self.stage_out) and self.seen.observed < wait.until:
            return True
        return self.seen.observed < self.probes.put_off_until and self.may_be_put_off

    @property
    def stage_out(self) -> StageOutWait | None:
        """Of the present silence."""
        wait = self.status.stage_out
        return wait if wait and wait.since >= self.monitor.silent_since else None

    def is_due_for_probe(self, overdue_after: float) -> bool:
        now, lifecycle = self.seen.observed, self.status.lifecycle
        suspect = lifecycle is Lifecycle.STALLED or (self.is_quiet and lifecycle is Lifecycle.RUNNING)
        if not (suspect and self.monitor.is_overdue(now, overdue_after)) or self.launch_is_over:
            return False
        probes = self.probes
        return (
            self.readable
            and probes.count < MAX_UNPROMPTED
            and now >= max(probes.next_at, self.no_probe_before)
        )

    @property
    def next_cursor(self) -> Cursor:
        return self.seen.cursor if self.status.next_cursor is None else self.status.next_cursor

    @property
    def last_lines(self) -> list[str]:
        return self._tail.lines()

    def stored(self, status: AttemptStatus | None = None) -> StoredState:
        seen, unparsed = self.seen, self._unparsed
        seen.last_lines = self.last_lines
        if unparsed and seen.cursor is unparsed.chunk.cursor:
            seen = replace(seen, cursor=unparsed.parsed_to)
        return dump_state(StoredAttemptState(status or self.status, seen, self.monitor.dump()))

    def take_options(self, old: JobOptions, new: JobOptions) -> None:
        """The job's comment has changed while it runs."""
        self.monitor.set_restart_on_silence(new.restart_on_silence)
        for marker in ("heartbeat", "checkpoint_dir"):
            if getattr(old, marker) != getattr(new, marker):
                self.seen.markers.pop(marker, None)
        self.search_due, self.unsaved = 0.0, True

    def stop_clock(self) -> None:
        """The time until the next read will not count as silence."""
        self._read_at = self.seen.run_seconds_at_look = None

    def was_read_since(self, steady: float) -> bool:
        return self._read_at is not None and self._read_at >= steady

    def count_time(self, steady: float, longest_gap: float) -> bool:
        """Move the detectors' clock up to this read. False if the time before it was not watched."""
        last, self._read_at = self._read_at, steady
        self.seen.run_seconds_at_look = self.seen.job.run_seconds
        if last is None or steady - last > longest_gap:
            return False
        self.seen.observed += steady - last
        return True

    def count_time_since_last_pass(self, steady: float) -> None:
        """With `run --once` nobody watches in between, but Slurm knows how long the job ran."""
        seen = self.seen
        if seen.run_seconds_at_look is not None:
            seen.observed += max(seen.job.run_seconds - seen.run_seconds_at_look, 0)
            self._read_at = steady

    def restart_silence(self) -> None:
        self.stop_clock()
        self.seen.anomalies.clear()
        self.monitor.restart_silence(self.seen.observed)

    def doubt_log(self, problem: str) -> None:
        """Count the log as unavailable, and withdraw what rests on it and has not been acted on."""
        self.seen.log_doubt, self.unsaved = problem, True
        if self.lifecycle is not Lifecycle.STUCK or self.seen.shared_files:
            self.restart_silence()

    def pass_over(self, chunk: LogChunk, wall: float, asked_at: float) -> None:
        """Keep a read that is more of the same, in place of the last such one."""
        seen, last = self.seen, self._unparsed
        parsed_to = last.parsed_to if last and seen.cursor is last.chunk.cursor else seen.cursor
        self._unparsed, seen.cursor = _Unparsed(chunk, wall, asked_at, parsed_to), chunk.cursor
        self.monitor.pass_over(seen.observed)

    def take_passed_over(self) -> None:
        """Parse the latest of those reads, as of the time when it was made."""
        if unparsed := self._unparsed:
            self._unparsed = None
            self._take_lines(unparsed.chunk, catching_up=False)
            self.note_progress(unparsed.wall, unparsed.asked_at, as_it_happens=True)

    def drop_passed_over(self) -> None:
        """Later lines of the same shapes have come, which say all that those would."""
        self._unparsed = None

    def take(self, chunk: LogChunk, *, catching_up: bool) -> None:
        self.seen.cursor = chunk.cursor
        self._take_lines(chunk, catching_up=catching_up)

    def _take_lines(self, chunk: LogChunk, *, catching_up: bool) -> None:
        seen, self._is_behind = self.seen, chunk.behind
        self._written_at = chunk.written_at or self._written_at
        self._has_backlog |= chunk.skipped
        if chunk.skipped:
            self.monitor.skipped()
        if chunk.data or chunk.grew:
            self.unsaved = seen.wrote_output = True
            self._tail.take(chunk.data)
            seen.anomalies += self.monitor.feed(
                chunk.data,
                seen.observed,
                grew=chunk.grew,
                catching_up=catching_up or chunk.behind or chunk.skipped,
                inherited=chunk.inherited,
            )

    def check_silence(self) -> None:
        self.seen.anomalies += self.monitor.tick(self.seen.observed)

    def disown_first_launch(self) -> None:
        self.monitor.disown_first_launch()
        self.attempt = self.timekeeper.forget_steps(replace(self.attempt, progress=self.monitor.progress))
        self.unsaved, self._has_backlog = True, True
        if self.attempt.progress.last_step is None:
            self.attempt = replace(
                self.attempt, first_step_at=None, last_step_at=None, last_checkpoint_at=None
            )
            self.seen.moved_at = None

    def dismiss(self, anomaly: Anomaly) -> None:
        if anomaly in self.seen.anomalies:
            self.seen.anomalies.remove(anomaly)
            self.unsaved = True

    def note_progress(self, wall: float, asked_at: float, *, as_it_happens: bool) -> None:
        """`asked_at` is when the read began that has just been taken in."""
        last_asked_at, self._asked_at = self._asked_at, asked_at
        before, progress = self.attempt.progress, self.monitor.progress
        may_differ, self._limits_noted = self.unsaved or not self._limits_noted, True
        if may_differ and (limits := self.monitor.hang_limits) != self.attempt.hang_limits:
            self.attempt, self.unsaved = replace(self.attempt, hang_limits=limits), True
        wall = min(wall, self.seen.job.ended_at or wall)
        if progress != before:
            self._take_progress(progress, wall)
            if progress.reached != before.reached and as_it_happens:
                self.seen.moved_at = min(last_asked_at or asked_at, wall)
        self._has_backlog |= not as_it_happens
        if not self._is_behind:  # Only the last of a backlog's lines has a known time.
            self._date(wall, asked_at)

    def _date(self, wall: float, asked_at: float) -> None:
        """A file server's clock may be off, so a log's time counts only between two reads."""
        since = min(self._dated_until, wall)
        at = min(max(self._written_at or wall, since), wall)
        read = Read(since, at, not self._has_backlog, wall, self.seen.observed)
        self._dated_until, self._written_at, self._has_backlog = asked_at, None, False
        is_working = self.is_quiet and self.probes.verdict is ProbeVerdict.WORKING
        dated = self.timekeeper.note(self.attempt, read, is_quiet=self.is_quiet, is_working=is_working)
        self.unsaved |= bool(self.timekeeper.samples)
        if dated is not self.attempt:
            self.attempt, self.unsaved = dated, True

    def _take_progress(self, progress: Progress, wall: float) -> None:
        before = self.attempt.progress
        stepped = progress.reached != before.reached
        saved = progress.checkpoints_saved != before.checkpoints_saved
        self.attempt = replace(
            self.attempt,
            progress=progress,
            first_step_at=self.attempt.first_step_at or (wall if stepped else None),
        )
        self.unsaved = True
        if saved:
            saves = self.monitor.saves
            self.attempt = replace(
                self.attempt, save_seconds=tuple(saves.seconds), save_blocked_seconds=tuple(saves.blocked)
            )
        if self.attempt.launches:
            self.note_where_launch_resumed(wall)

    def note_where_launch_resumed(self, wall: float) -> None:
        latest, logged = self.attempt.launches[-1], self.monitor.launches.current
        if (
            latest.number == logged.number
            and latest.first_step_at is None
            and logged.resumed_from is not None
        ):
            latest = replace(latest, resumed_from=logged.resumed_from, first_step_at=wall)
            self.attempt = replace(self.attempt, launches=(*self.attempt.launches[:-1], latest))

    def note_save_request(self, request: SaveRequest | None, problem: str = "") -> None:
        self.attempt = replace(self.attempt, save_request=request, signal_problem=problem)
        self.unsaved, self.save_plan.due = True, 0.0

    def note_kept(self, *paths: str) -> None:
        self.attempt = replace(self.attempt, kept=tuple(dict.fromkeys((*self.attempt.kept, *paths))))
        self.unsaved = True
