"""A topic of its own on the Kafka broker of `ops/services`, which is left as it was found."""

import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from . import BenchmarkError, programs

BROKERS = "127.0.0.1:19092"
PARTITIONS = 4
TIMEOUT_SECONDS = 60


@contextmanager
def topic() -> Iterator[str]:
    kafka = programs.library("confluent_kafka")
    admin = import_module("confluent_kafka.admin")
    services = Path(os.environ["WEIR_ROOT"]) / "ops" / "services"
    name = f"benchmark-{uuid.uuid4().hex}"

    with ExitStack() as undo:
        status = subprocess.run([services, "status", "kafka"], capture_output=True, check=False)
        if status.returncode != 0:
            undo.callback(programs.output, [services, "down", "kafka"])
        programs.output([services, "up", "kafka"])
        # Silent, or it would complain of the broker's going.
        client = admin.AdminClient({"bootstrap.servers": BROKERS, "log_level": 0})
        try:
            created = client.create_topics([admin.NewTopic(name, PARTITIONS, 1)])
            created[name].result(TIMEOUT_SECONDS)
            undo.callback(lambda: client.delete_topics([name])[name].result(TIMEOUT_SECONDS))
            yield name
        except kafka.KafkaException as error:
            raise BenchmarkError(f"Kafka: {error}") from error


def produce_file(name: str, path: Path) -> None:
    """Each line is a key, a tab and a message."""
    batching = ["-X", "linger.ms=50", "-X", "enable.idempotence=true"]
    programs.output(["kcat", "-P", "-b", BROKERS, "-t", name, "-K", "\t", *batching, "-l", path])
