"""What an attempt's end amounts to, whatever its exit status says. On simulated time.

The lines and exit statuses are those that Slurm 22.05 and bash give for each shape of script.
"""

import pytest

from slurmedic.model import Dependency, JobState
from slurmedic.store.ledger import faults_since
from tests.simulation.site import QUICK_HANG, loaded, saved, steps
from tests.simulation.world import BUG, ECC

KILLED = "srun: error: {node}: task 0: Killed\n"
SEGFAULT = "srun: error: {node}: task 0: Segmentation fault (core dumped)\n"
DONE = "[after training is done] datetime: 2026-03-04 18:32:27\n"
FINAL = "Saved final model to out/model.pt\n"
SAVE_AND_STOP = saved(20) + "[exiting program after 230.4 minutes] datetime: 2026-03-04 18:32:27\n"
STEP_CANCELLED = "slurmstepd: error: *** STEP 1.0 ON {node} CANCELLED AT 2026-03-04T10:33:54 ***\n"
JOB_CANCELLED = "slurmstepd: error: *** JOB 1 ON {node} CANCELLED AT 2026-03-04T10:33:54 ***\n"
ABORTED = "srun: Job step aborted: Waiting up to 4 seconds for job step to finish.\n"
SRUN_KILLED = "srun: forcing job termination\n" + ABORTED + STEP_CANCELLED + KILLED
TERMINATED = "srun: error: {node}: task 0: Terminated\n"
LEFT_BEHIND = ABORTED + STEP_CANCELLED + TERMINATED
HELPER_KILLED = "/var/spool/slurmd/job00001/slurm_script: line 3:  7899 Killed                  sleep 600\n"
REQUEUED = "slurmstepd: error: *** JOB 1 ON {node} CANCELLED AT 2026-03-04T10:33:54 DUE TO JOB REQUEUE ***\n"


def of_1000(first, last, stride=1):
    return "".join(f"step {step}/1000 loss 2.5\n" for step in range(first, last + 1, stride))


def of_unknown(first, last):
    return "".join(f"step {step} loss 2.5\n" for step in range(first, last + 1))


def run(sim, code, *texts, **options):
    """A job is seen running, prints `texts` and exits. Returns it as it was."""
    sim.train(job := sim.submit(scripted=True, **options))
    return sim.exit(job, code, *texts)


def told(sim, job_id):
    return [(each["action"], each["rule"]) for each in sim.all_advice(job_id)]


@pytest.mark.parametrize(
    "log",
    [
        of_1000(1, 20) + ECC,
        of_1000(1, 20) + ECC + "done\n" + LEFT_BEHIND,
        of_1000(1, 20) + ECC + "Training complete\n",
        of_1000(1, 20) + KILLED + "Training complete\n",
        of_unknown(1, 20) + ECC,
        of_unknown(1, 10) + saved(10) + of_unknown(11, 20) + KILLED,
        ECC,
    ],
    ids=range(7),
)
def test_a_failure_behind_exit_0_is_restarted(sim, log):
    sim.start()
    failed = run(sim, 0, log)

    advice = sim.await_advice(failed.job_id, action="restart", status="converged")

    assert advice["exclude_nodes"] == ([failed.nodes[0]] if ECC in log else [])
    assert "exited 0" in advice["reason"]
    assert "attempt.failed" in [entry["event"] for entry in sim.audit(failed.job_id)]


@pytest.mark.parametrize(
    "log",
    [
        of_1000(1, 20),
        of_1000(1, 20) + ECC + of_1000(21, 22),
        of_1000(1, 20) + ECC + of_1000(11, 1000),
        of_1000(1, 20) + LEFT_BEHIND,
        of_1000(1, 20) + "the previous run:\n" + ECC.format(node="elsewhere"),
        of_1000(1, 900) + saved(900) + of_1000(901, 1000) + HELPER_KILLED,
        of_1000(1, 1000) + SEGFAULT,
        of_1000(0, 990, 30) + SEGFAULT,
        of_1000(1, 400) + "Training complete\n" + SEGFAULT,
        steps(1, 20) + SAVE_AND_STOP + SEGFAULT,
        of_1000(1, 20) + ECC + ABORTED + STEP_CANCELLED + KILLED + "done\n",
        of_unknown(1, 20) + "ConnectionResetError: [Errno 104] Connection reset by peer\n",
    ],
    ids=range(12),
)
def test_a_job_that_finished_outlived_its_error_or_was_stopped_stays_finished(sim, log):
    sim.start()
    job = run(sim, 0, log).job_id
    sim.polls()

    assert (sim.all_advice(), sim.jobs()[job]["problem"]) == ([], None)


@pytest.mark.parametrize(
    ("log", "settings", "advice"),
    [
        (of_1000(1, 20) + ECC, {"policy.restart_hidden_failures": False}, ("notify", "hidden-failure")),
        (of_unknown(1, 20) + saved(20) + SEGFAULT, {}, ("notify", "hidden-failure")),
        (SEGFAULT, {}, ("notify", "hidden-failure")),
        (of_1000(1, 20) + BUG, {}, ("stop", "cause")),
    ],
    ids=["setting", "may have finished", "never trained", "bug"],
)
def test_a_hidden_failure_that_is_not_restarted_is_shown_and_keeps_children_held(sim, log, settings, advice):
    sim.start(settings)
    child = sim.submit("slurmedic:after=parent", held_by_user=True)
    parent = run(sim, 0, log, name="parent").job_id
    sim.until(lambda: parent not in sim.slurm.queue)
    sim.polls()

    assert (told(sim, parent), sim.slurm.changes) == ([advice], [])
    assert "stays held" in sim.all_advice(child)[-1]["reason"]
    assert (sim.jobs()[parent]["state"], sim.jobs()[parent]["problem"]) == (
        "COMPLETED",
        "training failed, although the script exited 0",
    )


@pytest.mark.parametrize(
    ("script", "action"),
    [
        ("srun pytest\n", "notify"),
        ("python train.py; date\n", "restart"),
        ("srun python -m submitit.core._submit logs\n", "restart"),
    ],
)
def test_an_error_that_srun_saw_no_task_die_of_may_have_been_caught(sim, script, action):
    sim.start()
    sim.slurm.scripts["1"] = script
    job = run(sim, 0, of_1000(1, 20) + ECC.splitlines(keepends=True)[0] + "1 passed in 20.31s\n").job_id

    assert sim.await_advice(job)["action"] == action
    assert len(sim.read(faults_since, 0)) == 0 or action == "restart"


@pytest.mark.parametrize(("frame", "told_of"), [("<module>", True), ("upload", False)])
def test_an_uncaught_exception_behind_exit_0_is_reported_though_no_total_is_known(sim, frame, told_of):
    sim.start()
    trained = "".join(f"step {step} loss 2.5\n" for step in range(1, 21))
    error = BUG.replace("<module>", frame).replace("KeyError: 1", "RuntimeError: workers are no longer alive")
    job = run(sim, 0, trained + error).job_id
    sim.polls()

    assert (bool(told(sim, job)), sim.slurm.changes) == (told_of, [])


def test_a_script_that_worked_on_long_after_the_error_is_not_run_again(sim):
    sim.start({"detectors.crash.grace": 300, "detectors.hang.min_timeout": 300})
    sim.train(job := sim.submit(scripted=True))
    for text, seconds in ((of_1000(1, 20) + KILLED, 45), ("accuracy 0.81\n", 5)):
        sim.logs.write(running := sim.slurm.queue[job], text.format(node=running.nodes[0]))
        sim.advance(seconds)
    sim.exit(job, 0)
    sim.polls()

    assert (told(sim, job)[-1], sim.slurm.changes) == (("notify", "hidden-failure"), [])


def test_a_held_child_is_released_once_the_restart_of_a_hidden_failure_succeeds(sim):
    sim.start()
    child = sim.submit("slurmedic:after=parent", held_by_user=True)
    parent = run(sim, 0, of_1000(1, 20), ECC, name="parent").job_id
    sim.runs(parent, attempt=1)
    sim.polls(1)
    assert sim.slurm.queue[child].held_by_user

    sim.exit(parent, 0, of_1000(21, 1000))

    sim.runs(child)


def test_hidden_failures_without_progress_come_to_an_end(sim):
    sim.start()
    job = sim.submit(scripted=True)
    for _ in range(3):
        sim.fail(job, ECC, 0)

    assert sim.await_advice(job, action="stop")["rule"] == "max_restarts_without_progress"


def test_a_stuck_job_that_exits_0_as_it_is_requeued_is_still_restarted(sim):
    sim.start(QUICK_HANG)

    def exits_first(kind, job_id, apply):
        if sim.slurm.queue[job_id].state is JobState.RUNNING:
            sim.slurm.end(job_id, JobState.COMPLETED)
        apply()

    sim.slurm.around_change = exits_first
    sim.hang(sim.train(job := sim.submit()))
    sim.write(job, ECC)

    sim.runs(job, attempt=1)


@pytest.mark.parametrize("kind", ["afterok", "afterany"])
def test_a_dependent_that_a_hidden_failure_let_start_is_not_raced(sim, kind):
    sim.start()
    parent = sim.submit()
    child = sim.submit(dependencies=(Dependency(kind, parent),), work_dir="/elsewhere")
    sim.fail(parent, ECC, 0)

    advice = sim.await_advice(parent, action="handover")
    sim.polls()

    assert f"job {child}" in advice["reason"]
    assert sim.restarts(parent) == 0


def test_a_dependent_that_has_not_started_waits_for_the_restart_of_a_hidden_failure(sim):
    sim.start()
    parent = sim.submit()
    child = sim.submit(dependencies=(Dependency("afterok", parent),), eligible_at=sim.loop.wall() + 200)
    sim.fail(parent, ECC, 0)
    sim.runs(parent, attempt=1)
    sim.advance(200)
    assert sim.slurm.queue[child].state is JobState.PENDING

    sim.exit(parent, 0)

    sim.runs(child)


def test_a_dependent_that_starts_just_as_its_parent_is_requeued_is_named(sim):
    sim.start()
    parent = sim.submit()
    child = sim.submit(dependencies=(Dependency("afterok", parent),), eligible_at=sim.loop.wall() + 200)

    def starts_first(kind, job_id, apply):
        if kind == "requeue":
            sim.slurm.set(child, eligible_at=0)
            sim.slurm.schedule([child])
        apply()

    sim.slurm.around_change = starts_first
    sim.fail(parent, ECC, 0)

    assert f"Job {child}, which depends" in sim.await_advice(parent, status="converged")["reason"]


@pytest.mark.parametrize(
    ("code", "log"),
    [
        (1, of_1000(1, 1000)),
        (1, of_1000(1, 1000) + DONE),
        (23, of_unknown(1, 20) + DONE + "rsync error: some files/attrs were not transferred (code 23)\n"),
        (139, of_1000(1, 1000) + DONE + SEGFAULT),
        (139, steps(1, 20) + SAVE_AND_STOP + SEGFAULT),
        (23, of_1000(1, 20) + "Time limit reached. Elapsed time is 0:00:24. Signaling Trainer to stop.\n"),
        (1, of_1000(1, 20) + saved(20) + "Stop requested by user, exiting.\n"),
        (139, of_1000(0, 990, 10) + "Saved model\n" + SEGFAULT),
        (1, of_1000(0, 990, 10) + saved(990)),
        (139, saved(900) + of_1000(910, 990, 10) + "Saving final model\nval loss 0.6\n" + SEGFAULT),
        (139, of_1000(1, 998) + SEGFAULT + of_1000(999, 1000)),
        (139, of_1000(500, 990, 10) + FINAL + SEGFAULT),
        (139, of_unknown(1, 20) + "Checkpoint saved: out/model_final.pt\n" + SEGFAULT),
    ],
    ids=range(13),
)
def test_a_failure_after_training_has_finished_is_only_a_notice(sim, code, log):
    sim.start()
    job = run(sim, code, log).job_id
    sim.polls()

    assert (told(sim, job), sim.slurm.changes) == ([("notify", "after-training")], [])


@pytest.mark.parametrize(
    ("comment", "log"),
    [
        ("slurmedic", of_1000(1, 20) + SEGFAULT + "Training complete\n"),
        ("slurmedic", "Map: 100%|##########| 500/500 [00:05<00:00, 99.00it/s]\n" + SEGFAULT),
        ("slurmedic", of_1000(1, 1000) + ECC),
        ("slurmedic", steps(1, 5) + saved(5) + DONE + "saving checkpoint at iteration 6 to /ckpt\n" + KILLED),
        ("slurmedic", of_1000(1, 1000) + DONE + of_1000(1, 20) + SEGFAULT),
        ("slurmedic", steps(1, 20) + DONE + "[before the start of training step] datetime: 2026\n" + KILLED),
        ("slurmedic:continue_on_success", steps(1, 20) + SAVE_AND_STOP + SEGFAULT),
    ],
    ids=["echo", "other counter", "unsaved", "last save", "next stage", "next start-up", "asks to go on"],
)
def test_a_failure_with_work_left_is_restarted(sim, comment, log):
    sim.start()

    sim.runs(run(sim, 1, log, comment=comment).job_id, attempt=1)


@pytest.mark.parametrize(
    "log",
    [
        of_1000(0, 990, 10) + SEGFAULT,
        of_1000(0, 980, 10) + FINAL + SEGFAULT,
        of_1000(10, 990, 10) + saved(990) + SEGFAULT,
        of_1000(0, 990, 10) + FINAL + ECC,
        of_1000(0, 990, 10) + saved(990) + KILLED,
        of_unknown(1, 20) + "Saved checkpoint runs/final/20.pt\n" + SEGFAULT,
        of_unknown(1, 20) + FINAL + of_unknown(21, 30) + SEGFAULT,
        saved(900) + of_1000(910, 990, 10) + "Saving final model\n" + SEGFAULT,
        of_1000(1, 20) + SEGFAULT + "The baseline:\n" + of_1000(1000, 1000) + FINAL + "Training complete\n",
    ],
    ids=[
        "no save",
        "steps left",
        "from one",
        "finally",
        "killed",
        "a directory",
        "went on",
        "saving",
        "printed",
    ],
)
def test_so_is_one_whose_last_save_may_not_be_trainings_end(sim, log):
    sim.start()

    sim.runs(run(sim, 1, log).job_id, attempt=1)


@pytest.mark.parametrize(
    ("log", "code", "signal", "advice"),
    [
        (ECC + SRUN_KILLED, 1, 0, ("restart", "default")),
        (ECC + SRUN_KILLED, 0, 0, ("restart", "default")),
        (ECC, 0, 15, ("restart", "default")),
        (ECC + SRUN_KILLED, 0, 15, ("restart", "default")),
        (BUG + KILLED, 0, 15, ("stop", "cause")),
        (of_1000(21, 1000), 0, 15, ("notify", "after-training")),
        (ECC + JOB_CANCELLED, 0, 15, ("stop", "cancelled")),
        (ECC + JOB_CANCELLED + SRUN_KILLED, 0, 15, ("stop", "cancelled")),
        (ECC + STEP_CANCELLED + SRUN_KILLED, 143, 0, ("stop", "cancelled")),
        (ECC + JOB_CANCELLED + LEFT_BEHIND, 0, 15, ("stop", "cancelled")),
        (SRUN_KILLED, 137, 0, ("stop", "cancelled")),
        ("", 0, 15, ("stop", "cancelled")),
    ],
    ids=range(12),
)
def test_a_scripts_own_clean_up_is_no_cancel_and_a_persons_is(sim, log, code, signal, advice):
    sim.start()
    sim.train(job := sim.submit(scripted=True))
    sim.exit(job, code or signal, of_1000(1, 20), log)
    sim.slurm.set(job, exit_code=code, exit_signal=signal)

    sim.await_advice(job)

    assert told(sim, job) == [advice]


@pytest.mark.parametrize(
    ("log", "rule", "says"),
    [
        (of_1000(21, 1000), "after-training", "SIGTERM of its own"),
        (of_1000(21, 1000) + SRUN_KILLED, "after-training", "SIGTERM of its own"),
        ("", "hidden-failure", "SIGTERM of its own"),
        (JOB_CANCELLED, "cancelled", "`scancel`"),
        (STEP_CANCELLED, "cancelled", "cancel"),
    ],
    ids=range(5),
)
def test_a_script_that_signals_itself_with_no_failure_is_said_to_have_done_so(sim, log, rule, says):
    sim.start()
    sim.slurm.scripts[job := sim.submit(scripted=True)] = "trap 'kill 0' EXIT\nsrun train\n"
    sim.train(job)
    sim.exit(job, 15, of_1000(1, 20), log)
    sim.slurm.set(job, exit_code=0, exit_signal=15)

    advice = sim.await_advice(job)

    assert (advice["rule"], says in advice["reason"], sim.restarts(job)) == (rule, True, 0)


@pytest.mark.parametrize(
    ("first", "second", "notices"),
    [
        (of_1000(1, 10) + saved(10), of_1000(1, 1000), 1),
        (of_1000(1, 10) + saved(10), loaded(10) + of_1000(11, 1000), 0),
        (of_1000(1, 10) + saved(10), of_1000(11, 1000), 0),
        (of_1000(1, 10), of_1000(1, 500).replace("/1000", "/500"), 1),
    ],
    ids=["from zero", "resumes", "resumes silently", "another total"],
)
@pytest.mark.parametrize(
    "between", ["", "[default] Worker group FAILED. 2/3 attempts left; will restart worker group\n"]
)
def test_a_failed_launch_whose_work_is_not_taken_up_gets_one_notice(sim, first, second, notices, between):
    sim.start()
    sim.train(job := sim.submit(scripted=True))
    for text in (first, of_1000(11, 12) + ECC, between):
        sim.write(job, text)
        sim.advance(4)
    sim.exit(job, 0, second)
    sim.polls()

    assert told(sim, job) == [("notify", "unfinished-launch")] * notices
    for advice in sim.all_advice(job):
        assert advice["reason"].startswith("Launch 0 failed at step 12. A GPU")
    assert sim.restarts(job) == 0


def in_turn(sim, *texts):
    """A script prints each text in a read of its own, and exits 0."""
    sim.start()
    sim.train(job := sim.submit(scripted=True))
    for text in texts:
        sim.write(job, text)
        sim.advance(4)
    sim.exit(job, 0, "")
    sim.polls()
    assert sim.restarts(job) == 0
    return job


@pytest.mark.parametrize("lines", [of_1000, of_unknown])
@pytest.mark.parametrize("reads", [(600,), (300, 600), (200, 400, 500, 600)], ids=len)
def test_a_seed_that_dies_between_two_others_is_told_of_and_charged_to_its_node(sim, lines, reads):
    seed = [lines(first + 1, last) for first, last in zip((0, *reads), reads, strict=False)]
    whole = [lines(1, 500), lines(501, 1000)]

    job = in_turn(sim, *whole, *seed[:-1], seed[-1] + ECC, *whole)

    [advice] = sim.all_advice(job)
    assert (advice["action"], advice["rule"]) == ("notify", "unfinished-launch")
    assert "A GPU had an uncorrectable memory error" in advice["reason"]
    assert len(reads) == 1 or "failed at step 600" in advice["reason"]
    assert [fault.category for fault in sim.read(faults_since, 0)] == ["gpu_hardware"]


@pytest.mark.parametrize(("error", "notices"), [(ECC, 1), (SEGFAULT, 0)])
def test_between_two_trainings_only_a_fault_of_the_cluster_is_told_of(sim, error, notices):
    whole = [of_1000(1, 500), of_1000(501, 1000)]

    job = in_turn(sim, *whole, error, *whole)

    assert told(sim, job) == [("notify", "unfinished-launch")] * notices


def test_a_retry_that_the_launcher_announces_is_not_taken_for_another_seed(sim):
    retry = "[default] Worker group FAILED. 2/3 attempts left; will restart worker group\n"

    job = in_turn(sim, of_1000(1, 10), of_1000(11, 12) + ECC, retry, of_1000(1, 1000))

    assert told(sim, job) == []


def requeue(sim, job_id, text=ECC + REQUEUED):
    sim.train(job_id)
    job = sim.write(job_id, text)
    sim.slurm.put_back(job_id)
    return job


def test_a_job_that_requeues_itself_gets_the_exclusions_and_keeps_them(sim):
    sim.start()
    first = requeue(sim, job := sim.submit(exclude=["n7"])).nodes[0]

    sim.await_advice(job, action="exclude", status="converged")

    assert (sim.slurm.changes, sim.excluded(job)) == ([("update", job)], {first, "n7"})
    second = sim.fail(job).nodes[0]
    assert sim.await_advice(job, action="restart")["exclude_nodes"] == [first, second]


def test_a_deleted_node_costs_a_job_that_requeues_itself_no_exclusion(sim):
    sim.start()
    faulty = requeue(sim, job := sim.submit(exclude=["cloud1"])).nodes[0]

    assert "no longer knows cloud1" in sim.await_advice(job, action="exclude", status="converged")["reason"]
    assert sim.excluded(job) == {faulty}


@pytest.mark.parametrize(("mode", "status"), [("act", "abandoned"), ("observe", "observed")])
def test_exclusions_after_anothers_requeue_pass_the_gate(sim, mode, status):
    sim.start({"mode": mode}, acknowledged=False)
    requeue(sim, job := sim.submit())
    sim.runs(job, attempt=1)
    sim.polls(1)
    sim.ack_all()
    sim.polls()

    assert ([each["status"] for each in sim.all_advice(job, action="exclude")], sim.slurm.changes) == (
        [status],
        [],
    )


@pytest.mark.parametrize(
    ("text", "cancel", "state"),
    [(ECC, True, JobState.CANCELLED), (ECC, False, JobState.RUNNING), (REQUEUED, True, JobState.RUNNING)],
    ids=["cancelled", "only told", "healthy"],
)
def test_requeues_by_others_past_the_limit(sim, text, cancel, state):
    sim.start({"policy.max_restarts": 1, "policy.cancel_when_stopped": cancel})
    requeue(sim, job := sim.submit(), text)
    sim.runs(job, attempt=1)
    assert sim.all_advice(job, action="stop") == []

    faulty = requeue(sim, job, text).nodes[0]

    assert sim.await_advice(job, action="stop")["rule"] == "max_restarts"
    sim.slurm_shows(job, state=state, attempt=2)
    assert (faulty in sim.excluded(job)) == (text == ECC and not cancel)


def test_an_unrelated_job_that_becomes_eligible_at_the_failure_is_no_successor(sim):
    sim.start()
    sim.train(job := sim.submit())
    sim.submit("", eligible_at=int(sim.loop.wall()) + 1)
    sim.exit(job, 1, ECC)

    sim.runs(job, attempt=1)


@pytest.mark.parametrize("log", [steps(1, 20), "starting\n"], ids=["trained", "never trained"])
def test_a_resubmission_during_teardown_counts(sim, log):
    sim.start()
    sim.train(job := sim.submit(name="run", scripted=True))
    sim.write(job, log, ECC)
    sim.advance(2)
    sim.submit(name="run")
    sim.advance(4)
    sim.exit(job, 1)
    sim.polls()

    assert (told(sim, job), sim.slurm.changes) == ([("stop", "resubmitted")], [])


def test_a_namesake_submitted_while_the_job_trained_is_no_resubmission(sim):
    sim.start()
    sim.train(job := sim.submit(name="run"))
    sim.submit(name="run")
    sim.fail(job)

    sim.runs(job, attempt=1)


def sweep(sim, logs):
    """Ends an array's tasks in turn, each with exit 0. Returns the numbers of those that got a notice."""
    sim.start()
    tasks = sim.slurm.submit_array(len(logs))
    sim.slurm.on_start = sim.hang
    sim.train(tasks[0])
    for task, log in zip(tasks, logs, strict=True):
        sim.exit(task, 0, log, "submitit INFO (2026-03-04 10:00:00,000) - Job completed successfully\n")
        sim.polls(1)
    assert sim.slurm.changes == []
    return [tasks.index(each["job_id"]) for each in sim.all_advice(rule="ended-early")]


@pytest.mark.parametrize(
    ("logs", "early"),
    [
        ([of_unknown(1, 20), of_unknown(1, 200), of_unknown(1, 200)], [0]),
        ([of_unknown(1, 200), of_unknown(1, 200), "starting\n"], [2]),
        ([of_1000(1, 20)] * 3 + [of_1000(1, 1000)], [0, 1, 2]),
        ([of_unknown(1, 150), of_unknown(1, 200)], []),
        ([of_unknown(1, 20) + "Training complete\n", of_unknown(1, 200)], []),
        ([of_1000(1, 1000), steps(1, 3000)], []),
        ([of_unknown(1, 20), of_unknown(21, 200)], []),
    ],
    ids=["first", "last", "most", "close", "early stopping", "shorter run", "chain"],
)
def test_a_task_that_exits_0_far_short_of_its_siblings_gets_a_notice(sim, logs, early):
    assert sweep(sim, logs) == early


def test_gpu_faults_on_two_nodes_at_one_step_are_not_deterministic(sim):
    sim.start()
    job = sim.submit(scripted=True)
    for _ in range(2):
        sim.fail(job, steps(1, 20) + ECC)

    sim.runs(job, attempt=2)


@pytest.mark.parametrize(
    ("log", "unreadable", "blamed"), [(steps(1, 5), 0, 1), ("", 0, 0), (steps(1, 5), 1, 0)]
)
def test_only_failures_that_trained_and_were_read_count_against_a_common_node(sim, log, unreadable, blamed):
    sim.start()
    for other in ("n1", "n2", "n3"):
        sim.logs.unreadable = False
        sim.write(job := sim.submit(scripted=True, nodelist=["n0", other], requeueable=False), log)
        sim.polls(2)
        sim.logs.unreadable = unreadable
        sim.exit(job, 1)
        sim.await_advice(job)

    assert [node["node"] for node in sim.nodes() if node["faults"]] == ["n0"] * blamed


@pytest.mark.parametrize(
    ("resumed_at", "second"), [(20, ("stop", "nothing-left")), (10, ("restart", "default"))]
)
def test_an_attempt_that_finds_nothing_left_to_do_is_the_last(sim, resumed_at, second):
    failure = "rm: cannot remove 'core.*': No such file or directory\n"
    sim.start()
    job = run(sim, 1, of_unknown(1, 20), saved(resumed_at), failure).job_id
    sim.runs(job, attempt=1)
    sim.fail(job, f"Resuming from checkpoint at step {resumed_at}\n{failure}")
    sim.polls()

    assert {each for each in told(sim, job) if each[0] != "notify"} == {("restart", "default"), second}


@pytest.mark.parametrize(("code", "checkpoint"), [(0, 30), (1, 20)])
def test_a_last_save_that_logs_only_its_start_counts_after_a_clean_end(sim, code, checkpoint):
    sim.start()
    saves = [of_unknown(n - 9, n) + f"Writing checkpoint at step {n}\n" for n in (20, 30)]
    job = run(sim, code, *saves)
    sim.polls()

    assert sim.explain(job.job_id)["attempts"][0]["last_checkpoint_step"] == checkpoint
