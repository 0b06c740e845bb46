import pytest

from tests.support.logs import as_text, figures, log_rows, read, write, write_site


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path / "site")


@pytest.fixture
def rows():
    return log_rows()


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The figures of `rows`, saved plainly."""
    folder = tmp_path_factory.mktemp("clean")
    drive = read(write_site(folder), write(folder / "log.csv", as_text(log_rows())))
    assert [m.stretch.from_m for m in drive.metres if m.stretch.complete][:2] == [1201, 1202]
    assert drive.metres[1].stretch.core[0] == pytest.approx(15_000, rel=0.01)
    return figures(drive)
