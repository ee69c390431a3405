"""A log line that matched a signature, and where it came from."""

import re
import signal
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from slurmedic.model.diagnosis import Category
from slurmedic.signatures.phrases import phrase
from slurmedic.signatures.signature import Role, Signature
from slurmedic.signatures.weight import Weight

_SIGNAL_WORDS = {
    "segmentation fault": signal.SIGSEGV,
    "bus error": signal.SIGBUS,
    "illegal instruction": signal.SIGILL,
    "floating point exception": signal.SIGFPE,
    "aborted": signal.SIGABRT,
    "killed": signal.SIGKILL,
    "terminated": signal.SIGTERM,
    "interrupt": signal.SIGINT,
    "hangup": signal.SIGHUP,
    "quit": signal.SIGQUIT,
    "user defined signal 1": signal.SIGUSR1,
    "user defined signal 2": signal.SIGUSR2,
}
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_REQUESTS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_LAST_SIGNAL = 31
_RELAYED, _OWN_HOST = phrase("relayed"), phrase("own_host")


class ExitKind(Enum):
    CRASHED = "crashed"
    KILLED = "killed"
    STOPPED = "asked"
    """Stopped by a signal that people and Slurm send."""
    EXITED = "exited"
    """With a status or by aborting, as a process does after any error."""


@dataclass(slots=True, eq=False)
class SignatureMatch:
    signature: Signature
    text: str
    """The clean line, prefixes and all."""
    matched: str
    line: int
    offset: int
    weight: Weight
    stream: int = 0
    label: int | None = None
    rank: int | None = None
    host: str | None = None
    """The host that printed the line, where the line itself says."""
    heading_hosts: tuple[str, ...] = ()
    """What may be a host in the heading above it, as a script prints before each node's kernel log."""
    groups: dict[str, str] = field(default_factory=dict)
    burst: int = 0
    """Matches with neither progress nor much other output between them share a number."""
    advances: int = 0
    """How many steps had been seen before it."""
    may_precede_flush: bool = False
    """What the program had printed may have been flushed only after this."""
    frame: str = ""
    """The innermost frame of its traceback, with the line of source."""
    address: str | None = None
    """Of the node on which Ray says that the error was raised."""
    guess: bool = False
    """Nothing but its place at the log's end shows that the job did not outlive it."""

    @property
    def role(self) -> Role:
        return self.signature.role

    @property
    def category(self) -> Category:
        return self.signature.category

    @property
    def ends_job(self) -> bool:
        return self.signature.ends_job(self.text)

    @property
    def task(self) -> int | None:
        """srun's number for the process that printed it, where each task is one rank."""
        return self.rank if self.label is None else self.label

    @property
    def relayed(self) -> bool:
        """A client has printed the error of a server, which may be on any node."""
        if not self.signature.blames_node:
            return False
        before = self.text.partition(self.matched)[0]
        return bool(_RELAYED.search(before)) and not _OWN_HOST.search(self.text)

    def precedes(self, other: "SignatureMatch") -> bool:
        """Whether this comes first. Lines of different files have no known order."""
        return self.stream == other.stream and self.offset < other.offset

    def in_same_burst(self, other: "SignatureMatch") -> bool:
        return (self.stream, self.burst) == (other.stream, other.burst)

    @property
    def signal(self) -> signal.Signals | None:
        """The signal that an exit reports, by name, by number, or as a shell or a launcher encodes it."""
        how = self.groups.get("how", "")
        for words, named in _SIGNAL_WORDS.items():
            if how.lower().startswith(words):
                return named
        if how in signal.Signals.__members__:
            return signal.Signals[how]
        status = self.status or 0
        for number in (status if how.startswith("signal") else -status, status - 128, 256 - status):
            if 0 < number <= _LAST_SIGNAL and (status < 240 or number in (6, 7, 9, 11, 15)):
                return signal.Signals(number)
        return None

    @property
    def status(self) -> int | None:
        number = re.search(r"-?\d{1,5}", self.groups.get("how", ""))
        return int(number[0]) if number else None

    @property
    def exit_kind(self) -> ExitKind | None:
        if self.role is not Role.EXIT:
            return None
        number = self.signal
        if number in _CRASHES:
            return ExitKind.CRASHED
        if number in _REQUESTS:
            return ExitKind.STOPPED
        return ExitKind.KILLED if number is signal.SIGKILL else ExitKind.EXITED


def first(matches: Iterable[SignatureMatch]) -> SignatureMatch | None:
    return next(iter(matches), None)
