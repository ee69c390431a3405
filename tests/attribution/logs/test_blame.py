import pytest

from tests.attribution.logs.lines import (
    ABORTED,
    ECC,
    TERMINATING,
    cancelled,
    diagnose,
    srun,
    steps,
    traceback,
    watchdog,
)

LAUNCH = "srun: error: Task launch for StepId=7.0 failed on node n2: {}\n"
TWO_REFUSE = "".join(LAUNCH.replace("n2", node).format("Invalid job credential") for node in ("n2", "n3"))
CONTAINER = "slurmstepd: error: pyxis: couldn't start container\n"
OTHERS_STOPPED = srun("n2", 1) + TERMINATING + srun("n1", 0, "Terminated")
REFUSED = (
    "slurmstepd: error: pyxis:     [ERROR] URL https://r.example/v2/x returned error code: 404 Not Found\n"
)
ABORT = "MPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD\n"
RAY_ECC = (
    traceback("ray.exceptions.RayTaskError(RuntimeError): ray::W.f() (pid=4, ip=10.0.0.2)")
    + f'  File "w.py", line 3, in f\n{ECC}\n'
)
MAP = " Data for node: n{0}\tNum slots: 1\n \tProcess OMPI jobid: [7,1] App: 0 Process rank: {0} Bound: N/A\n"
XID = watchdog(0) + "n2: NVRM: Xid (PCI:0000:4e:00): {}\n"
CASES = {
    "the node's reason": (LAUNCH.format("Invalid job credential"), "node_failure", ["n2"]),
    "two nodes of three refusing": (TWO_REFUSE + srun("n1", 0, "Killed"), "node_failure", ["n2", "n3"]),
    "every node in sight refusing": (TWO_REFUSE, "node_failure", []),
    "a host on the line below": (
        "ORTE has lost communication with its daemon located on node:\n\n  hostname:  n5.site\n\n",
        "node_failure",
        ["n5"],
    ),
    "a launcher's unreachable child": (
        "ping failed on n1: Couldn't forward RPC ping(7f) to child n6.site: Connection timed out\n",
        "node_failure",
        ["n6"],
    ),
    "the host in the same task's abort": (
        "12: init: CUDA-capable device(s) is/are busy or unavailable\n"
        "12: MPICH ERROR [Rank 12] [job id 7.0] [Tue Mar  4 10:15:02 2025] [n4] - Abort(1): "
        "application called MPI_Abort(comm=0x1, 1)\n",
        "gpu_hardware",
        ["n4"],
    ),
    "one end of a broken link": (
        "[n4:71:0:71] ud_ep.c:255 Fatal: UD endpoint 0x1 to <none>: unhandled timeout error\n",
        "network",
        [],
    ),
    "a rank that lost its peer": (
        "An MPI communication peer process has unexpectedly disconnected.\n  Local host: n1\n",
        "process_crash",
        [],
    ),
    "an error in a launcher's JSON": (
        f'n2: {{\nn2:   "message": "{ECC}",\n' + 'n2:   "more": 1,\n' * 6,
        "gpu_hardware",
        ["n2"],
    ),
    "a container's plug-in on every node": (
        "slurmstepd: error: spank: required plugin spank_pyxis.so: task_init() failed with rc=-1\n"
        + srun("n1", 0),
        "user_error",
        [],
    ),
    "the job's reason": (LAUNCH.format("Invalid generic resource (gres) specification"), "user_error", []),
    "an unknown reason": (LAUNCH.format("Plugin initialization failed"), "process_crash", []),
    "a container on one node": (CONTAINER + OTHERS_STOPPED, "node_failure", ["n2"]),
    "a container on every node": (CONTAINER * 2 + OTHERS_STOPPED, "user_error", []),
    "an image that is not there": (REFUSED + CONTAINER + OTHERS_STOPPED, "user_error", []),
    "an abort": (ABORTED + ABORT + cancelled("STEP 7.0") + srun("n1", 0, "Killed"), "process_crash", []),
    "Ray's address in a table": (
        "Nodes: n[1-2]\n10.0.0.1 n1\n10.0.0.2 n2\n" + RAY_ECC,
        "gpu_hardware",
        ["n2"],
    ),
    "the head's address": ("Nodes: n[1-2]\nworker n1, head at 10.0.0.2\n" + RAY_ECC, "gpu_hardware", []),
    "Ray's driver's node": (RAY_ECC + srun("n1", 0), "gpu_hardware", []),
    "mpirun's map": (MAP.format(0) + MAP.format(1) + traceback(ECC, "[rank1]: "), "gpu_hardware", ["n1"]),
    "a one-node banner": ("Running on host n4\nSLURM_NNODES=1\n" + traceback(ECC), "gpu_hardware", ["n4"]),
    "the batch host's banner": ("Running on host n4\n" + traceback(ECC, "[rank9]: "), "gpu_hardware", []),
    "Xid 154, no action": (
        XID.format("154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"),
        "collective_timeout",
        [],
    ),
    "Xid 154, a reset": (
        XID.format("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"),
        "gpu_hardware",
        ["n2"],
    ),
    "Xid 149, fatal": (XID.format("149, NETIR_LINK_EVT Fatal XC0 i0 Link 00"), "nvlink", ["n2"]),
    "Xid 149, ungraded": (XID.format("149"), "nvlink", []),
    "Xid 163": (XID.format("163, PSHC disengaged"), "collective_timeout", []),
    "Xid 94": (XID.format("94, pid=7, Contained: SM (0x1). RST: No"), "gpu_hardware", []),
}


@pytest.mark.parametrize("case", CASES)
def test_a_node_is_named_only_for_a_reason_of_its_own(case):
    log, category, nodes = CASES[case]
    diagnosis = diagnose(log)
    assert (diagnosis.category, list(diagnosis.suspect_nodes), diagnosis.interrupted) == (
        category,
        nodes,
        False,
    )


@pytest.mark.parametrize(
    ("client", "nodes"),
    [
        (f"openai.InternalServerError: Error code: 500 - {{'message': '{ECC}'}}", []),
        (f"RuntimeError: HTTP 503 from the reward model: {ECC}", []),
        (f"HTTPError: 500 Server Error: {ECC} for url: http://n2:8000/v1", ["n2"]),
        (f"HTTPError: 500 Server Error: {ECC} for url: http://localhost:8000/v1", ["n1"]),
    ],
    ids=range(4),
)
def test_a_servers_fault_is_not_its_clients(client, nodes):
    diagnosis = diagnose(steps(1, 5) + traceback(client) + srun("n1", 0), allocation=["n1", "n2"])
    assert (diagnosis.category, list(diagnosis.suspect_nodes)) == ("gpu_hardware", nodes)


def test_a_cancel_after_an_abort_is_still_a_persons():
    assert diagnose(steps(1, 5) + ABORT + cancelled()).interrupted
