from edge_runtime.common.events import Event
from edge_runtime.store.inbox import Request, post_event, post_request, take_messages


def test_messages_come_once_and_in_the_order_posted(tmp_path):
    events = [Event(f"code{i}", "info", "文本", {"n": float(i)}) for i in range(12)]
    assert take_messages(tmp_path) == []
    for event in events:
        post_event(tmp_path, event)
    post_request(tmp_path, request := Request("new_drive"))
    assert take_messages(tmp_path) == [*events, request]
    assert take_messages(tmp_path) == []


def test_a_file_that_is_no_message_holds_up_no_other(tmp_path):
    post_request(tmp_path, Request("check")).write_bytes(b"\xff{")
    post_event(tmp_path, event := Event("code", "info", "text"))
    assert take_messages(tmp_path) == [event]
    assert not list((tmp_path / "inbox").iterdir())
