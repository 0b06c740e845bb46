import pytest
from click.testing import CliRunner

from edge_runtime.site.config import load_site
from edge_runtime.site.units import UNIT_FACTORS
from tests.support.logs import as_text, log_rows, write
from trainer.cli import commands

ROLES = ["time", "chainage", "stroke", "thrust", "torque", "rpm", "speed", "penetration", ""]
ENGLISH = "Time,Station,Stroke,Thrust,Torque,Cutterhead speed,Advance rate,Penetration,Oil"
CHINESE = "时间,桩号,推进位移,总推力,刀盘扭矩,刀盘转速,推进速度,贯入度,油温"
GERMAN = (
    "Zeit,Station,Hub,Vorschubkraft,Drehmoment,Drehzahl,Vortriebsgeschwindigkeit,Penetration,Öl"
)


def init(tmp_path, log):
    result = CliRunner().invoke(commands, ["init", str(log), "--out", str(tmp_path / "site")])
    assert result.exit_code == 0, result.output
    return load_site(tmp_path / "site"), result.output


def drafted(tmp_path, rows, names):
    return init(tmp_path, write(tmp_path / "log.csv", as_text(rows, names.split(","))))


@pytest.mark.parametrize("names", [ENGLISH, CHINESE, GERMAN])
def test_roles_from_names(tmp_path, names):
    site, output = drafted(tmp_path, log_rows(forward=-1), names)
    assert [channel.role for channel in site.channels] == ROLES
    assert (site.machine.chainage_direction, site.log.rows) == ("decreasing", "samples")
    assert "Chainage follows speed" in output
    assert "gives 4 metres" in output


def test_units_from_physics(tmp_path, rows):
    scales = [1, 0.001, 0.001, 0.001, 1, 0.06, 1, 1]
    rows = [[row[0], *(v * k for v, k in zip(row[1:], scales, strict=True))] for row in rows]
    site, _ = drafted(tmp_path, rows, ENGLISH)
    assert [c.unit for c in site.channels[1:8]] == ["m", "m", "MN", "MNm", "rpm", "m/h", "mm/rev"]


def test_the_motors_speed_is_not_the_cutterheads(tmp_path, rows):
    rows = [[*row[:5], row[5] * 180, *row[6:], row[5]] for row in rows]
    site, output = drafted(tmp_path, rows, ENGLISH + ",N2")
    assert site.channels[site.column_of("rpm")].name == "N2"
    assert '"Cutterhead speed" runs at 1,260, which is a motor' in output


def test_markers_rock_and_formulas_in_the_draft(tmp_path, rows):
    rows = [[*row, 1.0, 80.0] for row in rows]
    rows[3][8], rows[4][8] = -999.0, -9999.0
    site, output = drafted(tmp_path, rows, ENGLISH + ",=cmd(),UCS")
    assert site.channels[8].missing == (-999, -9999)
    assert [channel.name for channel in site.channels[9:]] == ["'=cmd()"]
    assert "gives 4 metres" in output


def test_a_site_is_never_overwritten(tmp_path, rows):
    kept = write(tmp_path / "site.toml", "mine")
    log = write(tmp_path / "log.csv", as_text(rows))
    result = CliRunner().invoke(commands, ["init", str(log), "--out", str(tmp_path)])
    assert (result.exit_code, kept.read_text()) == (1, "mine")


@pytest.mark.parametrize(
    "log",
    [
        "yinsong-log/20171113.zip",
        "yinsong-cycles/cycles.csv",
        "yinsong-all-channels/cycles.csv",
        "epb-rings/rings.csv",
        "yinchuo-cycles/cycles.csv",
    ],
)
def test_field_logs_get_the_roles_of_their_own_site_files(tmp_path, field_data, log):
    def facts(site):
        roles = {c.role: (c.name, c.unit) for c in site.channels if c.role in UNIT_FACTORS}
        return roles, site.machine.chainage_direction, site.log.rows

    assert facts(init(tmp_path, field_data / log)[0]) == facts(load_site((field_data / log).parent))
