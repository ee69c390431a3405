"""Notices crashed and hung Slurm training jobs, says why, and requeues them away from the bad node."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from slurmedic.model import Diagnosis

__all__ = ["__version__", "analyze"]
__version__ = "0.3.2"

_Path = str | os.PathLike[str]


def analyze(
    path: _Path | Sequence[_Path], *, dumps: _Path | None = None, rules: _Path | Sequence[_Path] = ()
) -> "Diagnosis":
    """Diagnose one job from its log, from a directory of flight-recorder dumps, or from both.

    Several paths are one job's files, such as its stdout and stderr. `rules` are TOML files of a site's
    signatures and progress formats. Raises `slurmedic.errors.SlurmedicError` for what cannot be read.
    """
    # Imported here so that `import slurmedic.faults` stays light inside a training process.
    from slurmedic.attribution.combined import analyze_job

    return analyze_job(_paths(path), None if dumps is None else Path(dumps), _paths(rules))[0]


def _paths(given: _Path | Sequence[_Path]) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]
