"""Every state and view in a real browser, at every size, in both themes and languages."""

from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from edge_runtime.boring.records import Phase
from edge_runtime.common.events import Event
from edge_runtime.models.estimate import Interval
from edge_runtime.store.notes import Note
from edge_runtime.usb import messages
from tests.support.browser import boxes
from tests.support.cab import SCENES, Cab, estimate_of, fault, metre_of, read_panel, site_of

AUDIT = Path(__file__).with_name("audit.js").read_text(encoding="utf-8")
SIZES = [(1024, 768), (1280, 800), (1920, 1080)]
QUICK_TIMERS = """{
    const later = setTimeout;
    window.setTimeout = (action, ms) => later(action, ms <= 2000 ? %d : ms);
}"""
# A busy browser takes up a new size some frames after it says that it has.
DRAWN_AT = """async (width) => {
    await new Promise(requestAnimationFrame);
    const strip = document.querySelector(".plot .strip");
    const [plot, drawn] = [strip?.parentElement, strip?.viewBox.baseVal];
    const fits = drawn?.width === plot?.clientWidth && drawn?.height === plot?.clientHeight;
    return innerWidth === width && fits;
}"""

# The headline, what else must be said, and the UCS shown.
TOLD = {
    "live": ("Ground unchanged", "close to that of the 5 m before", "95–148"),
    "harder": ("Getting harder", "40 % above", "133–207"),
    "softer": ("Getting softer", "30 % below", "66–104"),
    "stopped": ("Stopped", "regripping", "95–148"),
    "stalled": ("No advance", "a failed start or a jam", "95–148"),
    "waiting": ("Starting to bore", "No current values", "—"),
    "weak": ("Weak ground", "far more easily", "38–59"),
    "high_friction": ("High friction", "Strength is withheld", "Withheld"),
    "unfamiliar": ("Unfamiliar ground", "seen nothing like it", "Unfamiliar"),
    "withheld": ("Ground unchanged", "the machine data did not predict it", "Withheld"),
    "no_model": ("Ground unchanged", "No model", None),
    "starter": ("Ground unchanged", "Not trained on this machine", None),
    "starter_silent": ("Ground unchanged", "this machine's sizes", None),
    "jam": ("No advance", "the shield may be squeezed", "38–59"),
    "model_loading": ("Ground unchanged", "Loading the model", None),
    "model_failed": ("Ground unchanged", "Model failed", None),
    "connecting": ("Connecting", "first answer", "—"),
    "no_plc": ("No PLC", "Check its power and the cable", "—"),
    "frozen": ("PLC frozen", "it is in RUN", "—"),
    "channel_fault": ("Channel fault", '"rpm" reads wrong', "—"),
    "position_fault": ("Chainage in doubt", '"oil_temperature" reads wrong', "95–148"),
    "hung": ("Service stuck", "stopped reading the PLC", "—"),
    "everything": ("Weak ground", "Earlier records were damaged", None),
}


@pytest.fixture
def eventful(cab, page, unpaced):
    for flags in ({"weak": True}, {"familiar": False}, {"friction": True}, {"channel_fault": True}):
        cab.bore(2, **flags)
        cab.bore(2)
    cab.submit_note(Note("mapping", 12030, 12045, "V", "wet joints"))
    cab.submit_note(Note("cutters_changed", 12062, 12062))
    cab.tell(fault("disk_full"), cab.live().time_s)
    page.add_init_script(QUICK_TIMERS % 200)
    return cab


def enter(cab, page, scene):
    """Returns once the page shows it: each scene is given a chainage or a condition of its own."""
    cab.enter(scene)
    marker_m = 12076 + list(SCENES).index(scene) / 100
    cab.set(chainage_m=marker_m)
    now = cab.get("now")
    expect(page.locator("body")).to_have_attribute("data-standing", now["standing"])
    if now["chainage_m"]:
        expect(page.locator("#chainage")).to_contain_text(f"{marker_m % 1000:.2f}")


def audit_both_themes(page, sizes=SIZES):
    faults = set()
    for width, height in sizes:
        page.set_viewport_size({"width": width, "height": height})
        assert any(page.evaluate(DRAWN_AT, width) for _ in range(600)), "it was never redrawn"
        for theme in ("light", "dim"):
            page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
            faults |= {f"{width} {theme}: {found}" for found in page.evaluate(AUDIT)}
    return faults


def test_each_state_says_why_and_looks_different(eventful, page):
    page.goto(eventful.screen.url)
    looks = set()
    assert TOLD.keys() == SCENES.keys()
    for scene, (title, why, ucs) in TOLD.items():
        enter(eventful, page, scene)
        expect(page.locator("h1")).to_have_text(title)
        expect(page.locator(".overview")).to_contain_text(why)
        expect(page.locator("#now-ucs_mpa .figure")).to_have_text([ucs] if ucs else [])
        # By shape, because colour alone must not tell them apart.
        shapes = page.locator(".banner > .icon path, .notice .icon path")
        looks.add(tuple(shapes.evaluate_all("all => all.map(p => p.getAttribute('d'))")))
    assert len(looks) == len(TOLD)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_overview_is_legible_and_never_scrolls(eventful, page, language):
    page.goto(f"{eventful.screen.url}?language={language}")
    expect(page.locator(".strip .band").first).to_be_visible()
    for scene in SCENES:
        enter(eventful, page, scene)
        # The page grows with the screen, so the smallest is the tightest.
        sizes = SIZES if scene in ("live", "everything") else SIZES[:1]
        assert audit_both_themes(page, sizes) == set(), scene


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_other_views_are_legible_and_keep_the_warning_in_sight(eventful, page, language):
    eventful.enter("everything")
    page.goto(f"{eventful.screen.url}?language={language}")
    loaded = {
        "history": "#metre .facts",
        "notes": ".note button",
        "stops": ".causes button",
        "shift": ".sheet .strip",
        "diagnostics": "#events .event",
    }
    for view, sign in loaded.items():
        page.tap(f"nav [href='#{view}']")
        expect(page.locator(sign).first).to_be_visible()
        if view == "notes":
            page.locator(sign).last.tap()
        expect(page.locator("header .pill")).to_have_attribute("data-tone", "warning")
        assert audit_both_themes(page) == set(), view


def test_the_audit_finds_what_it_looks_for(cab, page):
    page.goto(cab.screen.url)
    expect(page.locator(".strip")).to_be_visible()
    page.evaluate("""() => {
        const spoilt = {minHeight: 0, height: "40px", color: "#aaa"};
        Object.assign(document.querySelector("#theme").style, spoilt);
        document.body.style.height = "110vh";
    }""")
    assert set(page.evaluate(AUDIT)) == {"contrast: Dim", "small target: Dim", "the page scrolls"}


def test_with_no_model_the_indices_and_the_warning_fill_the_overview(cab, page):
    cab.set(**SCENES["weak"] | SCENES["no_model"])
    page.goto(cab.screen.url)
    expect(page.locator("h1")).to_have_text("Weak ground")
    expect(page.locator(".measured .value")).to_have_text(["120", "13.4", "15.6", "0.32", "130"])
    expect(page.locator(".strip .measure")).to_have_count(5)
    expect(page.locator(".readout.estimated")).to_have_count(0)


def test_estimates_are_marked_and_set_apart_from_measurements(cab, page):
    page.goto(cab.screen.url)
    expect(page.locator(".tag")).to_contain_text("Provisional · advisory")
    expect(page.locator(".tag")).to_contain_text("just bored")
    expect(page.locator("#now-ucs_mpa .value")).to_have_css("font-style", "italic")
    expect(page.locator("#now-tpi .value")).to_have_css("font-style", "normal")
    cab.set(estimate=estimate_of(2.0), phase=Phase.IDLE, time_s=cab.live().time_s - 800)
    expect(page.locator(".tag")).to_contain_text("Held")
    expect(page.locator("#now-ucs_mpa .way")).to_have_attribute("aria-label", "rising")
    expect(page.locator("#now-jf_per_m .way")).to_have_attribute("aria-label", "falling")


def test_a_jam_in_warned_ground_is_told_and_its_values_look_held(cab, page):
    page.goto(cab.screen.url)
    speed = page.locator("#now-speed_mm_min .value").first
    expect(speed).to_have_css("font-weight", "700")
    cab.enter("jam")
    expect(page.locator("h1")).to_have_text("No advance")
    expect(page.locator(".notice b")).to_have_text(["Weak ground", "High friction"])
    expect(speed).to_have_css("font-weight", "400")
    expect(page.locator("#now-speed_mm_min")).to_contain_text("held")


def test_a_squeeze_in_weak_ground_shows_both_marks_and_one_tint(cab, page):
    cab.bore(4, weak=True, friction=True)
    page.goto(cab.screen.url)
    expect(page.locator(".strip .flag-mark")).to_have_text(["▼", "><"])
    weak, squeeze = boxes(page, ".strip .flag", 2)
    assert weak["y"] + weak["height"] <= squeeze["y"] + 1
    expect(page.locator(".strip .wash")).to_have_class(["wash weak_ground"])


def test_a_crowded_overview_keeps_the_tpi_and_leaves_the_remedy_to_diagnostics(cab, page):
    remedy = "is far too high. " * 18 + "Check its unit in channels.csv."
    blamed = {"channel": "Push", "roles": "thrust"}
    cab.enter("everything")
    page.goto(cab.screen.url)
    expect(page.locator("#now-tpi .value")).to_have_text("120")
    expect(page.locator(".readout .absent")).to_have_count(0)
    cab.set(channel_faults=(Event("channel_impossible", "fault", remedy, blamed),))
    expect(page.locator(".banner p")).to_contain_text('"Push" reads wrong')
    expect(page.locator("[data-notice=weak]")).to_be_visible()
    page.tap("nav [href='#diagnostics']")
    expect(page.locator(".state")).to_contain_text(remedy)


def test_the_starter_gives_a_chance_and_says_what_it_is(cab, page):
    cab.enter("starter")
    page.goto(cab.screen.url)
    expect(page.locator("#now-rock_class")).to_have_text("Chance of weak rock 12\u202f%")
    expect(page.locator("#lamp-model b")).to_have_text("Starter")
    expect(page.locator(".notice b")).to_have_text(["Starter model"])
    assert read_panel(cab.panel.port, 11, 5) == {11: 65535, 12: 65535, 13: 65535, 14: 12, 15: 1}


def test_a_sites_own_target_and_the_tender_show_on_the_overview(tmp_path, page):
    (tmp_path / "baseline.csv").write_text("from,to,rock_class\n12000,12080,II\n12080,12200,IV\n")
    estimate = estimate_of(numbers=estimate_of().numbers | {"rqd": Interval(70, 61, 85)})
    with Cab(tmp_path, site=site_of(path=tmp_path / "site.toml")) as cab:
        cab.bore(3, estimate=estimate)
        cab.set(estimate=estimate)
        page.goto(cab.screen.url)
        expect(page.locator("#now-rqd .value")).to_have_text("61–85")
        expect(page.locator("[data-track=rqd] .band")).to_be_visible()
        expect(page.locator(".ahead > b")).to_have_text("Tender expects")
        expect(page.locator(".ahead .stretch")).to_have_text(["II", "IV"])
        expect(page.locator("#poorer b")).to_have_text("IV in 17 m")
        assert audit_both_themes(page) == set()


def test_the_tender_gives_no_comfort_in_poor_ground(tmp_path, page):
    (tmp_path / "baseline.csv").write_text("from,to,rock_class\n12000,12080,V\n12080,12200,II\n")
    with Cab(tmp_path, site=site_of(path=tmp_path / "site.toml")) as cab:
        cab.enter("weak")
        page.goto(cab.screen.url)
        expect(page.locator("#poorer")).to_have_text("V for 20 m more")
        cab.bore(25)
        expect(page.locator(".ahead .stretch")).to_have_text(["II"])
        expect(page.locator("#poorer")).to_have_count(0)


def test_a_short_piece_does_not_blame_a_sensor(cab, page):
    metre = metre_of(0)
    short = replace(metre, stretch=replace(metre.stretch, covered_m=0.14))
    cab.set(provisional=short, estimate=estimate_of(used_fallback=True))
    page.goto(cab.screen.url)
    expect(page.locator("[data-notice=fallback]")).to_contain_text("This piece is short")
    cab.set(provisional=metre)
    expect(page.locator("[data-notice=fallback]")).to_contain_text("A sensor")


def test_chinese_words_keep_no_english_cause(cab, page):
    refused = fault("plc_unreachable", url="tcp://127.0.0.1:502", cause="Connection refused")
    lost = fault("source_lost", source="guidance", reason=refused.code, **refused.details)
    cab.set(link="quiet", link_fault=refused, notices=(lost,))
    page.goto(f"{cab.screen.url}?language=zh#diagnostics")
    expect(page.locator(".state .notice")).to_contain_text(["：连接被拒绝。"] * 2)
    expect(page.locator("[data-notice=source_lost]")).to_contain_text("sources.guidance.url")


def test_an_unusual_level_names_its_channel(cab, page):
    details = {"channel": "thrust", "roles": "thrust", "value": 900, "unit": "kN", "key": "a.b"}
    odd = Event("level_unusual", "warning", "Add it to a.b.", details)
    cab.set(provisional=replace(metre_of(0), unusual=(odd,)))
    page.goto(cab.screen.url)
    expect(page.locator("[data-notice=level_unusual]")).to_contain_text('"thrust" reads unusually')
    expect(page.locator("#now-tpi .value")).to_have_text("300")
    page.tap("nav [href='#diagnostics']")
    expect(page.locator("#channels tr", has_text="thrust")).to_contain_text("Unusual")
    page.tap("#language")
    expect(page.locator(".state")).to_contain_text("“thrust”换算后为 900 kN")


def test_chinese_gives_the_likely_mistake_and_the_unit(cab, page):
    details = {"channel": "Push", "value": 1.06e7, "unit": "kN", "mistake": "unit N"}
    cab.set(channel_faults=(fault("channel_impossible", roles="thrust", **details),))
    page.goto(f"{cab.screen.url}?language=zh#diagnostics")
    expect(page.locator(".state")).to_contain_text(
        "10600000 kN，本机不可能以此数值掘进。若其单位为 N"
    )


def test_a_machine_on_the_starter_says_so_with_nothing_to_judge(cab, page):
    page.goto(cab.screen.url)
    for scene, title in (("waiting", "Starting to bore"), ("no_plc", "No PLC")):
        cab.enter(scene)
        cab.set(model_serial=None)
        expect(page.locator("h1")).to_have_text(title)
        expect(page.locator("#lamp-model b")).to_have_text("Starter")
        expect(page.locator("body")).not_to_contain_text("No model")


def test_mbpoll_reads_what_the_page_shows(cab, page):
    page.goto(cab.screen.url)
    for scene in ("live", "weak", "harder"):
        enter(cab, page, scene)
        codes = read_panel(cab.panel.port, 0, 20)
        read = {at: n / 100 for at, n in read_panel(cab.panel.port, 20, 21, "4:int").items()}
        shown = page.locator(".readout .value").all_inner_texts()
        numbers = [float(n) for text in (*shown[:2], *shown[4:]) for n in text.split("–")]
        assert numbers == [read[at] for at in (24, 26, 30, 32, 52, 46, 36, 38)]
        assert shown[2:4] == [["I", "II", "III", "IV"][codes[11] - 1], f"{codes[14]}\u202f%"]
        assert float(page.inner_text("#chainage").replace("+", "")) == read[20]


def test_a_stick_is_told_on_the_overview_in_either_language(cab, page):
    page.on("dialog", lambda _: pytest.fail("a pop-up"))
    page.goto(cab.screen.url)
    line, events = page.locator("[data-notice=visit]"), [messages.READING, messages.EXPORTING]

    def post(*more):
        events.extend(more)
        cab.set(recent_events=tuple((cab.live().published_at_s, event) for event in events))

    post()
    expect(line).to_have_text("Copying data to the stick. Do not pull it yet.")
    post(messages.exported(60, 2_500_000), messages.CAN_PULL)
    expect(line).to_have_text("The stick can be pulled.Copied to the stick: 60 metres, 2.5 MB.")
    page.tap("#language")
    expect(line).to_have_text("可以拔出 U 盘。已复制到 U 盘：60 米，2.5 MB。")
    post(fault("usb_of_a_later_release"))
    expect(line).to_contain_text("Something is wrong")


def test_the_choice_of_language_and_theme_is_remembered(cab, page):
    page.goto(cab.screen.url)
    page.tap("#language")
    page.tap("#theme")
    page.reload()
    expect(page.locator("h1")).to_have_text("围岩无明显变化")
    expect(page.locator("html")).to_have_attribute("data-theme", "dim")


def test_the_page_withdraws_the_estimate_when_answers_stop_for_four_seconds(cab, page):
    page.clock.install(time=0)
    page.goto(cab.screen.url)
    expect(page.locator("#now-ucs_mpa")).to_contain_text("95–148")
    page.route("**/api/now", lambda _: None)  # never answered
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    page.clock.run_for(3100)
    assert page.inner_text("h1") == "Service down"
    assert page.locator(".value, .gauge, .strip .provisional, .lamp.ok").count() == 0
    page.unroute("**/api/now")
    page.clock.resume()
    expect(page.locator("#now-ucs_mpa")).to_contain_text("95–148")


def test_a_page_left_open_through_a_week_does_not_grow(cab, page, unpaced):
    """Each answer stands for half an hour and a metre, with a new state every two hours."""
    answers, scenes, live = [0], list(SCENES), cab.live

    def hurried():
        answers[0] += 1
        cab.bore(1, weak=answers[0] % 20 == 0)
        cab.enter(scenes[answers[0] // 4 % len(scenes)])
        return live()

    def size_after(days):
        while answers[0] < days * 48:
            page.wait_for_timeout(100)
        session.send("HeapProfiler.collectGarbage")
        return {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}

    cab.screen.stop()
    cab.screen = type(cab.screen)(cab.site, cab.folder, hurried, cab.submit_note)
    cab.screen.start()
    page.add_init_script(QUICK_TIMERS % 0)
    page.goto(cab.screen.url)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    early, late = size_after(2), size_after(9)
    assert late["Nodes"] < early["Nodes"] + 600  # one state has more than another
    assert late["JSEventListeners"] < early["JSEventListeners"] + 10
    assert late["JSHeapUsedSize"] < early["JSHeapUsedSize"] + 500_000
