"""Requests that wait at the same time are merged, and the model reads them together in a thread of its own."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from wholedoc.core.arrays import filled
from wholedoc.core.corpus import Corpus
from wholedoc.core.document import Document
from wholedoc.core.progress import Deadline
from wholedoc.core.spec import Task
from wholedoc.core.tasks import corpus_for

Work = Callable[[Corpus], Iterable[Any]]  # gives a result for each document

_CHARACTERS = 400_000  # in a batch, counting so many more for each document
_FOR_EACH = 100
# Clients that were just answered are about to ask again. They are waited for, so much of the last batch's time at most.
_PATIENCE, _LONGEST_WAIT = 0.1, 0.05


@dataclass(eq=False)
class _Job:
    work: Work
    documents: Sequence[Document]
    is_abandoned: Callable[[], Awaitable[bool]]
    results: asyncio.Future[list[Any]] = field(default_factory=asyncio.Future)

    @property
    def size(self) -> int:
        return sum(document.size + _FOR_EACH for document in self.documents)


class Batcher:
    def __init__(self, task: Task) -> None:
        self._task, self._arrived = task, asyncio.Event()
        self._waiting: list[_Job] = []

    async def results(
        self, work: Work, documents: Sequence[Document], is_abandoned: Callable[[], Awaitable[bool]]
    ) -> list[Any]:
        """Their ids count from 0, whatever they were merged with."""
        self._waiting.append(job := _Job(work, documents, is_abandoned))
        self._arrived.set()
        return await job.results

    @asynccontextmanager
    async def running(self, *_: object) -> AsyncIterator[None]:
        with ThreadPoolExecutor(1, "wholedoc-model") as thread:
            loop = asyncio.create_task(self._run(thread))
            yield
            loop.cancel()

    async def _run(self, thread: ThreadPoolExecutor) -> None:
        clients, seconds = 1, 0.0
        while True:
            await self._until(1)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_PATIENCE * seconds, _LONGEST_WAIT)):
                    await self._until(clients)
            batch, clock = await self._next_batch(), Deadline()
            try:
                answers = await asyncio.wrap_future(thread.submit(self._merged, batch))
            except Exception as error:  # which each request then reports, while the server goes on
                answers = [error] * len(batch)
            for job, answer in zip(batch, answers, strict=True):
                if not job.results.done():
                    (job.results.set_exception if isinstance(answer, Exception) else job.results.set_result)(answer)
            clients, seconds = len(batch) + len(self._waiting), clock.elapsed

    async def _until(self, jobs: int) -> None:
        while len(self._waiting) < jobs:
            self._arrived.clear()
            await self._arrived.wait()

    async def _next_batch(self) -> list[_Job]:
        """The oldest job, and others of its kind. One whose client has left is emptied."""
        alike = [job for job in self._waiting if job.work is self._waiting[0].work]
        batch = alike[next(filled([job.size or 1 for job in alike], _CHARACTERS))]
        self._waiting = [job for job in self._waiting if job not in batch]
        for job in batch:
            if await job.is_abandoned():
                job.documents = []
        return batch

    def _merged(self, batch: list[_Job]) -> list[Any]:
        documents = [document for job in batch for document in job.documents]
        ids = [number for job in batch for number in range(len(job.documents))]
        results = iter(batch[0].work(corpus_for(self._task, documents, ids=ids)) if documents else ())
        return [[*islice(results, len(job.documents))] for job in batch]
