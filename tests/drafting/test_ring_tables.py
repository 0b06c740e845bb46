"""Ring tables with a column that changes what their rows mean."""

import pytest

from edge_runtime.common.errors import UserError
from tests.support.logs import read, write, write_site
from trainer.drafting.excerpt import read_excerpt
from trainer.drafting.names import CLEAR, role_weight

CHANNELS = "name,role,unit\nRing,ring,\nF,thrust,kN\nT,torque,kNm\nN,rpm,rpm\nV,speed,mm/min\n"
TOML = '[log]\nrows = "windows"\nrow_length_m = 1.5\n'


@pytest.mark.parametrize(
    ("kinds", "in_turn"), [(("rising", "steady"), True), (("L", "R"), True), (("1", "2"), False)]
)
def test_rows_of_two_kinds_are_not_averaged(tmp_path, kinds, in_turn):
    rows = [(ring, kind) for kind in (0, 1) for ring in range(1, 21)]
    lines = (
        f"{ring},{kinds[kind]},{6000 * (1 + kind) + ring},{2000 + ring},6,{50 + ring}\n"
        for ring, kind in (sorted(rows) if in_turn else rows)
    )
    path = write(tmp_path / "rings.csv", "Ring,Of,F,T,N,V\n" + "".join(lines))
    with pytest.raises(UserError, match=f'"Of" has "{kinds[0]}" and "{kinds[1]}"'):
        read(write_site(tmp_path / "both", TOML, CHANNELS), path)
    site = write_site(tmp_path / "one", TOML + f'only = {{ Of = "{kinds[1]}" }}', CHANNELS)
    assert len(read(site, path).metres) == 20


@pytest.mark.parametrize("form", ["2024-03-01 {}:00", "45352.{}"])
def test_of_two_times_the_start_is_drafted(tmp_path, form):
    lines = (f"{form.format(n + 1)},{form.format(n)},9000,2000\n" for n in range(10, 20))
    path = write(tmp_path / "rings.csv", "End time,Start time,Thrust,Torque\n" + "".join(lines))
    assert read_excerpt([path], None).time_column == 1


@pytest.mark.parametrize("name", ["Daily advance (m)", "日进尺"])
def test_a_days_advance_is_its_length(name):
    assert role_weight("length", name) > CLEAR
