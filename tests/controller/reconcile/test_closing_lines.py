"""A script that exits 0 may have printed another log's errors, or killed its own helper."""

import pytest

from slurmedic.store.ledger import faults_since
from tests.simulation.site import saved
from tests.simulation.world import ECC

RAISED = ECC.splitlines(True)[0]
KILLED = "srun: error: {node}: task 0: Killed\n"
SRUN_KILLED = "/var/spool/slurmd/job00007/slurm_script: line 5: 4242 Killed    srun serve\n"
GREP = "grep -hi error runs/*.txt\n"
SERVED = "srun serve &\nsrun train\npkill -9 -f serve\n"
BY_PID = "srun serve &\npid=$!\nsrun train\nkill -9 $pid\n"

# The script, how its log ends, and whether Slurm knows that every step succeeded.
FINISHED = {
    "an srun's error, and no step failed": ("srun train\n" + GREP, ECC, True),
    "a program's summary": ("srun train\npython summarise.py\n", ECC, True),
    "a printed error, and no step failed": ("srun train\n" + GREP, RAISED, True),
    "a printed error, and an earlier step failed": ("srun check\nsrun train\n" + GREP, RAISED, False),
    "its server's task is killed": (SERVED, KILLED, False),
    "its server's srun is killed": (BY_PID, SRUN_KILLED, False),
}
FAILED = {
    "a step failed": ("srun train\n" + GREP, ECC, False),
    "srun's errors are dropped": ("srun train 2>/dev/null\n" + GREP, RAISED, False),
    "its own log": ("srun train > own.log 2>&1\ntail own.log\n", ECC, False),
    "its own log, in no step": ("python train.py &> own.log\ncat own.log\n", RAISED, True),
    "a shell hides the status": ("srun bash run.sh\n" + GREP, RAISED, True),
    "training is killed too": (SERVED, KILLED * 2, False),
    "training fails first": (SERVED, ECC + KILLED, False),
    "only training's task is killed": (BY_PID, KILLED, False),
    "it sends no SIGKILL": (SERVED.replace("-9 ", ""), KILLED, False),
    "it trains in the background": ("srun train &\nwait\npkill -9 -f serve\n", KILLED, False),
}


def actions_after(sim, script, ending, succeeded, total=""):
    async def steps_succeeded(job):
        return succeeded

    sim.slurm.steps_succeeded = steps_succeeded
    sim.start()
    job_id = sim.submit(scripted=True)
    sim.slurm.scripts[job_id] = script
    for step in range(1, 26):
        sim.write(job_id, f"step {step}{total} loss 2.5\n", saved(step) * (step == 20))
        sim.advance(2)
    sim.exit(job_id, 0, ending)
    sim.polls()
    return [each["action"] for each in sim.all_advice()]


@pytest.mark.parametrize("case", FINISHED)
def test_a_finished_job_is_left_alone(sim, case):
    assert (actions_after(sim, *FINISHED[case]), sim.read(faults_since, 0)) == ([], [])


@pytest.mark.parametrize("case", FAILED)
def test_a_failed_one_is_restarted(sim, case):
    assert actions_after(sim, *FAILED[case]) == ["restart"]


@pytest.mark.parametrize("case", ["a printed error, and no step failed", "its server's task is killed"])
def test_so_is_one_that_is_short_of_its_total(sim, case):
    assert actions_after(sim, *FINISHED[case], total="/900") == ["restart"]
