"""Taking each piece of live Advice through the executor, in a task of its own."""

import asyncio
import contextlib
from dataclasses import dataclass, field

from slurmedic.controller.actions.duplicates import Duplicates, Watch
from slurmedic.controller.actions.executor import Executor
from slurmedic.controller.context import Context, log
from slurmedic.controller.tasks import Tasks, log_errors, retry_delay
from slurmedic.model import Advice
from slurmedic.store.advice import live_advice
from slurmedic.text import printable

_MAX_AT_ONCE = 16
_MAX_SLEEP = 30.0
_BRIEF_SLEEP = 10.0


@dataclass(slots=True)
class _Worker:
    job_key: str
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    waiting_for_person: bool = False


class Dispatcher:
    def __init__(self, context: Context, executor: Executor, duplicates: Duplicates, tasks: Tasks) -> None:
        self._context, self._executor, self._duplicates, self._tasks = context, executor, duplicates, tasks
        self._workers: dict[int, _Worker] = {}
        self._watched: set[str] = set()
        self._looking = 0
        self._turns = asyncio.Semaphore(_MAX_AT_ONCE)

    @property
    def has_advice(self) -> bool:
        return bool(self._workers)

    @property
    def busy(self) -> bool:
        """Whether any Advice is under way, as opposed to waiting for a person."""
        return bool(self._looking) or any(
            not worker.waiting_for_person or worker.woken.is_set() for worker in self._workers.values()
        )

    def announce(self, advice: Advice) -> None:
        """Log Advice that has just been issued or revised, and take it up."""
        action, category = str(advice.plan.action), str(advice.plan.category)
        log.info(
            printable(advice.reason), job=advice.job_id, advice=advice.id, action=action, category=category
        )
        self.take(advice)

    def take(self, advice: Advice) -> None:
        if advice.id in self._workers:
            self._workers[advice.id].woken.set()
        elif advice.status.live:
            self._workers[advice.id] = _Worker(advice.job_key)
            self._tasks.start(self._work_on(advice))
        else:
            self._watch_for_duplicates(advice.job_key)

    async def take_all(self) -> None:
        for worker in self._workers.values():
            worker.woken.set()
        for advice in await self._context.store.read(live_advice):
            self.take(advice)
        self._watch_for_duplicates()

    def wake(self, job_keys: set[str]) -> None:
        for worker in self._workers.values():
            if worker.job_key in job_keys:
                worker.woken.set()

    async def _work_on(self, advice: Advice) -> None:
        worker, failures = self._workers[advice.id], 0
        while True:
            worker.woken.clear()
            worker.waiting_for_person, failures = False, failures + 1
            wait: float | None = retry_delay(failures, longest=5.0)
            with log_errors("applying Advice", job=advice.job_id, advice=advice.id):
                async with self._turns:
                    wait, failures = await self._executor.step(advice.id), 0
            if wait is None:
                del self._workers[advice.id]
                self._watch_for_duplicates(advice.job_key)
                return
            worker.waiting_for_person = wait > _BRIEF_SLEEP and not failures
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(worker.woken.wait(), min(wait, _MAX_SLEEP))

    def _watch_for_duplicates(self, job_key: str | None = None) -> None:
        for key in set(self._duplicates.at_risk(job_key)) - self._watched:
            self._watched.add(key)
            self._looking += 1
            self._tasks.start(self._watch(key))

    async def _watch(self, job_key: str) -> None:
        """Only the first look counts as work under way: the rest can last as long as the job."""
        watch = Watch()
        wait = await self._look(job_key, watch)
        self._looking -= 1
        while wait is not None:
            await asyncio.sleep(wait)
            wait = await self._look(job_key, watch)
        self._watched.remove(job_key)

    async def _look(self, job_key: str, watch: Watch) -> float | None:
        with log_errors("looking for a doubled chain", job=job_key):
            return await self._duplicates.step(job_key, watch)
        return _BRIEF_SLEEP
