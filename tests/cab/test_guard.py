import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from edge_runtime.cab import guard, routes, serving
from edge_runtime.cab.listening import Connections
from edge_runtime.cab.server import CabServer
from edge_runtime.common.errors import UserError
from edge_runtime.site.sections import Panel, Screen
from tests.support.cab import site_of

NOTE = {"kind": "blocky_ground", "from_m": 12050}
ELSEWHERE = "192.0.2.7"  # only ever written into a request's scope; nothing is sent to it


def ask_as(app, client, path, body=None):
    """The status and JSON that a viewer at this address gets."""
    headers = [(b"host", b"127.0.0.1"), (b"content-type", b"application/json")]
    scope = {"type": "http", "method": "POST" if body else "GET", "path": path, "query_string": b""}
    sent = []

    async def receive():
        return {"type": "http.request", "body": json.dumps(body).encode()}

    async def send(message):
        sent.append(message)

    async def ask():
        await app(scope | {"headers": headers, "client": (client, 1)}, receive, send)
        return sent[0]["status"], json.loads(sent[1]["body"])

    return ask()


def run(coroutine):
    """On a thread of its own, since the browser's driver may hold this one's event loop."""
    results = []
    thread = threading.Thread(target=lambda: results.append(asyncio.run(coroutine)))
    thread.start()
    thread.join()
    return results[0]


@pytest.fixture
def app(cab):
    return guard.Guard(routes.build(cab.site, cab.folder, cab.live, cab.submit_note), "0.0.0.0")


def test_by_default_only_this_pc_is_served():
    assert (Screen().listen, Panel().listen) == ("127.0.0.1:8080", None)


@pytest.mark.parametrize(
    ("client", "may_write"),
    [("127.0.0.1", True), ("::1", True), ("::ffff:127.0.0.1", True), (ELSEWHERE, False)],
)
def test_a_viewer_elsewhere_can_look_but_not_write(cab, app, client, may_write):
    assert run(ask_as(app, client, "/api/site"))[1]["may_write"] == may_write
    assert run(ask_as(app, client, "/api/notes", NOTE))[0] == (200 if may_write else 403)
    assert len(cab.get("notes")["notes"]) == may_write


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Origin": "http://127.0.0.1:1"}, "other_page"),
        ({"Origin": "null"}, "other_page"),
        ({"Sec-Fetch-Site": "same-site"}, "other_page"),
        ({"Content-Type": "text/plain; application/json"}, "not_json"),
        ({"X-Forwarded-For": ELSEWHERE}, "read_only"),
        ({"Host": "other.invalid", "Origin": "http://other.invalid"}, "wrong_host"),
    ],
)
def test_a_note_from_anything_but_the_page_itself_is_refused(cab, headers, code):
    assert cab.request("/api/notes", NOTE, headers).json["code"] == code
    assert cab.get("notes")["notes"] == []


def test_a_name_that_is_not_this_pcs_cannot_even_read(cab):
    def status(host):
        return cab.request("/api/now", headers={"Host": host}).status

    assert {status(host) for host in ("localhost:1", "[::1]", socket.gethostname())} == {200}
    assert {status(host) for host in ("other.invalid", "127.0.0.1.invalid", "[", "")} == {403}


def test_another_page_in_the_cabs_browser_can_neither_post_nor_frame(cab, browser):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            url = cab.screen.url
            self.wfile.write(f'<iframe src="{url}"></iframe><a href="{url}">cab</a>'.encode())

    post = """async ([url, body]) => {
        await fetch(url, {method: "POST", body, mode: "no-cors"}).catch(() => {});
        const headers = {"Content-Type": "application/json"};
        return fetch(url, {method: "POST", body, headers}).then(() => "sent", () => "blocked");
    }"""
    with HTTPServer(("127.0.0.1", 0), Blank) as other, browser.new_page() as page:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(post, [f"{cab.screen.url}api/notes", json.dumps(NOTE)]) == "blocked"
        assert page.frames[1].locator("nav").count() == 0
        page.click("a")
        expect(page.locator("#chainage")).to_have_text("12+060.37")
        other.shutdown()
    assert cab.get("notes")["notes"] == []


def test_the_page_may_load_nothing_from_outside(cab):
    policy = cab.request("/").headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
    assert cab.request("/../server.py").status == 404


def test_a_large_body_is_refused(cab):
    assert cab.request("/api/notes", b" " * (routes.MOST_BODY_BYTES + 1)).status == 413


def test_stuck_viewers_are_dropped_and_lock_nobody_out(cab):
    cab.get("now")
    with contextlib.ExitStack() as stack:
        stuck = []
        for _ in range(serving.MOST_CONNECTIONS + 5):
            link = socket.create_connection(("127.0.0.1", cab.screen.port), timeout=20)
            stuck.append(stack.enter_context(link))
        stuck[-1].sendall(b"GET /api/now HT")
        stuck[-2].sendall(b"GET /strip.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50)  # never read
        assert cab.get("now")["standing"] == "live"
        assert stuck[0].recv(1) == b""


def test_a_greedy_peer_loses_its_own_connections_first():
    def joined(address):
        transport = Mock(get_extra_info=lambda _: (address, 1))
        connections.admit(transport)
        return transport

    connections = Connections(4)
    own, modest = joined("127.0.0.1"), joined("192.0.2.8")
    greedy = [joined(ELSEWHERE) for _ in range(10)]
    assert not own.abort.called
    assert not modest.abort.called
    assert [transport.abort.called for transport in greedy] == [True] * 7 + [False] * 3


def test_a_flood_from_the_network_is_paced_and_leaves_the_cab_its_turns(app):
    async def flood():
        asked = [ask_as(app, ELSEWHERE, "/api/now") for _ in range(2000)]
        return await asyncio.gather(*asked, ask_as(app, "127.0.0.1", "/api/now"))

    *others, own = [status for status, _ in run(flood())]
    assert (own, set(others)) == (200, {200, 429})


def test_a_port_in_use_is_a_clear_error(cab):
    site = site_of(listen=f"127.0.0.1:{cab.screen.port}")
    with pytest.raises(UserError, match=rf"screen.listen.*{cab.screen.port}.*already in use"):
        CabServer(site, cab.folder, cab.live, cab.submit_note)


def test_the_first_poll_need_not_wait_for_the_web_libraries():
    script = (
        "import sys, edge_runtime.cab.server; print({'starlette', 'uvicorn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
