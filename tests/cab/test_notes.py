import pytest

from edge_runtime.site.rock import Rock
from edge_runtime.store import reading
from edge_runtime.store.notes import mapped_ground
from tests.support.cab import START_S, Cab, site_of

MAPPING = {"kind": "mapping", "from_m": 12010, "to_m": 12020, "rock_class": "IV"}


def saved(cab, note, **changes):
    response = cab.request("/api/notes", note | changes)
    assert response.status == 200, response.json
    return response.json["id"]


def places(notes):
    return [(note["from_bored_m"], note["to_bored_m"]) for note in notes]


def test_a_note_is_corrected_then_withdrawn(cab):
    first = cab.request("/api/notes", MAPPING).json["id"]
    second = cab.request("/api/notes", MAPPING | {"rock_class": "V", "replaces": first}).json["id"]
    assert [note["rock_class"] for note in cab.get("notes")["notes"]] == ["V"]
    cab.request("/api/notes", {"kind": "withdrawn", "replaces": second})
    assert cab.get("notes")["notes"] == cab.get("strip")["notes"] == []


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (MAPPING | {"rock_class": "VII"}, "no_class"),
        (MAPPING | {"to_m": 12010}, "no_length"),
        (MAPPING | {"to_m": 12070}, "off_drive"),
        (MAPPING | {"from_m": 1201}, "off_drive"),
        (MAPPING | {"text": "x" * 501}, "bad_request"),
        (MAPPING | {"time_s": 0}, "bad_request"),
        (MAPPING | {"kind": "blocky_ground"}, "bad_request"),
        ({"kind": "cutters_changed"}, "chainage"),
        ({"kind": "withdrawn"}, "bad_request"),
        (b'{"kind": "remark", "from_m": NaN}', "bad_request"),
        (b'{"kind": "remark", "from_m": 12010, "text": "\xff"}', "bad_request"),
        (b'{"kind": "remark", "from_m": 12010, "text": "\\ud800"}', "bad_request"),
        (b"[" * 8000, "bad_request"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_note_is_refused_with_its_cause(cab, body, code):
    response = cab.request("/api/notes", body)
    assert (response.status, response.json["code"]) == (400, code)
    assert cab.get("notes")["notes"] == []


def test_a_correction_keeps_the_time_unless_it_gives_another(cab):
    first, entered_s = saved(cab, MAPPING), cab.live().time_s
    cab.bore(240)
    second = saved(cab, MAPPING, text="wet", replaces=first)
    assert cab.get("shift")["notes"] == []
    (note,) = cab.get("shift?back=10")["notes"]
    assert (note["text"], note["replaces"]) == ("wet", first)
    assert note["time_s"] == pytest.approx(entered_s, abs=30)
    assert note["entered_s"] == pytest.approx(entered_s + 5 * 86_400, abs=30)
    saved(cab, MAPPING, time_s=START_S, replaces=second)
    assert cab.get("shift?back=10")["notes"] == []
    assert len(cab.get("shift?back=12")["notes"]) == 1


def test_correcting_a_mapping_does_not_lift_it_over_a_later_one(cab):
    outer = MAPPING | {"to_m": 12025, "rock_class": "II"}
    first = saved(cab, outer)
    saved(cab, MAPPING, from_m=12015)
    saved(cab, outer, text="granite", replaces=first)
    mapped = [tuple(piece.values()) for piece in cab.get("strip")["mapped"]]
    assert mapped == [(10, 15, "II"), (15, 20, "IV"), (20, 25, "II")]
    labels = [note.rock_class for *_, note in mapped_ground(reading.notes(cab.db))]
    assert labels == ["II", "IV", "II"]
    overridden = {note["rock_class"]: note["overridden"] for note in cab.get("notes")["notes"]}
    assert overridden == {"II": [{"from_m": 12015, "to_m": 12020, "rock_class": "IV"}], "IV": []}


def test_a_metre_lists_its_mapped_class_and_its_notes(cab):
    saved(cab, MAPPING)
    for kind, at_m in (("cutters_changed", 12012), ("blocky_ground", 12012.9), ("remark", 12060.3)):
        saved(cab, {"kind": kind, "from_m": at_m})

    def kinds(near_m):
        return [note["kind"] for note in cab.get(f"metre?near_m={near_m}")["notes"]]

    assert kinds(12.5) == ["mapping", "cutters_changed", "blocky_ground"]
    assert [kinds(near_m) for near_m in (9.5, 11.5, 20.5, 59.5)] == [
        [],
        ["mapping"],
        [],
        ["remark"],
    ]


@pytest.mark.parametrize("forward", [1, -1])
def test_notes_stay_where_they_were_made_when_a_survey_repeats_chainages(tmp_path, forward):
    mapping = MAPPING | {"from_m": 12000 + forward * 50, "to_m": 12000 + forward * 59}
    point = {"kind": "cutters_changed", "from_m": 12000 + forward * 58}
    with Cab(tmp_path, site=site_of(forward)) as cab:
        first = saved(cab, mapping)
        saved(cab, point)
        cab.survey(-3 * forward)
        cab.bore(10)
        saved(cab, point)
        saved(cab, mapping, text="wet", replaces=first)
        strip = cab.get("strip")
    assert places(strip["notes"]) == [(50, 59), (58, 58), (61, 61)]
    assert places(strip["mapped"]) == [(50, 59)]
    assert [found["bored_m"] for found in strip["corrections"]] == [60]


def test_a_note_at_a_chainage_that_a_survey_skipped_is_drawn_at_the_correction(cab):
    cab.survey(4)
    cab.bore(5)
    saved(cab, {"kind": "blocky_ground", "from_m": 12062})
    assert places(cab.get("strip")["notes"]) == [(60, 60)]


def test_a_removal_can_be_undone(cab):
    first = saved(cab, MAPPING, text="wet")
    (before,) = cab.get("notes")["notes"]
    cab.bore(48)
    saved(cab, {"kind": "withdrawn", "replaces": first})
    (removed,) = cab.get("notes")["removed"]
    saved(cab, MAPPING, text=removed["text"], replaces=removed["id"])
    listed = cab.get("notes")
    assert listed["removed"] == []
    same = ("time_s", "text", "from_bored_m", "to_bored_m")
    assert [listed["notes"][0][name] for name in same] == [before[name] for name in same]


def test_the_second_of_two_corrections_is_told_the_cause(cab):
    first = saved(cab, MAPPING)
    saved(cab, MAPPING, rock_class="V", replaces=first)
    response = cab.request("/api/notes", MAPPING | {"replaces": first})
    assert (response.status, response.json["code"]) == (409, "superseded")
    assert [note["rock_class"] for note in cab.get("notes")["notes"]] == ["V"]


def test_a_site_maps_in_its_own_classes(tmp_path):
    with Cab(tmp_path, site=site_of(rock=Rock(classes=("A", "B", "C"), weak_from="C"))) as cab:
        cab.set(model_classes=())
        saved(cab, MAPPING, rock_class="B")
        assert "A, B, C" in cab.request("/api/notes", MAPPING).json["text"]
