"""A script that refuses to start is not run again. On simulated time."""

import pytest

from tests.controller.reconcile.test_endings import SEGFAULT, of_1000, told
from tests.simulation.world import ECC

TRAIN = "\nsrun python train.py\n"
LOCK = 'exec 9>run.lock\nflock -n 9 || { echo "Already running in $PWD."; exit 1; }' + TRAIN
LOCKED = "Already running in /home/ada/run.\n"
DIE = 'die() { printf "%s: %s\\n" "$0" "$*" >&2; exit 2; }\n'

# The script, its exit status and its log.
REFUSED = {
    "a lock": (LOCK, 1, "starting\n" + LOCKED),
    "a silent lock": ("exec 9>l\nflock -n 9 || exit 3" + TRAIN, 3, "starting\n"),
    "a lock under set -e": ("set -e\nexec 9>l\nflock -xn 9" + TRAIN, 1, ""),
    "a lock around training": ("flock --nonblock l python train.py", 1, ""),
    "a directory as a lock": ("if ! mkdir l 2>/dev/null; then echo busy; exit 1; fi" + TRAIN, 1, "busy\n"),
    "a pid file": ("kill -0 $(cat pid) && echo 'still there' && exit 1" + TRAIN, 1, "still there\n"),
    "old results": (
        'if [[ -e $OUT/final.pt ]]; then\n echo "$OUT is in use"\n echo -e "\\nPass --force."\n exit 1\nfi'
        + TRAIN,
        1,
        "out is in use\r\n\r\nPass --force.\r\n",
    ),
    "an else branch": (
        "if mkdir l; then trap 'rmdir l' EXIT; echo mine; else echo busy; echo Try later.; exit 1; fi"
        + TRAIN,
        1,
        "busy\nTry later.\n",
    ),
    "a required variable": (': "${DATA:?set it}"' + TRAIN, 1, "/spool/slurm_script: line 1: DATA: set it\n"),
    "a function": (DIE + '[ -n "$1" ] || die "name a config"' + TRAIN, 2, "job.sh: name a config\n"),
}
RETRIED = {
    "another message": (LOCK, 1, "giving up\n"),
    "another status": (LOCK, 2, LOCKED),
    "it has trained": ("flock -n l python train.py", 1, of_1000(1, 20)),
    "training has crashed": ("flock -n l srun train", 1, SEGFAULT),
    "a lock that waits": ("flock l python train.py", 1, ""),
    "a lock that is ignored": ("flock -n 9 || true\npython train.py", 1, ""),
    "a silent test": ("[ -f data ] || exit 1\npython train.py", 1, ""),
    "a check of the GPUs": ("nvidia-smi -L || { echo no; exit 1; }" + TRAIN, 1, "no\n"),
    "a command's output": ('L=$(nvidia-smi -L)\n[ -z "$L" ] && { echo no; exit 1; }' + TRAIN, 1, "no\n"),
    "a check of a device": ("[ -e /dev/nvidia0 ] || { echo no; exit 1; }" + TRAIN, 1, "no\n"),
    "the restart count": ('[ -z "$SLURM_RESTART_COUNT" ] && { echo no; exit 1; }' + TRAIN, 1, "no\n"),
    "it changes its answer": ("[ -f seen ] || { touch seen; echo no; exit 1; }" + TRAIN, 1, "no\n"),
    "no training follows": ("[ -f ok ] || { echo no; exit 1; }\n", 1, "no\n"),
}


def started(sim, script):
    sim.start()
    job = sim.submit(scripted=True)
    sim.slurm.scripts[job] = script
    sim.train(job)
    return job


@pytest.mark.parametrize("case", [*REFUSED, *RETRIED])
def test_only_a_check_that_would_stop_it_again_is_not_retried(sim, case):
    script, status, log = (REFUSED | RETRIED)[case]
    sim.exit(job := started(sim, script), status, log)
    sim.polls()

    assert told(sim, job) == [("notify", "start-check") if case in REFUSED else ("restart", "default")]


def test_after_a_restart_the_lock_may_be_the_old_attempts(sim):
    sim.exit(job := started(sim, LOCK), 1, of_1000(1, 20) + ECC)
    sim.runs(job, attempt=1)
    sim.exit(job, 1, LOCKED)

    sim.runs(job, attempt=2)
