"""What a real cluster says of a running job's steps."""

import pytest

from slurmedic.adapters.scheduler.steps import is_intact
from slurmedic.model import JobState, JobStep
from tests.adapters.scheduler.support import FOREVER, read, until

SCRIPT = f"""
srun --overlap -N1 -n1 false
srun --overlap -J 'who|le' sh -c 'touch whole.$SLURM_JOB_ID.$SLURM_PROCID; exec {FOREVER}' &
srun --overlap -J slurmedic sh -c 'touch probe.$SLURM_JOB_ID.$SLURM_PROCID; exec {FOREVER}' &
srun --overlap -J broken sh -c '[ $SLURM_PROCID = 1 ] && exit 3; exec {FOREVER}' 2> broken.$SLURM_JOB_ID
"""


async def test_steps_are_listed_with_whether_a_task_has_exited(sandbox, scheduler):
    array, folder = sandbox.submit(SCRIPT, "--array=1-2", "--nodes=2"), sandbox.directory
    await until(lambda: len([*folder.glob("whole.*"), *folder.glob("probe.*")]) == 8)
    await until(lambda: sum("exit code 3" in path.read_text() for path in folder.glob("broken.*")) == 2)
    for task in (1, 2):
        job = await read(scheduler, f"{array}_{task}", state=JobState.RUNNING)
        steps = await scheduler.steps(job)
        assert sorted((step.name, step.intact) for step in steps) == [("broken", False), ("who|le", True)]
        assert all((step.nodes, step.tasks) == (job.nodes, 2) for step in steps)
        assert all(step.started_at >= job.started_at for step in steps)


@pytest.mark.parametrize(
    ("report", "intact"),
    [
        ("0|1,2\n0|3,4\n", True),
        ("2|1,2,5\n2|3,4,6\n", True),
        ("0|1,2,5\n0|3,4,6\n", None),
        ("2|1,2,5\n1|3,6,7\n", False),
        ("0|1,2\n0|3\n", False),
        ("0|1,2,5,6\n", False),
        ("Welcome to the cluster\n", None),
    ],
)
def test_two_tasks_on_each_of_two_nodes(report, intact):
    assert is_intact(JobStep("7.0", "python", 0, ("n1", "n2"), 4), report) is intact


async def test_an_exit_code_outranks_a_signal_in_the_steps_status(sandbox, scheduler):
    killed = "srun sh -c 'kill -9 $$'\n"
    scripts = {"srun true\n": 0, killed: 9, f"srun sh -c 'exit 3'\n{killed}": 3 << 8}
    jobs = [sandbox.submit(script + "true") for script in scripts]
    ended = [await read(scheduler, job, state=JobState.COMPLETED) for job in jobs]
    assert [await scheduler.highest_step_status(job) for job in ended] == list(scripts.values())
