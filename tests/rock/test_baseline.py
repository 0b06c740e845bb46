import msgspec
import pytest
from nacl.signing import SigningKey

from edge_runtime.common.errors import UserError
from edge_runtime.site.baseline import Delivered, Expected, load_baseline
from edge_runtime.usb.baseline import sign_baseline, take_baseline
from tests.support.logs import write_site
from trainer.rock.reading import read_baseline

EXPECTED = [Expected(1000, 1200.5, "III"), Expected(1200.5, 1250, "V"), Expected(1250, 1400, "III")]
KEY = SigningKey(bytes(32))
SAVED = {
    "clean": "from,to,rock_class\n1000,1200.5,III\n1200.5,1250,V\n1250,1400,III\n",
    "german": "Prognose\n\nVon;Bis;Gebirgsklasse\r\n1000;1200,5;3\r\n;;\r\n1200,5;1250;5\r\n"
    "1250;1300;3\r\n1300;1400;3\r\n",
    "chinese": "起始桩号,终止桩号,围岩等级\nK1+400,K1+250,Ⅲ\n"
    "K1+250,K1+200.5,Ⅳ~Ⅴ\nK1+200.5,K1+000,Ⅲ类\n",
    "ranges": "里程,围岩等级\nK1+000~K1+200.5,III\nK1+200.5～250,V\n1250 - 1400,III\n",
    "italian": "Pk da;Pk a;Classe\n1000;1200,5;III\n1200,5;1250;V\n1250;1400;III\n",
    "nested": "From (m)\tTo (m)\tRock class\n1200.5\t1250\tv\n1000\t1400\tii-iii\n",
}


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path)


def saved(site, text, encoding="utf-8"):
    path = site.resolve("baseline.csv")
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("kind", SAVED)
def test_the_machine_and_the_office_read_one_baseline(site, kind):
    path = saved(site, SAVED[kind], "gbk")
    assert load_baseline(site) == read_baseline(path, site) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("from,to,rock_class\n1000,1100,III\n1100,end,IV\n", "end"),
        ("from,to,rock_class\n1000,1100,III\n1100,1200,II\n1200,1300,shale\n", "shale"),
        ("from,to,rock_class\n1000,1100,III\n1050,1200,IV\n", "from 1050.0 to 1100.0"),
        ("from,to,class\n0,100,II\n0,100,V\n0,100,II\n", "from 0.0 to 100.0"),
        ("from,to,class,share\n0,100,II,70\n0,100,V,10\n", "add up to 100 %"),
        ('from,to,class\n0,100,"70% II, 10% V"\n', "70% II"),
        ("from,to,class,advance_m_day\n0,100,II,fast\n100,200,II,9\n", "fast"),
        ("from (km),to (km),rock_class\n1.0,1.1,III\n", " m"),
        ("chainage,rock_class\n1000,III\n", "from"),
    ],
)
def test_no_row_of_a_baseline_is_passed_over(site, text, cause):
    path = saved(site, text)
    for read in (lambda: load_baseline(site), lambda: read_baseline(path, site)):
        with pytest.raises(UserError, match=cause):
            read()


def test_only_a_signed_newer_baseline_for_this_machine_is_taken(site, tmp_path):
    def offer(key=KEY, **changes):
        baseline = msgspec.structs.replace(Delivered(site.machine.name, 10, EXPECTED), **changes)
        event = take_baseline(sign_baseline(baseline, key), site, tmp_path, [KEY.verify_key])
        return event and event.details.get("reason", event.code)

    assert load_baseline(site, tmp_path) == []
    saved(site, "from,to,rock_class\n0,10,II\n")
    assert offer(key=SigningKey(b"x" * 32)) == "untrusted"
    assert offer(machine="another") is None
    assert offer(stretches=[Expected(0, 1, "A")]) == "classes"
    assert take_baseline(b"{", site, tmp_path, []).details["reason"] == "damaged"
    assert load_baseline(site, tmp_path) == [Expected(0, 10, "II")]
    assert offer() == "baseline_installed"
    assert offer(made_s=5, stretches=[]) == "older"
    assert load_baseline(site, tmp_path) == EXPECTED


def test_another_partys_table_need_not_share_the_sites_headings(tmp_path):
    named = 'from = "Anfang"\nto = "Ende"\nrock_class = "GK"\nlithology = "Art"'
    site = write_site(tmp_path, f"[rock]\n{named}")
    path = saved(site, SAVED["clean"])
    assert load_baseline(site) == read_baseline(path, site) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "from,to,share,class\n0,200,0.1,IV\n200,300,1,III\n0,200,0.9,II\n",
        "Von;Bis;Klasse;Anteil [%]\n0;200;2;60\n0;200;4;10\n0;200;2;30\n200;300;3;\n",
        'from,to,class\n0,200,"90 % II, 10 % IV"\n200,300,III (100%)\n',
        "from,to,class\n0,200,IV (10%) / II (90%)\n200,300,III\n",
        "桩号,围岩类别\nK0+000~K0+200,Ⅱ类占90%、Ⅳ类约占10%\nK0+200~K0+300,Ⅲ类\n",
    ],
)
def test_a_tenders_shares_are_no_contradiction(site, text):
    path = saved(site, text)
    expected = [Expected(0, 200, "IV", (("II", 0.9), ("IV", 0.1))), Expected(200, 300, "III")]
    assert load_baseline(site) == read_baseline(path, site) == expected


def test_the_tenders_rate_is_over_the_whole_stretch(site):
    rows = "0,100,II,50,30\n0,100,IV,50,10\n100,200,III,,20\n200,300,III,,18\n300,400,III,,\n"
    path = saved(site, f"from,to,class,share,Advance (m/day)\n{rows}")
    assert load_baseline(site) == read_baseline(path, site)
    assert [one.advance_m_day for one in load_baseline(site)] == [15, 20, 18, None]


@pytest.mark.parametrize(
    "text",
    [
        "From,To,Class II (%),Class III (%),Class IV (%)\n0,200,90,0,10\n200,300,,100,-\n",
        "Zone;von;bis;II;III;IV\nA;0;200;0,9;;0,1\nB;200;300;0;1;0\n",
        "from,to,class,share\n0,200,II,90%\n,,IV,10%\n200,300,III,100%\n",
    ],
)
def test_shares_as_a_spreadsheet_lays_them_out(site, text):
    expected = [Expected(0, 200, "IV", (("II", 0.9), ("IV", 0.1))), Expected(200, 300, "III")]
    assert read_baseline(saved(site, text), site) == expected
    with pytest.raises(UserError, match="add up to 100 %"):
        read_baseline(saved(site, text.replace("9", "7")), site)
