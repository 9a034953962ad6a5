"""Send a job to a cluster: the running raygen, the resolved job file, and nothing else."""

import logging
import re
import secrets
import shlex
import signal
from collections.abc import Iterator
from typing import Any

import ray
import yaml
from ray.job_submission import JobStatus

from raygen.cluster.connection.settings import on_signal
from raygen.cluster.submission.jobs import FINGERPRINT, KEY, Jobs, Unreachable, open_jobs
from raygen.cluster.submission.package import staged_raygen
from raygen.config import Job
from raygen.config.resources import WAIT_TIMEOUT
from raygen.errors import Failed, Refused
from raygen.redaction import has_credentials
from raygen.storage.location import fingerprint

log = logging.getLogger(__name__)

_JOB_FILE = "job.yaml"


def submit(
    job: Job,
    address: str,
    *,
    key: str | None = None,
    wait: bool = True,
    overwrite: bool = False,
    wait_timeout: float = WAIT_TIMEOUT,
) -> str:
    """Return the job's id; if `wait`, only once it has succeeded.

    Under a `key` that was used before, a running or finished job is rejoined, and a failed or
    stopped one is run again, which resumes it.
    """
    key = f"raygen-{secrets.token_hex(4)}" if key is None else key
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", key):
        raise Refused("--id takes up to 100 letters, digits, hyphens and underscores")
    _refuse_secrets(job.given())
    command = ["python", "-m", "raygen", "run", _JOB_FILE, "--address", "auto"]
    command += ["--wait-timeout", f"{wait_timeout:g}", *(["--overwrite"] if overwrite else [])]

    with open_jobs(address) as jobs, on_signal(signal.SIGTERM, signal.default_int_handler):
        _check_version(jobs)
        try:
            job_id = _rejoin(jobs, job, key) or _send(jobs, job, key, command)
            if wait:
                jobs.follow(job_id)
        except KeyboardInterrupt:
            raise _stop(jobs, key) from None
    return job_id


def _rejoin(jobs: Jobs, job: Job, key: str) -> str | None:
    attempts = jobs.attempts(key)
    if not attempts or (last := attempts[-1]).status in (JobStatus.FAILED, JobStatus.STOPPED):
        return None
    if last.fingerprint != fingerprint(job.given()):
        raise Refused(f"--id {key} belongs to a different job ({last.status}): choose another id")
    log.info("rejoining job %s (%s)", last.id, last.status)
    return last.id


def _send(jobs: Jobs, job: Job, key: str, command: list[str]) -> str:
    earlier = len(jobs.attempts(key))
    job_id = f"{key}.{earlier + 1}" if earlier else key
    with staged_raygen() as folder:
        (folder / _JOB_FILE).write_text(yaml.safe_dump(job.given(), sort_keys=False))
        try:
            jobs.client.submit_job(
                entrypoint=shlex.join(command),
                submission_id=job_id,
                runtime_env={"working_dir": str(folder)},
                metadata={KEY: key, FINGERPRINT: fingerprint(job.given())},
            )
        except Failed:
            # Two retries at once choose the same id, and the cluster takes only one of them.
            if other := _rejoin(jobs, job, key):
                return other
            raise
    log.info("submitted job %s to %s", job_id, jobs.url)
    texts = _texts(job.given())
    if local := [name for name, text in texts if text.startswith("/") and name != "data.root"]:
        log.info("no data is sent: every node must share the paths in %s", ", ".join(local))
    return job_id


def _stop(jobs: Jobs, key: str) -> Failed:
    try:
        for attempt in jobs.attempts(key)[-1:]:
            ended = jobs.stop(attempt.id)
            return Failed(f"interrupted; job {ended.id} is {ended.status}")
    except Unreachable:
        return Failed(
            "interrupted, and the cluster does not answer. "
            f"Stop the job with: raygen jobs stop {key} --address {jobs.url}"
        )
    return Failed("interrupted before the job was submitted")


def _check_version(jobs: Jobs) -> None:
    ours, theirs = ray.__version__, str(jobs.client._server_ray_version)
    if ours.split(".")[:2] != theirs.split(".")[:2]:
        raise Refused(
            f"the cluster runs Ray {theirs}, but raygen needs Ray {ours}: install it there"
        )


def _refuse_secrets(values: dict[str, Any]) -> None:
    for key, text in _texts(values):
        if has_credentials(text):
            raise Refused(
                f"{key} has a credential in its URI, which the cluster would store with the job: "
                "take it out, and give the nodes access of their own"
            )


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, f"{key}.{name}" if key else str(name))
