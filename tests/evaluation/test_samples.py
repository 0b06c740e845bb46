from msgspec.structs import replace

from edge_runtime.boring.builder import MetreBuilder
from tests.support.drives import COLUMN, SITE, invent
from trainer.evaluation.samples import match, offered_channels
from trainer.logs.drive import Drive
from trainer.rock.labels import Label
from trainer.simulator.drive import SimulatedDrive


def test_intervals_take_each_metre_and_points_the_nearest_that_cut_rock():
    invented = invent(metres=20)
    invented.values[12, COLUMN["speed"]] = 0
    ends = [(1002, 1005), (1007.9, 1007.9), (1009.6, 1009.8), (1012.5, 1012.5), (1030, 1030)]
    labels = [Label(*one, 50.0, str(one)) for one in ends]
    pairs, unmatched = match(labels, invented.drive(), SITE)
    assert [metre.stretch.chainage_m - 1000 for metre, _ in pairs] == [2.5, 3.5, 4.5, 7.5, 9.5]
    assert unmatched == labels[3:]


def test_a_sample_takes_the_half_metre_either_side_of_it():
    simulated = SimulatedDrive(length_m=6, interval_s=5)
    builder, drive = MetreBuilder(simulated.site), Drive()
    for batch in simulated.batches():
        output = builder.feed(*batch)
        drive.metres += output.metres
        drive.slices += output.slices
    [(metre, _)], _ = match([Label(12_003.25, 12_003.25, 80.0, "")], drive, simulated.site)
    assert (metre.stretch.from_m, metre.stretch.to_m) == (12_002.75, 12_003.75)


def test_a_label_that_is_listed_as_a_channel_is_no_input():
    site = replace(SITE, rock=replace(SITE.rock, jf_per_m="Vibration"))
    assert set(offered_channels(SITE)) - set(offered_channels(site)) == {"channel:vibration"}


def test_a_note_labels_only_the_ground_where_it_was_made_though_a_survey_repeats_its_chainage():
    metres = invent(metres=28).drive().metres
    for row in range(20, 28):
        stretch = metres[row].stretch
        back = replace(stretch, from_m=stretch.from_m - 3, to_m=stretch.to_m - 3)
        metres[row] = replace(metres[row], stretch=back)
    noted = Label(1010, 1019, "II", "", source="cab", bored_m=(10, 19))
    pairs, _ = match([noted], Drive(metres), SITE)
    assert [metre.stretch.bored_m for metre, _ in pairs] == list(range(11, 20))
