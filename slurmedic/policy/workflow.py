"""When a held job's parents let it run."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from slurmedic.model import Action, Category, Job, JobState, Parent, Plan, TrackedJob
from slurmedic.policy.comment import parse_comment

_RULE = "workflow"


@dataclass(frozen=True, slots=True)
class Lineage:
    parents: tuple[Parent, ...]
    problem: str = ""


def trace_parents(child: TrackedJob, queue: Sequence[Job], remembered: Sequence[Job]) -> Lineage:
    """Resolve `after` among the owner's jobs. A name that has been resolved once stays resolved."""
    queued = {job.job_id: job for job in queue if job.uid == child.job.uid}
    arrays = {job.array_id for job in queued.values()} - {None}
    jobs = {
        job.job_id: job
        for job in remembered
        if job.uid == child.job.uid and (job.array_id in arrays or _may_be_meant(job, child))
    }
    jobs |= queued
    parents: list[Parent] = []
    problems = []
    for reference in child.options.after:
        if known := [parent for parent in child.parents if parent.reference == reference]:
            parents += (_refreshed(parent, jobs.get(parent.job_id), queued) for parent in known)
            continue
        found = _matches(reference, child.job, queued) or _matches(reference, child.job, jobs)
        ids = sorted({job.array_id or job.job_id for job in found})
        if len(ids) == 1:
            if reference != found[0].job_id:  # An array's tasks leave the queue one by one.
                found = _matches(ids[0], child.job, jobs)
            parents += (_refreshed(Parent(reference, job.job_id, job.state), job, queued) for job in found)
        elif ids:
            problems.append(f"`{reference}` is ambiguous: it names jobs {', '.join(ids[:5])}; use an id")
        else:
            problems.append(f"none of its owner's jobs is called `{reference}`")
    if cycle := _cycle(child.job, queued):
        problems.append(f"its parents form a cycle: {' waits for '.join(cycle)}")
    return Lineage(tuple(parents), "; ".join(problems))


def _may_be_meant(forgotten: Job, child: TrackedJob) -> bool:
    """A namesake that had left the queue before the child came belongs to an earlier run."""
    return (
        forgotten.job_id in (*child.options.after, *(parent.job_id for parent in child.parents))
        or forgotten.array_id in child.options.after
        or (forgotten.ended_at or 0) >= child.job.submitted_at
        or (child.options.workflow is not None and _workflow_of(forgotten) == child.options.workflow)
    )


def unfinished_parent(child: TrackedJob, queue: Sequence[Job]) -> str | None:
    """A parent that had completed can have been requeued since."""
    parents = {parent.job_id for parent in child.parents}
    again = (job for job in queue if job.job_id in parents and job.state is not JobState.COMPLETED)
    return next((f"its parent {job.job_id} is {job.state} again" for job in again), None)


def _refreshed(parent: Parent, job: Job | None, queued: Mapping[str, Job]) -> Parent:
    state = job.state if job else parent.state
    if parent.job_id not in queued and not state.ended:
        state = JobState.UNKNOWN
    return Parent(parent.reference, parent.job_id, state)


def _workflow_of(job: Job) -> str | None:
    options = parse_comment(job.comment)
    return options.workflow if options else None


def _matches(reference: str, child: Job, jobs: Mapping[str, Job]) -> list[Job]:
    if by_id := [job for job in jobs.values() if reference in (job.job_id, job.array_id)]:
        return by_id
    named = [job for job in jobs.values() if job.name == reference and job.job_id != child.job_id]
    workflow = _workflow_of(child)
    return [job for job in named if _workflow_of(job) == workflow] or [
        job for job in named if not (workflow and _workflow_of(job))
    ]


def _cycle(child: Job, jobs: Mapping[str, Job]) -> list[str] | None:
    paths, seen = [[child]], set()
    while paths:
        path = paths.pop()
        options = parse_comment(path[-1].comment)
        for reference in options.after if options else ():
            for parent in _matches(reference, path[-1], jobs):
                if parent.job_id == child.job_id:
                    return [job.job_id for job in (*path, parent)]
                if parent.job_id not in seen and parent.held_by_user:
                    seen.add(parent.job_id)
                    paths.append([*path, parent])
    return None


def decide_release(
    lineage: Lineage, undecided: Collection[str], stopped: Collection[str] = ()
) -> Plan | None:
    """None while the child must go on waiting. `undecided` are parents that may yet be restarted.

    Those in `stopped` exited 0 before the end of their training, and not by their own choice.
    """

    def stays_held(why: str) -> Plan:
        return Plan(Action.NOTIFY, Category.NONE, f"The job stays held: {why}.", _RULE)

    if lineage.problem:
        return stays_held(lineage.problem)
    settled = [parent for parent in lineage.parents if parent.job_id not in undecided]
    for parent in settled:
        if parent.state is JobState.UNKNOWN:
            return stays_held(f"its parent {parent.job_id} left the queue, and how it ended is not known")
        if parent.state.ended and parent.state is not JobState.COMPLETED:
            return stays_held(f"its parent {parent.job_id} ended {parent.state} and will not be restarted")
        if parent.state is JobState.COMPLETED and parent.job_id in stopped:
            why = "exited 0, but was stopped or killed before the end of its training, or may have been"
            return stays_held(f"its parent {parent.job_id} {why}; `scontrol release` lets it run")
    if sum(parent.state is JobState.COMPLETED for parent in settled) < len(lineage.parents):
        return None
    names = ", ".join(dict.fromkeys(parent.reference for parent in lineage.parents))
    return Plan(Action.RELEASE, Category.NONE, f"Its parents have completed: {names}.", _RULE)
