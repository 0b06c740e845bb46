import csv
import hashlib
import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import trainer
from benchmarks.accuracy import field
from tests.support.drives import invent
from trainer.cli import commands

INVENTED = invent(1, metres=400, run_m=30)


def run(folder, *words):
    words = [*map(str, words), "--site", str(folder), str(folder / "log.csv")]
    return CliRunner().invoke(commands, words, catch_exceptions=False)


def run_train(folder, out, *more):
    return run(folder, "train", "--key", folder / "site.key", "--out", out, *more)


def run_predict(folder, out, *more):
    result = run(folder, "predict", folder / "out/model.tbmmodel", "--out", out, *more)
    assert result.exit_code == 0, result.output
    with out.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    INVENTED.write(folder, INVENTED.samples(36))
    CliRunner().invoke(commands, ["keygen", "--out", str(folder)])
    result = run_train(folder, folder / "out", "--rock", folder / "rock.csv")
    assert result.exit_code == 0, result.output
    assert "Strength (UCS): Use" in result.output
    return folder


def test_train_writes_the_three_files_and_scores_beside_baselines(folder):
    out = folder / "out"
    assert {path.name for path in out.iterdir()} == {"model.tbmmodel", "report.html", "scores.json"}
    scores = json.loads((out / "scores.json").read_bytes())
    digest = hashlib.sha256((out / "model.tbmmodel").read_bytes()).hexdigest()
    assert scores["bundle_sha256"] == digest
    rows = scores["targets"]["ucs_mpa"]["methods"]
    baselines = {row["name"] for row in rows if row["role"] == "baseline"}
    assert baselines == {"median", "last-sample", "fpi"}


def test_predict_gives_the_class_from_machine_data(folder, tmp_path):
    alone = run_predict(folder, tmp_path / "a.csv")
    assert {row["used_mapping"] for row in alone} == {"0"}
    assert np.mean([row["rock_class"] for row in alone] == INVENTED.classes) > 0.55


def test_predict_uses_only_the_mapping_that_lies_the_lag_behind(tmp_path):
    INVENTED.write(tmp_path, INVENTED.samples(2))
    site, rock, tables = tmp_path / "site.toml", tmp_path / "map.csv", []
    site.write_text(site.read_text().replace("[log]", "diameter_m = 7.9\ncutters = 56\n[log]"))
    for name in ("II", "V"):
        rock.write_text(f"from,to,rock_class\n1000,1200,III\n1200,1400,{name}\n")
        tables.append(trainer.predict("starter", tmp_path / "log.csv", site=site, rock=rock).rows())
    assert tables[0][:230] == tables[1][:230]
    assert tables[0][230] != tables[1][230]


def test_a_failed_train_leaves_the_earlier_folder_whole(folder, tmp_path, monkeypatch):
    def fill_the_disk(results, path):
        raise OSError(28, "No space left on device", str(path))

    out = shutil.copytree(folder / "out", tmp_path / "out")
    earlier = {path.name: path.read_bytes() for path in out.iterdir()}
    monkeypatch.setattr("trainer.library.train.write_report", fill_the_disk)
    result = run_train(folder, out)
    assert result.exit_code == 1
    assert "No space left" in result.output
    assert {path.name: path.read_bytes() for path in out.iterdir()} == earlier


@pytest.mark.parametrize(
    ("words", "said"),
    [(["--percentiles", 75, 25], "below"), (["--method", "x"], "ridge"), (["--current", "x"], "x")],
)
def test_bad_options_are_refused_and_write_nothing(folder, tmp_path, words, said):
    result = run_train(folder, tmp_path / "out", *words)
    assert result.exit_code and said in result.stderr
    assert not (tmp_path / "out").exists()


def test_the_first_stretch_of_the_field_drive_already_gives_a_class(field_data):
    site = field_data / "yinsong-cycles"
    with field.office(site, site / "cycles.csv") as desk:
        target = desk.train(range(460), site / "rock-log.xlsx")["targets"]["rock_class"]
    assert (target["use"], target["method"]) == (True, "starter")
