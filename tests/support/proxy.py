"""A loopback proxy before a test's PostgreSQL, which cuts a connection at its COMMIT."""

import select
import socket
import threading
from contextlib import closing, suppress

from postgres_server import HOST
from support.databases import PostgresDatabase

COMMIT_MESSAGE = b"Q\0\0\0\x0bCOMMIT\0"


class CommitCutter:
    """`delivers`: the server gets the COMMIT, and only its answer is lost. `stays_down`: nobody gets
    through afterwards. Only the first COMMIT is cut."""

    def __init__(self, db: PostgresDatabase, delivers: bool, stays_down: bool = False) -> None:
        self.has_cut = False
        self._delivers = delivers
        self._stays_down = stays_down
        self._server_port = db.server.port
        self._listener = socket.create_server((HOST, 0))
        port = self._listener.getsockname()[1]
        self.argument = f"{db.name}=postgresql://postgres@{HOST}:{port}/{db.database}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.has_cut and self._stays_down:
                    client.close()
                else:
                    threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client: socket.socket) -> None:
        with suppress(OSError), closing(client), socket.create_connection(
            (HOST, self._server_port)
        ) as server:
            while True:
                sender = select.select([client, server], [], [])[0][0]
                data = sender.recv(1 << 16)
                if not data:
                    return
                if data == COMMIT_MESSAGE and not self.has_cut:
                    self.has_cut = True
                    if self._delivers:
                        server.sendall(data)
                        server.recv(1 << 16)
                    return
                (server if sender is client else client).sendall(data)
