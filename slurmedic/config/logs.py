"""The `[logs]` table."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from slurmedic.config.base import Duration, PositiveDuration
from slurmedic.config.http import HttpSettings

QUERIED_BACKENDS = ("loki", "victorialogs", "opensearch")
_TENANT = {"loki": r"[\w!.*'()|-]+", "victorialogs": r"\d{1,10}(:\d{1,10})?"}


class BackendSettings(HttpSettings):
    """The keys of any table that names a log backend."""

    backend: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] = "files"
    """`files`, `loki`, `victorialogs`, `opensearch`, or the name of an installed third-party adapter."""
    query: str | None = None
    """The backend's query. Variables such as `$job_id` stand inside double quotes."""
    tenant: str | None = Field(default=None, coerce_numbers_to_str=True)
    """Loki's `X-Scope-OrgID`, or VictoriaLogs' `AccountID:ProjectID`."""
    index: str = "slurm-*"
    """OpenSearch's index, alias or pattern."""
    node_field: str = "node"
    """The label or field that names a line's node."""
    message_field: str | None = None
    """The field that holds the line: by default `_msg` in VictoriaLogs and `message` in OpenSearch."""
    time_field: str = "@timestamp"
    """OpenSearch's date field."""
    order_field: str | None = None
    """A number that orders a node's lines within one timestamp, such as `log.offset`."""
    page_size: int = Field(default=2000, ge=2, le=10000)
    """The most lines asked for at once. Loki refuses more than 5,000 by default."""

    @model_validator(mode="after")
    def _fits_the_backend(self) -> Self:
        if self.backend not in QUERIED_BACKENDS:
            return self
        if self.url is None:
            raise ValueError(f"the {self.backend} backend needs `url`")
        if self.tenant is not None and self.backend == "opensearch":
            raise ValueError("OpenSearch has no `tenant`; choose the data with `index`")
        if self.tenant is not None and not re.fullmatch(_TENANT[self.backend], self.tenant, re.ASCII):
            example = "hpc" if self.backend == "loki" else "12:0"
            raise ValueError(f'`tenant` must look like "{example}" for {self.backend}')
        return self


class LogSettings(BackendSettings):
    poll_interval: PositiveDuration = 2
    """Time between two looks at a log: doubled in a long pause, and up to half more past 1,200 jobs."""
    max_opens_per_second: int = Field(default=1000, gt=0)
    """The most log files opened each second, over all jobs."""
    overlap: PositiveDuration = 30
    """How far behind a job's newest line a backend is searched again, for lines that arrive late."""
    ingest_delay: Duration = 3
    """How long a line takes to reach the backend. A diagnosis waits that long after an attempt's end."""
    heartbeat_query: str | None = None
    """A query for lines that never stop. While they do, the backend lags and no silence counts."""
    max_lag: PositiveDuration = 60
    """How late lines may arrive before the backend counts as lagging."""
    options: dict[str, Any] = Field(default_factory=dict)
    """A third-party adapter's own settings."""

    @property
    def read_delay(self) -> float:
        """How much later than it was printed a line may be dated."""
        return 2 * self.poll_interval + 1
