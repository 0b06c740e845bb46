import math
import re
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from edge_runtime.cli import main
from edge_runtime.site.config import load_site
from tests.support.frames import FrameServer, registers_reply
from tests.support.plc import CHANNELS, MockPlc, write_site

SHIPPED = Path(__file__).parents[2] / "firmware_config"
ROW = [0, 53207.421, 1200, 16400.5, 2895.25, math.nan, 53.1]


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.mark.parametrize("name", ["gripper", "double-shield", "epb"])
def test_shipped_sites_pass_the_check_and_stay_on_this_pc(name):
    result = run("check", "--site", SHIPPED / name)
    assert result.exit_code == 0, result.output
    site = load_site(SHIPPED / name)
    assert "//127.0.0.1:" in site.plc.url
    assert site.screen.listen.startswith("127.0.0.1:")
    assert site.panel.listen is None


def test_check_prints_the_plan_in_the_sites_own_addressing():
    output = run("check", "--site", SHIPPED / "double-shield").stdout
    assert re.search(r"holding 40001 to 40020 +20 registers, 10 channels, bridging 3", output)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"channels": CHANNELS.replace("kN,8,", "kN,,")}, "thrust has no address"),
        ({"channels": CHANNELS.replace("rpm,rpm,rpm", "rpm,,rpm")}, "role rpm"),
        ({"more": '[models]\ntrusted_keys = ["gone.pub"]'}, "gone.pub"),
        ({"pause_s": 2}, "poll_interval_s"),
        ({"timeout_s": 5, "max_registers": 4, "connect_pause_s": 1}, "watchdog"),
    ],
)
def test_check_refuses_what_the_service_could_not_run(tmp_path, files, cause):
    result = run("check", "--site", write_site(tmp_path, **files))
    assert result.exit_code == 1
    assert cause in result.stderr


def test_check_says_when_a_frozen_plc_could_not_be_noticed(tmp_path):
    path = write_site(tmp_path, CHANNELS.replace("s,0,uint32", "s,,"))
    assert "a frozen PLC cannot be noticed" in run("check", "--site", path).stdout


def test_probe_shows_each_value_with_its_state(tmp_path):
    path = write_site(tmp_path)
    with MockPlc(load_site(path), [ROW]) as plc:
        plc.refuse("stroke")
        output = run("probe", "--site", path).stdout
    assert re.search(r"holding 8 to 9 +float32 +16400.5 +kN +ok +thrust", output)
    assert re.search(r"REFUSED +stroke", output)
    assert re.search(r"NO VALUE +rpm", output)
    assert "2023-11-14 22:13:20 UTC" in output


def test_probe_finds_a_value_behind_a_wrong_address_and_byte_order(tmp_path):
    real = load_site(write_site(tmp_path / "real", byte_order="CDAB"))
    path = write_site(tmp_path / "guess", url=real.plc.url, addressing="one-based", channels=(
        "name,role,unit,address,type\n总推进力,thrust,kN,8,float32\n"
    ))  # fmt: skip
    with MockPlc(real, [ROW]):
        lines = run("probe", "thrust", "--site", path).stdout.splitlines()
    assert lines[1].split()[-4:] == ["ABCD", "CDAB", "BADC", "DCBA"]
    cells = {line.split()[0]: line.split()[-4:] for line in lines[2:]}
    assert list(cells) == ["6", "7", "8", "9", "10"]
    assert cells["8"][0].endswith("*")
    assert cells["9"][1] == "16400.5"


@pytest.mark.parametrize(
    ("channel", "cause"),
    [([], "Cannot connect"), (["thrust"], "Cannot connect"), (["thurst"], "mean thrust?")],
)
def test_probe_fails_with_the_cause(tmp_path, channel, cause):
    result = run("probe", *channel, "--site", write_site(tmp_path))
    assert result.exit_code == 1
    assert cause in result.stderr


def test_probe_marks_the_channel_that_cannot_be_right(tmp_path):
    path = write_site(tmp_path)
    with MockPlc(load_site(path), [[0, 53207.421, 1200, 16400.5, 2895.25, 1450, 53.1]]):
        output = run("probe", "--site", path).stdout
    assert re.findall(r"AT FAULT +(\w+)", output) == ["rpm"]
    assert re.search(r"FAULT: .*rpm.*channels.csv", output)


def test_probe_finds_the_address_that_a_device_ignores(tmp_path):
    with FrameServer() as server:
        server.answer = lambda *asked: None if asked[1] == 0 else registers_reply(*asked)
        channels = "name,address,type\na,0,uint16\nb,1,uint16\nc,2,uint16\n"
        path = write_site(tmp_path, channels, url=server.url, timeout_s=0.3)
        output = run("probe", "--site", path).stdout
    assert re.findall(r"(REFUSED|ok) +(\w)$", output, re.M) == [
        ("REFUSED", "a"),
        ("ok", "b"),
        ("ok", "c"),
    ]


def test_a_missing_library_is_a_message_with_the_install_command(tmp_path, monkeypatch):
    def lacking(name):
        raise ModuleNotFoundError(name="snap7")

    path = write_site(tmp_path, url="s7://127.0.0.1")
    monkeypatch.setattr("edge_runtime.sources.source.importlib", Mock(import_module=lacking))
    assert 'pip install "tbm-edge[s7]"' in run("check", "--site", path).stderr
