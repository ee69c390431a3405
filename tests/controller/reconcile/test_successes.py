"""What follows from exit 0: a requeue with `continue_on_success`, or a child's release. On simulated time."""

import pytest

from tests.controller.reconcile.test_endings import FINAL, STEP_CANCELLED, of_1000, of_unknown, told
from tests.simulation.site import saved

GOES_ON = "slurmedic:continue_on_success"
ASKED = STEP_CANCELLED + "Stop requested, saving\n" + saved(20)
TRAIN, PIPED = "srun python train.py", "python train.py | tee log"


def succeed(sim, log, script=TRAIN, comment="slurmedic", **options):
    job = sim.submit(comment, scripted=True, **options)
    sim.slurm.scripts[job] = script
    sim.train(job)
    sim.exit(job, 0, log)
    sim.polls()
    return job


@pytest.mark.parametrize(
    ("log", "is_continued"),
    [
        (of_1000(0, 999), False),
        (of_1000(0, 990, 10) + saved(1000), False),
        (of_1000(0, 990, 10) + saved(999), False),
        (of_1000(500, 990, 10) + FINAL, False),
        (of_1000(500, 990, 10) + "Training finished\n", False),
        (of_1000(0, 900, 10) + saved(900) + of_1000(910, 990, 10), False),
        (of_1000(1, 20) + ASKED, False),
        (of_1000(1, 999) + saved(999), True),
        (of_1000(0, 990, 10) + saved(990), True),
        (of_1000(0, 990, 10) + saved(995), True),
        (of_1000(0, 500, 10) + FINAL + "Training finished\n", True),
    ],
    ids=range(11),
)
def test_a_job_is_continued_only_while_it_has_steps_left(sim, log, is_continued):
    sim.start()
    job = succeed(sim, log, comment=GOES_ON)

    assert (("restart", "default") in told(sim, job)) is is_continued


def test_saving_again_without_a_step_is_no_progress(sim):
    sim.start()
    job = succeed(sim, of_1000(1, 20) + "Saved checkpoint to out/\n", comment=GOES_ON)
    sim.runs(job, attempt=1)
    sim.exit(job, 0, "Saved checkpoint to out/\n")
    sim.polls()

    assert [each for each in told(sim, job) if each[0] == "restart"] == [("restart", "default")]


def test_the_first_attempt_shows_that_the_steps_count_from_zero(sim):
    sim.start()
    job = succeed(sim, of_1000(0, 500) + saved(500), comment=GOES_ON)
    sim.runs(job, attempt=1)
    sim.exit(job, 0, of_1000(501, 999))
    sim.polls()

    assert [each for each in told(sim, job) if each[0] == "restart"] == [("restart", "default")]


@pytest.mark.parametrize(
    ("script", "log", "is_held"),
    [
        (TRAIN, of_1000(1, 20) + STEP_CANCELLED + saved(20), True),
        (TRAIN, of_unknown(1, 20) + ASKED, True),
        (f"{TRAIN} &\nwait", of_1000(1, 20) + ASKED, True),
        (TRAIN, of_1000(1, 20) + "Received signal 10, saving\n" + saved(20), True),
        (PIPED, of_1000(1, 20), True),
        (PIPED, of_1000(1, 20) + saved(20), True),
        (TRAIN, of_1000(1, 20) + saved(20), False),
        (TRAIN, of_1000(1, 20) + "Stop requested\n" + saved(20), False),
        (f"srun monitor &\n{TRAIN}", of_1000(1, 20) + saved(20) + STEP_CANCELLED, False),
        (PIPED, of_1000(1, 20) + "Early stopping triggered\n", False),
        (f"set -o pipefail\n{PIPED}", of_1000(1, 20) + saved(20), False),
    ],
    ids=range(11),
)
def test_a_child_stays_held_if_its_parent_did_not_choose_to_stop(sim, script, log, is_held):
    sim.start()
    child = sim.submit("slurmedic:after=parent", held_by_user=True)
    succeed(sim, log, script, name="parent")

    assert told(sim, child) == [("notify" if is_held else "release", "workflow")]
    assert sim.slurm.queue[child].held_by_user is is_held


@pytest.mark.parametrize(
    ("script", "seconds"), [(TRAIN, 3400), (f"#SBATCH --signal=TERM@900\n{TRAIN}", 2700)]
)
def test_the_signal_that_warns_of_the_time_limit_is_no_persons(sim, script, seconds):
    sim.start()
    job = sim.submit(GOES_ON, scripted=True, time_limit_seconds=3600)
    sim.slurm.scripts[job] = script
    sim.train(job)
    for step in range(1, 21):
        sim.write(job, of_1000(step, step))
        sim.advance(seconds / 20)
    sim.slurm.set(job, run_seconds=seconds)
    sim.exit(job, 0, STEP_CANCELLED + saved(20))

    sim.runs(job, attempt=1)
