"""A loopback proxy that drops connections when a test says so."""

import re
import select
import socket
import threading
from contextlib import closing, suppress

from postgres_server import HOST

FTP_DATA_PORT = re.compile(rb"^(229 .*\(\|\|\|)(\d+)")


class Cutter:
    """Each of `cuts` is a count of bytes, either way, after which a connection is dropped. Once they
    are used up it passes everything. With `holds`, it instead passes nothing more until it is cut or
    closed."""

    def __init__(self, server_port: int) -> None:
        self.cuts: list[int] = []
        self.holds = False
        self.is_holding = False
        self._passed = 0
        self._open: list[socket.socket] = []
        self._listeners: list[socket.socket] = []
        self.port = self._listen(server_port)

    def cut_all(self) -> None:
        self.holds = False
        self._shut(self._open)

    def close(self) -> None:
        self.cut_all()
        self._shut(self._listeners)
        for listener in self._listeners:
            listener.close()

    @staticmethod
    def _shut(sockets: list[socket.socket]) -> None:
        for each in list(sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _listen(self, server_port: int) -> int:
        listener = socket.create_server((HOST, 0))
        self._listeners.append(listener)
        threading.Thread(target=self._accept, args=(listener, server_port), daemon=True).start()
        return int(listener.getsockname()[1])

    def _accept(self, listener: socket.socket, server_port: int) -> None:
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=self._relay, args=(client, server_port), daemon=True).start()

    def _is_due(self, length: int) -> bool:
        self._passed += length if self.cuts else 0
        if not self.cuts or self._passed < self.cuts[0]:
            return False
        self._passed = 0
        self.cuts.pop(0)
        return True

    def _relay(self, client: socket.socket, server_port: int) -> None:
        with suppress(OSError), closing(client), socket.create_connection((HOST, server_port)) as server:
            self._open += [client, server]
            senders = [client, server]
            for end in senders:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while senders:
                sender = select.select(senders, [], [])[0][0]
                receiver = server if sender is client else client
                data = sender.recv(1 << 18)
                if not data:
                    senders.remove(sender)
                    receiver.shutdown(socket.SHUT_WR)
                elif self._is_due(len(data)):
                    self.is_holding = self.holds
                    while self.holds:
                        threading.Event().wait(0.02)
                    return
                else:
                    # FTP's data must come through here too.
                    receiver.sendall(
                        FTP_DATA_PORT.sub(lambda m: m[1] + b"%d" % self._listen(int(m[2])), data)
                    )
