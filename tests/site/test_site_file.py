import re
from pathlib import Path

import msgspec
import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.site.channels import Channel
from edge_runtime.site.config import load_site
from edge_runtime.site.endpoints import SerialLine, parse_listen, parse_plc_url
from edge_runtime.site.plc import Plc
from edge_runtime.site.sections import Machine

CLEAN = """\
# 吉林引松供水工程，四标段
[machine]
name = "永吉号掘进机"
diameter_m = 7.9

[plc]
addressing = "zero-based"
"""


def load(folder, text, encoding="utf-8"):
    (folder / "channels.csv").write_text("name,role,unit\na,,\n")
    (folder / "site.toml").write_bytes(text.encode(encoding))
    return load_site(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_notepad_may_save_it_any_way(tmp_path, encoding):
    site = load(tmp_path, CLEAN.replace("\n", "\r\n").replace("zero", "Zero"), encoding)
    assert (site.machine.name, site.plc.addressing) == ("永吉号掘进机", "zero-based")


@pytest.mark.parametrize(
    ("encoding", "read", "read_or_refused"),
    [
        ("cp1252", "Müller, Sørensen, María", "Söderström, Hélène, São, Größe, Åsa"),
        ("cp1250", "Šárka", "Łódź, Małgorzata, Győr"),
        ("cp1251", "Maria", "Мария, Ольга, Победа, ТПМК Анна, Светлана, Щит-1"),
        ("gbk", "云岭号, 麒麟号, TBM一号, Robbins 秦岭, 中铁188号", "龙岩"),
    ],
)
def test_a_machines_name_is_never_garbled(tmp_path, encoding, read, read_or_refused):
    for name in f"{read}, {read_or_refused}".split(", "):
        text = f'[machine]\nname = "{name}"\n'
        assert load(tmp_path, text).machine.name == name
        try:
            assert load(tmp_path, text, encoding).machine.name == name
        except UserError as error:
            assert name in read_or_refused and re.search("line 2: .*Save it as UTF-8", str(error))


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("diameter_m", "diamter_m", 4, "Did you mean diameter_m?"),
        ("[plc]", "[PLC]", 6, "Did you mean plc?"),
        ("diameter_m = 7.9", 'url = "x"', 4, "Move it under [plc]"),
        ("7.9", "7900", 4, "a number from 0.3 up to 25"),
        ("7.9", "nan", 4, "a number from 0.3"),
        ("7.9", "7,9", 4, "numbers as 7.9"),
        ('"zero-based"', "“zero-based”", 7, "plain quotes"),
        ('"zero-based"', '"zero"', 7, 'one of "4xxxx", "one-based", "zero-based"'),
        ('addressing = "zero-based"', "", 6, "plc.addressing is missing"),
        ("diameter_m = 7.9", r'channels = "C:\Users\x.csv"', 4, "Windows path"),
        ("diameter_m = 7.9", 'name = "again"', 4, "twice"),
        ("diameter_m = 7.9", 'time_zone = "Europe/Viena"', 4, '"Europe/Vienna"'),
        ("diameter_m = 7.9", 'time_zone = "UTC+8"', 4, '"Asia/Shanghai"'),
        ("diameter_m = 7.9", 'time_zone = "../x"', 4, "no such time zone"),
        ("[plc]", '[plc]\nurl = "127.0.0.1:502"', 7, "tcp://HOST:502"),
        ("[plc]", '[plc]\nurl = "tcp://127.0.0.010"', 7, "leading zeros"),
        ("[plc]", '[plc]\nurl = "tcp://localhost:70000"', 7, "port"),
        ("[plc]", '[plc]\nurl = "rtu:///dev/ttyS0?bauds=9600"', 7, "not a serial setting"),
        ("[plc]", '[plc]\nurl = "rtu://COM3"\ndevice_id = 0', 8, "broadcast"),
        ("[plc]", '[plc]\nurl = "s7://localhost?slot=40"', 7, "slot (0 to 31)"),
        ("[plc]", '[plc]\nurl = "slmp://localhost"', 7, "slmp://HOST:PORT"),
        ("[plc]", '[plc]\nurl = "file://logs"', 7, "file:///FOLDER"),
        ("[plc]", '[plc]\nurl = "opc.tcp://me:secret@localhost"', 7, "'opc.tcp://…@localhost'"),
        ("[plc]", '[plc]\nurl = "opc.tcp://me:12#34@localhost"', 7, "or a password"),
        ("[plc]", '[plc]\nurl = "opc.tcp://localhost?password=x"', 7, "?…': it holds a user"),
        ("[plc]", "[sources.vmt]\n[plc]", 6, "sources.vmt.addressing is missing"),
        ("[plc]", "[sources.vmt]\ntimeout = 1\n[plc]", 7, "Did you mean timeout_s?"),
        ("[plc]", '[sources]\nurl = "x"\n[plc]', 6, "Write [sources.NAME]"),
        ("[plc]", "[sources.vmt]", 6, "there is no [plc]"),
        ("[plc]", '[screen]\nlisten = "8080"\n[plc]', 7, "HOST:PORT"),
        ("[plc]", '[panel]\nlisten = "0.0.0.0:8080"\n[plc]', 7, "cab screen listens there"),
        ("[plc]", '[log]\nencoding = "chinese-1"\n[plc]', 7, "no such encoding"),
        ("[plc]", '[models]\ntrusted_keys = "a.pub"\n[plc]', 7, "in brackets"),
        ("[machine]", "format = 2\nnew = 1\n[machine]", 2, "newer release"),
    ],
)
def test_a_fault_names_its_line_and_remedy(tmp_path, old, new, line, words):
    with pytest.raises(UserError, match=rf"site\.toml, line {line}: .*{re.escape(words)}"):
        load(tmp_path, CLEAN.replace(old, new))


def test_absent_and_oversized_files_are_named(tmp_path):
    with pytest.raises(UserError, match=r"site\.toml: there is no such file.*--site"):
        load_site(tmp_path)
    with pytest.raises(UserError, match=r"tags\.csv: there is no such file.*machine\.channels"):
        load(tmp_path, '[machine]\nname = "a"\nchannels = "tags.csv"')
    with pytest.raises(UserError, match="larger than 4 MB"):
        load(tmp_path, CLEAN + "#" * 4_000_000)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("tcp://localhost", ("tcp", "localhost", 502, None)),
        ("TCP://[::1]:1502/", ("tcp", "::1", 1502, None)),
        ("rtu://COM3", ("rtu", "COM3", 0, SerialLine(19200, "N", 1))),
        (
            "rtu:///dev/serial/by-path/pci-0:1?baudrate=9600&parity=even&stop_bits=2",
            ("rtu", "/dev/serial/by-path/pci-0:1", 0, SerialLine(9600, "E", 2)),
        ),
    ],
)
def test_urls(url, expected):
    assert parse_plc_url(url)[:4] == expected


def test_listen_addresses():
    assert [parse_listen("[::1]:80"), parse_listen("localhost:0")] == [
        ("::1", 80),
        ("localhost", 0),
    ]


def test_the_field_sites_load_as_they_are(field_data):
    counts = {p.parent.name: len(load_site(p).channels) for p in field_data.glob("*/site.toml")}
    assert counts.items() >= {"yinsong-log": 197, "yinsong-cycles": 6, "epb-rings": 52}.items()


def test_every_key_and_column_is_documented(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text("utf-8")
    site = load(tmp_path, CLEAN)
    sections = [getattr(site, name) for name in site.__struct_fields__]
    structs = {Channel, Machine, Plc} | {type(s) for s in sections if isinstance(s, msgspec.Struct)}
    names = [field.encode_name for struct in structs for field in msgspec.structs.fields(struct)]
    assert [name for name in names if f"`{name}`" not in page] == []
