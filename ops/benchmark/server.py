"""Runs an engine on a fresh folder and a free loopback port, and leaves nothing behind."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import BenchmarkError, cache_folder, client, programs
from .engines import Engine

PATIENCE_SECONDS = 900
POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def wait_until(self, what: str, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if (status := self.process.poll()) is not None:
                raise BenchmarkError(f"exited with status {status} before {what}")
            if time.monotonic() > deadline:
                raise BenchmarkError(f"waited {PATIENCE_SECONDS} s in vain until {what}")
            time.sleep(POLL_SECONDS)

    def peak_memory_mib(self) -> float:
        """The peak resident size, which includes pages of files that the server has mapped."""
        return self.status_mib("VmHWM")

    def memory_mib(self) -> float:
        return self.status_mib("VmRSS")

    def status_mib(self, key: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        if not (rest := status.partition(f"{key}:")[2]):
            raise BenchmarkError(f"exited with status {self.process.wait()}")
        return int(rest.split()[0]) / 1024


@contextmanager
def running(engine: Engine, corrections: bool = False) -> Iterator[Server]:
    log = cache_folder() / f"{engine.name}.log"
    # Not in /tmp, which may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix=f"{engine.name}-", dir=cache_folder()) as data:
        port = free_port()
        launch = engine.launch(Path(data), port, corrections)
        with log.open("wb") as output:
            process = subprocess.Popen(
                launch.command,
                env=programs.without_settings() | launch.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            server = Server(process, port)
            server.wait_until("it was ready", lambda: client.answers(port, engine.ready_path))
            yield server
        except (BenchmarkError, *client.FAILURES) as error:
            raise BenchmarkError(f"{engine.name}: {error} (its log is {log})") from error
        finally:
            # The data is about to be deleted, so an orderly shutdown has nothing to save.
            process.kill()
            process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
