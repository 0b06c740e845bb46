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
        self._accepting = threading.Thread(target=self._accept, args=[listener], daemon=True)
        self._accepting.start()

    def stop(self):
        while self._sockets:
            _hang_up(self._sockets.pop(0))
            self._accepting.join()

    def _accept(self, listener):
        with listener, contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                server = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += [client, server]
                self.sent.append(sent := bytearray())
                self.received.append(received := bytearray())
                arguments = client, server, sent, received
                threading.Thread(target=self._join, args=arguments, daemon=True).start()

    def _join(self, client, server, sent, received):
        """Closes both only when no thread reads them, or it could read the next one's bytes."""
        with client, server:
            replies = threading.Thread(target=self._carry, args=(server, client, received, False))
            replies.daemon = True
            replies.start()
            self._carry(client, server, sent, True)
            replies.join()

    def _carry(self, source, sink, record, is_request):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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
