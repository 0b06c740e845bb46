import ast
import json
import re
from functools import cache
from typing import get_args

from edge_runtime.boring.records import CORE, INDICES, Phase
from edge_runtime.cab.diagnostics import Quality
from edge_runtime.cab.routes import PAGE
from edge_runtime.live.validity import Condition
from edge_runtime.models.refusal import Reason
from edge_runtime.site.sections import DEFAULT_CAUSES
from edge_runtime.store.notes import NoteKind

ENGLISH, CHINESE, EVENTS = (
    json.loads((PAGE / f"{name}.json").read_text(encoding="utf-8"))
    for name in ("en", "zh", "events-zh")
)


EVENT_MAKERS = "Event", "LinkError", "Unanswered", "_event", "_failure", "fault_of"
# They steer the code, or Diagnostics adds them itself, so no sentence needs them.
UNSPOKEN = {"roles", "reason", "serial", "file", "cause", None}


@cache
def calls():
    paths = PAGE.parents[1].rglob("*.py")
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    found = (node for node in nodes if isinstance(node, ast.Call) and node.args)
    return [(ast.unparse(call.func).removeprefix("self."), call) for call in found]


def details_given_to(*makers):
    """Each code that is written out in such a call in the machine's package, with its details."""
    for name, call in calls():
        if name in makers:
            tables = [one for one in call.args if isinstance(one, ast.Dict)]
            keys = {
                key.value for one in tables for key in one.keys if isinstance(key, ast.Constant)
            }
            keys |= {word.arg for word in call.keywords} | (
                {"channel"} if name == "fault_of" else set()
            )
            for part in ast.walk(call.args[name == "fault_of"]):  # there the site comes first
                if isinstance(part, ast.Constant):
                    yield part.value, keys


def codes_given_to(*makers):
    return {code for code, _ in details_given_to(*makers)}


def slots(template):
    return set(re.findall(r"\{(\w+)\}", template))


def test_both_languages_say_the_same_things():
    assert {key: slots(text) for key, text in ENGLISH.items()} == {
        key: slots(text) for key, text in CHINESE.items()
    }


def test_every_event_is_translated():
    codes = codes_given_to(*EVENT_MAKERS)
    assert {"plc_no_reply", "model_installed", "disk_full"} <= codes
    assert codes | {f"model_refused.{reason}" for reason in get_args(Reason)} <= EVENTS.keys()
    assert all(re.search("[\u4e00-\u9fff]", text) for text in EVENTS.values())


def test_chinese_uses_every_detail_of_an_event():
    dropped = {
        (code, key)
        for code, keys in details_given_to(*EVENT_MAKERS)
        for key in keys - UNSPOKEN - slots(EVENTS[code])
    }
    # There it is the token of a command, and no word.
    assert dropped == {("database_recovered", "request"), ("recovery_failed", "request")}


def test_no_banner_has_a_path_a_key_or_a_command():
    spoken = [key for key in ENGLISH if key.startswith(("title.", "why.", "brief.", "withheld."))]
    machinery = re.compile(r"[a-z][._][a-z]|--|/[a-z]|tbm-|`")
    assert len(spoken) > 50
    assert [key for key in spoken if machinery.search(ENGLISH[key] + CHINESE[key])] == []


def test_every_name_that_the_service_sends_has_words():
    keys = {
        *(f"phase.{phase}" for phase in Phase),
        *(f"title.{held}" for held in Condition if held != "live"),
        *(f"quality.{quality}" for quality in get_args(Quality)),
        *(f"name.{name}" for name in (*CORE, *INDICES)),
        *(f"note.{kind}" for kind in get_args(NoteKind) if kind != "withdrawn"),
        *(f"cause.{cause}" for cause in DEFAULT_CAUSES),
        *(f"withheld.{code}" for code in codes_given_to("Withheld")),
    }
    assert keys <= ENGLISH.keys()


def test_every_key_that_a_script_names_exists():
    scripts = "".join(path.read_text(encoding="utf-8") for path in PAGE.glob("*.js"))
    keys = set(re.findall(r'\bt\("([\w.]+)"', scripts))
    assert len(keys) > 50
    assert keys <= ENGLISH.keys()
