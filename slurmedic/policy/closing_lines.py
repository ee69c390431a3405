"""Errors that a script causes itself once training is over, by printing a log or by killing a helper.

`errors` are the error lines, with no progress after them, that end the log of a job that exited 0.
"""

from collections.abc import Sequence

from slurmedic.logtext.slurm_lines import is_batch_shells, task_exit
from slurmedic.model import Category, Diagnosis, Progress
from slurmedic.policy.completion import is_short_of_total, may_be_done
from slurmedic.policy.script_hints import ScriptEnd

_LOWEST_EXIT_CODE = 1 << 8


def killed_a_helper(errors: Sequence[str], found: Diagnosis, progress: Progress, script: ScriptEnd) -> bool:
    """Whether one step was killed, as the script does with its helper's. Training's would be a second."""
    only_kills = errors and all(any(each in line for each in script.kill_reports) for line in errors)
    if not (may_be_done(progress) and only_kills and found.category is Category.PROCESS_CRASH):
        return False
    exits = [exit for exit in map(task_exit, errors) if exit]
    if not exits:
        return all(map(is_batch_shells, errors))
    # Every step has a task 0.
    return script.helpers_report and sum(exit.tasks.startswith("0") for exit in exits) == 1


def were_printed(errors: Sequence[str], progress: Progress, script: ScriptEnd) -> bool:
    """Whether the errors are the text of some other log, if Slurm says that no step has failed."""
    may_be_its_own = is_short_of_total(progress) or script.keeps_own_log
    if any(map(task_exit, errors)):
        return script.goes_on and (script.status_reaches_slurm or not may_be_its_own)
    return script.prints_a_file and script.status_reaches_slurm and not may_be_its_own


def rules_out(highest_status: int | None, errors: Sequence[str]) -> bool:
    """Whether none of the job's steps can have ended as the errors' first exit did.

    A helper that is killed leaves a signal for its status, which any exit code would outrank.
    """
    exit = next(filter(task_exit, errors), "")
    only_signals = highest_status is not None and highest_status < _LOWEST_EXIT_CODE
    return highest_status == 0 or (only_signals and "Exited with exit code" in exit)
