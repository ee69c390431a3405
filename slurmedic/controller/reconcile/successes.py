"""What follows from an attempt that succeeded: word of it, and a comparison with its array's other tasks."""

from slurmedic.controller.reconcile.advisor import Advisor, issue_for_job
from slurmedic.model import BuiltInRule
from slurmedic.policy import notices
from slurmedic.policy.early_ends import left_unfinished, may_have_been_killed, steps_of_siblings
from slurmedic.policy.stage_out import AfterTraining
from slurmedic.store import attempts, jobs
from slurmedic.store.audit import audit_job

MAX_TASKS_COMPARED = 100


def record_success(advisor: Advisor, script: AfterTraining) -> None:
    if may_have_been_killed(advisor.attempt, script) and not advisor.issued:
        advisor.issue(notices.stopped_without_a_word(advisor.attempt.progress), BuiltInRule.ENDED_EARLY)
    if advisor.tracked.job.array_id is not None:
        _report_early_ends(advisor)
    if (failed := left_unfinished(advisor.attempt.launches)) and (cause := failed.diagnosis):
        advisor.issue(notices.never_taken_up(failed, cause), f"unfinished:{failed.number}", cause)
    if not any(advice.job_key == advisor.tracked.key for advice in advisor.issued):
        place, number = advisor.attempt.progress.place, advisor.attempt.number
        summary = "It finished." if place is None else f"It finished at {place}."
        audit_job(advisor.db, advisor.tracked, advisor.now, "job.finished", summary, attempt=number)


def _report_early_ends(advisor: Advisor) -> None:
    """A task that ends early ends first, so it shows only once a sibling has gone all the way."""
    db = advisor.db
    tasks = attempts.successes_of_array(db, advisor.tracked, MAX_TASKS_COMPARED)
    for task in tasks:
        usual = steps_of_siblings(task, tasks)
        if usual is None or (tracked := jobs.job_by_key(db, task.job_key)) is None or tracked.log_problem:
            continue
        plan = notices.ended_early(task, usual)
        if advice := issue_for_job(db, advisor.context, tracked, plan, BuiltInRule.ENDED_EARLY):
            advisor.issued.append(advice)
