"""Starts `edk run` in a case's directory, and writes to it over HTTP."""

import http.client
import json
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from harness import Failure, Sample, Trial

TIMEOUT_SECONDS = 600
CONTENT_TYPES = {
    "csv": "text/csv", "jsonl": "application/x-ndjson",
    "arrow": "application/vnd.apache.arrow.file", "parquet": "application/vnd.apache.parquet",
}


class Service:
    """A client of one running `edk run`. It has one connection, so each thread needs its own: see `clone`."""

    def __init__(self, address: str, token: str, workspace: str) -> None:
        self.address, self.token, self.workspace = address, token, workspace
        self.connection = http.client.HTTPConnection(address, timeout=TIMEOUT_SECONDS)

    def clone(self) -> "Service":
        return Service(self.address, self.token, self.workspace)

    def send_request(self, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        self.connection.request("GET" if body is None else "POST", path, body, headers)
        response = self.connection.getresponse()
        content = response.read()
        if response.status != http.client.OK:
            raise Failure(f"{path}: status {response.status}: {content[:2000].decode(errors='replace')}")
        return content

    def format_path(self, call: str, stream: str) -> str:
        return f"/api/workspaces/{self.workspace}/{call}?{urlencode({'stream': stream})}"

    def patch_stream(self, stream: str, body: bytes, body_format: str = "csv") -> dict[str, Any]:
        """Return the reply, which follows the commit's fsync."""
        return json.loads(self.send_request(self.format_path("patch", stream), body, {"Content-Type": CONTENT_TYPES[body_format]}))

    def time_patch(self, stream: str, body: bytes, body_format: str = "csv") -> Sample:
        self.connection.close()  # the server may have closed it while it was idle
        self.connection.connect()
        start = time.perf_counter()
        self.patch_stream(stream, body, body_format)
        return Sample(time.perf_counter() - start)

    def read_metrics(self) -> dict[str, float]:
        """Return each sample of /metrics, by its name with its labels."""
        lines = self.send_request("/metrics").decode().splitlines()
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}


def wait_for_address(process: subprocess.Popen[bytes], log_path: Path) -> str:
    """Return HOST:PORT from the log record that follows the first deploy."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        for line in log_path.read_text().splitlines(keepends=True):
            if '"msg":"serving"' in line and line.endswith("\n"):
                return urlsplit(json.loads(line)["url"]).netloc
        time.sleep(0.02)
    raise Failure(f"edk run did not start:\n{log_path.read_text()[-2000:]}")


@contextmanager
def start_service(trial: Trial, *flags: str, workspace: str = "bench") -> Iterator[Service]:
    """Deploy the trial's template with `edk run`, and stop that with SIGTERM on exit."""
    token, log_path = secrets.token_hex(16), trial.work / "run.log"
    command = trial.command("run", "-yc", "--listen", "127.0.0.1:0", "--log-format", "json", *flags, workspace=workspace)
    with log_path.open("wb") as log:
        process = subprocess.Popen(command, cwd=trial.folder, env=os.environ | {"EDK_TOKEN": token}, stdin=subprocess.DEVNULL, stderr=log)
    try:
        service = Service(wait_for_address(process, log_path), token, workspace)
        with closing(service.connection):
            yield service
    finally:
        process.terminate()
        exit_code = process.wait()
    if exit_code:
        raise Failure(f"edk run exited with {exit_code}:\n{log_path.read_text()[-2000:]}")
