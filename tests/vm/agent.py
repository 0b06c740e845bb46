"""Runs inside the guest, which has no network device.

One virtio port takes the test's requests. The other leads to the PLC on the host, and is offered
to the service as 127.0.0.1:5020.
"""

import contextlib
import http.client
import json
import os
import select
import socket
import sqlite3
import subprocess
import threading
import time

PORTS = "/dev/virtio-ports/"
DATABASE = "file:/var/lib/tbm-edge/tbm-edge.sqlite?mode=ro"


def open_port(name):
    while not os.access(PORTS + name, os.F_OK):
        time.sleep(0.2)
    return os.open(PORTS + name, os.O_RDWR)


def relay_plc():
    port = open_port("plc")
    with socket.create_server(("127.0.0.1", 5020)) as listener:
        while True:
            with listener.accept()[0] as client, contextlib.suppress(OSError):
                while select.select([port], [], [], 0)[0] and os.read(port, 4096):
                    pass  # a reply that was meant for the last connection
                relay(client, port)


def relay(client, port):
    while True:
        if port in select.select([client, port], [], [])[0]:
            if not (reply := os.read(port, 4096)):
                return
            client.sendall(reply)
        elif request := client.recv(4096):
            os.write(port, request)
        else:
            return


def shell(command):
    done = subprocess.run(
        ["sh", "-ec", command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    return done.returncode, done.stdout.decode(errors="replace")


def api(path, body):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 8080, timeout=60)) as cab:
        method, content = ("POST", json.dumps(body)) if body else ("GET", None)
        cab.request(method, f"/api/{path}", content, {"Content-Type": "application/json"})
        reply = cab.getresponse()
        return json.load(reply) if reply.status == 200 else None


def sql(query):
    with contextlib.closing(sqlite3.connect(DATABASE, uri=True)) as db:
        return db.execute(query).fetchall()


def serve_requests():
    port = open_port("agent")
    with os.fdopen(port, "rb") as requests, os.fdopen(port, "wb", closefd=False) as replies:
        for line in requests:
            name, *arguments = json.loads(line)
            try:
                reply = {"shell": shell, "api": api, "sql": sql}[name](*arguments)
            except (OSError, http.client.HTTPException, sqlite3.Error):
                reply = None
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.flush()


if __name__ == "__main__":
    threading.Thread(target=relay_plc, daemon=True).start()
    serve_requests()
