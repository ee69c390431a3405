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

# The script, how its log ends, and the highest status of its steps.
FINISHED = {
    "an srun's error, and no step failed": ("srun train\n" + GREP, ECC, 0),
    "a program's summary": ("srun train\npython summarise.py\n", ECC, 0),
    "a printed error, and no step failed": ("srun train\n" + GREP, RAISED, 0),
    "a printed error, and an earlier step failed": ("srun check\nsrun train\n" + GREP, RAISED, 256),
    "an srun's error, and only a helper failed": ("srun top &\nsrun train\n" + GREP, ECC + KILLED, 9),
    "its server's task is killed": (SERVED, KILLED, 9),
    "its server's srun is killed": (BY_PID, SRUN_KILLED, 9),
}
FAILED = {
    "a step failed": ("srun train\n" + GREP, ECC, 256),
    "srun's errors are dropped": ("srun train 2>/dev/null\n" + GREP, RAISED, 256),
    "a step was killed": ("srun train\n" + GREP, KILLED, 9),
    "its own log": ("srun train > own.log 2>&1\ntail own.log\n", ECC, 256),
    "its own log, in no step": ("python train.py &> own.log\ncat own.log\n", RAISED, 0),
    "a shell hides the status": ("srun bash run.sh\n" + GREP, RAISED, 0),
    "training is killed too": (SERVED, KILLED * 2, 9),
    "training fails first": (SERVED, ECC + KILLED, 256),
    "only training's task is killed": (BY_PID, KILLED, 9),
    "it sends no SIGKILL": (SERVED.replace("-9 ", ""), KILLED, 9),
    "it trains in the background": ("srun train &\nwait\npkill -9 -f serve\n", KILLED, 9),
}


def actions_after(sim, script, ending, status, total=""):
    async def highest_step_status(job):
        return status

    sim.slurm.highest_step_status = highest_step_status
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


@pytest.mark.parametrize(("last_save", "action"), [(saved(25), "notify"), ("", "restart")])
def test_a_killed_helper_leaves_printed_errors_in_doubt_unless_steps_are_unsaved(sim, last_save, action):
    script = "trap 'kill $!' EXIT\nsrun --overlap top &\nsrun train\n" + GREP

    assert actions_after(sim, script, last_save + ECC, 256) == [action]
    assert bool(sim.read(faults_since, 0)) is (action == "restart")


@pytest.mark.parametrize("case", ["a printed error, and no step failed", "its server's task is killed"])
def test_so_is_one_that_is_short_of_its_total(sim, case):
    assert actions_after(sim, *FINISHED[case], total="/900") == ["restart"]
