import re

import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.site.channel_file import read_channels
from edge_runtime.site.channels import Channel
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import place_of, written_address

CLEAN = """\
name,role,unit,address,type,byte_order,scale,max,missing
总推进力,thrust,kN,0,int16,,2.5,25000,-999 -9999.5
主液压油箱温度,,,1,float32,CDAB,0.001,,
刀盘转速,rpm,rpm,,,,,,
"""
CHANNELS = (
    Channel(
        "总推进力", "thrust", "kN", 0, type="int16", scale=2.5, max=25000, missing=(-999, -9999.5)
    ),
    Channel("主液压油箱温度", address=1, type="float32", byte_order="CDAB", scale=0.001),
    Channel("刀盘转速", "rpm", "rpm"),
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER = "name,role,unit,address,table,type,bit,scale,min,max,missing\n"


def read(folder, text, encoding="utf-8", addressing="zero-based"):
    (folder / "channels.csv").write_bytes(text.encode(encoding))
    return read_channels(folder / "channels.csv", {"": Plc(addressing)})


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r"), "gbk"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (SEMICOLONS, "utf-8"),
        (SEMICOLONS.replace(";", "\t"), "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "utf-8"),
        ("Tag list, by name\n\n" + CLEAN.replace("\n", "\n,,,\n\n# a remark\n"), "utf-8"),
        (CLEAN.replace("\n", ",,\n").replace(",", " , "), "utf-8"),
        (CLEAN.replace("name,role", "Name,ROLE").replace("byte_order", "Byte order"), "utf-8"),
        (CLEAN.replace("thrust", "Thrust").replace("float32,CDAB", "REAL,cdab"), "utf-8"),
        (CLEAN.replace("\n", ',"a, b\nc"\n').replace('"a, b\nc"', "Description", 1), "utf-8"),
        (CLEAN.replace("-999 -9999.5", '"-999,-9999.5"').replace("25000", '"25,000.0"'), "utf-8"),
        (CLEAN.replace("-999 ", "−999|").replace(",1,", ",0x1,"), "utf-8"),
    ],
)
def test_any_way_of_saving_gives_the_same_channels(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == CHANNELS


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a,thurst,kN", "Did you mean thrust?"),
        ("a,thrust,bar", "use one of: kN"),
        ("a,thrust", "has no unit"),
        (",thrust,kN", "the name is empty"),
        ("Oil temp\noiltemp", "same name as Oil temp on line 2"),
        ("a,rpm,rpm\nb,rpm,rpm", "has the role rpm, as does a on line 2"),
        ("a,,,0,,float32\nb,,,1,,int16", "b overlaps a on line 2"),
        ("a,,,0,,,3\nb,,,0,,bit,3", "same bit"),
        ("a,,,0", "no type"),
        ("a,,,0,,bit", "bit column"),
        ("a,,,0,,int16,16", "no bit 16"),
        ("a,,,0,,float32,1", "no bit 1"),
        ("a,,,0,coil,int16", "single bits"),
        ("a,rpm,rpm,0,coil", "cannot be rpm"),
        ("a,,,65535,,float32", "past the last"),
        ("a,,,12.3,,bit", "whole number"),
        ("a,time,s,0,,float32", "time since 1970"),
        ("a,time,ms,0,,uint32", "time since 1970"),
        ("a,,,0,,int16,,0", "scale"),
        ("a,,,,,,,,5,1", "not below its max"),
        ("a,,,,,,,,nan", "plain number"),
        ('a,,,,,,,,,"25,000"', "Write 25.000 or 25000"),
        ("a,,,,,,,,,,-10998", "spreadsheet"),
        ("a,,,,,,,0,1,0,100,-999", "under no heading"),
        ("a;thrust;kN", "not separated by ','"),
        ('"a,thrust,kN', "quotes"),
    ],
)
def test_a_fault_names_its_line_and_remedy(tmp_path, rows, words):
    line = 2 + rows.count("\n")
    with pytest.raises(UserError, match=rf"channels\.csv, line {line}: .*{re.escape(words)}"):
        read(tmp_path, HEADER + rows + "\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "line 1: there is no header"),
        ("name,role\n", "line 1: no channel follows"),
        (
            "Title\nname,role,adress\n",
            "line 2: 'adress' is not a known column. Did you mean address",
        ),
        ("name,unit,Unit\n", "unit is there twice"),
        ("name;scale;max\na;0,5;25.000\n", "line 2: max is 25.000, which could be"),
        ("name,role\n" + "".join(f"c{n},\n" for n in range(5001)), "more than 5,000 channels"),
    ],
    ids=range(6),
)
def test_a_fault_of_the_whole_file(tmp_path, text, words):
    with pytest.raises(UserError, match=words):
        read(tmp_path, text)


def test_several_faults_are_told_at_once_by_the_lines_of_the_file(tmp_path):
    with pytest.raises(UserError) as raised:
        read(tmp_path, 'Title\n\nname,role,comment\na,x,"two\nlines"\n\nb,y\n')
    assert re.findall(r"line (\d+)", str(raised.value)) == ["4", "7"]


@pytest.mark.parametrize(
    ("addressing", "address", "table", "place"),
    [
        ("zero-based", 40001, None, ("holding", 40001)),
        ("one-based", 1, "input", ("input", 0)),
        ("4xxxx", 40001, None, ("holding", 0)),
        ("4xxxx", 465536, None, ("holding", 65535)),
        ("4xxxx", 30010, "input", ("input", 9)),
        ("4xxxx", 10001, None, ("discrete", 0)),
        ("4xxxx", 17, None, ("coil", 16)),
    ],
)
def test_addresses_to_the_wire_and_back(addressing, address, table, place):
    assert place_of(Channel("a", address=address, table=table), addressing)[:2] == place
    assert written_address(*place, addressing) == address


@pytest.mark.parametrize(
    ("addressing", "cells", "words"),
    [
        ("one-based", "0,", "zero-based"),
        ("4xxxx", "40000,", "start at 40001"),
        ("4xxxx", "50001,", "not a 4xxxx address"),
        ("4xxxx", "30001,holding", "lies in the input table"),
        ("4xxxx", "100,", "coil table"),
    ],
)
def test_an_address_must_suit_the_addressing(tmp_path, addressing, cells, words):
    with pytest.raises(UserError, match=words):
        read(tmp_path, f"{HEADER}a,,,{cells},int16\n", addressing=addressing)
