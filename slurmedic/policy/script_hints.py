"""What a batch script's text says about its log and its end. None of it is ground for a restart."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ScriptEnd:
    """What a script does after its last launch."""

    goes_on: bool = False
    prints_a_file: bool = False
    keeps_own_log: bool = False
    """It sends output to a file, so what it prints may be this training's."""
    status_reaches_slurm: bool = False
    """Each launch is an srun, with no shell inside that could hide a failure."""
    hides_step_errors: bool = False
    """What srun says of a task that has failed may not reach the log."""
    kill_reports: tuple[str, ...] = ()
    """The words for what it does to a step in the background, after one in the foreground."""
    helpers_report: bool = False
    """It kills a helper's tasks and not its srun, whose errors are in the log."""


@dataclass(frozen=True, slots=True)
class ScriptHints:
    prints_a_log: bool = False
    """It prints a log file, such as an earlier run's, before it has launched everything."""
    has_only_side_steps: bool = False
    """Each srun overlaps other work or is left in the background, so training may be in no step."""
    signals_itself: bool = False
    """It signals its own process group, as `trap 'kill 0' EXIT` does."""
    launches_in_background: bool = False
    has_a_helper_step: bool = False
    """An srun in the background is not its only launch."""
    ends_a_helper: bool = False
    """It leaves something running in the background, and has a command that kills."""
    end: ScriptEnd = ScriptEnd()


NO_HINTS = ScriptHints()
