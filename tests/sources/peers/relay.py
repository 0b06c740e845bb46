"""The cable between the service and a server: it keeps what is sent, and can fall silent."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, port, server_port):
        self._port, self._server_port = port, server_port
        self._sockets = []
        self.silent = False
        self.sent = []  # for each connection, all that the client sent on it
        self.received = []  # likewise, what it was sent
        self.on_request = lambda data: None  # bytes that it returns answer in the server's place

    def start(self):
        listener = socket.create_server(("127.0.0.1", self._port))
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def stop(self):
        while self._sockets:
            _hang_up(self._sockets.pop(0))

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                server = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += [client, server]
                for source, sink, record in (
                    (client, server, self.sent),
                    (server, client, self.received),
                ):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    record.append(bytearray())
                    arguments = source, sink, record[-1], source is client
                    threading.Thread(target=self._carry, args=arguments, daemon=True).start()

    def _carry(self, source, sink, record, is_request):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                record += data
                if self.silent:
                    continue
                if is_request and (answer := self.on_request(data)):
                    source.sendall(answer)
                else:
                    sink.sendall(data)
        _hang_up(source)
        _hang_up(sink)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
