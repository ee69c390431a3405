"""The commands as a script sees them: exit statuses and JSON, with no controller and no Slurm."""

import contextlib
import json
import sys
import time
from dataclasses import dataclass

import pytest

from slurmedic.cli.app import main
from slurmedic.config.loading import load_settings
from slurmedic.store.database import Store
from tests.store.records import add_history, tracked

FIELDS = {
    "jobs": {"job_id", "attempt", "state", "nodes", "last_step", "last_checkpoint_step"},
    "advice": {"id", "job_id", "attempt", "action", "mode", "status", "category", "exclude_nodes", "reason"},
    "nodes": {"node", "faults"},
    "audit": {"at", "actor", "event", "summary"},
}


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def config(tmp_path, monkeypatch):
    path = tmp_path / "config.toml"
    path.write_text(f"state_dir = {json.dumps(str(tmp_path / 'state'))}\n")
    monkeypatch.setenv("SLURMEDIC_CONFIG", str(path))
    return path


@pytest.fixture
def slurmedic(config, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["slurmedic", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def history(config):
    """Jobs 7 and 8_1, with Advice 1 and 2 waiting."""
    with contextlib.closing(Store.open(load_settings(config))) as store, store.transaction(writes=True) as db:
        for job_id in ("7", "8_1"):
            add_history(db, tracked(job_id), at=time.time())


@pytest.mark.parametrize("command", FIELDS)
def test_before_the_first_run_a_listing_is_empty_and_creates_nothing(slurmedic, config, command):
    assert slurmedic(command, "--json") == Outcome(0, "", "")
    for_people = slurmedic(command)
    assert (for_people.status, len(for_people.out.splitlines())) == (0, 1)
    assert list(config.parent.iterdir()) == [config]


@pytest.mark.parametrize("command", FIELDS)
def test_json_is_one_object_a_line_with_the_promised_fields(slurmedic, history, command):
    listed = slurmedic(command, "--json")
    assert (listed.status, listed.err, len(listed.rows)) == (0, "", 2)
    assert all(FIELDS[command] <= row.keys() for row in listed.rows)


def test_advice_is_listed_oldest_first_and_job_ids_are_text(slurmedic, history):
    rows = slurmedic("advice", "--json").rows
    assert [(row["id"], row["job_id"], row["exclude_nodes"]) for row in rows] == [
        (1, "7", ["gpu-01"]),
        (2, "8_1", ["gpu-01"]),
    ]
    assert [row["id"] for row in slurmedic("advice", "8_1", "--json").rows] == [2]
    assert [row["job_id"] for row in slurmedic("explain", "7", "--json").rows] == ["7"]
    assert "The GPU fell off the bus." in slurmedic("explain", "7").out
    assert [row["job_id"] for row in slurmedic("explain", "7+1", "--json").rows] == ["7"]
    assert "slurmedic ack 1" in slurmedic("advice").out


def test_status_fails_without_a_controller_and_still_reports(slurmedic):
    for_people, for_scripts = slurmedic("status"), slurmedic("status", "--json")
    assert (for_people.status, for_scripts.status) == (1, 1)
    assert "not running" in for_people.out
    assert [(row["running"], row["mode"]) for row in for_scripts.rows] == [(False, "observe")]


def test_a_standing_acknowledgement_can_be_given_and_revoked_before_the_first_run(slurmedic):
    given = slurmedic("ack", "--all", "--partition", "train", "--for", "8h")
    assert (given.status, "The mode is observe" in given.out) == (0, True)
    [ack] = slurmedic("status", "--json").rows[0]["acknowledgements"]
    assert (ack["partition"], ack["expires_at"] > ack["given_at"]) == ("train", True)

    assert slurmedic("ack", "--revoke", "--json").rows == [{"revoked": 1, "acknowledgements": []}]


def test_a_pause_lasts_until_resume(slurmedic):
    for command, paused in (("pause", True), ("resume", False)):
        assert slurmedic(command, "--json") == Outcome(0, json.dumps({"paused": paused}) + "\n", "")
        assert slurmedic("status", "--json").rows[0]["paused"] is paused


def test_advice_is_decided_once(slurmedic, history):
    assert slurmedic("ack", 1, "--json").rows[0]["acknowledged_by"]
    assert slurmedic("reject", 2, "--json").rows[0]["status"] == "rejected"
    late = slurmedic("ack", 2)
    assert (late.status, "it is rejected" in late.err) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("explain 99", 1, "no job 99"),
        ("advice 99", 1, "no job 99"),
        ("resubmit 99", 1, "no job 99"),
        ("ack 99", 1, "no Advice 99"),
        ("reject 0", 1, "no Advice 0"),
        (f"ack {10**30}", 1, "no Advice"),
        ("explain seven", 2, "not a job id"),
        ("explain 7\x1b[2J", 2, "not a job id"),
        ("watch 7,8", 2, "not a job id"),
        ("unwatch 7;id", 2, "not a job id"),
        ("explain", 2, "JOB"),
        ("ack", 2, "give one of"),
        ("ack first", 2, "ADVICE"),
        ("ack 1 --all", 2, "give one of"),
        ("ack --all --revoke", 2, "give one of"),
        ("ack 1 --for 8h", 2, "--for goes with --all"),
        ("ack --all --for soon", 2, "soon"),
        ("ack --all --for 0", 2, "duration"),
        ("ack --all --for 1e300", 2, "duration"),
        ("ack --all --partition a,b", 2, "one partition"),
        ("audit --limit 0", 2, "limit"),
        ("jobs --jsno", 2, "jsno"),
        ("jbos", 2, "jbos"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(slurmedic, history, arguments, status, named):
    before = slurmedic("audit", "--json")

    refused = slurmedic(*arguments.split(), "--json")

    assert (refused.status, refused.out) == (status, "")
    assert named in refused.err
    assert "\x1b[2J" not in refused.err
    assert slurmedic("audit", "--json") == before


@pytest.mark.parametrize("command", ["run", "status", "jobs"])
def test_a_wrong_key_names_the_file_the_key_and_the_nearest_one(slurmedic, config, command):
    config.write_text("[policy]\nmax_restart = 3\n")
    refused = slurmedic(command)
    assert (refused.status, refused.out) == (2, "")
    assert all(word in refused.err for word in (str(config), "max_restart`", "max_restarts"))


def test_config_may_stand_before_or_after_the_command(slurmedic, config):
    other = config.with_name("other.toml")
    other.write_text(f'mode = "act"\n{config.read_text()}')
    for arguments in (("status", "--config", other), ("--config", other, "status")):
        assert slurmedic(*arguments, "--json").rows[0]["mode"] == "act"
    missing = slurmedic("status", "--config", config.with_name("missing.toml"))
    assert (missing.status, "missing.toml" in missing.err) == (2, True)


@pytest.mark.parametrize("arguments", ["watch 7", "run --once"])
def test_without_slurms_clients_it_says_so(slurmedic, monkeypatch, tmp_path, arguments):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("slurmedic.cli.run.configure_logging", lambda **_: None)  # It is process-wide.
    refused = slurmedic(*arguments.split())
    assert (refused.status, "are Slurm's clients installed?" in refused.err) == (1, True)
