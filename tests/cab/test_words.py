import ast
import json
import re
from typing import get_args

from edge_runtime.boring.records import CORE, INDICES, Phase
from edge_runtime.cab.diagnostics import Quality
from edge_runtime.cab.routes import PAGE
from edge_runtime.live.validity import Condition
from edge_runtime.models.refusal import Reason
from edge_runtime.store.notes import NoteKind

ENGLISH, CHINESE, EVENTS = (
    json.loads((PAGE / f"{name}.json").read_text(encoding="utf-8"))
    for name in ("en", "zh", "events-zh")
)


def codes_given_to(*makers):
    """The first argument of each such call in the machine's package, where it is written out."""
    found = set()
    for path in PAGE.parents[1].rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            called = (
                ast.unparse(node.func).removeprefix("self.") if isinstance(node, ast.Call) else ""
            )
            if called in makers and node.args:
                parts = ast.walk(node.args[called == "fault_of"])  # there the site comes first
                found |= {part.value for part in parts if isinstance(part, ast.Constant)}
    return found


def slots(template):
    return set(re.findall(r"\{(\w+)\}", template))


def test_both_languages_say_the_same_things():
    assert {key: slots(text) for key, text in ENGLISH.items()} == {
        key: slots(text) for key, text in CHINESE.items()
    }


def test_every_event_is_translated():
    codes = codes_given_to("Event", "LinkError", "_event", "_failure", "fault_of")
    assert {"plc_no_reply", "model_installed", "disk_full"} <= codes
    assert codes | {f"model_refused.{reason}" for reason in get_args(Reason)} <= EVENTS.keys()
    assert all(re.search("[\u4e00-\u9fff]", text) for text in EVENTS.values())


def test_every_name_that_the_service_sends_has_words():
    keys = {
        *(f"phase.{phase}" for phase in Phase),
        *(f"title.{held}" for held in Condition if held != "live"),
        *(f"quality.{quality}" for quality in get_args(Quality)),
        *(f"name.{name}" for name in (*CORE, *INDICES)),
        *(f"note.{kind}" for kind in get_args(NoteKind) if kind != "withdrawn"),
        *(f"withheld.{code}" for code in codes_given_to("Withheld")),
    }
    assert keys <= ENGLISH.keys()


def test_every_key_that_a_script_names_exists():
    scripts = "".join(path.read_text(encoding="utf-8") for path in PAGE.glob("*.js"))
    keys = set(re.findall(r'\bt\("([\w.]+)"', scripts))
    assert len(keys) > 50
    assert keys <= ENGLISH.keys()
