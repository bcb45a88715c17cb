"""Stands between Weir and the broker, to lose acknowledgements as a failing network would."""

import socket
import threading
from contextlib import suppress
from typing import BinaryIO

from harness import HOST

PUBACK = 4


def read_packet(stream: BinaryIO) -> bytes:
    """One MQTT packet, or nothing at the end of the stream."""
    head, length = stream.read(1), 0
    while byte := stream.read(1):
        length |= (byte[0] & 0x7F) << 7 * (len(head) - 1)
        head += byte
        if byte[0] < 0x80:
            return head + stream.read(length)
    return b""


class Relay:
    def __init__(self, port: int) -> None:
        self.listener = socket.create_server((HOST, 0))
        self.address = f"{HOST}:{self.listener.getsockname()[1]}"
        self.losing, self.lost, self.refusing = False, 0, False
        self.connections: list[socket.socket] = []
        threading.Thread(target=self.accept, args=[port], daemon=True).start()

    def accept(self, port: int) -> None:
        with suppress(OSError):
            while True:
                weir, _ = self.listener.accept()
                if self.refusing:
                    weir.close()
                    continue
                broker = socket.create_connection((HOST, port))
                self.connections += [weir, broker]
                for ends in [(weir, broker), (broker, weir)]:
                    threading.Thread(target=self.carry, args=ends, daemon=True).start()

    def carry(self, origin: socket.socket, target: socket.socket) -> None:
        with suppress(OSError), origin.makefile("rb") as stream:
            while packet := read_packet(stream):
                if self.losing and packet[0] >> 4 == PUBACK:
                    self.lost += 1
                else:
                    target.sendall(packet)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def cut(self) -> None:
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cut()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
