import pytest

from edge_runtime.common.errors import UserError
from edge_runtime.site.config import load_site
from tests.support.logs import read, said, write_site
from trainer.logs.logs import read_samples
from trainer.rock.reading import read_rock_files


def test_the_one_whole_metre(field_data):
    folder = field_data / "yinsong-log"
    metres = [m.stretch for m in read(load_site(folder), folder / "20171113.zip").metres]
    assert [(m.from_m, m.complete) for m in metres] == [
        (53208, False),
        (53207, True),
        (53206, False),
    ]
    assert metres[1].core == pytest.approx([16_400, 2895, 7.01, 53.1, 7.58], rel=0.02)


def test_the_loggers_own_export(field_data):
    site = load_site(field_data / "yinsong-log")
    ((time_s, values),) = read_samples([field_data / "yinsong-log/tab-export.txt"], site)
    assert (time_s - 1436284800).tolist() == [2, 3, 4, 5, 6, 7, 8]
    row = dict(zip([channel.name for channel in site.channels], values[0], strict=True))
    assert row["桩号"] == pytest.approx(71131.664, abs=1e-3)
    assert row["刀盘运行时间"] != row["刀盘运行时间.1"]


@pytest.mark.parametrize("core_only", [False, True])
def test_the_log_that_excel_saved(field_data, core_only):
    folder = field_data / "yinsong-log"
    with pytest.raises(UserError, match=r"(?s)lost their seconds.*no column"):
        read(load_site(folder), folder / "saved-by-excel.csv", core_only=core_only)


@pytest.mark.parametrize(
    ("name", "rows", "classes"),
    [("yinsong-cycles", 2875, 106), ("yinsong-all-channels", 1806, 1806), ("epb-rings", 453, 0)],
)
def test_whole_folders_of_windows(field_data, name, rows, classes):
    drive = read(load_site(field_data / name), field_data / name, labels=True)
    assert (len(drive.metres), len(drive.labels.labels.get("rock_class", []))) == (rows, classes)


def test_the_rock_log(field_data):
    folder = field_data / "yinsong-cycles"
    rock = read_rock_files([folder / "rock-log.xlsx"], load_site(folder))
    assert {label.value for label in rock.labels["rock_class"]} == {"II", "III", "IV", "V"}
    assert not rock.left_out


def test_the_gbk_ring_report(tmp_path, field_data):
    channels = (
        "name,role,unit\n记录日期,time,s\n千斤顶总推力,thrust,kN\n刀盘马达总扭距,torque,kNm\n"
        "刀盘回转速度,rpm,rpm\n推进速度,speed,mm/min\n能耗,,\n"
    )
    site = write_site(tmp_path, '[log]\nrows = "windows"\nrow_length_m = 1.2', channels)
    drive = read(site, field_data / "epb-rings/report-gbk.csv")
    assert drive.metres[0].stretch.start_s == 1413108126  # 2014-10-12 10:02:06
    assert drive.metres[0].stretch.core[0] == 2612
    assert '"能耗"' in said(drive)
