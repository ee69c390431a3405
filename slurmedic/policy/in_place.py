"""Whether a restart that the policy has decided on can be made inside the allocation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from slurmedic.agent.messages import MAX_HOLD_SECONDS, Phase, Report
from slurmedic.agent.spares import swap
from slurmedic.config.policy import PolicySettings
from slurmedic.model import (
    Attempt,
    Category,
    Diagnosis,
    Evidence,
    Job,
    JobState,
    Method,
    Mode,
    Plan,
    Progress,
    TrackedJob,
)
from slurmedic.policy.cause import cause_of_end
from slurmedic.policy.completion import may_be_done
from slurmedic.policy.script_hints import ScriptHints
from slurmedic.text import duration

_MIN_SECONDS_LEFT, _ENOUGH_SECONDS_LEFT = 60, 300
_CLOCK_SLACK = 2


@dataclass(frozen=True, slots=True)
class Supervision:
    """What is known of a running job's `slurmedic exec`."""

    report: Report
    problem: str = ""
    """Why it cannot restart the job, by its own word or as the controller has found."""


def as_if_ended(tracked: TrackedJob, report: Report) -> TrackedJob:
    """The job as Slurm would show it, had the supervisor ended with the command. One policy serves both."""
    if report.status is None:
        return tracked
    state = JobState.FAILED if report.status else JobState.COMPLETED
    job = replace(tracked.job, state=state, exit_code=report.status)
    return replace(tracked, job=job, hidden_failure_in=job.attempt)


def cause_of_launch_end(job: Job, report: Report, log: Diagnosis | None) -> Diagnosis:
    if not report.dead:
        ended = replace(job, state=JobState.FAILED, exit_code=report.status or 0)
        return cause_of_end(ended, log, wrote_output=True, shown_by="slurmedic exec")
    # What the other nodes printed, or Slurm as it killed their tasks, follows from this.
    summary = f"{', '.join(report.dead[:4])} stopped answering."
    return Diagnosis(
        Category.NODE_FAILURE,
        0.95,
        summary,
        signature="node-dead",
        evidence=(Evidence(None, summary, "slurmedic exec"),),
        suspect_nodes=report.dead,
        last_step=log.last_step if log else None,
    )


def only_helpers_failed(
    report: Report, found: Diagnosis, progress: Progress, moved_at: float | None, script: ScriptHints
) -> bool:
    """Whether a script that exited 0 has killed its helpers' steps after training's had succeeded.

    Training's last step came after `moved_at`, so a step that ended before then was not training's.
    """
    if report.succeeded_at is None or not may_be_done(progress):
        return False
    was_training = (moved_at or 0) <= report.succeeded_at + _CLOCK_SLACK
    return was_training and found.category is Category.PROCESS_CRASH and script.ends_a_helper


def is_under_way(plan: Plan, supervision: Supervision | None) -> bool:
    """Whether a restart that has been ordered can still be finished in place, so its plan must stand."""
    if plan.method is not Method.IN_PLACE or supervision is None:
        return False
    return not supervision.problem and supervision.report.phase is not Phase.EXITED


def nodes_to_leave_out(plan: Plan) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that must be, and those that are only if a spare is free."""
    if plan.category is Category.STRAGGLER:
        return plan.exclude_nodes, ()
    return tuple(node for node in plan.exclude_nodes if node not in plan.passing_nodes), plan.passing_nodes


def next_nodes(plan: Plan, report: Report) -> tuple[str, ...] | None:
    """Those that the next launch would run on. None if too few are left."""
    exclude, avoid = nodes_to_leave_out(plan)
    chosen = swap(report.nodes, report.spares, report.group_size, {*exclude, *report.dead}, avoid)
    return chosen and chosen[0]


def objection(
    plan: Plan, supervision: Supervision, job: Job, launches: Sequence[Attempt], policy: PolicySettings
) -> str | None:
    """Why the job must be requeued instead. `launches` are the run's so far."""
    report = supervision.report
    if supervision.problem:
        return supervision.problem
    if report.phase is Phase.EXITED:
        return "`slurmedic exec` has ended"
    if job.batch_host in report.dead or (job.batch_host and job.batch_host not in job.nodes):
        return "the node that ran its script is gone"
    if plan.category is Category.TIME_LIMIT:
        return "it needs a new time limit"
    if (nodes := next_nodes(plan, report)) is None:
        return "no healthy spare is left" if report.spares or plan.exclude_nodes else "it has no spare"
    before = launches[-2].diagnosis if len(launches) > 1 else None
    if again := [
        node for node in plan.passing_nodes if node in nodes and before and node in before.suspect_nodes
    ]:
        return f"{again[0]} is suspected again, and no spare is left"
    if (plan.delay or 0) > policy.in_place_wait:
        return f"its nodes would be idle for {duration(plan.delay or 0)}"
    if (left := _seconds_left(job) - (plan.delay or 0)) < _seconds_needed(job, launches):
        return f"only {duration(max(left, 0))} of its time limit would be left"
    return None


def longest_hold(tracked: TrackedJob, launches: Sequence[Attempt], policy: PolicySettings) -> float:
    """How long a stopped job may keep its nodes for a relaunch. 0 unless it has asked to."""
    job, asked = tracked.job, tracked.options.hold_after_stop
    if not asked or tracked.mode is not Mode.ACT or policy.cancel_when_stopped:
        return 0
    of_use = _seconds_left(job) - _seconds_needed(job, launches)
    return max(min(asked, policy.max_hold_after_stop, MAX_HOLD_SECONDS, of_use), 0)


def with_hold(stop: Plan, job: Job, seconds: float) -> Plan:
    what = (
        f"It keeps its nodes for {duration(seconds)}: once the cause is fixed, "
        f"`slurmedic relaunch {job.job_id}` runs it there again, and `scancel {job.job_id}` frees them."
    )
    return replace(stop, reason=f"{stop.reason} {what}", hold=seconds)


def _seconds_left(job: Job) -> float:
    return job.time_limit_seconds - job.run_seconds if job.time_limit_seconds else math.inf


def _seconds_needed(job: Job, launches: Sequence[Attempt]) -> float:
    """With less, most of what is left would go on starting up."""
    startup = max(
        (each.first_step_at - each.started_at for each in launches[-3:] if each.first_step_at), default=0
    )
    return max(_MIN_SECONDS_LEFT, min(_ENOUGH_SECONDS_LEFT, (job.time_limit_seconds or 0) / 10), 2 * startup)


def avoiding_offenders(plan: Plan, report: Report, job: Job, offenders: Sequence[str], limit: int) -> Plan:
    """The plan, with repeat offenders swapped for the clean spares that the present fault leaves over."""
    stepless = report.stepless if report.status is not None else len(report.nodes) == 1
    fixed = {job.batch_host} if stepless else set()
    before = used = set(next_nodes(plan, report) or ())
    wider = plan
    # Those among the spares come first, so that one offender is not swapped for another.
    for node in (each for nodes in (report.spares, report.nodes) for each in offenders if each in nodes):
        if node in wider.exclude_nodes or len(wider.exclude_nodes) >= limit:
            continue
        trial = replace(
            wider, exclude_nodes=(node, *wider.exclude_nodes), passing_nodes=(node, *wider.passing_nodes)
        )
        nodes = set(next_nodes(trial, report) or ())
        gained, lost = nodes - used, used - nodes
        if nodes and gained.isdisjoint((*wider.exclude_nodes, *offenders)) and lost.isdisjoint(fixed):
            wider, used = trial, nodes
    remarks = []
    if avoided := [node for node in offenders if node in before - used]:
        plan = wider
        remarks.append(f"Repeat offenders left out: {', '.join(avoided)}.")
    for node in [each for each in offenders if each in used][:4]:
        why = "the script may not leave its batch host" if node in fixed else "no clean spare is free for it"
        why = "`max_excluded_nodes` is reached" if len(wider.exclude_nodes) >= limit else why
        remarks.append(f"{node} is used although it is a repeat offender: {why}.")
    return replace(plan, reason=" ".join((plan.reason, *remarks)))


def with_swaps(plan: Plan, report: Report) -> Plan:
    """The plan, naming just the nodes that it leaves out: a whole group, and no suspect that has to stay."""
    nodes = next_nodes(plan, report) or ()
    used = set(nodes)
    others = [node for node in report.nodes if node not in used and node not in plan.exclude_nodes]
    how = f"It keeps its allocation, {describe_swaps(report.nodes, nodes)}; if that fails, it is requeued."
    return replace(
        plan,
        reason=f"{plan.reason} {how}",
        exclude_nodes=tuple(node for node in (*plan.exclude_nodes, *others) if node not in used),
        passing_nodes=tuple(node for node in (*plan.passing_nodes, *others) if node not in used),
    )


def describe_swaps(before: Sequence[str], after: Sequence[str]) -> str:
    both = set(before) & set(after)
    out, into = ([node for node in nodes if node not in both] for nodes in (before, after))
    return f"with {', '.join(into)} in place of {', '.join(out)}" if out else "on the same nodes"
