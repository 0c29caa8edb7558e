"""A loopback proxy before PostgreSQL, which drops connections and can hold one at its COMMIT."""

import select
import socket
import threading
from contextlib import closing, suppress
from dataclasses import dataclass, field

from postgres_server import HOST

COMMIT_MESSAGE = b"Q\0\0\0\x0bCOMMIT\0"


@dataclass
class Trap:
    """Holds the next COMMIT until it is released: before the server has it, or else before its answer."""

    delivers: bool
    sprung: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)


class Relay:
    def __init__(self, server_port: int) -> None:
        self.trap: Trap | None = None
        self._server_port = server_port
        self._open: set[socket.socket] = set()
        self._listener = socket.create_server((HOST, 0))
        self.port = int(self._listener.getsockname()[1])
        threading.Thread(target=self._accept, daemon=True).start()

    def drop_all(self) -> None:
        for end in self._open.copy():
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.drop_all()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError), closing(client), socket.create_connection(
            (HOST, self._server_port)
        ) as server:
            self._open.update((client, server))
            try:
                self._pass_bytes(client, server)
            finally:
                self._open.difference_update((client, server))

    def _pass_bytes(self, client: socket.socket, server: socket.socket) -> None:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            sender = select.select([server, client], [], [])[0][0]
            data = sender.recv(1 << 18)
            if not data:
                return
            trap = self.trap
            if data == COMMIT_MESSAGE and trap:
                self.trap = None
                if trap.delivers:
                    server.sendall(data)
                    sender, data = server, server.recv(1 << 18)
                trap.sprung.set()
                trap.released.wait()
            (server if sender is client else client).sendall(data)
