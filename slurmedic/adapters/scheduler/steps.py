"""A running job's steps, through `squeue`, and whether their tasks are still there, through `sstat`."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import replace

from slurmedic.adapters.scheduler import commands, notation
from slurmedic.adapters.scheduler.commands import RunAs
from slurmedic.adapters.scheduler.failures import parsing_reply, with_retries
from slurmedic.adapters.scheduler.owner import PROBE_NAME
from slurmedic.adapters.scheduler.protocol import SchedulerError
from slurmedic.adapters.scheduler.tables import SlurmTable
from slurmedic.model import Job, JobStep

_FIELDS = ("JobId", "StepId", "StartTime", "Nodes", "NumTasks", "StepName")
_STATUS = re.compile(r"(?:(\d{1,3}):)?(\d{1,10})")
# sstat asks each of a step's nodes, so only the largest steps are asked about, and not for long.
_MAX_INSPECTED = 4
_INSPECT_SECONDS = 5


async def steps_of(job: Job, timeout: float) -> list[JobStep]:
    parts = [await _listed(part.number, timeout) for part in job.placements]
    steps = sorted(
        (step for part in parts for step in part), key=lambda step: (-len(step.nodes), -step.tasks)
    )
    inspected = await asyncio.gather(*(_inspected(job, step) for step in steps[:_MAX_INSPECTED]))
    return [*inspected, *steps[_MAX_INSPECTED:]]


async def highest_status(job: Job, timeout: float) -> int | None:
    """slurmctld keeps the highest status of a job's steps, with no accounting, and over all its attempts."""
    table, statuses = SlurmTable(("JobId", "DerivedEC")), []
    for part in job.placements:
        argv = ["squeue", "--noheader", "--all", "--local", "--states=all", f"--jobs={part.number}"]
        rows = table.rows((await commands.run([*argv, f"--Format={table.format}"], timeout)).output())
        statuses += [row["DerivedEC"] for row in rows if row["JobId"] == str(part.number)]
    found = [_STATUS.fullmatch(status) for status in statuses]
    if not found or None in found:
        return None
    return max(int(each[1] or 0) << 8 | int(each[2]) for each in filter(None, found))


async def _listed(number: int, timeout: float) -> list[JobStep]:
    """One id a query: with more, slurmctld sends the whole cluster's steps."""
    table = SlurmTable(_FIELDS)

    async def read() -> str:
        argv = ["squeue", "--noheader", "--all", "--local", "--steps", f"--jobs={number}"]
        # For steps, squeue takes no format from the environment.
        return (await commands.run([*argv, f"--Format={table.format}"], timeout)).output()

    rows = table.rows(await with_retries(read))
    with parsing_reply():
        # An array's last task has the array's number, which brings the other tasks' steps too.
        steps = [_step(row) for row in rows if row["JobId"] == str(number)]
    return [step for step in steps if step.step_id.rpartition(".")[2].isdecimal() and step.name != PROBE_NAME]


def _step(row: Mapping[str, str]) -> JobStep:
    return JobStep(
        f"{row['JobId']}.{row['StepId'].rpartition('.')[2].partition('+')[0]}",
        notation.readable(row["StepName"]),
        notation.parse_time(row["StartTime"]) or 0.0,
        notation.expand_hosts(row["Nodes"]),
        notation.count(row["NumTasks"]),
    )


async def _inspected(job: Job, step: JobStep) -> JobStep:
    argv = [
        "sstat",
        "--noheader",
        "--parsable2",
        "--pidformat",
        "--format=NTasks,Pids",
        f"--jobs={step.step_id}",
    ]
    try:
        finished = await commands.run(argv, _INSPECT_SECONDS, await RunAs.owner_of(job))
    except SchedulerError:
        return step
    return (
        step if finished.status or finished.stderr else replace(step, intact=is_intact(step, finished.stdout))
    )


def is_intact(step: JobStep, report: str) -> bool | None:
    """`report` has a row for each node that still runs the step. Its task count is 0 with no accounting."""
    rows = [line.split("|")[-2:] for line in report.splitlines()]
    if not all(len(row) == 2 and row[0].isdecimal() for row in rows):
        return None
    tasks = sum(notation.count(count) for count, _ in rows)
    processes = [len(pids.split(",")) for _, pids in rows if pids]
    if len(processes) < len(step.nodes) or (tasks or sum(processes)) < step.tasks:
        return False
    # A task's children are listed too, so among several tasks on a node they can hide one that has gone.
    return True if tasks or step.tasks <= len(step.nodes) or sum(processes) == step.tasks else None
