import re
import subprocess

import pytest
from msgspec.structs import replace

from tests.support.browser import chromium
from tests.support.results import NUMBER_SCORE, invented_results, strip_row
from trainer.evaluation.results import Comparison, Dropped, TargetResult
from trainer.reports import wording
from trainer.reports.training.render import report_html, write_report


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    page = browser.new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "report.html"

    def open_report(results):
        write_report(results, path)
        page.goto(path.as_uri())
        assert requests == [path.as_uri()]  # it needs no other file
        return page

    yield open_report
    page.close()


def test_it_opens_with_the_verdicts_and_holds_every_figure(show):
    results = invented_results()
    results.targets["rock_class"] = replace(results.targets["rock_class"], weak_classes=["IV", "V"])
    page = show(results)
    assert page.locator("h2").all_inner_texts()[0] == "Verdict"
    verdict = page.locator(".verdicts tbody tr").first.locator("> *").all_inner_texts()
    assert verdict == ["Strength (UCS)", "Use", "Expect an error of 17\N{NO-BREAK SPACE}%."]
    cells = page.locator(".headline").first.locator("td").all_text_contents()
    assert [" ".join(cell.split()) for cell in cells] == [
        "48",
        "17.3 %",
        "14.0",
        "19.5",
        "0.71",
        "81 %",
    ]
    assert sum(map(int, page.locator(".confusion .unsafe").all_inner_texts())) == 5
    text = " ".join(page.inner_text("body").split())
    for expected in ("missed 25 %", "61.0 to 88.5", "rock.csv row 7", "Clock-like", "44.4 %"):
        assert expected in text
    drawn = page.locator("svg text").all_text_contents()
    assert {"Estimates against samples", "PCA spectrum", "Silhouette by k", "52,900"} <= set(drawn)


def test_a_model_worse_than_the_one_in_the_cab_says_so_first(show):
    results = invented_results(current_serial=123)
    worse = Comparison("worse", "It errs more.", NUMBER_SCORE, NUMBER_SCORE)
    results.targets["ucs_mpa"] = replace(results.targets["ucs_mpa"], comparison=worse)
    page = show(results)
    assert "did better at: Strength (UCS)" in page.inner_text(".notice")
    assert "Worse than the cab's model. It errs more." in page.inner_text(".verdicts")


def test_withheld_targets_are_never_marked_for_use(show):
    results = invented_results()
    page = show(
        replace(results, targets={n: replace(t, use=False) for n, t in results.targets.items()})
    )
    assert page.locator(".verdicts .stamp").all_inner_texts() == ["Do not use"] * 2
    assert "gives no strength" in page.inner_text(".notice")
    assert page.locator(".tag").count() == 0


@pytest.mark.parametrize("strip", [[], [strip_row(1.0, None, tpi=None, numbers={})]])
def test_a_drive_with_no_labels_chainage_or_groups_has_a_report(strip):
    unlabelled = TargetResult(name="ucs_mpa", kind="number", use=False, verdict="No samples.")
    html = report_html(
        invented_results(
            targets={"ucs_mpa": unlabelled}, grouping=None, strip=strip, from_m=None, to_m=None
        )
    )
    assert "No rock samples were matched" in html
    assert not re.search(r"\b(None|nan)\b|The tests</h2>|Groups of ground|Appendix", html)


def test_users_text_stays_text_in_the_page_and_in_charts(show):
    name = '石英 <b id="x">$a^$ & 1.23456</b> {{ 1 }}'
    dropped = [Dropped(name, "constant", name)]
    page = show(
        invented_results(
            target=name, machine=name, findings=[name], data_files=[name], dropped_channels=dropped
        )
    )
    assert page.locator("#x").count() == 0
    assert page.title().endswith(name)
    assert name in page.locator("svg text").all_text_contents()
    fonts = page.locator("svg text").first.evaluate("e => getComputedStyle(e).fontFamily")
    assert "Microsoft YaHei" in fonts


def test_the_page_stays_small_on_a_long_drive():
    html = report_html(invented_results(20_000))
    assert len(html) < 1_000_000
    assert "The last 300 m" in html


def test_the_same_results_give_the_same_file():
    assert report_html(invented_results(30)) == report_html(invented_results(30))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (12345.6, "12,346"),
        (14.04, "14.0"),
        (0.01234, "0.0123"),
        (-2, "−2.00"),
        (0, "0"),
        (None, "–"),
    ],
)
def test_amounts_keep_three_figures(value, text):
    assert wording.amount(value) == text


def printed(page, folder):
    page.pdf(path=folder / "r.pdf", prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", folder / "r.pdf", "-"], text=True)
    return [" ".join(one.split()) for one in text.split("\f")]


def test_page_one_says_what_became_of_the_rock_data_and_names_no_method(show, tmp_path):
    results = invented_results(
        machine="引松三号",
        rock_files=["cores.xlsx"],
        conversions=["UCS was worked out from 40 point-load tests."],
        unused_columns=["Weather"],
        disagreements=[f"From {n}, III stands over IV." for n in range(30)],
        findings=[f"Finding {n}." for n in range(30)],
        warning_count=10,
        weak_ground_line=0.3,
    )
    pages = printed(show(results), tmp_path)
    for expected in (
        "引松三号", "Expect an error", "cores.xlsx", "in part: 1.", "point-load", "Weather",
        "From 0, III stands", "Finding 0.", "weak_ground_line = 0.3", "2023-11-14 22:13",
        "Signature",
    ):  # fmt: skip
        assert expected in pages[0]
    body, appendix = " ".join(pages).split("Appendix", 1)
    assert "From 29," in body and "Finding 29." in body
    for word in ("ridge", "PCA", "Silhouette", "Brier"):
        assert word in appendix and word not in body


@pytest.mark.parametrize("count", [4, 12])
def test_the_signature_stays_on_page_one_after_a_retrain(show, tmp_path, count):
    results = invented_results(30, current_signed="2023-11-07 20:00", weak_ground_line=0.3)
    worse = Comparison("worse", "Some words. " * 8)
    wordy = replace(results.targets["ucs_mpa"], verdict="Some words. " * 30, comparison=worse)
    targets = {f"own{n}": replace(wordy, name=f"own{n}", score=None) for n in range(count)}
    assert "Signature" in printed(show(replace(results, targets=targets)), tmp_path)[0]


def test_a_sites_own_weak_classes_frame_the_dangerous_cells(show):
    results = invented_results()
    own = replace(results.targets["rock_class"], classes=[*"ABCD"], weak_classes=["D"])
    page = show(replace(results, targets={"rock_class": own}))
    assert page.locator(".confusion .unsafe").all_inner_texts() == ["0", "0", "3"]
    assert "The chance of weak rock" in page.locator("svg text").all_text_contents()
