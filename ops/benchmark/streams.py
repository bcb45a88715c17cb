"""Keeps the bytes of many event streams with their times of arrival, and parses them afterwards."""

import gzip
import struct
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

# The number of the stream, the time of arrival, and the length of the bytes that follow.
HEADER = struct.Struct("<HdI")
# Small enough that compressing it holds the loop for well under a millisecond.
BATCH_BYTES = 32 << 10


class Piece(NamedTuple):
    stream: int
    arrival: float
    data: bytes


class Event(NamedTuple):
    arrival: float
    name: str
    data: bytes


class Spool:
    """Compressed, so that writing it back does not hold up the server's syncs on the same disk."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "streams.gz"
        self.file = gzip.GzipFile(self.path, "wb", compresslevel=1)
        self.batch = bytearray()

    def add(self, stream: int, arrival: float, data: memoryview) -> None:
        self.batch += HEADER.pack(stream, arrival, len(data))
        self.batch += data
        if len(self.batch) >= BATCH_BYTES:
            self.file.write(self.batch)
            self.batch.clear()

    def close(self) -> None:
        with self.file:
            self.file.write(self.batch)

    def split(self, streams: int) -> list[Path]:
        """A file for each stream, so that only one subscriber's state is held at a time."""
        paths = [self.path.with_name(str(stream)) for stream in range(streams)]
        with ExitStack() as stack, gzip.GzipFile(self.path) as spooled:
            files = [stack.enter_context(path.open("wb")) for path in paths]
            for stream, arrival, data in pieces(spooled):
                files[stream].write(HEADER.pack(stream, arrival, len(data)) + data)
        return paths


def pieces(file: BufferedIOBase) -> Iterator[Piece]:
    while header := file.read(HEADER.size):
        stream, arrival, length = HEADER.unpack(header)
        yield Piece(stream, arrival, file.read(length))


def bodies(response: Iterable[Piece]) -> Iterator[tuple[float, bytearray]]:
    """The chunks of an HTTP response, each with the arrival of its last byte."""
    waiting, in_head = bytearray(), True
    for _, arrival, data in response:
        waiting += data
        if in_head:
            if (end := waiting.find(b"\r\n\r\n")) == -1:
                continue
            del waiting[: end + 4]
            in_head = False
        while (line := waiting.find(b"\r\n")) != -1:
            end = line + 2 + int(waiting[:line], 16)
            if len(waiting) < end + 2:
                break
            yield arrival, waiting[line + 2 : end]
            del waiting[: end + 2]


def events(path: Path) -> Iterator[Event]:
    """The server-sent events in one stream's file, without the comments that keep it alive."""
    text = b""
    with path.open("rb") as file:
        for arrival, body in bodies(pieces(file)):
            *blocks, text = (text + body).split(b"\n\n")
            for block in blocks:
                lines = [line.partition(b":") for line in block.split(b"\n")]
                names = [value.strip() for key, _, value in lines if key == b"event"]
                if data := [value for key, _, value in lines if key == b"data"]:
                    yield Event(arrival, b"".join(names).decode(), b"\n".join(data))
