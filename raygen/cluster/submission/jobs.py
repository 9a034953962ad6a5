"""A client of a cluster's Jobs API that turns its failures into clear messages."""

import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from unittest.mock import patch

import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from raygen.cluster.connection.settings import TOKEN_ADVICE, quiet
from raygen.errors import Failed, Refused, TooManyBadRows

KEY, FINGERPRINT = "raygen_key", "raygen_job"  # in a job's metadata
_TIMEOUT_SECONDS = 60
_SECONDS_TO_RECONNECT = 20


class Unreachable(Failed):
    """The cluster did not answer."""


@dataclass(frozen=True)
class Attempt:
    """One submission. A retry has another id, but the same key."""

    id: str
    key: str
    fingerprint: str  # of the resolved job file
    status: JobStatus
    started: datetime
    exit_status: int | None
    message: str

    @classmethod
    def of(cls, job: JobDetails) -> Self:
        metadata = job.metadata or {}
        return cls(
            id=job.submission_id or "",
            key=metadata.get(KEY, ""),
            fingerprint=metadata.get(FINGERPRINT, ""),
            status=job.status,
            started=datetime.fromtimestamp((job.start_time or 0) / 1000).astimezone(),
            exit_status=job.driver_exit_code,
            message=job.message or "",
        )

    def __str__(self) -> str:
        ending = [] if self.exit_status is None else [f"exit {self.exit_status}"]
        started = self.started.isoformat(timespec="seconds")
        return "\t".join([self.id, str(self.status), started, *ending])


class _Client(JobSubmissionClient):
    def _do_request(self, *arguments: Any, **options: Any) -> requests.Response:
        """Ray's client would wait for ever, and raises the same error for every status."""
        try:
            response = super()._do_request(*arguments, timeout=_TIMEOUT_SECONDS, **options)
        except requests.RequestException:
            raise Unreachable("the cluster does not answer") from None
        if response.status_code in (502, 503, 504):  # from a proxy in front of it
            raise Unreachable("the cluster does not answer")
        return response

    def _raise_error(self, r: requests.Response) -> None:
        reason = (r.text.strip().splitlines() or [r.reason])[-1]
        raise Failed(f"the cluster answered with status {r.status_code}: {reason}")


class Jobs:
    def __init__(self, client: _Client, url: str) -> None:
        self.client = client
        self.url = url  # without credentials, for messages

    def all(self) -> list[Attempt]:
        """raygen's jobs, oldest first."""
        found = map(Attempt.of, self.client.list_jobs())
        return sorted((job for job in found if job.id and job.key), key=lambda job: job.started)

    def attempts(self, key: str) -> list[Attempt]:
        return [job for job in self.all() if job.key == key]

    def find(self, name: str) -> str:
        """The id of the last attempt under this key, or of the one attempt with this id."""
        found = self.attempts(name) or [job for job in self.all() if job.id == name]
        if not found:
            raise Refused(f"no job {name!r} at {self.url}: `raygen jobs list` shows them")
        return found[-1].id

    def status(self, job_id: str) -> Attempt:
        return Attempt.of(self.client.get_job_info(job_id))

    def logs(self, job_id: str) -> str:
        return str(self.client.get_job_logs(job_id))

    def stop(self, job_id: str) -> Attempt:
        """Stop the job, and wait until it has ended."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        # One request is not enough: Ray drops it if the job has not quite begun.
        while not (job := self.status(job_id)).status.is_terminal():
            if time.monotonic() > deadline:
                raise Failed(f"job {job_id} was asked to stop, but is still {job.status}")
            self.client.stop_job(job_id)
            time.sleep(1)
        return job

    def follow(self, job_id: str) -> None:
        """Print the job's log until it ends, and raise an error if it did not succeed."""
        shown, answered = 0, time.monotonic()
        while True:
            try:
                job = self.status(job_id)  # before the log, so that an ended job's is complete
                text = "" if job.status == JobStatus.PENDING else self.logs(job_id)
            except Unreachable:
                if time.monotonic() - answered > _SECONDS_TO_RECONNECT:
                    raise Failed(
                        f"lost the connection to the cluster; job {job_id} was left running. "
                        f"Reattach with: raygen jobs logs {job_id} --follow --address {self.url}"
                    ) from None
            else:
                print(text[shown:], end="", flush=True)
                shown, answered = max(shown, len(text)), time.monotonic()
                if job.status.is_terminal():
                    return _raise_outcome(job)
            time.sleep(1 + shown / 1e5)  # each request fetches the whole log


@contextmanager
def open_jobs(address: str) -> Iterator[Jobs]:
    url = _without_credentials(address)
    with quiet(logging.NullHandler()):
        try:
            yield Jobs(_connect(address, url), url)
        except AuthenticationError:
            message = f"wrong or missing token for the cluster at {url}: {TOKEN_ADVICE}"
            raise Refused(message) from None


def _connect(address: str, url: str) -> _Client:
    try:
        # Ray's client lets this variable, or else RAY_ADDRESS, override its argument.
        with patch.dict(os.environ, RAY_API_SERVER_ADDRESS=address):
            return _Client(address)
    except (Unreachable, RuntimeError, ValueError, KeyError, requests.RequestException):
        raise Refused(
            f"no Ray cluster answers at {url}: give the URL of its dashboard, "
            "and check that the port is forwarded"
        ) from None


def _without_credentials(address: str) -> str:
    scheme, _, rest = address.partition("://")
    if scheme not in ("http", "https"):
        raise Refused("--address must be the URL of Ray's dashboard, such as http://127.0.0.1:8265")
    return f"{scheme}://{rest.rpartition('@')[2]}"


def _raise_outcome(job: Attempt) -> None:
    name, status, message = f"job {job.id}", job.exit_status, job.message
    if job.status == JobStatus.STOPPED:
        raise Failed(f"{name} was stopped")
    if job.status == JobStatus.SUCCEEDED:
        return
    if status is None:
        raise Failed(f"{name} failed: {message.strip()}")
    if missing := re.search(r"^ModuleNotFoundError: No module named '(\w+).*\s*\Z", message, re.M):
        raise Refused(f"the cluster's head lacks {missing[1]}: install raygen's dependencies there")
    kind = {error.exit_status: error for error in (Refused, TooManyBadRows)}.get(status, Failed)
    raise kind(f"{name} ended with exit status {status}")
