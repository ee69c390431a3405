"""What the probes of one silence add up to, and when the next is due. Times are on the detectors' clock."""

import math
from dataclasses import dataclass, replace

from slurmedic.config.probes import ProbeSettings
from slurmedic.model import ProbeVerdict
from slurmedic.probes.deadlock import DEADLOCK

MAX_UNPROMPTED = 500
"""For an attempt. Each probe is a step, of which Slurm allows a job 40,000 by default."""

_BUSY = (ProbeVerdict.WORKING, ProbeVerdict.PAUSED)
# One probe can fall in an evaluation's lull, so it takes several in a row to end the wait.
_PROBES_PER_LIMIT = 3


@dataclass(frozen=True, slots=True)
class ProbeHistory:
    """It is stored, so a new field needs a default."""

    count: int = 0
    """In this attempt."""
    silent_since: float | None = None
    """The silence that the other fields are about."""
    next_at: float = 0
    verdict: ProbeVerdict | None = None
    """Of the latest probe that was answered."""
    fingerprint: str = ""
    first_seen_at: float = 0
    """The fault that has this fingerprint."""
    busy_at: float | None = None
    restart_due_at: float | None = None
    """When the job would have been restarted, had it not been busy."""
    put_off_until: float = 0
    copied_at: float | None = None
    """When a command that the script had gone on to was last seen to move data."""

    def of(self, silent_since: float) -> "ProbeHistory":
        """Any sign of life makes all that was found void."""
        return self if silent_since == self.silent_since else ProbeHistory(self.count, silent_since)

    @property
    def shows_deadlock(self) -> bool:
        return self.fingerprint.startswith(DEADLOCK)

    def provable_at(self, settings: ProbeSettings) -> float:
        """When a probe that finds the same fault again proves it.

        A deadlock must outlast a network's own retries, and the silence that came before it was seen.
        """
        if not self.fingerprint:
            return math.inf
        if not self.shows_deadlock:
            return self.first_seen_at + settings.confirm_after
        before = self.first_seen_at - (self.silent_since or 0)
        return self.first_seen_at + max(settings.deadlock_after, settings.confirm_after, before)

    def after_probe(
        self,
        verdict: ProbeVerdict | None,
        fingerprint: str,
        began: float,
        now: float,
        settings: ProbeSettings,
        restart_after: float,
    ) -> "ProbeHistory":
        """`verdict` is None if the probe failed."""
        silent_for = now - (self.silent_since or 0)
        gap, after = max(settings.overdue_after, silent_for / 2), replace(self, count=self.count + 1)
        if verdict is not None:
            again = bool(fingerprint) and fingerprint == self.fingerprint
            proven = again and began >= self.provable_at(settings)
            after = replace(
                after,
                verdict=ProbeVerdict.DEAD if proven else verdict,
                fingerprint=fingerprint,
                first_seen_at=self.first_seen_at if again else now,
                busy_at=now if verdict in _BUSY else self.busy_at,
                put_off_until=0 if proven else self.put_off_until,
            )
            # A fault that looks different each time gets no more probes than any other silence.
            if fingerprint and not proven and (again or not self.fingerprint or self.shows_deadlock):
                due = after.provable_at(settings)
                return replace(after, next_at=min(due, now + gap) if after.shows_deadlock else due)
        if after.busy_at is not None and silent_for < restart_after + settings.max_put_off:
            gap = min(gap, max(restart_after / _PROBES_PER_LIMIT, settings.confirm_after))
        return replace(after, next_at=now + gap)

    def putting_off(self, now: float, settings: ProbeSettings, restart_after: float) -> "ProbeHistory | None":
        """Silence counts from the last work that was seen. None if the restart is to go ahead."""
        if self.busy_at is None or self.verdict is ProbeVerdict.DEAD:
            return None
        due_at = now if self.restart_due_at is None else self.restart_due_at
        until = min(self.busy_at + restart_after, due_at + settings.max_put_off)
        return replace(self, restart_due_at=due_at, put_off_until=until) if until > now else None
