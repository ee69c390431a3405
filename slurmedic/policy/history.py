"""What a run's attempts, oldest first, say about its progress."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from slurmedic.model import Attempt, Category, Diagnosis, Launch, Progress
from slurmedic.text import duration, plural

# These say nothing about the code, however often they repeat.
_NEVER_DETERMINISTIC = frozenset(
    {
        Category.PREEMPTED,
        Category.TIME_LIMIT,
        Category.NODE_FAILURE,
        Category.GPU_HARDWARE,
        Category.NVLINK,
        Category.HANG,
        Category.STRAGGLER,
        Category.NONE,
    }
)


@dataclass(frozen=True, slots=True)
class Resume:
    """Whether and where training picked up after a restart."""

    got_going: bool
    loaded_step: int | None
    first_step: int | None
    seconds_to_first_step: float | None
    steps_lost: int | None
    from_zero: bool
    in_steps: bool = True
    """Its log counts the run's steps, and not epochs, time or batches within an epoch."""

    def describe(self) -> str:
        if not self.got_going:
            return "Training has not made a step."
        if self.from_zero:
            source = "from zero"
        elif self.loaded_step is not None:
            source = f"from the checkpoint of step {self.loaded_step}"
        else:
            source = "from a checkpoint that its log does not name"
        first = "Its first step" if self.first_step is None else f"Step {self.first_step}"
        first = first if self.in_steps else "Its first sign of progress"
        lost = "" if self.steps_lost is None else f"; {plural(self.steps_lost, 'step')} lost"
        if self.seconds_to_first_step is None:
            return f"Training resumed {source}{lost}."
        wait = duration(self.seconds_to_first_step)
        return f"Training resumed {source}. {first} came after {wait}{lost}."


def describe_progress(progress: Progress) -> str | None:
    if progress.place is None:
        return None
    if (step := progress.saved_step) is not None:
        return f"It reached {progress.place}; its last checkpoint is of step {step:,}."
    saved = "it has saved a checkpoint" if progress.checkpoints_saved else "no checkpoint was seen"
    return f"It reached {progress.place}; {saved}."


def describe_relaunch(ended: Launch, begun: Launch) -> str:
    """One or two sentences, with none of the log's own text."""
    where = f" at {ended.place}" if ended.place else ""
    if begun.stage != ended.stage:
        return f"Training finished{where}, and launch {begun.number} began another stage."
    cause = ended.diagnosis.category if ended.diagnosis else "no error was printed"
    nodes = (
        f" on {', '.join(ended.diagnosis.suspect_nodes)}"
        if ended.diagnosis and ended.diagnosis.suspect_nodes
        else ""
    )
    steps = ended.steps_lost_to(begun)
    lost = "" if steps is None else f"; {plural(steps, 'step')} lost"
    began = f"Launch {begun.number} began in the same allocation{lost}."
    return f"Launch {ended.number} ended{where} ({cause}{nodes}). {began}"


def cause_of_retry_loop(found: Diagnosis, launches: Sequence[Launch]) -> Diagnosis:
    """The log as a whole shows no cause while the loop's latest launch is making steps."""
    earlier = launches[-2].diagnosis if len(launches) > 1 else None
    return (
        earlier if earlier and found.category is Category.PROCESS_CRASH and not found.suspect_nodes else found
    )


def _split(attempts: Sequence[Attempt]) -> tuple[list[Attempt], Attempt]:
    """The last attempt, and those of its stage that it could build on. A workflow's jobs can overlap."""
    *before, latest = attempts
    over = [
        each
        for each in before
        if each.job_key == latest.job_key or (each.ended_at or math.inf) <= latest.started_at
    ]
    same_stage = [latest]
    for each in reversed(over):
        if _ends_another_stage(each, same_stage):
            break
        same_stage.insert(0, each)
    return same_stage[:-1], latest


def _ends_another_stage(attempt: Attempt, later: Sequence[Attempt]) -> bool:
    """Whether the training that `later` end with began after `attempt` did, with a count of its own."""
    following = next((each for each in later if each.progress.reached is not None), None)
    if following is None:
        return False
    before, after = attempt.progress, following.progress
    if stage := following.stage:
        if before.reached is None:
            return False
        # Unless its script went through the same stages from the start, it has reached a new one.
        resumed = (after.first_step or 0) > (before.first_step or 1) or bool(after.loaded_step)
        return resumed or stage != attempt.stage
    began = after.first_step if after.first_position is None else after.first_position
    if before.reached is None or (began or 0) > before.reached:
        return False
    if before.total_steps and after.total_steps and before.total_steps != after.total_steps:
        # A run that was made longer goes on from its checkpoint, and a new stage does not.
        return (after.first_step or 0) < (before.last_checkpoint_step or before.reached)
    return attempt.job_key != following.job_key and attempt.succeeded


def _highest(steps: Iterable[int | None]) -> int | None:
    return max((step for step in steps if step is not None), default=None)


def _highest_checkpoint(attempts: Sequence[Attempt]) -> int | None:
    return _highest(attempt.progress.last_checkpoint_step for attempt in attempts)


def latest_checkpoint_step(attempts: Sequence[Attempt]) -> int | None:
    """Of the stage that the run has reached."""
    return _highest_checkpoint([*_split(attempts)[0], attempts[-1]]) if attempts else None


def latest_saved_step(attempts: Sequence[Attempt]) -> int | None:
    """The same, to show to a person: None if it is only a count within an epoch."""
    within_epoch = any(attempt.progress.checkpoint_within_epoch for attempt in attempts)
    return None if within_epoch else latest_checkpoint_step(attempts)


def has_checkpointed(attempts: Sequence[Attempt]) -> bool:
    return any(attempt.progress.checkpoints_saved for attempt in attempts)


def made_progress(attempts: Sequence[Attempt]) -> bool:
    """Whether the last attempt moved the run forward: by a checkpoint, or by steps if it shows none."""
    earlier, latest = _split(attempts)
    progress, saves = latest.progress, has_checkpointed([*earlier, latest])
    if latest.succeeded and progress.reached is None and any(a.progress.reached is not None for a in earlier):
        return False  # It has only saved again what it loaded.
    if further := _place_in_epochs(latest):
        record = max(filter(None, map(_place_in_epochs, earlier)), default=(-1, 0))
        return further > record and (progress.checkpoints_saved > 0 or not saves)
    if saves:
        reached, highest = progress.last_checkpoint_step, _highest_checkpoint(earlier)
        if not progress.checkpoints_saved or reached is None:
            return progress.checkpoints_saved > 0
        return highest is None or reached > highest
    records = [each for attempt in earlier if (each := attempt.progress.reached) is not None]
    return progress.reached is not None and progress.reached > max(records, default=-1)


def _place_in_epochs(attempt: Attempt) -> tuple[int, float] | None:
    """A count that starts again in each epoch, and with it that of a checkpoint, orders nothing by itself."""
    point = attempt.progress.point
    return (point.epoch, point.value) if point and point.epoch is not None else None


def attempts_without_progress(attempts: Sequence[Attempt]) -> int:
    """In a row, up to the last. One that the scheduler preempted had no fair chance and is passed over."""
    earlier, latest = _split(attempts)
    attempts, count = [*earlier, latest], 0
    for end in range(len(attempts), 0, -1):
        if attempts[end - 1].succeeded or made_progress(attempts[:end]):
            break
        diagnosis = attempts[end - 1].diagnosis
        count += not (diagnosis and diagnosis.category is Category.PREEMPTED)
    return count


def resume_of(attempts: Sequence[Attempt]) -> Resume | None:
    """How the last attempt picked up. None if no earlier one had trained."""
    earlier, latest = _split(attempts)
    reached = next(
        (a.progress.last_step for a in reversed(earlier) if a.progress.last_step is not None), None
    )
    if all(attempt.progress.reached is None for attempt in earlier):
        return None
    progress = latest.progress
    if any(each.progress.within_epoch for each in (*earlier, latest)):
        reached = None
    resumed_at = progress.loaded_step
    if resumed_at is None and progress.first_step is not None:
        resumed_at, saved = max(progress.first_step - 1, 0), _highest_checkpoint(earlier)
        # Where steps show only at intervals, the first to show lies well past the checkpoint.
        past_the_last_seen = reached is not None and resumed_at > reached >= (saved or 0)
        if saved is not None and (past_the_last_seen or 0 < resumed_at - saved < latest.timing.stride):
            resumed_at = saved
    first = latest.all_launches[0].number
    watched = all(each.start_was_watched for each in latest.timing.launches if each.launch == first)
    first_step_at = latest.first_step_at if watched else None
    return Resume(
        got_going=progress.reached is not None,
        loaded_step=progress.loaded_step,
        first_step=progress.first_step,
        seconds_to_first_step=first_step_at and max(first_step_at - latest.started_at, 0),
        steps_lost=None if resumed_at is None or reached is None else max(reached - resumed_at, 0),
        from_zero=_started_from_zero(earlier, latest),
        in_steps=not any(each.progress.point for each in (*earlier, latest)),
    )


def _started_from_zero(earlier: Sequence[Attempt], latest: Attempt) -> bool:
    if (position := latest.progress.first_position) is not None:
        began = earlier[0].progress.first_position
        saved_later = any(
            a.progress.checkpoints_saved and (a.progress.position or 0) > position + 1 for a in earlier
        )
        fresh = earlier[0].number == 0 and not (
            earlier[0].progress.loaded_checkpoint or latest.progress.loaded_checkpoint
        )
        return fresh and saved_later and began is not None and position <= began
    first, saved = latest.progress.first_step, _highest_checkpoint(earlier)
    if first is None or saved is None or first >= saved or latest.progress.loaded_step:
        return False
    if any(_counts_afresh(each.progress) for each in (*earlier, latest)):
        return False
    # The checkpoints may be those of a later stage than the one with which the script starts again.
    if any(each.stage for each in (*earlier, latest)):
        total = latest.progress.total_steps
        if latest.stage or total is None or total != earlier[-1].progress.total_steps:
            return False
    # A run's first printed step is its logging interval, not 1. Falling back to an older checkpoint
    # is not starting from zero.
    opening = earlier[0].progress
    from_scratch = earlier[0].number == 0 and not opening.loaded_checkpoint
    return first <= max(1, (opening.first_step or 1) if from_scratch else 1)


def _counts_afresh(progress: Progress) -> bool:
    """Its count starts again in each epoch, or did after a save at its end, as a right resume's would."""
    saved = progress.last_checkpoint_step
    went_on = saved is not None and saved == progress.total_steps and (progress.last_step or saved) < saved
    return progress.within_epoch or went_on


def repeats_elsewhere(attempts: Sequence[Attempt]) -> Attempt | None:
    """An earlier attempt that crashed as the last one did, at the same step, on other nodes."""
    earlier, latest = _split(attempts)
    now = latest.diagnosis
    if now is None or now.category in _NEVER_DETERMINISTIC or latest.progress.last_step is None:
        return None
    for attempt in earlier:
        then = attempt.diagnosis
        if (
            then is not None
            and (then.category, then.signature) == (now.category, now.signature)
            and attempt.progress.last_step == latest.progress.last_step
            and not _failure_nodes(attempt, then) & _failure_nodes(latest, now)
        ):
            return attempt
    return None


def has_trained(attempt: Attempt) -> bool:
    return attempt.progress.reached is not None or attempt.progress.checkpoints_saved > 0


def same_failure_before(attempts: Sequence[Attempt]) -> Attempt | None:
    """An earlier attempt that failed with the last one's signature, at any step and on any node."""
    earlier, latest = _split(attempts)
    signature = latest.diagnosis and latest.diagnosis.signature
    return next(
        (a for a in earlier if signature and a.diagnosis and a.diagnosis.signature == signature), None
    )


def had_nothing_left(attempts: Sequence[Attempt]) -> Attempt | None:
    """The attempt before, if the last one took up all its work, added none and ended as it did."""
    earlier, latest = _split(attempts)
    if not earlier or has_trained(latest):
        return None
    before = earlier[-1]
    then, now, done, loaded = before.diagnosis, latest.diagnosis, before.progress, latest.progress
    if then is None or now is None or done.reached is None or (done.last_step or 0) < (done.total_steps or 0):
        return None
    same = now.category is then.category is Category.PROCESS_CRASH and now.signature == then.signature
    if loaded.loaded_step is None:
        took_up = loaded.loaded_checkpoint or (done.last_checkpoint_step or -1) >= done.reached
    else:
        took_up = loaded.loaded_step >= done.reached
    return before if same and took_up and not now.suspect_nodes else None


def _failure_nodes(attempt: Attempt, diagnosis: Diagnosis) -> set[str]:
    return set(diagnosis.suspect_nodes or diagnosis.origin_nodes or attempt.nodes)
