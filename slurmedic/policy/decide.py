"""What to do about a failed attempt.

`decide` lists, in order, every reason for which the policy does not restart a job. A restart that it
advises can still be held up by the checks in controller/actions/gate.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from slurmedic.config.policy import PolicyRule, PolicySettings
from slurmedic.model import (
    Action,
    Anomaly,
    Attempt,
    BuiltInRule,
    Category,
    Decision,
    Diagnosis,
    Enrolment,
    Job,
    JobState,
    Method,
    Node,
    Plan,
    Relaunch,
    TrackedJob,
)
from slurmedic.policy import history, in_place, notices
from slurmedic.policy.cause import FAILED_LAUNCH, NO_SLOW_NODE, OWN_SIGNAL, may_have_been_warned
from slurmedic.policy.completion import (
    may_have_finished,
    only_later_command_failed,
    reached_last_step,
    trained_to_the_end,
)
from slurmedic.policy.exclusions import Exclusions, choose_exclusions, has_exclusions, with_blamed_spares
from slurmedic.policy.stage_out import AfterTraining
from slurmedic.policy.start_checks import REFUSED
from slurmedic.policy.succession import CompetingJobs
from slurmedic.text import duration, plural

_NOT_FAILURES = (Category.NONE, Category.PREEMPTED, Category.TIME_LIMIT, Category.STRAGGLER)


@dataclass(frozen=True, slots=True)
class Situation:
    tracked: TrackedJob
    diagnosis: Diagnosis
    attempts: Sequence[Attempt]
    """The run's attempts, oldest first, ending with the one in question."""
    restarts: int
    """The run's restarts so far, whoever made them."""
    previous_plan: Plan | None = None
    """The last one that set the run's exclusions."""
    competing: CompetingJobs = CompetingJobs()  # noqa: RUF009 (frozen)
    nodes: Sequence[Node] | None = None
    offenders: Sequence[str] = ()
    outage_position: int | None = None
    """During a cluster-wide outage, how many jobs were restarted before this one."""
    requeue_by_default: bool = True
    excluded_before: Sequence[str] = ()
    """What this very job last had excluded, which in a workflow may not be the run's last plan."""
    prolog_gap: float = 0.0
    """A restart within this many seconds would skip the site's Prolog."""
    supervision: in_place.Supervision | None = None
    """Of a job that still holds its nodes under `slurmedic exec`."""
    relaunch: Relaunch | None = None
    """A person vouches that it will not fail in the same way. The site's rules and budget still hold."""
    script: AfterTraining = AfterTraining()  # noqa: RUF009 (frozen)


@dataclass(frozen=True, slots=True)
class _Refusal:
    rule: str
    why: str


def calls_for_decision(
    anomaly: Anomaly, diagnosis: Diagnosis, policy: PolicySettings, *, proven: bool
) -> bool:
    """Whether a job that is still allocated is put to `decide`. Otherwise its owner is only told."""
    if diagnosis.category is Category.PREEMPTED:  # It is Slurm's to end once its grace time is over.
        return False
    if diagnosis.signature == NO_SLOW_NODE:  # It would be as slow again.
        return False
    return (anomaly.actionable or proven) and (anomaly.is_stall or policy.restart_stragglers)


def decide(situation: Situation, policy: PolicySettings) -> Plan | None:
    """None when there is nothing to say, as for a job that has simply finished."""
    tracked, diagnosis = situation.tracked, situation.diagnosis
    if tracked.outcome is JobState.COMPLETED and not _continues_after_success(situation):
        return None
    if tracked.job.state is JobState.UNKNOWN and diagnosis.category is Category.NONE:
        return None if reached_last_step(situation.attempts) else notices.end_not_seen(tracked.job)
    rule = _matching_rule(situation, policy)
    summary = "The job succeeded." if tracked.outcome is JobState.COMPLETED else diagnosis.summary
    if _is_hidden_failure(tracked) and not diagnosis.planned:
        shown = "" if situation.supervision else ", so Slurm shows COMPLETED"
        summary += f" The script exited 0 all the same{shown}."

    def plan(action: Action, rule_name: str, *sentences: str) -> Plan:
        return Plan(action, diagnosis.category, " ".join(filter(None, (summary, *sentences))), rule_name)

    if diagnosis.category is Category.STRAGGLER and not (policy.restart_stragglers or diagnosis.planned):
        return None
    if rule and rule.action == "notify" and not _was_cancelled(diagnosis):
        return plan(Action.NOTIFY, rule.name, f"Rule `{rule.name}` says only to notify.")
    if refusal := _forbidden(situation, policy) or _cannot_help(situation, rule):
        return _stop(plan(Action.STOP, refusal.rule, f"Not restarted: {refusal.why}."), situation, policy)
    if refusal := _only_to_be_told(situation, policy):
        return plan(Action.NOTIFY, refusal.rule, f"Not restarted: {refusal.why}.")

    exclusions, competing = _exclusions(situation, policy), situation.competing
    if successors := competing.successors:
        rule_name = BuiltInRule.DEPENDENT_STARTED if competing.misled else "successor"
        handover = plan(Action.HANDOVER, rule_name, f"Not restarted: {competing.describe()}.")
        return _handing_over(handover, exclusions, successors)
    if asked := situation.relaunch:
        summary, refusal = f"{asked.by} has asked for a relaunch.", _out_of_restarts(situation, policy, rule)
    else:
        refusal = _futile(situation) or _over_a_limit(situation, policy, rule)
    if refusal:
        return _stop(plan(Action.STOP, refusal.rule, f"Not restarted: {refusal.why}."), situation, policy)

    return _restart(plan(Action.RESTART, ""), exclusions, situation, policy, rule)


def _restart(
    plan: Plan, exclusions: Exclusions, situation: Situation, policy: PolicySettings, rule: PolicyRule | None
) -> Plan:
    """In place where that can be done, and otherwise by a requeue. `plan` has only the cause so far."""
    diagnosis, objection = situation.diagnosis, None
    once = (
        "It is stopped if it fails in this way again."
        if diagnosis.guess and not (rule or situation.relaunch)
        else ""
    )

    def timed(situation: Situation, first: str = "") -> Plan:
        delay, rule_name, when = _timing(situation, policy, rule)
        reason = " ".join(filter(None, (plan.reason, first, when, once)))
        return replace(plan, reason=reason, rule=rule_name, delay=delay)

    if supervision := situation.supervision:
        left_out = _exclusions(situation, policy, Method.IN_PLACE)
        left_out = with_blamed_spares(left_out, supervision.report.spares, situation.attempts)
        here = _with_exclusions(
            replace(timed(replace(situation, prolog_gap=0)), method=Method.IN_PLACE), left_out
        )
        objection = in_place.objection(here, supervision, situation.tracked.job, situation.attempts, policy)
        if objection is None and not _would_keep_slow_node(diagnosis, left_out):
            report, limit = supervision.report, policy.max_excluded_nodes
            here = in_place.avoiding_offenders(
                here, report, situation.tracked.job, situation.offenders, limit
            )
            return in_place.with_swaps(here, report)
    if _would_keep_slow_node(diagnosis, exclusions):
        reason = " ".join((plan.reason, *exclusions.remarks, "Not restarted: it might be as slow again."))
        return replace(plan, action=Action.NOTIFY, rule="slow-node", reason=reason.strip())
    requeue = timed(situation, f"It cannot keep its allocation: {objection}." if objection else "")
    dependents = tuple(job.job_id for job in situation.competing.released)
    return replace(_excluding(requeue, exclusions), dependents=dependents)


def decide_after_requeue(situation: Situation, policy: PolicySettings) -> list[Plan]:
    """What is left to do for a job that Slurm, its own script or a person has requeued."""
    job, diagnosis = situation.tracked.job, situation.diagnosis
    rule, failed = _matching_rule(situation, policy), diagnosis.category not in _NOT_FAILURES
    may_act = failed and job.state is JobState.PENDING and not (rule and rule.action == "notify")
    before = replace(situation, restarts=situation.restarts - 1)
    plans = []
    # A healthy job that requeues itself, as at its time limit, is told once and never cancelled.
    due = failed or before.restarts == _limit("max_restarts", situation, policy, rule)[0]
    refusal = _over_a_limit(before, policy, rule) if due else None
    if refusal and job.state is not JobState.CANCELLED:
        cancel = may_act and policy.cancel_when_stopped and not job.held_by_user
        then = "" if cancel else f" It goes on until someone runs `scancel {job.job_id}`."
        reason = f"It was requeued again, not by slurmedic, although {refusal.why}.{then}"
        reason = f"{diagnosis.summary} {reason}" if failed else reason
        plans.append(Plan(Action.STOP, diagnosis.category, reason, refusal.rule, cancel=cancel))
    if may_act and not any(plan.cancel for plan in plans):
        reason = f"{diagnosis.summary} It has been requeued already."
        exclude = Plan(Action.EXCLUDE, diagnosis.category, reason, BuiltInRule.REQUEUED_BY_OTHERS, delay=None)
        exclude = _excluding(exclude, _exclusions(situation, policy))
        if exclude.exclude_nodes and not has_exclusions(job, exclude):
            plans.append(exclude)
    return [replace(plan, before_start=True) for plan in plans]


def standing_refusal(situation: Situation, policy: PolicySettings) -> tuple[str, str] | None:
    """The rule that would refuse a healthy job its next restart, and why. Its failure is only supposed."""
    job, rule = replace(situation.tracked.job, exit_code=0), _matching_rule(situation, policy)
    situation = replace(situation, tracked=replace(situation.tracked, job=job))
    if rule and not rule.categories and rule.action in ("notify", "stop"):
        return rule.name, f"rule `{rule.name}` says only to {rule.action}"
    refusal = (
        _forbidden(situation, policy)
        or _cannot_resume(situation)
        or _out_of_restarts(situation, policy, rule)
    )
    return (refusal.rule, refusal.why) if refusal else None


def _is_hidden_failure(tracked: TrackedJob) -> bool:
    return tracked.outcome is not tracked.job.state


def _only_to_be_told(situation: Situation, policy: PolicySettings) -> _Refusal | None:
    """Failures after which the script might only do its work a second time."""
    diagnosis = situation.diagnosis
    if diagnosis.planned:
        return None
    failed = diagnosis.category not in _NOT_FAILURES
    if failed and diagnosis.after_training and not _continues_after_success(situation):
        return _Refusal("after-training", "training had already finished, or stopped as it was asked to")
    if _timed_out_after_training(situation):
        why = "training had already finished, so the limit only cut short what its script does after that"
        return _Refusal("after-training", why)
    if failed and diagnosis.stopped_on_request and not may_have_been_warned(situation.tracked.job):
        return _Refusal("after-training", "its log says that it was asked to stop")
    if diagnosis.signature == OWN_SIGNAL and not diagnosis.after_training:
        return _Refusal("hidden-failure", "its log does not show whether training had failed or finished")
    return _scripts_own_doing(situation) or _may_not_have_failed(situation, policy)


def _scripts_own_doing(situation: Situation) -> _Refusal | None:
    tracked, diagnosis, script = situation.tracked, situation.diagnosis, situation.script
    if situation.relaunch or _continues_after_success(situation):
        return None
    if diagnosis.signature == REFUSED:
        return _Refusal("start-check", "its script refused to start")
    attempt = situation.attempts[-1]
    if only_later_command_failed(tracked.job, diagnosis, attempt.progress, script):
        return _Refusal(
            "after-training", "training had returned without an error, and a later command failed"
        )
    lasted = max(tracked.job.run_seconds, (attempt.failed_at or 0) - attempt.started_at)
    killed = diagnosis.signature == "exit:SIGKILL" and lasted >= script.killed_after
    if killed and not tracked.options.continue_on_time_limit:
        return _Refusal("time-limit", "its script's own `timeout` may have sent that signal")
    return None


def _may_not_have_failed(situation: Situation, policy: PolicySettings) -> _Refusal | None:
    diagnosis, progress = situation.diagnosis, situation.attempts[-1].progress
    if not _is_hidden_failure(situation.tracked):
        return None
    if not policy.restart_hidden_failures:
        return _Refusal("hidden-failure", "restart_hidden_failures is off")
    if may_have_finished(diagnosis, progress):
        why = (
            "its log does not show whether training had finished by then. If it had not, submit it again; "
            f"`slurmedic check {situation.tracked.job.job_id}` gives the line that lets such a crash "
            "restart it"
        )
        return _Refusal("hidden-failure", why)
    return None


def _timed_out_after_training(situation: Situation) -> bool:
    diagnosis = situation.diagnosis
    if diagnosis.category is not Category.TIME_LIMIT or _continues_after_success(situation):
        return False
    return trained_to_the_end(diagnosis, situation.attempts, situation.script)


def _would_keep_slow_node(diagnosis: Diagnosis, exclusions: Exclusions) -> bool:
    slow = set(diagnosis.suspect_nodes) if diagnosis.category is Category.STRAGGLER else set()
    return not (diagnosis.planned or slow <= set(exclusions.nodes))


def _continues_after_success(situation: Situation) -> bool:
    wanted = situation.tracked.options.continue_on_success
    return wanted and not reached_last_step(situation.attempts) and history.made_progress(situation.attempts)


def _matching_rule(situation: Situation, policy: PolicySettings) -> PolicyRule | None:
    job = situation.tracked.job
    for rule in policy.rules:
        if (
            (not rule.categories or situation.diagnosis.category in rule.categories)
            and (not rule.partitions or set(rule.partitions) & set(job.partitions))
            and (not rule.accounts or job.account in rule.accounts)
            and (not rule.users or job.user in rule.users)
        ):
            return rule
    return None


def _was_cancelled(diagnosis: Diagnosis) -> bool:
    return diagnosis.interrupted or diagnosis.category is Category.CANCELLED


def _forbidden(situation: Situation, policy: PolicySettings) -> _Refusal | None:
    """No rule overrides these."""
    job, options, diagnosis = situation.tracked.job, situation.tracked.options, situation.diagnosis
    if _was_cancelled(diagnosis):
        return _Refusal(BuiltInRule.CANCELLED, "someone cancelled or signalled it")
    if not job.batch:
        return _Refusal("interactive", "an interactive job is only observed")
    if job.exit_code and job.exit_code in (*policy.no_restart_exit_codes, options.no_restart_exit_code):
        return _Refusal("no-restart-exit-code", f'its exit code, {job.exit_code}, means "do not restart"')
    if situation.competing.resubmissions and not situation.competing.successors:
        return _Refusal("resubmitted", situation.competing.describe() or "")
    if job.requeueable or situation.competing.successors:
        return None
    if situation.requeue_by_default:
        return _Refusal("no-requeue", "it was submitted with --no-requeue")
    return _Refusal("no-requeue", "this cluster has JobRequeue=0, so submit it with --requeue")


def _cannot_help(situation: Situation, rule: PolicyRule | None) -> _Refusal | None:
    category = situation.diagnosis.category
    if rule and rule.action == "stop":
        return _Refusal(rule.name, f"rule `{rule.name}` says to stop")
    ruled = rule is not None and rule.action == "restart" and category in rule.categories
    overturned = ruled or situation.relaunch is not None
    guess = situation.diagnosis.guess
    if guess and not overturned and (twin := history.same_failure_before(situation.attempts)):
        return _Refusal("repeated", f"attempt {twin.number} of job {twin.job_id} failed in the same way")
    worth_a_try = guess and history.has_trained(situation.attempts[-1])
    if category.decision is Decision.STOP and not (overturned or worth_a_try):
        return _Refusal("cause", f"it would {'probably ' * guess}fail the same way again")
    if category is Category.TIME_LIMIT:
        if not situation.tracked.options.continue_on_time_limit:
            return _Refusal("time-limit", "its comment does not ask for continue_on_time_limit")
        got_on = history.made_progress(situation.attempts) or _timed_out_after_training(situation)
        if not (situation.diagnosis.planned or got_on):
            return _Refusal("time-limit", "it made no progress in all that time")
    return None


def _cannot_resume(situation: Situation) -> _Refusal | None:
    attempts = situation.attempts
    if situation.tracked.enrolment is Enrolment.RULE and not history.has_checkpointed(attempts):
        return _Refusal("unproven", "a site rule enrolled it, and it has not been seen to checkpoint")
    for end in range(2, len(attempts) + 1):
        if (resume := history.resume_of(attempts[:end])) and resume.from_zero:
            return _Refusal("from-zero", "it once started from zero although it had saved a checkpoint")
    return None


def _futile(situation: Situation) -> _Refusal | None:
    if refusal := _cannot_resume(situation):
        return refusal
    if situation.outage_position is None and (twin := history.repeats_elsewhere(situation.attempts)):
        where = f"attempt {twin.number} of job {twin.job_id} crashed the same way at the same step"
        return _Refusal("deterministic", f"{where} on other nodes, so the fault is deterministic")
    if situation.outage_position is None and (twin := history.had_nothing_left(situation.attempts)):
        same = f"failed as attempt {twin.number} of job {twin.job_id} did"
        return _Refusal("nothing-left", f"it made no further step and {same}, so training may be over")
    return None


def _limit(
    name: str, situation: Situation, policy: PolicySettings, rule: PolicyRule | None
) -> tuple[int, str]:
    """A limit and who set it: a rule replaces the site's, and the job can only lower it."""
    ruled, asked = getattr(rule, name, None), getattr(situation.tracked.options, name)
    limit, source = (ruled, rule.name) if rule and ruled is not None else (getattr(policy, name), name)
    return (asked, f"{name} in the job's comment") if asked is not None and asked < limit else (limit, source)


def _out_of_restarts(
    situation: Situation, policy: PolicySettings, rule: PolicyRule | None
) -> _Refusal | None:
    limit, source = _limit("max_restarts", situation, policy, rule)
    if situation.restarts >= limit:
        return _Refusal(
            source, f"it has had {plural(situation.restarts, 'restart')} (max_restarts is {limit})"
        )
    return None


def _over_a_limit(situation: Situation, policy: PolicySettings, rule: PolicyRule | None) -> _Refusal | None:
    if refusal := _out_of_restarts(situation, policy, rule):
        return refusal
    limit, source = _limit("max_restarts_without_progress", situation, policy, rule)
    idle = history.attempts_without_progress(situation.attempts)
    if idle >= max(limit, 1):
        return _Refusal(
            source,
            f"{plural(idle, 'attempt')} in a row made no progress (max_restarts_without_progress is {limit})",
        )
    return None


def _stop(plan: Plan, situation: Situation, policy: PolicySettings) -> Plan:
    job = situation.tracked.job
    # A slow job is alive, and one that is being wound down by a person needs no help.
    diagnosis = situation.diagnosis
    dead = plan.category is not Category.STRAGGLER and not (diagnosis.interrupted or diagnosis.planned)
    if dead and (seconds := in_place.longest_hold(situation.tracked, situation.attempts, policy)):
        # Its nodes are of use only if a relaunch would be made on them.
        then = None if situation.relaunch else decide(replace(situation, relaunch=Relaunch("")), policy)
        if then and then.action is Action.RESTART and then.method is Method.IN_PLACE:
            return in_place.with_hold(plan, job, seconds)
    return replace(plan, cancel=policy.cancel_when_stopped and job.state is JobState.RUNNING and dead)


def _exclusions(situation: Situation, policy: PolicySettings, method: Method = Method.REQUEUE) -> Exclusions:
    diagnosis = situation.diagnosis
    if situation.outage_position is not None:
        diagnosis = replace(diagnosis, suspect_nodes=())
    return choose_exclusions(
        situation.tracked,
        diagnosis,
        situation.previous_plan,
        situation.offenders if method is Method.REQUEUE else (),
        situation.nodes,
        policy.max_excluded_nodes,
        situation.excluded_before,
        situation.attempts[-1].nodes,
        in_place=method is Method.IN_PLACE,
        asked=situation.relaunch.exclude_nodes if situation.relaunch else (),
    )


def _excluding(plan: Plan, exclusions: Exclusions) -> Plan:
    avoiding = [f"Excluding {', '.join(exclusions.nodes)}."] if exclusions.nodes else []
    reason = " ".join([plan.reason, *avoiding, *exclusions.remarks])
    return replace(_with_exclusions(plan, exclusions), reason=reason)


def _handing_over(plan: Plan, exclusions: Exclusions, successors: Sequence[Job]) -> Plan:
    """Only a successor that has not started can be given the exclusions."""
    sentences = [plan.reason]
    for job in successors:
        if job.state is JobState.RUNNING and (on := [each for each in job.nodes if each in exclusions.nodes]):
            sentences.append(f"Job {job.job_id} is already running on {', '.join(on)}, which is suspect.")
    if exclusions.nodes and any(job.state is JobState.PENDING for job in successors):
        nodes = ", ".join(exclusions.nodes)
        sentences.append(f"Pending successors that are watched in act mode are to exclude {nodes}.")
    reason = " ".join([*sentences, *exclusions.remarks])
    ids = tuple(job.job_id for job in successors)
    return replace(_with_exclusions(plan, exclusions), reason=reason, successors=ids)


def _with_exclusions(plan: Plan, exclusions: Exclusions) -> Plan:
    return replace(
        plan,
        exclude_nodes=exclusions.nodes,
        passing_nodes=exclusions.passing,
        lifted_nodes=exclusions.lifted,
        unchecked_nodes=exclusions.unchecked,
    )


def _timing(
    situation: Situation, policy: PolicySettings, rule: PolicyRule | None
) -> tuple[float | None, str, str]:
    """The delay, the rule behind it, and a sentence."""
    rule_name = rule.name if rule else "default"
    if situation.outage_position is not None:
        stagger = situation.outage_position * policy.breaker.stagger
        first = max(policy.breaker.delay, situation.prolog_gap)
        delay = first + (stagger % policy.max_backoff if policy.max_backoff else stagger)
        return (
            delay,
            BuiltInRule.BREAKER,
            f"Many jobs are failing, so blame no node and restart in {duration(delay)}.",
        )
    if situation.diagnosis.signature == FAILED_LAUNCH:
        return None, FAILED_LAUNCH, "It never launched; restart after Slurm's full delay."
    idle = min(history.attempts_without_progress(situation.attempts), situation.restarts)
    idle = 0 if situation.relaunch else idle
    first = rule.backoff if rule and rule.backoff is not None else policy.backoff
    delay = min(first * 2 ** min(idle - 1, 30), policy.max_backoff) if idle else 0.0
    if delay < situation.prolog_gap:
        why = "sooner, its nodes would skip the site's Prolog (`slurmedic doctor` has the fix)"
        return None, rule_name, f"Restart after Slurm's own {duration(situation.prolog_gap)}: {why}."
    if not idle:
        return 0.0, rule_name, "Restart at once."
    return delay, rule_name, f"It made no progress, so restart in {duration(delay)}."
