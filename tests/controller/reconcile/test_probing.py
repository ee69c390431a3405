"""When a job is probed and what follows, on simulated time and at default settings."""

import asyncio
import contextlib
import json

import pytest

from slurmedic.adapters.scheduler.protocol import SchedulerUnavailable
from slurmedic.model import Action, JobState, JobStep
from slurmedic.service import decisions
from slurmedic.store.attempts import attempts_of_job
from tests.probes.nodes import EVALUATES, GONE, LOCKED, STOPPED, WAITS, check, printed, quiet
from tests.probes.test_slowness import waiting
from tests.simulation.world import ECC, World

UNNAMED_ECC, SEGFAULT = ECC.splitlines(True)[0], "Fatal Python error: Segmentation fault\n"
SHORT = {"hang": {"min_timeout": 30, "restart_after": 60}}


class Probed(World):
    """One job of two ranks, which do what `ranks` says whenever it is probed."""

    def __init__(self, acknowledged=True, spares=None, **settings):
        super().__init__(tick_seconds=2, **settings)
        if acknowledged:
            self.decide(decisions.acknowledge_all, None, None)
        self.ranks, self.extra, self.probes = [WAITS, WAITS], None, []
        self.slurm.run_on_nodes = self._answer
        if spares is None:
            self.slurm.submit_job("slurmedic")
        else:
            self.supervisors.options[self.slurm.submit_job("slurmedic", node_count=2 + spares)] = {
                "spares": spares
            }
        self.advance(50)
        [self.job] = self.running()

    async def _answer(self, job, command, timeout):
        self.probes.append(self.loop.time())
        await asyncio.sleep(
            next(json.loads(word)["seconds"] for word in command if word.startswith('{"seconds"')) + 1
        )
        if self.ranks is None:
            raise SchedulerUnavailable("srun timed out")
        return printed(job.nodes[:2], self.ranks, self.extra)

    def fall_silent(self, *ranks):
        self.ranks = list(ranks) or None
        self.hang(self.job)

    def seconds_to_restart(self, most):
        for waited in range(0, most, 5):
            if self.slurm.requeued:
                return waited
            self.advance(5)
        return None

    @property
    def restart(self):
        [advice] = [advice for advice in self.advice() if advice.plan.action is Action.RESTART]
        return advice


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(contextlib.closing(Probed(**settings)))


@pytest.mark.parametrize("dead", [STOPPED, GONE])
def test_a_dead_rank_is_restarted_within_a_minute_away_from_its_node(start, dead):
    world = start()
    assert world.probes == []
    world.fall_silent(WAITS, dead)
    assert world.seconds_to_restart(60)
    restart = world.restart
    assert (restart.diagnosis.suspect_ranks, restart.plan.passing_nodes) == ((1,), world.job.nodes[1:])
    assert len(world.probes) == 2
    assert any(each.plan.reason.endswith("A restart will be considered now.") for each in world.advice())
    assert world.read(attempts_of_job, restart.job_key)[0].probe.verdict == "dead"


def test_a_job_with_slow_steps_is_probed_when_one_is_half_a_step_late(start):
    world = start(step_seconds=40)
    world.advance(591)
    assert (world.probes, world.steps[world.job.job_id] > 10) == ([], True)
    world.fall_silent(WAITS, STOPPED)
    assert 60 <= world.seconds_to_restart(120) <= 90


def test_a_deadlock_is_restarted_once_it_has_lasted_and_no_node_is_blamed(start):
    world = start()
    world.extra = quiet(world.job.nodes)
    world.fall_silent(WAITS, WAITS)
    assert 140 <= world.seconds_to_restart(180) <= 165
    assert "Every rank waits for the others" in world.restart.plan.reason
    assert (world.restart.plan.category, world.restart.plan.exclude_nodes) == ("hang", ())
    assert len(world.probes) > 3


def test_traffic_in_any_one_probe_starts_a_deadlocks_time_afresh(start):
    world = start()
    for traffic, seconds in ((0, 70), (1e8, 40), (0, 130)):
        world.extra = quiet(world.job.nodes) | {world.job.nodes[0]: {"network": traffic}}
        world.fall_silent(WAITS, WAITS)
        assert world.seconds_to_restart(seconds) is None


def test_a_wait_that_recurs_at_the_same_step_is_not_taken_for_a_deadlock_again(start):
    world = start(spares=0)
    supervisor, job_id = world.supervisors.of(world.job), world.job.job_id
    world.extra, step = quiet(world.job.nodes), world.steps[job_id]
    world.checkpoints[job_id] = step - 10
    world.fall_silent(WAITS, WAITS)
    for _ in range(300):
        world.advance(1)
        if len(supervisor.launches) == 2 and world.steps[job_id] == step:
            break
    assert world.steps[job_id] == step
    world.fall_silent(WAITS, WAITS)
    world.advance(700)
    assert len(supervisor.launches) == 2


def test_a_failed_check_is_held_against_the_node(start):
    world = start()
    world.extra = {world.job.nodes[0]: check("gpu", detail="GPU 3: GPU is lost")}
    world.fall_silent(WAITS, WAITS)
    assert world.seconds_to_restart(60)
    plan = world.restart.plan
    assert (plan.category, plan.exclude_nodes, plan.passing_nodes) == (
        "gpu_hardware",
        world.job.nodes[:1],
        (),
    )


@pytest.mark.parametrize("between", ["continued", "suspended", "stepped"])
def test_a_fault_must_last_through_two_probes_of_one_silence(start, between):
    world = start()
    world.fall_silent(WAITS, STOPPED)
    world.advance(30)
    assert len(world.probes) == 1
    if between == "continued":
        world.ranks = [WAITS, STOPPED | {"cpu_used": 1}]
    elif between == "suspended":
        world.slurm.set(world.job.job_id, state=JobState.SUSPENDED)
    else:
        world.hung.clear()
        world.advance(4)
        world.hang(world.job)
    assert world.seconds_to_restart(35) is None


@pytest.mark.parametrize("busy", [EVALUATES, STOPPED | {"states": "t"}])
def test_a_busy_job_is_spared_even_by_the_next_controller_and_its_owner_told_once(start, busy):
    world = start(detectors=SHORT)
    world.fall_silent(busy, WAITS)
    world.advance(100)
    world.kill_controller()
    world.start_controller()
    world.advance(80)
    world.hung.clear()
    world.advance(20)
    probes = len(world.probes)
    world.advance(60)
    assert (world.slurm.requeued, len(world.probes)) == ([], probes)
    assert sorted(advice.plan.rule for advice in world.advice()) == ["alarm", "put-off"]


def test_work_puts_a_restart_off_no_longer_than_the_bound(start):
    world = start(detectors=SHORT, probes={"max_put_off": 90})
    world.fall_silent(EVALUATES, WAITS)
    assert 150 <= world.seconds_to_restart(200) <= 175
    assert "is working in evaluate" in world.restart.plan.reason


@pytest.mark.parametrize(("then", "soonest", "latest"), [(LOCKED, 35, 75), (STOPPED, 10, 45)])
def test_a_job_that_hangs_after_its_work_is_restarted(start, then, soonest, latest):
    world = start(detectors=SHORT)
    world.fall_silent(EVALUATES, WAITS)
    world.advance(100)
    world.ranks = [then, WAITS]
    assert soonest <= world.seconds_to_restart(100) <= latest
    assert world.restart.plan.passing_nodes == world.job.nodes[:1]


def test_a_fatal_error_ends_the_wait(start):
    world = start(detectors=SHORT)
    world.fall_silent(EVALUATES, WAITS)
    world.advance(80)
    world.logs.write(world.job, ECC.format(node=world.job.nodes[0]))
    assert world.seconds_to_restart(30)
    assert world.restart.plan.category == "gpu_hardware"


@pytest.mark.parametrize(
    ("before", "rank", "waits"),
    [
        ("Prompt: why do I get\n", EVALUATES, True),
        ("Prompt: why do I get\n", WAITS, False),
        ("[rank1]: ", EVALUATES, False),
        ('Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n', EVALUATES, False),
    ],
    ids=["quoted", "no work", "a rank's", "raised"],
)
def test_work_outweighs_the_mere_text_of_an_error(start, before, rank, waits):
    world = start()
    world.slurm.running_steps[world.job.job_id].append(
        JobStep("0", "python", world.job.started_at, world.job.nodes, 2, True)
    )
    world.fall_silent(rank, WAITS)
    error = "RuntimeError: CUDA error: unspecified launch failure\n"
    world.logs.write(world.job, before + error + "Answer: that GPU is faulty\n")
    assert (not world.seconds_to_restart(100)) is waits


@pytest.mark.parametrize(("ranks", "named"), [((WAITS, LOCKED), (1,)), ((), ())])
def test_with_neither_answer_or_none_at_all_the_limit_holds(start, ranks, named):
    world = start()
    world.fall_silent(*ranks)
    assert 655 <= world.seconds_to_restart(700) <= 680
    assert world.restart.diagnosis.suspect_ranks == named
    assert len(world.probes) <= 12


@pytest.mark.parametrize(
    ("settings", "probed"),
    [
        ({"mode": "observe"}, False),
        ({"mode": "observe", "probes": {"when": "always"}}, True),
        ({"acknowledged": False}, False),
        ({"acknowledged": False, "probes": {"when": "always"}}, True),
        ({"probes": {"when": "never"}}, False),
        ({"attribution": "off"}, False),
    ],
)
def test_only_the_operator_allows_probes(start, settings, probed):
    world = start(**settings)
    world.fall_silent(WAITS, STOPPED)
    world.advance(60)
    assert (bool(world.probes), world.slurm.requeued) == (probed, [])


@pytest.mark.parametrize(("samples", "restarts"), [(5, 1), (70, 0)])
def test_a_straggler_is_restarted_only_away_from_a_slow_node(start, samples, restarts):
    world = start(policy={"restart_stragglers": True}, detectors={"straggler": {"steps": 5}})
    world.advance(30)
    world.ranks, world._step_seconds = [waiting(70), waiting(samples)], 4
    world.seconds_to_restart(120)
    assert len(world.slurm.requeued) == restarts
    [alarm] = [advice for advice in world.advice() if advice.plan.rule == "alarm"]
    assert ("Rank 1 on" if restarts else "All ranks have slowed alike") in alarm.plan.reason
    assert not restarts or world.restart.plan.exclude_nodes == world.job.nodes[1:]


@pytest.mark.parametrize("supervised", [False, True])
def test_a_slow_launch_keeps_the_cause_of_its_restart(start, supervised):
    settings = {"policy": {"restart_stragglers": True}, "detectors": {"straggler": {"steps": 5}}}
    world = start(spares=1 if supervised else None, **settings)
    world.advance(30)
    world.ranks, world._step_seconds = [waiting(70), waiting(5)], 4
    world.advance(150)
    first = world.read(attempts_of_job, world.restart.job_key)[0].all_launches[0]
    assert (first.diagnosis.category, first.diagnosis.suspect_ranks) == ("straggler", (1,))
    assert world.restart.plan.method == ("in_place" if supervised else "requeue")


@pytest.mark.parametrize(
    ("error", "status", "probed", "left"),
    [
        (UNNAMED_ECC, "failed", True, True),
        (UNNAMED_ECC, "warning", True, False),
        (SEGFAULT, "failed", False, False),
    ],
)
def test_a_failed_gpu_that_no_line_names_is_looked_for_before_a_restart_in_place(
    start, error, status, probed, left
):
    world = start(spares=1)
    broken = world.job.nodes[1]
    world.ranks, world.extra = [GONE, GONE], {broken: check("gpu", status, "GPU 3: GPU is lost")}
    world.crash(world.job, error)
    world.advance(30)
    _, second = world.supervisors.of(world.job).launches
    assert (bool(world.probes), broken not in second) == (probed, left)
    assert ("GPU is lost" in world.restart.reason) == left


def test_a_failed_check_names_the_node_of_a_gpu_error_in_a_job_that_hangs(start):
    world = start()
    world.extra = {world.job.nodes[1]: check("gpu")}
    world.logs.write(world.job, UNNAMED_ECC)
    world.fall_silent(WAITS, WAITS)
    world.seconds_to_restart(120)
    assert world.restart.plan.exclude_nodes == world.job.nodes[1:]
