"""What is normal for one job. It carries over from each attempt to the next."""

from dataclasses import dataclass, field

_RECENT_PAUSES = 5
_DAY = 86400


@dataclass(slots=True)
class TimingBaseline:
    recent: list[float] = field(default_factory=list)
    longest_today: float = 0
    longest_yesterday: float = 0
    today_lasted: float = 0
    outlived: float = 0
    """The longest pause that raised an alarm, and then ended."""
    longest_save: float = 0
    """Of the saves whose start could be seen."""
    longest_silent_save: float = 0
    """Of the saves that showed only when they ended."""
    saved_step: int | None = None
    save_interval: int | None = None
    saves_are_regular: bool = False
    cycle_seen: bool = False
    counts_steps: bool = False
    """This job's progress can be read."""
    stalled_step: int | None = None
    stalls: int = 0
    """How many attempts in a row fell silent for good at `stalled_step`."""
    longest_other_work: float = 0
    """The longest that the job has gone from one sign of training to the next, other output aside."""

    @property
    def longest(self) -> float:
        """The longest normal pause of the last day or two."""
        return max(self.longest_today, self.longest_yesterday)

    @property
    def usual(self) -> float:
        return sorted(self.recent)[len(self.recent) // 2] if self.recent else 0

    def learn_pause(self, seconds: float, *, alarming: bool = False) -> None:
        if alarming and len(self.recent) == _RECENT_PAUSES:
            # Once may be a stall, and must not blunt the alarm. Twice is a habit.
            seconds, self.outlived = min(seconds, self.outlived), max(seconds, self.outlived)
        else:
            self.recent = [*self.recent[1 - _RECENT_PAUSES :], seconds]
        self.today_lasted += seconds
        if self.today_lasted > _DAY:
            self.longest_yesterday, self.longest_today, self.today_lasted = self.longest_today, 0, 0
        self.longest_today = max(self.longest_today, seconds)

    def learn_checkpoint(self, step: int | None) -> None:
        self.cycle_seen = True
        if step is not None and step > (self.saved_step or 0):
            interval = step - (self.saved_step or 0)
            self.saves_are_regular = interval == self.save_interval
            self.save_interval = interval
        self.saved_step = step

    def save_may_be_due(self, step: int | None, stride: int) -> bool:
        if (
            step is None
            or self.saved_step is None
            or self.save_interval is None
            or not self.saves_are_regular
        ):
            return True
        return step + stride >= self.saved_step + self.save_interval

    def learn_stall(self, step: int | None) -> None:
        self.stalls = self.stalls + 1 if step == self.stalled_step else 1
        self.stalled_step = step

    def limit_factor(self, step: int | None, *, without: int = 0) -> int:
        """Falling silent at the same step again is more likely a long evaluation than a second hang."""
        return 1 << min(max(self.stalls - without, 0), 10) if step == self.stalled_step else 1
