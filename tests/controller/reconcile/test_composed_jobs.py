"""A share of benchmarks/composed_jobs.py."""

from tests.simulation.composed_world import WRONG, outcomes


def test_no_healthy_job_is_acted_on():
    assert {seed: outcome for seed, outcome in outcomes(range(100), faulty=False) if outcome in WRONG} == {}


def test_each_fault_is_recovered_or_reported():
    found = dict(outcomes(range(40), faulty=True))
    assert {seed: outcome for seed, outcome in found.items() if outcome in WRONG} == {}
    assert list(found.values()).count("recovered") > 20


def test_rare_compositions_are_handled_too():
    """A stage after a long copy, a helper's late error, a crash one step short, and a monitor that counts."""
    assert dict(outcomes([3872, 4124], faulty=False)) == {3872: "notice", 4124: "notice"}
    assert not set(WRONG) & set(dict(outcomes([25741, 28445, 32453], faulty=False)).values())
    faulty = {2176: "reported", 5082: "recovered", 20361: "reported"}
    assert dict(outcomes(list(faulty), faulty=True)) == faulty
