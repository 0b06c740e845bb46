"""A repeated question is answered without being parsed again, and nobody can tell."""

import contextlib
import http.client
import json
from urllib.parse import urlsplit

import pytest

from edge_runtime.cab import guard, serving


@pytest.fixture
def ask(cab):
    """On one connection: the status, the headers and the JSON."""

    def ask(path, **headers):
        link.request("GET", path, headers=headers)
        reply = link.getresponse()
        said = {name: text for name, text in reply.getheaders() if name != "content-length"}
        return reply.status, said, json.load(reply)

    with contextlib.closing(http.client.HTTPConnection(urlsplit(cab.screen.url).netloc)) as link:
        yield ask


@pytest.fixture
def judged(monkeypatch):
    """The paths that have come before the guard."""
    paths, refusal = [], guard.Guard._refusal

    def noting(self, scope):
        paths.append(scope["path"])
        return refusal(self, scope)

    monkeypatch.setattr(guard.Guard, "_refusal", noting)
    monkeypatch.setattr(serving, "_SOONEST_REPEAT_S", 0)
    return paths


def test_a_repeat_gets_a_fresh_answer_with_the_same_headers(cab, ask, judged):
    status, headers, first = ask("/api/now")
    cab.enter("frozen")
    *same, again = ask("/api/now")
    assert same == [status, headers]
    assert (first["standing"], again["standing"]) == ("live", "frozen")
    assert first.keys() == again.keys()
    assert judged == ["/api/now"]


def test_other_questions_and_refused_ones_are_judged_each_time(ask, judged):
    ask("/api/now")
    assert [ask("/api/now", Host="other.invalid")[0] for _ in range(2)] == [403, 403]
    assert all("channels" in ask("/api/site")[2] for _ in range(2))
    assert ask("/api/now")[2]["standing"] == "live"
    assert len(judged) == 6


def test_a_hasty_viewer_takes_its_turns(ask, judged, monkeypatch):
    monkeypatch.setattr(serving, "_SOONEST_REPEAT_S", 1e6)
    assert [ask("/api/now")[0] for _ in range(3)] == [200] * 3
    assert len(judged) == 3
