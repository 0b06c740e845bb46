from edge_runtime.boring.track import Span, Track
from edge_runtime.store.notes import Note, current_notes, mapped_ground, placed

# From chainage 100, with a survey of -3 m after 20 m.
TRACK = Track(1, [Span("recorded", 0, 20, 0, 25, 100), Span("recorded", 20, 40, 25, 999, 97)])


def test_notes_of_format_1_get_the_place_and_time_that_they_were_made_at():
    old = [
        Note("mapping", 105, 119, "II", id=1, time_s=10, bored_m=19.5),
        Note("mapping", 110, 112, "IV", id=2, time_s=20, bored_m=19.8),
        Note("cutters_changed", 118, 118, id=3, time_s=30, bored_m=21),
        Note("mapping", 105, 119, "II", "wet", replaces=1, id=4, time_s=900, bored_m=35),
    ]
    notes = current_notes(history := placed(old, TRACK))
    found = [(n.id, n.time_s, n.entered_s, n.from_bored_m, n.to_bored_m) for n in notes]
    assert found == [(4, 10, 900, 5, 19), (2, 20, 20, 10, 12), (3, 30, 30, 21, 21)]
    assert [note.rock_class for *_, note in mapped_ground(notes)] == ["II", "IV", "II"]
    assert placed(history, TRACK) == history


def test_a_note_made_before_any_chainage_is_placed_once_there_is_one():
    (early,) = placed([Note("mapping", 95, 102, "III", id=1)], Track(1, []))
    assert mapped_ground([early]) == []
    assert mapped_ground(placed([early], TRACK))[0][:2] == (-5, 2)
