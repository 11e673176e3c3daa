"""Workers of a Dask cluster, which share no files with this machine.

While a run is under way the scheduler holds a copy of its folder, which the worker keeps fresh.
Whichever worker is given the run goes on from that copy, so it survives the worker and the study alike.
What an oracle is asked, and what it answers, is in the copy before the run goes on.
"""

import asyncio
import hashlib
import json
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import distributed

from upslope.core.errors import InputError, RunError, cause
from upslope.core.files import replacing, write_text
from upslope.feedback import answers
from upslope.studies import copies
from upslope.studies.copies import Files
from upslope.studies.work import Job, work
from upslope.training.folder import AWAY, Folder, locked
from upslope.training.loop import Hooks

CONNECT_SECONDS = 4
COPY_GAP, COPY_SHARE = 1.0, 0.03
"""Copies are at least this many seconds apart, and take at most this share of the time."""
SUMMARY, PAGE = "summary.json", "report.html"

_one_at_a_time = threading.Lock()
"""Runs in threads of one process would share its imports and its Matplotlib, and gain nothing."""


class Cluster:
    abroad = True

    def __init__(self, address: str, jobs: int | None) -> None:
        self.address, self.jobs = address, jobs
        self.held: dict[Job, str] = {}
        try:
            # In a thread, since a notebook's own has an event loop running.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, _greet(address)).result()
            self.client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({cause(error)}). Start one with: dask scheduler"
            ) from error

    def size(self) -> int:
        with self._connected():
            workers = len(self.client.nthreads())
        return min(workers, self.jobs or workers)

    def submit(self, job: Job) -> Future[Any]:
        files = read(job.folder)
        # A copy left by a killed study is taken up only if it grew from this very folder.
        key = "upslope-" + hashlib.sha256(repr((job.name, sorted(files.items()))).encode()).hexdigest()
        with self._connected():
            held = self.client.run_on_scheduler(copies.holds, key)
        if not held:
            Folder(job.folder).refuse_if_away()
        with self._connected():
            self.client.run_on_scheduler(copies.offer, key, files)
            if Folder(job.folder).read_config().oracle:
                write_text(job.folder / AWAY, self.address)
            self.held[job] = key
            future: Future[Any] = self.client.get_executor(pure=False).submit(partial(_work, job, key))
        return future

    def collect(self, job: Job, future: Future[str | None]) -> str | None:
        try:
            error = future.result()
        except distributed.KilledWorker as death:
            error = f"Its worker died {death.allowed_failures + 1} times."
        except (Exception, CancelledError) as fault:
            raise RunError(
                f"The cluster at {self.address} could not do a run ({cause(fault)}). "
                "The scheduler and every worker need this version of Upslope."
            ) from fault
        self._bring_home(job)
        return error

    def close(self) -> None:
        with suppress(RunError):
            for job in list(self.held):
                self._bring_home(job)
        self.client.close()

    def _bring_home(self, job: Job) -> None:
        with self._connected():
            files = self.client.run_on_scheduler(copies.claim, self.held[job], "study")
            if files is None:
                raise LookupError("its copy of a run has gone")
        if SUMMARY in files:
            summary = json.loads(files[SUMMARY]) | {"folder": str(job.folder)}
            files[SUMMARY] = f"{json.dumps(summary, indent=2)}\n".encode()
        with locked(job.folder):
            write(job.folder, files)
            (job.folder / AWAY).unlink(missing_ok=True)
        with self._connected():
            self.client.run_on_scheduler(copies.drop, self.held.pop(job))

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if self.client.status != "running":
                raise ConnectionError("the connection closed")
            yield
        except Exception as error:
            raise RunError(f"Lost the scheduler at {self.address} ({cause(error)}).") from error


async def _greet(address: str) -> None:
    """A client's own timeout does not cover a port that accepts the connection and then says nothing."""
    security = distributed.Security().get_connection_args("client")
    async with (
        asyncio.timeout(CONNECT_SECONDS),
        distributed.rpc(address, connection_args=security) as scheduler,
    ):
        await scheduler.identity()


def read(folder: Path) -> Files:
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write(folder: Path, files: Files) -> None:
    """In the order of a run itself: records, the checkpoint on them, the summary, the copies, the page."""
    for path in (folder / PAGE, *folder.glob("checkpoint/*.copy"), folder / SUMMARY):
        path.unlink(missing_ok=True)
    for name in sorted(files, key=lambda n: (n == PAGE, ".copy" in n, n == SUMMARY, "checkpoint/" in n)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as scratch:
            scratch.write_bytes(files[name])
    for path in folder.glob("checkpoint/*"):
        if f"checkpoint/{path.name}" not in files:
            path.unlink()


def _work(job: Job, key: str) -> str | None:
    worker, client = distributed.get_worker(), distributed.get_client()
    task, due, writer = worker.state.tasks[worker.get_current_task()], 0.0, uuid.uuid4().hex

    def send(change: Callable[..., bool], *arguments: Any) -> None:
        if not client.run_on_scheduler(change, key, writer, *arguments):
            raise RunError("The run has been taken from this worker.")

    def keep_copy(_: object) -> None:
        nonlocal due
        if task.state == "cancelled":
            raise RunError("The study has gone.")
        if (began := time.monotonic()) >= due:
            send(copies.refresh, read(folder))
            due = time.monotonic() + max(COPY_GAP, (time.monotonic() - began) / COPY_SHARE)

    with _one_at_a_time, tempfile.TemporaryDirectory(prefix="upslope-run-") as scratch:
        # A task that waited here for its turn may have been cancelled, and must not displace its successor.
        files = None if task.state == "cancelled" else client.run_on_scheduler(copies.claim, key, writer)
        write(folder := Path(scratch), files or {})
        hooks = Hooks(on_round=keep_copy, on_ledger=partial(send, copies.extend, answers.FILE))
        error = work(replace(job, folder=folder), hooks)
        client.run_on_scheduler(copies.refresh, key, writer, read(folder))
    return error
