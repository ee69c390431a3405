import pytest

from tests.detectors.jobs import ERROR, Job, megatron

QUICK = {"initial_timeout": 4, "min_timeout": 3, "restart_after": 6}


def hang(alarm, restart):
    return [("hang", alarm, False), ("hang", restart, True)]


@pytest.fixture(params=[False, True], ids=["live", "restored"])
def job(request):
    return Job(forgetful=request.param)


def test_the_limit_is_generous_until_a_checkpoint_cycle_has_been_seen(job):
    assert job.train(20).then(2000) == hang(600, 660)
    assert job.monitor.alarmed
    assert not job.train(1).monitor.alarmed
    assert job.save(300).train(5).then(200) == [("hang", 120, False)]


def test_the_limit_is_three_of_the_longest_pause(job):
    assert job.train(10, 150).save(10).train(1, 150).then(2000) == hang(450, 940)


def test_repeated_warnings_and_chatter_are_not_activity(job):
    chatter = ["WARNING: rank 3 is slow", "[monitor] gpu 0 at 41 C", megatron(20)]
    assert job.train(20).then(700, *chatter) == hang(600, 660)


def test_evaluation_is_activity(job):
    job.train(20).save(5).train(1)
    for batch in range(30):
        job.wait(60).say(f"Evaluating iter {batch}/30")
    assert job.train(5).found == []


def test_a_save_gets_its_own_limit_even_after_an_error(job):
    job.train(20).say("saving checkpoint at iteration 20 to /ckpt", ERROR)
    assert job.monitor.progress.saving
    assert job.then(4000) == [("hang", 1800, True)]


def test_silent_saves_are_allowed_for_only_when_one_is_due(job):
    for _ in range(3):
        job.train(50).save(200, announced=False)
    assert job.train(10).then(130) == [("hang", 120, False)]
    assert job.train(40).then(590) == []


def test_a_pause_that_is_outlived_twice_becomes_normal(job):
    job.train(20).save(5)
    assert [len(job.train(20).then(400)) for _ in range(3)] == [1, 1, 0]


def test_buffered_bursts_are_no_hang(job):
    job.say("loading data")
    for burst in range(8):
        job.wait(1500).say(*(megatron(25 * burst + n, 60) for n in range(1, 26)))
    assert job.then(6000) == [("hang", 4500, True)]


def test_a_long_logging_interval_is_no_hang(job):
    assert job.train(600, 12, stride=100).found == []


@pytest.mark.parametrize("steps", [2, 3, 30])
def test_short_settings_catch_an_early_hang(steps):
    assert Job(hang=QUICK).train(steps, 0.5).then(20) == hang(4, 6)


def test_limits_that_coincide_give_one_anomaly():
    assert Job(hang={**QUICK, "restart_after": 4}).train(9, 0.5).then(20) == [("hang", 4, True)]


def test_a_hang_in_start_up_restarts_only_a_job_known_to_print_steps():
    assert Job(hang=QUICK).say("using world size: 8").then(60) == hang(12, 24)
    assert Job(hang=QUICK).then(60) == [("hang", 12, False)]
    assert Job(hang=QUICK, baseline=Job().train(3).monitor.baseline()).then(60) == hang(12, 24)
    assert Job(hang={**QUICK, "startup_timeout": 30}).then(60) == [("hang", 30, False)]


def test_wind_down_has_its_own_limit_and_output_is_activity(job):
    job.train(20, total=20)
    assert job.then(3000, "uploading artifacts") == []
    assert job.then(4000) == hang(1800, 3600)


@pytest.mark.parametrize("asked", [False, True])
def test_a_job_known_only_by_its_output_restarts_only_if_it_asks(asked):
    job = Job(restart_on_silence=asked).wait(1000, "crunching")
    assert job.then(3000, "Warning: no reply") == hang(600, 660)[: 1 + asked]


def test_part_of_a_line_is_output():
    job = Job(hang=QUICK)
    for _ in range(30):
        job.wait(2).say(grew=True)
    assert job.found == []


def test_a_bare_counter_is_progress_but_a_finished_download_is_not():
    assert Job().train(20, line=lambda step, _: f"step {step}").then(700) == hang(600, 660)
    job = Job().train(20, line=lambda step, _: f"{5 * step}%|##| {step}/20 [00:02<00:00, 2.00s/it]")
    assert job.then(5000) == [("hang", 1800, False)]


def test_an_error_makes_the_alarm_actionable(job):
    assert job.train(20).save(5).train(1).say(ERROR).then(700) == [("hang", 120, True)]


def test_a_second_silence_at_the_same_step_gets_twice_as_long():
    first = Job().train(20).wait(700)
    assert Job(baseline=first.monitor.baseline()).train(20).then(2000) == hang(1200, 1320)
    assert Job(baseline=first.monitor.baseline()).train(30).then(2000) == hang(600, 660)


def test_a_silence_that_the_job_outlived_does_not_double_its_own_limits():
    job = Job(hang={"startup_timeout": 300}).train(20)
    job.monitor.start_again(job.now, proven=False)
    assert job.then(900) == hang(300, 660)
    job.monitor.start_again(job.now, proven=False)
    assert job.then(2000) == hang(300, 660)


def test_a_checkpoint_cycle_carries_to_the_next_attempt():
    rhythm = Job().train(20).save(5).monitor.baseline()
    assert Job(baseline=rhythm).wait(900).train(20).then(150) == [("hang", 120, False)]


def test_a_heartbeat_file_is_progress(job):
    for _ in range(100):
        job.wait(30).monitor.heartbeat(job.now)
    assert job.then(800) == hang(600, 700)


def test_a_checkpoint_folder_is_progress(job):
    for _ in range(4):
        job.wait(1500)
        for _ in range(5):
            job.wait(2).monitor.checkpoint_seen(job.now)
        assert job.monitor.progress.saving
    assert job.then(5000) == [("hang", 4510, True)]
    assert (job.monitor.progress.checkpoints_saved, job.monitor.progress.saving) == (4, False)


def test_output_does_not_hide_how_far_apart_heartbeats_and_checkpoints_are():
    for sign in ("heartbeat", "checkpoint_seen"):
        job = Job()
        for _ in range(6):
            getattr(job.wait(1000, "crunching").monitor, sign)(job.now)
        assert job.then(2900) == []


def test_early_changes_to_a_checkpoint_folder_set_no_rhythm(job):
    for _ in range(2):
        job.wait(40).monitor.checkpoint_seen(job.now)
    assert job.then(5000) == [("hang", 1800, False)]


def test_an_error_that_start_up_outlives_explains_nothing(job):
    job.say("using world size: 8", ERROR).wait(5).say("building the model")
    assert (job.monitor.has_errors, job.then(4000)) == (False, hang(1800, 3600))


def test_silence_counts_anew_after_a_suspension(job):
    job.train(20).wait(500).monitor.restart_silence(job.now)
    assert job.then(620) == [("hang", 600, False)]


def test_a_backlog_teaches_only_what_it_says(job):
    job.monitor.skipped()
    job.wait(900).say(*(megatron(step, 30) for step in range(10, 5000, 10)), catching_up=True)
    assert (job.monitor.progress.first_step, job.monitor.progress.last_step) == (None, 4990)
    assert job.then(1000) == [("hang", 900, False)]


def test_quiet_and_next_output_follow_the_rhythm():
    job = Job().train(10, 20)
    assert [job.monitor.quiet(job.now + idle) for idle in (25, 35)] == [False, True]
    assert [job.monitor.next_output_in(job.now + idle) for idle in (1, 19)] == [15, 0]
    fast = Job().train(10, 0.5)
    assert [fast.monitor.quiet(fast.now + idle) for idle in (2, 4)] == [False, True]


def test_a_record_that_cannot_be_read_is_learned_again():
    job = Job(baseline={"recent": "soon"})
    with pytest.raises(ValueError, match="tracker"):
        job.monitor.restore({"tracker": 7})
    assert job.train(20).then(700) == hang(600, 660)


def test_a_warning_of_a_retry_does_not_make_the_alarm_actionable(job):
    retry = "WARNING:urllib3.connectionpool:Retrying (Retry(total=4)) after connection broken by 'ConnectionResetError(104, 'Connection reset by peer')': /x"
    assert job.train(20).save(5).train(1).say(retry).then(700) == hang(120, 660)


def score(job, seconds):
    for number in range(seconds // 10):
        job.wait(10).say(f"hellaswag: scored {number} questions")
    found, job.found = job.found, []
    return [anomaly.actionable for anomaly in found]


@pytest.mark.parametrize("before", [(), (ERROR,), ("saving checkpoint to out",)])
def test_new_output_in_an_unknown_wording_puts_a_restart_off(job, before):
    for seconds in (300, 2000):
        assert True not in score(job.train(20).say(*before), seconds)
    assert [actionable for _, _, actionable in job.then(2000)][-1]


def test_a_restart_counts_from_the_last_new_output_and_is_not_put_off_for_ever():
    job = Job().train(20)
    assert (score(job, 1000), job.then(700)) == ([False], [("hang", 660, True)])
    assert score(Job().train(20), 6700) == [False, True]


def test_changing_warnings_and_chatter_that_ran_beside_the_steps_put_nothing_off(job):
    for number in range(20):
        job.train(1).say(f"[monitor] gpu 0 at {number} C")
    for number in range(66):
        job.wait(10).say(f"[monitor] gpu 1 at {number} C", f"WARNING: rank 3 is {number} s late")
    assert [anomaly.actionable for anomaly in job.found] == [False, True]


BAR_AT_EXIT = "Epoch 7/199 ━━━━━━━━━━━ 11/20 0:00:05 • 0:00:05 1.98it/s v_num: 11.000 train_loss: 0.005"


@pytest.mark.parametrize(
    "at_exit", [[BAR_AT_EXIT], [BAR_AT_EXIT] * 4, ["step 151 loss 0.5"], [megatron(n) for n in range(1, 50)]]
)
def test_what_is_printed_only_at_exit_does_not_make_a_job_that_prints_steps(at_exit):
    baseline = Job().wait(100).say(*at_exit).monitor.baseline()
    assert Job(baseline=baseline).then(8000) == [("hang", 1800, False)]


def test_one_line_does_not_make_the_rest_of_the_attempt_print_steps(job):
    assert job.say(BAR_AT_EXIT).then(8000) == [("hang", 1800, False)]


def epoch_bar(job, upto=10):
    for step in range(1, upto + 1):
        job.wait(2).say(f"{step * 10:3}%|#####     | {step}/10 [00:01<00:09,  2.00s/it, train_loss=3.92]")


@pytest.mark.parametrize("forgetful", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "epochs", "is_over"),
    [
        ("Going into epoch {}", "", 1, False),
        ("Going into epoch {}", "", 3, False),
        ("Epoch {}/6", "", 3, False),
        ("", "Epoch {} took 20 s", 3, False),
        ("", "epoch: {}, steps: {}0 - train loss: 3.20", 3, False),
        ("", "", 1, True),
    ],
)
def test_a_bar_that_is_full_after_each_epoch_is_not_the_last_step(forgetful, before, after, epochs, is_over):
    job = Job(forgetful=forgetful)
    for epoch in range(1, epochs + 1):
        job.say(before.format(epoch))
        epoch_bar(job)
        job.say(after.format(epoch, epoch))
    job.say(before.format(epochs + 1))  # srun holds the next bar back until its line ends.

    assert (job.monitor.finished, job.monitor.is_training) == (is_over, not is_over)
    assert job.monitor.launches.current.number == 0


def test_the_full_bar_of_the_last_epoch_is_the_last_step():
    job = Job()
    for epoch in range(1, 5):
        job.say(f"Epoch {epoch}/4")
        epoch_bar(job)

    assert job.monitor.finished


def test_a_bar_that_spans_the_epochs_ends_training_although_a_summary_follows():
    job = Job().say("Epoch 0")
    for step in range(1, 11):
        job.wait(2).say(f"{step * 10:3}%|#####     | {step}/10 [00:01<00:09,  2.00s/it, loss=3.92]")
        if step % 5 == 0:
            job.say(f"Epoch {step // 5}")

    assert job.monitor.finished


@pytest.mark.parametrize(("per_epoch", "within_epoch"), [(0, True), (10, False)])
def test_a_count_is_within_an_epoch_once_it_has_started_again(per_epoch, within_epoch):
    job = Job()
    for epoch in (0, 1):
        for step in (5, 10):
            job.wait(2).say(f"Train Epoch: {epoch} [{epoch * per_epoch + step}/100] Loss: 2.27")

    assert job.monitor.progress.within_epoch is within_epoch
