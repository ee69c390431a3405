from dataclasses import replace

import pytest

from slurmedic.adapters.nodes.filtering import filter_events
from slurmedic.adapters.nodes.states import events_from_states
from slurmedic.attribution.node_evidence import unresolved_events, with_node_events
from slurmedic.model import Category, Diagnosis, DumpFinding, DumpVerdict, Evidence, Node
from slurmedic.model.node_event import NodeEvent
from slurmedic.signatures import load_catalogue

NODES = [f"gpu-0{number}" for number in range(1, 7)]
TIMEOUT = Diagnosis(
    Category.COLLECTIVE_TIMEOUT,
    0.6,
    "A collective timed out.",
    evidence=(Evidence(9, "Watchdog"),),
    last_step=40,
)
LOST_GPU = "kernel: NVRM: Xid (PCI:0000:9a:00): 79, pid='<unknown>', GPU has fallen off the bus."
NVLINK = "kernel: NVRM: Xid (PCI:0000:3b:00): 74, pid=2211, NVLink: fatal error detected on link 3"
LINK_DOWN = "kernel: mlx5_core 0000:1a:00.0 eth2: Link down"
OOM = "kernel: Memory cgroup out of memory: Killed process 4242 (python) total-vm:9kB, anon-rss:8kB, UID:1000 pgtables:4kB"
APPLICATION = "kernel: NVRM: Xid (PCI:0000:4e:00): 31, pid=77, name=python, Ch 00000008, MMU Fault"
LUSTRE = "kernel: LustreError: 167-0: fs-OST0004-osc: This client was evicted by fs-OST0004"


def on(node, text, at=100.0):
    return NodeEvent(f"gpu-0{node}", at, text, "syslog")


def explained(diagnosis, *events):
    once = with_node_events(diagnosis, events, NODES, uid=1000)
    assert with_node_events(once, events, NODES, uid=1000) == once
    return once


@pytest.mark.parametrize("bare", [Category.COLLECTIVE_TIMEOUT, Category.HANG, Category.PROCESS_CRASH])
@pytest.mark.parametrize(
    ("text", "category", "suspects"),
    [
        (LOST_GPU, "gpu_hardware", ("gpu-02",)),
        (NVLINK, "nvlink", ("gpu-02",)),
        (LINK_DOWN, "network", ("gpu-02",)),
        (OOM, "host_oom", ()),
        (LUSTRE, "storage", ()),
    ],
)
def test_a_bare_failure_gets_a_cause_and_a_node(bare, text, category, suspects):
    result = explained(replace(TIMEOUT, category=bare), on(2, text), on(2, text + " again", 101))
    assert (result.category, result.suspect_nodes, result.origin_nodes) == (category, suspects, ("gpu-02",))
    assert result.evidence == (Evidence(None, text, "gpu-02 syslog"), *TIMEOUT.evidence)
    assert result.summary.endswith("(gpu-02).")
    assert (result.last_step, result.notes) == (40, ())


@pytest.mark.parametrize(
    "event",
    [
        on(9, LOST_GPU),
        on(2, OOM.replace("UID:1000", "UID:1001")),
        on(2, "kernel: NVRM: Xid (PCI:0000:10:1c): 63, pid=1896, Row Remapper: New row marked for remapping"),
        on(2, "agent[9]: torch.OutOfMemoryError: CUDA out of memory."),
        on(2, "kernel: mlx5_core 0000:1a:00.0 eth2: Link up"),
    ],
)
def test_what_is_not_about_the_job_changes_nothing(event):
    assert explained(TIMEOUT, event) == TIMEOUT


def test_an_application_xid_is_noted_and_blames_no_node():
    assert explained(TIMEOUT, on(2, APPLICATION)) == replace(
        TIMEOUT, notes=(f"gpu-02 also reported: {APPLICATION}",)
    )


@pytest.mark.parametrize(
    "clear",
    [
        *(
            Diagnosis(Category(name))
            for name in (
                "user_error",
                "gpu_oom",
                "host_oom",
                "numerical",
                "cancelled",
                "time_limit",
                "preempted",
                "none",
            )
        ),
        Diagnosis(Category.NETWORK, suspect_nodes=("gpu-05",)),
        Diagnosis(Category.HANG, dumps=DumpFinding(DumpVerdict.MISMATCH, "")),
    ],
)
def test_a_clear_cause_stands(clear):
    assert explained(clear, on(2, LOST_GPU)) == replace(clear, notes=(f"gpu-02 also reported: {LOST_GPU}",))


def test_an_error_that_hardware_is_known_to_cause_gives_way_to_it():
    illegal = Diagnosis(Category.USER_ERROR, signature="illegal-memory-access")
    assert explained(illegal, on(2, LOST_GPU)).suspect_nodes == ("gpu-02",)
    assert explained(illegal, on(2, LINK_DOWN), on(2, APPLICATION)).category is Category.USER_ERROR


def test_a_fault_with_no_place_gets_one_and_one_with_a_place_is_backed_up():
    assert explained(Diagnosis(Category.NETWORK), on(3, LINK_DOWN)).suspect_nodes == ("gpu-03",)
    placed = Diagnosis(Category.GPU_HARDWARE, suspect_nodes=("gpu-02",))
    assert explained(placed, on(2, LOST_GPU)) == replace(
        placed, evidence=(Evidence(None, LOST_GPU, "gpu-02 syslog"),)
    )


def test_a_lost_gpu_outranks_what_its_peers_report():
    result = explained(TIMEOUT, on(1, LUSTRE, 90), on(1, NVLINK, 99), on(4, LINK_DOWN, 99), on(2, LOST_GPU))
    assert (result.category, result.suspect_nodes) == (Category.GPU_HARDWARE, ("gpu-02",))


@pytest.mark.parametrize(("text", "category"), [(LINK_DOWN, "network"), (LOST_GPU, "gpu_hardware")])
def test_the_same_fault_on_many_nodes_blames_none(text, category):
    result = explained(TIMEOUT, *(on(node, text) for node in range(1, 7)))
    assert (result.category, result.suspect_nodes) == (category, ())
    assert result.summary.endswith("(6 nodes).")


@pytest.mark.parametrize(
    ("node", "category"),
    [
        (Node("gpu-02", False, True, "DOWN*", "Not responding", 100), "node_failure"),
        (Node("gpu-02", False, True, "MIXED*"), "node_failure"),
        (Node("gpu-02", False, False, "DRAINING", "NHC: GPU is lost", 100), "gpu_hardware"),
        (Node("gpu-02", False, False, "DRAINING", "NHC: GPU is lost", 10), None),
        (Node("gpu-02", False, False, "DRAINING", "kernel update", 100), None),
        (Node("gpu-02", True, False, "IDLE"), None),
    ],
)
def test_slurms_view_of_a_node_counts(node, category):
    result = explained(TIMEOUT, *events_from_states([node], since=50))
    assert (result.category, result.suspect_nodes) == (
        (category, ("gpu-02",)) if category else (TIMEOUT.category, ())
    )


def test_a_flap_explains_a_time_out_but_is_resolved():
    down, up = on(2, LINK_DOWN), on(2, LINK_DOWN.replace("down", "up"), 103)
    assert filter_events([down, up], ()) == [down, up]
    assert explained(TIMEOUT, down, up) == explained(TIMEOUT, down) != TIMEOUT
    standing = [on(3, LINK_DOWN), on(2, LOST_GPU), on(2, LINK_DOWN, 104)]
    assert unresolved_events([down, up, *standing], load_catalogue()) == standing


def test_a_lock_up_on_several_nodes_blames_only_those_that_are_down():
    stuck = [on(node, "kernel: watchdog: BUG: soft lockup - CPU#3 stuck for 22s!") for node in (1, 2, 3)]
    down = [NodeEvent(node, 101, "DOWN", "in Slurm", True) for node in NODES[2:5]]
    assert explained(TIMEOUT, *stuck).suspect_nodes == ()
    assert explained(TIMEOUT, stuck[0]).suspect_nodes == ("gpu-01",)
    assert explained(TIMEOUT, *stuck, *down).suspect_nodes == tuple(NODES[2:5])


@pytest.mark.parametrize(
    ("state", "reason", "at", "suspects"),
    [
        ("DOWN", "bad DIMM", 100, ("gpu-02",)),
        ("DOWN", "bad DIMM", 500, ()),
        ("DOWN", "planned: BIOS update", 100, ()),
        ("DOWN", "stuck after an upgrade", 100, ("gpu-02",)),
        ("DOWN", "Not responding", 500, ("gpu-02",)),
        ("DOWN+NOT_RESPONDING", "dead", 500, ("gpu-02",)),
        ("DOWN", "Node unexpectedly rebooted", 500, ("gpu-02",)),
    ],
)
def test_a_node_set_down_later_or_for_planned_work_did_not_end_the_job(state, reason, at, suspects):
    node = Node("gpu-02", usable=False, down=True, state=state, reason=reason, reason_at=at)
    result = explained(TIMEOUT, *events_from_states([node], since=90, until=110))
    assert result.suspect_nodes == suspects
    assert result.category is (Category.NODE_FAILURE if suspects else TIMEOUT.category)


def test_a_job_that_planned_work_has_ended_blames_no_node():
    lost = Diagnosis(Category.NODE_FAILURE, suspect_nodes=("gpu-02",))
    result = explained(lost, NodeEvent("gpu-02", 100, "DOWN: maintenance", "in Slurm", down=True))
    assert (result.category, result.suspect_nodes) == (Category.NODE_FAILURE, ())
