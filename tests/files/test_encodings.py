"""Files with so little text beyond ASCII that their encoding is hard to tell."""

import pytest

from edge_runtime.common.errors import UserError
from tests.support.logs import CHANNELS, HEADER, as_text, figures, read, said, write, write_site
from trainer.rock.reading import read_rock_files


def classes(folder, text, encoding, toml=""):
    log = read_rock_files([write(folder / "rock.csv", text, encoding)], write_site(folder, toml))
    return {label.value for label in log.labels["rock_class"]}


@pytest.mark.parametrize("count", [1, 3, 3000])
@pytest.mark.parametrize(
    ("cell", "encoding", "expected"),
    [
        *(("Ⅲ", encoding, "III") for encoding in ("gbk", "utf-8", "utf-8-sig", "utf-16")),
        ("Ⅳ", "gbk", "IV"),
        ("Ⅲb", "gbk", "III"),
        ("Ⅳ偏好", "gbk", "IV"),
        ("花岗岩", "gbk", "花岗岩"),
        ("Störzone", "cp1252", "Störzone"),
        ("dip 45°", "cp1252", "dip 45°"),
    ],
)
def test_a_class_is_the_only_text_beyond_ascii(tmp_path, cell, encoding, expected, count):
    plain = "".join(f"{n},II\n" for n in range(count))
    text = f"chainage,rock_class\n{plain}" + "".join(f"{n}.5,{cell}\n" for n in range(count))
    own = f'[rock]\nclasses = ["II", "{expected}"]\nweak_from = "{expected}"'
    assert classes(tmp_path, text, encoding, own) == {"II", expected}


def test_rare_characters_further_down_a_rock_sheet(tmp_path):
    text = "桩号,围岩等级,备注\n1,Ⅲ,\n2,Ⅲ,\n3,Ⅳ,\n4,Ⅳ,王堃\n"
    assert classes(tmp_path, text, "gbk") == {"III", "IV"}


def test_a_garbled_class_is_refused_until_the_encoding_is_named(tmp_path):
    text = "chainage,rock_class\n1,Гранит\n2,Сланцевый\n"
    with pytest.raises(UserError, match=r"row 2.*garbled.*log\.encoding"):
        classes(tmp_path, text, "cp1251")
    for encoding in ("cp1251", "utf-8"):
        found = classes(tmp_path, text, encoding, '[log]\nencoding = "cp1251"')
        assert found == {"Гранит", "Сланцевый"}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "gbk") for name in ("油温", "扭矩", "土压", "oil ℃", "総推力")),
        *((name, "cp1252") for name in ("oil °", "Größe", "m³", "ö")),
        ("Síła", "cp1250"),
    ],
)
def test_one_column_name_is_the_only_text_beyond_ascii(tmp_path, rows, clean, name, encoding):
    site = write_site(tmp_path, channels=CHANNELS.replace("oil", name))
    path = write(tmp_path / "log.csv", as_text(rows, [*HEADER[:-1], name]), encoding)
    assert figures(read(site, path)) == clean


def test_a_column_lost_to_another_encoding_names_the_setting(tmp_path, rows):
    site = write_site(tmp_path, channels=CHANNELS.replace("oil", "油温"))
    path = write(tmp_path / "log.csv", as_text(rows, [*HEADER[:-1], "油温"]), "euc_jp")
    assert "log.encoding" in said(read(site, path))


@pytest.mark.parametrize(
    ("cell", "unit", "encoding", "expected"),
    [
        *(("Ⅳ", "kN·m", code, "IV") for code in ("utf-8", "utf-16", "utf-16-le", "utf-16-be")),
        ("Ⅳ", "kNm", "gbk", "IV"),
        ("Ⅲ偏好", "kN·m", "gbk", "III"),
        ("Störzone", "kN·m", "cp1252", "Störzone"),
    ],
)
def test_a_class_in_a_log_with_english_names(tmp_path, rows, cell, unit, encoding, expected):
    header = [*HEADER[:4], f"torque [{unit}]", *HEADER[5:], "rock_class"]
    path = write(tmp_path / "log.csv", as_text([[*row, cell] for row in rows], header), encoding)
    labels = read(write_site(tmp_path), path, labels=True).labels.labels
    assert {label.value for label in labels["rock_class"]} == {expected}
