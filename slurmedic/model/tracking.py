"""What slurmedic remembers of a job and its attempts."""

from dataclasses import dataclass, replace
from enum import StrEnum

from slurmedic.model.advice import Mode
from slurmedic.model.anomaly import HangLimits
from slurmedic.model.diagnosis import Diagnosis
from slurmedic.model.job import Job, JobState
from slurmedic.model.probes import ProbeFinding
from slurmedic.model.progress import Point, Progress, place_of
from slurmedic.model.saving import SaveRequest
from slurmedic.model.timing import Timing


class Enrolment(StrEnum):
    """How a job came to be watched."""

    COMMENT = "comment"
    WATCH = "watch"
    RULE = "rule"


@dataclass(frozen=True, slots=True)
class JobOptions:
    """What a job's comment asks for. It can lower the mode and the limits, never raise them."""

    mode: Mode | None = None
    max_restarts: int | None = None
    max_restarts_without_progress: int | None = None
    environment: str | None = None
    workflow: str | None = None
    after: tuple[str, ...] = ()
    continue_on_time_limit: bool = False
    continue_on_success: bool = False
    restart_on_silence: bool = False
    no_restart_exit_code: int | None = None
    heartbeat: str | None = None
    checkpoint_dir: str | None = None
    dumps: str | None = None
    problem: str = ""
    """What is wrong with the comment. Such a job is only observed."""
    log: tuple[str, ...] = ()
    """Patterns for more files that hold its output."""
    checkpoint_signal: str | None = None
    """The one, without `SIG`, on which its ranks save a checkpoint."""
    checkpoint_lead: int | None = None
    hold_after_stop: int | None = None
    """The seconds for which it would keep its nodes for `slurmedic relaunch`."""


@dataclass(frozen=True, slots=True)
class Parent:
    """A job that a held job waits for, as last seen. Slurm forgets it minutes after it ends."""

    reference: str
    job_id: str
    state: JobState


@dataclass(frozen=True, slots=True)
class TrackedJob:
    key: str
    """Names this job for good, even if Slurm gives its id to another."""
    cluster: str
    job: Job
    enrolment: Enrolment | None
    """None once it has opted out or left this controller's scope."""
    options: JobOptions
    mode: Mode
    gone: bool = False
    """Slurm has forgotten it."""
    own_exclusions: tuple[str, ...] = ()
    """The nodes that it excluded when first seen, which are never lifted."""
    successors: tuple[str, ...] = ()
    """Jobs seen waiting to take over. Slurm drops a dependency once it is met."""
    parents: tuple[Parent, ...] = ()
    log_problem: str = ""
    dependents: tuple[str, ...] = ()
    """Jobs seen waiting for it to succeed."""
    hidden_failure_in: int | None = None
    """The latest attempt that exited 0 although its training had failed."""
    stopped_early_in: int | None = None
    """The latest attempt that exited 0 although it was stopped, or may have been killed, before its end."""

    @property
    def outcome(self) -> JobState:
        """The job's state, but FAILED where COMPLETED hides a failure."""
        hidden = self.job.state is JobState.COMPLETED and self.hidden_failure_in == self.job.attempt
        return JobState.FAILED if hidden else self.job.state

    @property
    def run(self) -> str:
        """Jobs of one run share a history, a retry budget and a checkpoint record."""
        workflow = self.options.workflow
        return f"{self.cluster}/{self.job.user}/{workflow}" if workflow else self.key

    @property
    def family(self) -> str:
        """Jobs of one family can fail together for a reason of their own."""
        array = self.job.array_id
        return f"{self.cluster}/{array}" if array and not self.options.workflow else self.run


@dataclass(frozen=True, slots=True)
class Launch:
    """One start of the training processes in an attempt. torchrun or a retry loop can begin another."""

    number: int
    started_at: float
    nodes: tuple[str, ...]
    stage: int = 0
    """Counts the attempt's trainings that have a step counter and checkpoints of their own."""
    resumed_from: int | None = None
    """The step that it went on from."""
    last_step: int | None = None
    ended_at: float | None = None
    diagnosis: Diagnosis | None = None
    """Why it ended, if it failed."""
    spare_nodes: tuple[str, ...] = ()
    """The healthy nodes that it left idle, under `slurmedic exec`."""
    supervised: int | None = None
    """Its `SLURMEDIC_LAUNCH`, under `slurmedic exec`. A restart by its own launcher does not raise that."""
    earlier_progress: Progress | None = None
    """How far the attempt had come, if slurmedic began this launch by a restart in place."""
    first_step_at: float | None = None
    failed_at: float | None = None
    """When its failure was decided, if a restart in place came later."""
    lost_nodes: tuple[str, ...] = ()
    """Those of the attempt's other nodes that were dead or given back, under `slurmedic exec`."""
    point: Point | None = None
    """Where it got to, if not to a step. `resumed_from` and `last_step` then only put launches in order."""

    @property
    def place(self) -> str | None:
        return place_of(self.point, self.last_step)

    def steps_lost_to(self, later: "Launch") -> int | None:
        """How many of its steps `later` had to make again."""
        if self.last_step is None or later.resumed_from is None or later.stage != self.stage:
            return None
        return None if self.point or later.point else max(self.last_step - later.resumed_from, 0)


@dataclass(frozen=True, slots=True)
class Attempt:
    """One allocation of a job."""

    job_key: str
    job_id: str
    number: int
    started_at: float
    nodes: tuple[str, ...] = ()
    gpus: int = 0
    ended_at: float | None = None
    ending: str = ""
    """The job's last state in this attempt, or `REQUEUED`. Empty while it runs."""
    progress: Progress = Progress()  # noqa: RUF009 (frozen)
    first_step_at: float | None = None
    last_step_at: float | None = None
    last_checkpoint_at: float | None = None
    failed_at: float | None = None
    """When it failed, or for a job that stayed allocated, when that was decided."""
    diagnosis: Diagnosis | None = None
    faulty_nodes: tuple[str, ...] = ()
    """The suspects that the scheduler, the kernel or a health monitor confirms."""
    kept: tuple[str, ...] = ()
    """Where its log and dumps were kept."""
    launches: tuple[Launch, ...] = ()
    """Empty until a second one begins, except under `slurmedic exec`. Of very many, only the latest."""
    hidden_failure: bool = False
    """It ended COMPLETED, although its training had stopped short on an error."""
    finished: bool = False
    """When it ended, its log showed the last step or said that training was over."""
    logs: tuple[str, ...] = ()
    """The files that its output is read from, Slurm's own first. Empty with a log backend."""
    progress_files: tuple[str, ...] = ()
    """The metrics files and checkpoint directories that show what its log does not."""
    hang_limits: HangLimits | None = None
    """None until its log has been read."""
    probe: ProbeFinding | None = None
    """What the latest probe of its nodes found."""
    save_seconds: tuple[float, ...] = ()
    """How long its latest checkpoint saves took to complete, oldest first. 0 is too quick to be timed."""
    save_blocked_seconds: tuple[float, ...] = ()
    """How long training stood still for each of those, which is less for a save in the background."""
    save_request: SaveRequest | None = None
    """The latest checkpoint that it was asked for."""
    signal_problem: str = ""
    """Why its ranks could not be sent their `checkpoint_signal`."""
    timing: Timing = Timing()  # noqa: RUF009 (frozen)

    @property
    def succeeded(self) -> bool:
        return self.ending == JobState.COMPLETED and not self.hidden_failure

    @property
    def launch(self) -> int:
        """The number of its latest launch."""
        return self.launches[-1].number if self.launches else 0

    @property
    def stage(self) -> int:
        """That of its latest launch."""
        return self.launches[-1].stage if self.launches else 0

    @property
    def active_nodes(self) -> tuple[str, ...]:
        """Those of its latest launch: all, unless it keeps spares."""
        return self.launches[-1].nodes if self.launches else self.nodes

    @property
    def spare_nodes(self) -> tuple[str, ...]:
        return self.launches[-1].spare_nodes if self.launches else ()

    @property
    def all_launches(self) -> tuple[Launch, ...]:
        """Oldest first, with the latest brought up to date."""
        *earlier, latest = self.launches or (Launch(0, self.started_at, self.nodes),)
        stepped = not earlier or latest.resumed_from is not None
        step, point = (self.progress.last_step, self.progress.point) if stepped else (None, None)
        latest = replace(
            latest, last_step=step, point=point, ended_at=self.ended_at, diagnosis=self.diagnosis
        )
        return (*earlier, latest)


@dataclass(frozen=True, slots=True)
class Sample:
    """One point of an attempt's throughput chart."""

    job_key: str
    attempt: int
    at: float
    step: int | None
    step_seconds: float | None
    throughput: float | None
    loss: float | None
    checkpoint: bool
    """It marks a checkpoint, which was complete at this time and holds `step`."""
