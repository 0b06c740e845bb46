import numpy as np
import pytest
from click.testing import CliRunner

from trainer.cli import commands
from trainer.experiments import datasets, functional, grouping, regression, rings
from trainer.experiments.table import ResultTable, mean_and_spread

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def drive():
    return datasets.simulated(seed=1, length_m=300)


def means(table, column):
    return [float(row[table.columns.index(column)].split()[0]) for row in table.rows]


def run(*options):
    return CliRunner(env={"TBM_FIELD_DATA": None}).invoke(commands, ["experiments", *options])


def test_a_table_is_markdown():
    table = ResultTable("Title", "How.", ["Data", "R"], [["field", mean_and_spread([1, 2, 3])]])
    assert (
        table.markdown()
        == "### Title\n\nHow.\n\n| Data | R |\n| --- | --- |\n| field | 2.0 ± 1.0 |\n"
    )


def test_each_simulated_sample_is_paired_with_its_own_rock(drive):
    errors = np.log(drive.targets["ucs_mpa"] / drive.truth["ucs_mpa"])
    assert len(errors) == 30
    assert errors.std() == pytest.approx(0.2, abs=0.07)
    assert drive.every_channel.shape[1] == 273 > drive.screened.shape[1]


def test_both_scalings_and_both_clusterings_are_compared(drive):
    table = grouping.compare_groups({"simulated": [drive]})
    assert len({tuple(row[1:3]) for row in table.rows}) == 4
    assert means(table, "Agreement with k-means")[::2] == [1, 1]
    assert max(means(table, "UCS in range %")) < 75  # a middle half does not hold 90 %


def test_both_reductions_keep_neighbours_together(drive):
    table = grouping.compare_reductions({"simulated": [drive]})
    assert min(means(table, "Trustworthiness")) > 0.8
    assert all(50 < kept < 100 for kept in means(table, "Information kept %"))


def test_the_best_shuffled_fold_flatters_every_regressor(drive):
    strength = drive._replace(targets={"ucs_mpa": drive.targets["ucs_mpa"]})
    table = regression.compare_protocols({"simulated": [strength]})
    assert len(table.rows) == 3
    assert np.less(means(table, "10-fold, best fold"), means(table, "Forward")).all()


def test_pca_leaves_the_network_fewer_inputs(drive):
    strength = drive._replace(targets={"ucs_mpa": drive.targets["ucs_mpa"]})
    reduced, whole = means(regression.compare_inputs({"simulated": [strength]}), "Inputs")
    assert reduced < 30 < whole == drive.screened.shape[1]


def test_fcm_ann_separates_functions_that_fcm_cannot():
    table = functional.compare(repeats=4, designs=(functional.Design(50, 2, 3),))
    assert means(table, "FCM-ANN, threshold 0.7")[0] < 10 < 30 < means(table, "FCM")[0]
    assert means(table, "Rank-sum p")[0] < 0.05


def test_on_the_rings_the_published_score_is_earned_by_noise_too(field_data):
    table = rings.compare(*rings.read_rings(field_data), repeats=1)
    *_, noise_as_published, noise_honestly = means(table, "Shuffled R²")
    assert noise_as_published > 0.4 > 0.1 > noise_honestly
    assert np.argmin(means(table, "Forward RMSE")[:4]) == 3  # the last ring


def test_the_command_prints_only_the_part_asked_for():
    result = run("--quick", "--part", "tsne")
    assert result.exit_code == 0, result.output
    assert result.stdout.count("###") == 1
    assert "| simulated | t-SNE |" in result.stdout
    assert "No field data" in result.stdout


def test_missing_field_data_is_named_before_any_work(tmp_path):
    assert "Give --field-data" in run("--part", "rings").stderr
    assert "there is no yinsong-all-channels" in run("--field-data", str(tmp_path)).stderr
