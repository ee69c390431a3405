"""One attempt's part of a log: its steps, and the signature matches that it has not recovered from."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from slurmedic.attribution.reading.epochs import EpochCount
from slurmedic.attribution.reading.placement import RankPlacement
from slurmedic.attribution.reading.signature_match import SignatureMatch
from slurmedic.progress import Movement, ProgressEvent, ProgressReading, Tracker
from slurmedic.progress.loss import LossStreak
from slurmedic.progress.recovery import HeldBackBar, StartSign, is_outlived, is_relaunch
from slurmedic.signatures.phrases import phrase
from slurmedic.signatures.signature import FAILURE_ROLES, Role
from slurmedic.signatures.weight import Weight

_START_SIGNS = {Role.RELAUNCH: StartSign.ANNOUNCED, Role.STARTUP: StartSign.START_UP}
_EPOCH_IN_METRICS = phrase("epoch_in_metrics")
_OWN_TIMER = phrase("own_timer")
_FLUSH_BYTES = 9000
"""A little more than the buffer that a dying Python process writes out."""
_BURST_LINES = 80
_BURST_ACTIVITY = 3
_FIRST_KEPT = 64
_LAST_KEPT = 16
_PROGRESS_KEPT = 4
_MAX_STRIDES = 4
_MAX_QUEUED_STEPS = 32
"""How long training may live on what a dead thread had queued for it."""


@dataclass(slots=True)
class _MatchSample:
    """The first matches of one signature per source, and the last few: enough to tell one rank from many."""

    first: list[SignatureMatch] = field(default_factory=list)
    last: deque[SignatureMatch] = field(default_factory=lambda: deque(maxlen=_LAST_KEPT))
    places: Counter[object] = field(default_factory=Counter)

    def add(self, match: SignatureMatch) -> None:
        place = (match.label, match.rank, match.host, *match.groups.values())
        if len(self.first) < _FIRST_KEPT and self.places[place] < 4:
            self.places[place] += 1
            self.first.append(match)
        else:
            self.last.append(match)


@dataclass(frozen=True, slots=True)
class NumberedLine:
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class AnnouncedEnd:
    line: int
    by_trainer: bool
    """It is in a known trainer's words, and not in such as a batch script might echo."""
    early_stop: bool = False
    on_timer: bool = False
    """The program's own limit on its run has ended it, and not the work."""


class AttemptLog:
    def __init__(
        self, placement: RankPlacement, earlier: "AttemptLog | None" = None, number: int = 1
    ) -> None:
        self.placement = placement
        self.earlier = earlier
        """Kept until this attempt makes a step, in case it proves to be the earlier one's last output."""
        self.number = number
        self.tracker = Tracker()
        self.epochs = EpochCount()
        self.advances = 0
        self.burst = 0
        self.last_match_line = 0
        self.last_line = 0
        self.last_offset = 0
        self.finished = False
        self.announced_end: AnnouncedEnd | None = None
        """The first line since the last step to say that training is over."""
        self.stop_request: int | None = None
        """The line that says it was asked to stop, unless more than a last step or two followed."""
        self._advances_at_request = 0
        self.starting_again = False
        """A trainer has begun to start up since the last step."""
        self.stride = 1
        """How far the step count last rose."""
        self.survived_failure: SignatureMatch | None = None
        """The first failure that killed a process, and that steps then followed."""
        self.outlived: dict[str, SignatureMatch] = {}
        """Of each signature, the first match that training went on after."""
        self.parting_words: SignatureMatch | None = None
        """The reason that the program gave last, which counts only if it then exited."""
        self._dead_thread: tuple[SignatureMatch, int | None] | None = None
        self.first_nan: NumberedLine | None = None
        self.last_progress: deque[NumberedLine] = deque(maxlen=_PROGRESS_KEPT)
        """The latest steps, saves and evaluations."""
        self.final_save_line = 0
        self._at_exit: tuple[int, int, int] | None = None
        """The step, its stride and the advances so far, when a process was reported dead."""
        self._counted_again = False
        self._batches: int | None = None
        """In an epoch, by the line that sums it up. An evaluation prints the same line, with fewer."""
        self.logged_losses = 0
        """Lines that give a loss and no step, as Hugging Face's trainer prints with its bar elsewhere."""
        self._last_logged = ""
        self._loss = LossStreak()
        self._bar = HeldBackBar()
        self._activity = 0
        self._follows_banner = False
        self._samples: dict[tuple[str, Weight], _MatchSample] = {}
        self._roles: set[Role] = set()
        self._ending: SignatureMatch | None = None
        self._placement_since_ending = RankPlacement()

    @property
    def placements(self) -> tuple[RankPlacement, ...]:
        """Where a start-up line counts. After the job's end, it may be that of a run with no banner."""
        return (self.placement, self._placement_since_ending) if self._ending else (self.placement,)

    @property
    def matches(self) -> list[SignatureMatch]:
        kept = (m for kind in self._samples.values() for m in (*kind.first, *kind.last))
        return sorted(kept, key=lambda match: match.offset)

    @property
    def diverged(self) -> bool:
        return self._loss.diverged

    @property
    def failure_before_flush(self) -> SignatureMatch | None:
        """A failure whose following steps are no more than a flushed buffer."""
        match = self.survived_failure
        return (
            match
            if match and match.may_precede_flush and self.last_offset - match.offset < _FLUSH_BYTES
            else None
        )

    @property
    def dead_thread(self) -> SignatureMatch | None:
        """The error of a thread that training has outlived, but by no more than a queue's length."""
        if self._dead_thread is None:
            return None
        (match, step), advances = self._dead_thread, self.advances - self._dead_thread[0].advances
        steps = 0 if step is None else (self.tracker.last_step or step) - step
        return match if is_outlived(advances) and max(advances, abs(steps)) <= _MAX_QUEUED_STEPS else None

    @property
    def leapt_after_exit(self) -> bool:
        """Whether the steps after a process's death are too far on to be the last of its own output."""
        if self._at_exit is None:
            return False
        step, stride, advances = self._at_exit
        return (self.tracker.last_step or 0) - step > _MAX_STRIDES * stride * (self.advances - advances) > 0

    @property
    def last_step(self) -> int | None:
        if finest := self.tracker.counters.finest:
            return int(finest.position)
        step = self.tracker.step if self.tracker.counting or self.advances > 1 else None
        return self._batches if step is None else step

    @property
    def last_position(self) -> float | None:
        if self.advances > 1:
            return self.tracker.position
        epoch = _EPOCH_IN_METRICS.search(self._last_logged) if self.last_step is None else None
        return float(epoch[1]) if epoch else None

    @property
    def counted_to_its_end(self) -> bool:
        """A bar that nothing shows to be training's may be a download's, unless no error follows it."""
        tracker, leader = self.tracker, self.tracker.counters.leader
        if not (tracker.finished and leader) or self.has_epochs_left:
            return False
        errors = (m for m in self.matches if m.role in FAILURE_ROLES and m.weight > Weight.MENTION)
        return (leader.confirmed and leader.rises > 0) or not any(m.advances == self.advances for m in errors)

    @property
    def has_epochs_left(self) -> bool:
        """Whether a count that reaches its total ends only one epoch. Epochs may be numbered from 0."""
        epochs = self.epochs
        if epochs.total:
            return epochs.number + epochs.from_zero < epochs.total
        counters = self.tracker.counters.known.values()
        return self._counted_again and any(each.rises and not each.in_steps for each in counters)

    def announce_end(self, line: int, text: str, readings: Iterable[ProgressReading]) -> None:
        """Take a line that says something has finished, which may be only the job or its launcher."""
        self.finished = True
        for reading in readings:
            if reading.event is ProgressEvent.FINISHED and self.announced_end is None:
                self.announced_end = AnnouncedEnd(
                    line,
                    by_trainer=not reading.tentative,
                    early_stop=reading.format == "early-stop",
                    on_timer=bool(_OWN_TIMER.search(text)),
                )

    def note_stop_request(self, line: int) -> None:
        if self.stop_request is None:
            self.stop_request, self._advances_at_request = line, self.advances

    def note_dead_thread(self, match: SignatureMatch) -> None:
        self._dead_thread = match, self.tracker.last_step

    def inherit_endings(self, later: "AttemptLog") -> None:
        """Copy how the job ended from what only looked like a later attempt."""
        for match in later.matches:
            if match.role is Role.ENDING:
                self._keep(match)

    def extend_burst(self, line: int) -> None:
        if line - self.last_match_line > _BURST_LINES:
            self.burst += 1
        self.last_match_line, self._activity = max(self.last_match_line, line), 0

    def add(self, match: SignatureMatch) -> None:
        self.extend_burst(match.line)
        match.burst, match.advances = self.burst, self.advances
        if match.role is Role.EXIT and Role.EXIT not in self._roles and self.advances > 1:
            self._at_exit = self.tracker.last_step or 0, self.stride, self.advances
        if self._ending and _is_from_another_run(match, self._ending):
            ending = self._ending
            self._replace_matches(
                [m for m in self.matches if ending.precedes(m) and not _is_consequence(m, ending)]
            )
        self._keep(match)

    def successor(self, marker: Role) -> "AttemptLog":
        """The attempt that a line of this role belongs to: a new one if this one is over."""
        if self._ending:
            later = AttemptLog(
                RankPlacement(), None if marker is Role.LAUNCH else self._pruned(), self.number + 1
            )
            later._follows_banner = marker is Role.BANNER
            return later
        if marker is Role.BANNER and (Role.EXIT in self._roles or self.advances):
            return AttemptLog(RankPlacement(), self._pruned(), self.number + 1)
        if marker is not Role.BANNER and self._follows_banner:
            self.earlier = None  # a footer is not followed by a program starting up
        if marker in _START_SIGNS and self._is_relaunch(_START_SIGNS[marker]):
            self.placement.end_launch()
            return AttemptLog(self.placement, self._pruned(), self.number + 1)
        return self

    def follow(self, reading: ProgressReading, quote: NumberedLine, offset: int) -> None:
        before = self.tracker.last_step
        movement = self.tracker.add(reading)
        step = self.tracker.last_step
        # A bar drawn before the first step shows NaN as a placeholder.
        if reading.loss is not None and (reading.event is ProgressEvent.METRICS or reading.step == step):
            self._note_loss(reading.loss, quote)
        # An epoch's heading counts too, although a bar of batches is followed in its place.
        if reading.position is not None or self.tracker.is_about_training(reading):
            self.epochs.follow(reading, quote.text)
        if reading.event is ProgressEvent.METRICS and reading.loss is not None:
            self.logged_losses, self._last_logged = self.logged_losses + 1, quote.text
        if reading.event is ProgressEvent.METRICS and reading.count:
            self._batches = max(self._batches or 0, reading.count)
        self.starting_again |= reading.event is ProgressEvent.STARTING
        self.final_save_line = quote.line if reading.final else self.final_save_line
        self._activity += movement is Movement.ACTIVITY
        if movement and quote not in self.last_progress:
            self.last_progress.append(quote)
        advances = 0
        if movement is Movement.ADVANCE:
            advances = self._bar.advances(quote.line, offset, may_be_old=reading.bar and self._lost_a_process)
        if advances or self._activity == _BURST_ACTIVITY:
            self.burst += 1
        if advances:
            self.advances += advances
            self.finished, self.announced_end, self.starting_again = False, None, False
            self._counted_again |= (step or 0) < (before or 0)
            self.stride = 1 if before is None else (step or 0) - before
            if is_outlived(self.advances - self._advances_at_request):
                self.stop_request = None
            if is_outlived(self.advances):
                self.earlier = None
            if self._samples:  # A count within an epoch falls without a restart.
                self._drop_survived(offset, went_back=not reading.epoch and (step or 0) < (before or 0))

    @property
    def _lost_a_process(self) -> bool:
        """A process has died, and training has neither been started again nor reached its end."""
        return not (self.starting_again or self.tracker.finished) and self._died

    @property
    def _died(self) -> bool:
        return Role.EXIT in self._roles or any(weight is Weight.CERTAIN for _, weight in self._samples)

    def _is_relaunch(self, sign: StartSign) -> bool:
        return is_relaunch(sign, failed=bool(self._samples), died=self._died, stepped=self.advances > 0)

    def _pruned(self) -> "AttemptLog":
        """Return this attempt, keeping only the first and the last of a series that never made a step."""
        if self.earlier and self.earlier.earlier:
            self.earlier = self.earlier.earlier
        return self

    def _note_loss(self, loss: float, quote: NumberedLine) -> None:
        step = self.tracker.last_step
        self._loss.read(-quote.line if step is None else step, loss)
        self.first_nan = (self.first_nan or quote) if self._loss.readings else None

    def _keep(self, match: SignatureMatch) -> None:
        self._samples.setdefault((match.signature.name, match.weight), _MatchSample()).add(match)
        self._roles.add(match.role)
        if match.ends_job:
            self._ending = match

    def _replace_matches(self, matches: list[SignatureMatch]) -> None:
        ended = self._ending is not None
        self._samples, self._roles, self._ending = {}, set(), None
        for match in matches:
            self._keep(match)
        if ended and not self._ending:
            self.placement, self._placement_since_ending = self._placement_since_ending, RankPlacement()

    def _drop_survived(self, offset: int, *, went_back: bool) -> None:
        started_over = went_back and self.tracker.certain and self._is_relaunch(StartSign.STEP_BACK)
        live = []
        for match in self.matches:
            flushed = match.ends_job and offset - match.offset < _FLUSH_BYTES
            if not (started_over or is_outlived(self.advances - match.advances, may_be_flushed=flushed)):
                live.append(match)
                continue
            self.outlived.setdefault(match.signature.name, match)
            if match.role in (Role.EXIT, Role.ENDING):
                self.survived_failure = None
            elif match.role in FAILURE_ROLES - {Role.WRAPPER} and match.weight is Weight.CERTAIN:
                self.survived_failure = self.survived_failure or match
        self._replace_matches(live)


def _is_from_another_run(match: SignatureMatch, ending: SignatureMatch) -> bool:
    """Whether the match is from a later run that appended to the file after the job ended."""
    if match.ends_job:
        return _ending_key(match) != _ending_key(ending)
    if match.role is Role.FAULT and is_outlived(match.advances - ending.advances):
        return True
    own_failure = match.weight is Weight.CERTAIN and match.role in (Role.CAUSE, Role.ERROR)
    return own_failure and not match.in_same_burst(ending) and match.line - ending.line > _BURST_LINES


def _is_consequence(match: SignatureMatch, ending: SignatureMatch) -> bool:
    return match.in_same_burst(ending) and match.role not in (Role.CAUSE, Role.FAULT)


def _ending_key(match: SignatureMatch) -> str:
    """Return the job id and the minute, since one ending can be announced twice."""
    return match.text.partition("*** JOB ")[2].rpartition(":")[0]
