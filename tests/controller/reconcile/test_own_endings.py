"""A script that ends its own training, or fails only after it, is not run again. On simulated time."""

import pytest

from tests.controller.reconcile.test_endings import KILLED, SEGFAULT, SRUN_KILLED, of_1000, of_unknown, told
from tests.simulation.site import saved
from tests.simulation.world import ECC

TIMED_OUT = "srun: error: {node}: task 0: Exited with exit code 124\n"
INSIDE, AROUND = "srun timeout 20 python train.py", "timeout 20 srun python train.py"
KILLS = "srun timeout -s KILL 20 python train.py"
COPIES = 'srun python train.py\n[ -n "$ARCHIVE" ] && cp model.pt "$ARCHIVE"'
RESTART = [("restart", "default")]


def run(sim, script, code, log, comment="slurmedic"):
    sim.start()
    job = sim.submit(comment, scripted=True)
    sim.slurm.scripts[job] = script
    sim.train(job)
    sim.advance(25)
    sim.exit(job, code, log)
    sim.polls()
    return told(sim, job)


@pytest.mark.parametrize(
    ("script", "code", "ending", "expected"),
    [
        (INSIDE, 124, TIMED_OUT, [("stop", "time-limit")]),
        (AROUND, 124, SRUN_KILLED, [("stop", "time-limit")]),
        ("timeout 20 python train.py", 124, "", [("stop", "time-limit")]),
        (INSIDE + " || echo moving on", 0, TIMED_OUT, []),
        (KILLS, 137, KILLED, [("notify", "time-limit")]),
        (KILLS + " || echo moving on", 0, KILLED, [("notify", "time-limit")]),
        (INSIDE, 137, KILLED, RESTART),
        (INSIDE, 124, ECC + TIMED_OUT, RESTART),
        (INSIDE, 124, SEGFAULT + TIMED_OUT, RESTART),
        ("srun timeout -k 5 23h python train.py", 137, KILLED, RESTART),
        (AROUND, 124, ECC.splitlines(True)[0] + SRUN_KILLED, RESTART),
    ],
    ids=range(11),
)
def test_a_scripts_own_timeout_is_no_crash(sim, script, code, ending, expected):
    assert run(sim, script, code, of_1000(1, 20) + ending) == expected


@pytest.mark.parametrize(
    ("script", "code", "ending"), [(INSIDE, 124, TIMED_OUT), (AROUND, 124, SRUN_KILLED), (KILLS, 137, KILLED)]
)
def test_it_is_continued_like_any_time_limit(sim, script, code, ending):
    assert run(sim, script, code, of_1000(1, 20) + ending, "slurmedic:continue_on_time_limit") == RESTART


@pytest.mark.parametrize(
    "script",
    [COPIES, "set -e\n" + COPIES, "python train.py; grep -q best results.txt", COPIES + " && exit 0"],
)
@pytest.mark.parametrize("log", [of_unknown(1, 20), of_1000(0, 990, 10)], ids=["no total", "from zero"])
def test_a_later_commands_failure_runs_nothing_again(sim, script, log):
    assert run(sim, script, 1, log) == [("notify", "after-training")]


@pytest.mark.parametrize(
    ("script", "log"),
    [
        (COPIES, of_1000(1, 20)),
        (COPIES, of_unknown(1, 20) + SEGFAULT),
        (COPIES, "starting\n"),
        ("srun python train.py", of_unknown(1, 20)),
        ("srun python train.py; exit 1", of_unknown(1, 20)),
        ("python train.py; status=$?; echo over; exit $status", of_unknown(1, 20)),
        ("set -e; python train.py; cp a b", of_unknown(1, 20)),
        ("set -e; srun python train.py 2>/dev/null; cp a b", of_unknown(1, 20)),
        ("srun python pretrain.py; python finetune.py; cp a b", of_unknown(1, 20)),
    ],
    ids=range(9),
)
def test_a_failure_that_may_be_trainings_is_restarted(sim, script, log):
    assert run(sim, script, 1, log) == RESTART


@pytest.mark.parametrize(
    ("script", "log"),
    [
        ("srun python train.py", "srun: error: {node}: task 0: Quit\n"),
        (
            "python train.py",
            "slurm_script: line 3: 4242 Quit                    (core dumped) python train.py\n",
        ),
        ("python train.py", ""),
    ],
    ids=["srun", "shell", "silent"],
)
def test_a_job_that_is_sent_sigquit_stays_stopped(sim, script, log):
    assert run(sim, script, 131, of_1000(1, 20) + log) == [("stop", "cancelled")]


PIPED = "python train.py 2>&1 | tee log; echo finished"


@pytest.mark.parametrize(
    ("script", "log", "expected"),
    [
        (PIPED, of_1000(1, 10) + saved(10) + of_1000(11, 20), [("notify", "ended-early")]),
        (PIPED, of_1000(1, 20) + saved(20), []),
        (PIPED, of_1000(1, 20) + "Early stopping triggered\n", []),
        (PIPED, of_1000(1, 1000), []),
        (PIPED, of_1000(0, 990, 10), []),
        (PIPED, of_unknown(1, 20), []),
        (f"set -eo pipefail; {PIPED}", of_1000(1, 20), []),
        (f"srun {PIPED}", of_1000(1, 20), []),
    ],
    ids=range(8),
)
def test_a_kill_that_a_pipe_would_hide_gets_a_notice(sim, script, log, expected):
    assert run(sim, script, 0, log) == expected
