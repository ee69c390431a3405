"""A script's own refusal to start, as when another job holds its lock.

A retry would be refused again or, once the lock is free, do that other job's work a second time.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from slurmedic.model import Attempt, Diagnosis, Evidence, Job
from slurmedic.policy.cause import shows_only_in_exit_code

REFUSED = "start-check"
"""The signature of a script that has stopped at a check of its own."""


@dataclass(frozen=True, slots=True)
class StartCheck:
    """A test of a lock, a file or a setting, on which a script exits before it trains."""

    status: int
    message: str | None
    """A pattern for the last line that it prints. None for a lock that is tried in silence."""


def with_refusal(
    cause: Diagnosis, job: Job, attempt: Attempt, checks: Sequence[StartCheck], last_lines: Sequence[str]
) -> Diagnosis:
    """Only a job's first launch counts: after a restart, the old one may still be holding the lock."""
    is_first = attempt.number == 0 and len(attempt.all_launches) == 1
    if not (is_first and attempt.progress.reached is None and shows_only_in_exit_code(job, cause)):
        return cause
    checks = [check for check in checks if check.status == job.exit_code]
    last = last_lines[-1].strip() if last_lines else ""
    if any(check.message and re.fullmatch(check.message, last) for check in checks):
        summary, shown = "The script stopped at a check of its own, before training.", Evidence(None, last)
        return replace(cause, summary=summary, signature=REFUSED, evidence=(shown, *cause.evidence))
    if any(check.message is None for check in checks):
        summary = "The script exited before training, as it does when its lock is taken."
        return replace(cause, summary=summary, signature=REFUSED)
    return cause
