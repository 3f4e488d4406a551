"""What headless Chromium draws of real jobs and of made-up logs."""

import json
import math
import shutil

import guarded
import pytest
from pages import (
    access,
    feed,
    finding,
    heights,
    rank_map,
    report,
    run_job,
    show,
    step,
    write_log,
)

FORMATS = guarded.ROOT / "tests" / "command" / "formats"
MIDDLE = "(box => [box.x + box.width / 2, box.y + box.height / 2])(e.getBoundingClientRect())"
ARROW = """(() => {
    const box = e.ownerSVGElement.getBoundingClientRect();
    const point = (x, y) => [box.x + x.baseVal.value, box.y + y.baseVal.value];
    return [point(e.x1, e.y1), point(e.x2, e.y2)];
})()"""


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


@pytest.fixture(scope="module")
def faulty_job(tmp_path_factory):
    return run_job(tmp_path_factory.mktemp("job") / "logs")


def timeline(browser):
    """The lane of each access, and the lanes that each arrow joins, as they are drawn."""
    middles = [y for _, y in browser.each(".lane", MIDDLE)]
    lanes = dict(zip(browser.texts(".lane"), middles, strict=True))

    def lane_at(point):
        (name,) = [name for name, y in lanes.items() if abs(y - point[1]) < 2]
        return name

    accesses = browser.each(".access", MIDDLE)
    assert accesses == sorted(accesses)
    arrows = zip(browser.texts(".wait"), browser.each(".wait line", ARROW), strict=True)
    return [*map(lane_at, accesses)], {words: tuple(map(lane_at, ends)) for words, ends in arrows}


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (360, "dark")])
def test_a_job_is_drawn_as_it_ran(browser, faulty_job, width, scheme):
    show(browser, faulty_job, 1, width=width, scheme=scheme)
    assert browser.each("main > *", "e.id")[:4] == ["verdict", "map", "peaks", "races"]
    assert "fp32 overflow in scale" in browser.texts("h1")[0]
    assert "step 7" in browser.texts("header > .where")[0]
    assert browser.texts("header > .where")[0].startswith("rank 1 ")
    assert "3 of 3 ranks were guarded" in browser.texts(".facts li")
    assert rank_map(browser) == {"rank 0": ".r....!!", "rank 1": ".r....O!", "rank 2": ".r....!!"}

    grown = [1e6**number for number in range(1, 7)] + [2**7, 2**8]
    expected = [1 - math.log(1e36 / value) / math.log(1e36 / 2**7) / 1.05 for value in grown]
    assert heights(browser)["grow"] == pytest.approx(expected, abs=0.01)
    assert browser.each("#peaks > .chart i.born", "e.title") == ["step 7: made inf or NaN"]

    assert timeline(browser) == (
        ["stream 1", "stream 2"],
        {"last wait": ("stream 3", "stream 2"), "missing wait": ("stream 1", "stream 2")},
    )
    background = browser.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background[len("rgb(") :].split(",")[0]) < 128) == (scheme == "dark")


def test_the_findings_and_the_coverage_are_those_of_the_text(browser, faulty_job):
    show(browser, faulty_job, 1)
    text = report(faulty_job).stdout
    merged = json.loads(report(faulty_job, "--json").stdout)
    assert text.startswith(f"verdict: error: {browser.texts('h1 a')[0]}  [rank 1, step 7")
    assert browser.texts("header > .where")[0].endswith("ranks 0, 2 received it")
    bodies = browser.texts(".finding pre")
    assert len(bodies) >= 3
    assert all(body in text for body in bodies)
    origin = next(each for each in merged["findings"] if each["kind"] == "overflow")
    assert set(origin["accesses"][0]["stack"]) <= set(browser.texts(".stack li"))
    seen = browser.texts("#processes td:last-child")
    assert len(seen) == 3
    assert all(each.startswith("saw 16 launches") and each in text for each in seen)


def test_a_healthy_job_with_masks_is_clean(browser, logs):
    show(browser, run_job(logs, "fixed", ranks=2), 0)
    assert browser.texts("h1") == ["No errors and no warnings"]
    assert rank_map(browser) == {"rank 0": "........", "rank 1": "........"}
    assert browser.texts("#races, .finding") == []


def test_a_job_with_no_steps_has_one_column(browser, logs):
    show(browser, run_job(logs, "no_steps", ranks=2), 1)
    assert rank_map(browser) == {"rank 0": "!", "rank 1": "O"}
    assert "steps are not known" in browser.texts("#map .note")[0]
    assert heights(browser)["grow"] == pytest.approx([1], abs=0.01)
    assert browser.texts("#peaks .scale span")[0] == "1e+36"


@pytest.mark.parametrize("name", ["1", "1-traced"])
def test_logs_of_earlier_releases_open(browser, logs, name):
    logs.mkdir()
    shutil.copy(FORMATS / f"{name}.jsonl", logs)
    show(browser, logs, report(logs).returncode)
    findings = json.loads(report(logs, "--json").stdout)["findings"]
    assert browser.texts(".finding summary b") == [each["message"] for each in findings]
    assert browser.texts("#training") == []
    assert "no step records" in browser.texts("#map .note")[0]
    assert "." not in "".join(rank_map(browser).values())


def test_each_state_has_its_cell_and_its_own_look(browser, logs):
    spans = [step(1, 4, skipped=(2, 1, 3), bad=(3, 1, 3)), step(5, outputs=0), step(7, 8)]
    write_log(logs, 0, *spans, world_size=5)
    write_log(
        logs, 1, step(1, 2), finding(step=3), step(3, bad=(1, 3, 3)), step(4, 8), world_size=5
    )
    write_log(logs, 3, step(1, 6), '{"type":"step","first":7,"la', world_size=5, finished=False)
    show(browser, logs, 1)
    assert rank_map(browser) == {
        "rank 0": "s!s.??..",
        "rank 1": "..O.....",
        "rank 2": "xxxxxxxx",
        "rank 3": "......--",
        "rank 4": "xxxxxxxx",
    }
    assert (
        browser.texts(".facts .caveat")[0]
        == "3 of 5 ranks were guarded; there is no log of ranks 2, 4"
    )
    looks = browser.each("#map .legend i", "getComputedStyle(e).background")
    assert len(set(looks)) == 7


def course(series, loss, norm=None):
    figures = {"loss": loss, "gradient_norm": norm}
    return {"series": series} | {name: [each] * 3 for name, each in figures.items() if each}


def test_a_spike_on_one_rank_fills_its_charts(browser, logs):
    series = [
        {"type": "series", "id": 1, "line": "/job/train.py:9 in main", "callers": "a"},
        {"type": "series", "id": 2, "dtype": "fp32", "module": "odd", "phase": "forward"},
        {"type": "series", "id": 3, "dtype": "fp32", "module": "large", "phase": "forward"},
    ]
    usual = {"training": [course(1, 2, 0.5)], "peaks": [[2, 3], [3, 1e9]]}
    spike = {"training": [course(1, 18000, 0.75)], "peaks": [[2, 27000]], "spiked": (1, 45, 45)}
    found = finding("value", "spike", "warning", step=45, module="odd", phase="forward", abs_max={})
    write_log(logs, 0, *series, step(1, 1000, **usual))
    steps = [step(1, 44, **usual), step(45, **spike), step(46, 1000, **usual)]
    write_log(logs, 1, *series, *steps, found)
    show(browser, logs, 0)
    column = rank_map(browser)["rank 1"].index("^")
    assert "^" not in rank_map(browser)["rank 0"]
    assert browser.texts("#training b") == ["loss", "gradient norm"]
    assert browser.texts("#training .scale span") == ["18,000", "2", "0.75", "0.5"]
    spikes = browser.each("#training .cells .spike", "e.title")
    assert spikes == ["step 45: 2 to 1.8e+04", "step 45: 0.5 to 0.75"]
    assert min(browser.each("#training .area", "e.getBoundingClientRect().height")) > 60
    assert browser.texts("#peaks b") == ["odd", "large"]
    odd = heights(browser)["odd"]
    assert odd[column] - odd[column - 1] > 0.95


def test_each_loss_has_its_own_chart_and_may_be_negative(browser, logs):
    series = [
        {"type": "series", "id": line, "line": f"/job/gan.py:{line} in f", "callers": str(line)}
        for line in (1, 2)
    ]
    losses = [(1, -300), (2, 0.5), (1, 40), (2, 0.75)]
    steps = [step(number, training=[course(*loss)]) for number, loss in enumerate(losses, 1)]
    write_log(logs, 0, *series, *steps)
    show(browser, logs, 0)
    labels = ["gan.py:1 in f · last 40", "gan.py:2 in f · last 0.75"]
    assert browser.texts("#training .label span") == labels
    assert browser.texts("#training .scale span") == ["40", "-300", "0.75", "0.5"]
    assert "No gradient norm was seen" in browser.texts("#training .note")[0]


def test_a_rank_that_died_before_its_first_step_record(browser, logs):
    write_log(logs, 0, step(1, 4), world_size=2)
    write_log(logs, 1, {"type": "pulse", "step": 2, "op": "k"}, world_size=2, finished=False)
    show(browser, logs, report(logs).returncode)
    assert rank_map(browser)["rank 1"] == "??--"
    assert browser.texts("#processes td:last-child")[1].startswith(
        "when it last wrote, it saw 1001"
    )


def test_no_findings_is_not_said_of_what_was_not_seen(browser, logs):
    write_log(logs, 0, step(1), world_size=2)
    show(browser, logs, 0)
    assert browser.texts("h1") == ["No errors and no warnings in the part that was seen"]
    assert browser.texts(".facts .caveat")[0].startswith("1 of 2 ranks were guarded")


@pytest.mark.parametrize(
    ("kind", "later", "arrows"),
    [
        ("read-before-write", access("read", "B"), {"missing wait": ("A", "B")}),
        (
            "read-before-copy",
            access("read", "B", detail="which last waited for A"),
            {"waited too early": ("A", "B"), "missing wait": ("A", "B")},
        ),
        ("ordered-by-query", access("read", "B"), {"no wait, only a query": ("A", "B")}),
        ("host-read", access("read", "the host"), {"missing synchronize": ("A", "the host")}),
        ("use-after-free", access("read", "B"), {}),
        ("use-after-free", access("read", "A"), {}),
    ],
)
def test_each_kind_of_race_has_its_waits(browser, logs, kind, later, arrows):
    write_log(logs, 0, finding("order", kind, accesses=[access("written", "A"), later]))
    show(browser, logs, 1)
    assert timeline(browser) == (["A", later["stream"]], arrows)


def test_the_map_is_of_the_attempt_that_failed(browser, logs):
    for attempt, records in enumerate([[step(1, 3), finding(step=3)], [step(1, 9)]]):
        fields = {"attempt": attempt, "started": 100 + attempt, "world_size": 1}
        write_log(logs, 0, *records, pid=50 + attempt, **fields)
        (logs / "0.jsonl").rename(logs / f"attempt-{attempt}.jsonl")
    show(browser, logs, 1)
    assert rank_map(browser) == {"rank 0": "..O"}
    assert (
        "2 jobs; the map and the charts are of job 0 (attempt 0" in browser.texts("#map .note")[0]
    )
    assert len(browser.texts("#processes tr")) == 2


def test_a_killed_rank_has_its_last_steps_drawn(browser, logs):
    is_logged = f"""grep -q '"first":5,.*interim' {logs}/* && grep -q 'pulse.*"step":5' {logs}/*"""
    run_job(logs, "fixed", "dying", ranks=1, check=False, IS_LOGGED=is_logged)
    show(browser, logs, report(logs).returncode)
    assert browser.texts("h1") != ["No errors and no warnings"]
    assert rank_map(browser)["rank 0"] in (".....", "....?")  # its scans may not have been read
    assert browser.texts(".facts li")[2:] == ["5 steps", "1 killed"]
    assert "in step 5, holding" in browser.texts("#processes tr")[0]


def test_a_million_steps_are_binned_around_the_origin(browser, logs):
    log, _ = feed(logs, 1_000_000, error_step=900_001)
    with log.open("a") as file:
        print(json.dumps(finding(step=900_001, module="layers.5", phase="forward")), file=file)
    page = show(browser, logs, 1)
    assert page.stat().st_size < 150_000
    assert rank_map(browser) == {"rank 0": "." * 67 + "O" + "!" * 12}
    assert browser.each("#map .cells i", "e.title") == [
        "steps 1\u2013900,000: clean",
        "step 900,001: origin of an error",
        "steps 900,002\u20131,000,000: inf or NaN seen",
    ]
    assert "Steps are binned, up to 15,000 to a column" in browser.texts("#map .note")[0]
    assert browser.texts(".chart b")[:2] == ["layers.5", "layers.777"]
    assert "max 40,000 (61.1%)" in browser.texts(".chart .label")[1]
    assert "The 40 nearest of" in browser.texts("#peaks .note")[0]


@pytest.mark.parametrize("are_alike", [True, False])
def test_thousands_of_ranks_make_a_small_page(browser, logs, are_alike):
    race = finding("order", "read-before-write", step=1, accesses=[access("read", s) for s in "AB"])
    series = {"type": "series", "id": 1, "dtype": "fp16", "module": "odd"}
    for rank in set(range(4096)) - {2000}:
        odd = [series, step(5, peaks=[[1, 6e4]]), finding(step=5)] if rank == 1337 else []
        bad = [] if are_alike else [step(8 + rank % 2, bad=(1, 8 + rank % 2, 8 + rank % 2))]
        write_log(logs, rank, step(1, 9), race, *odd, *bad, world_size=4096, finished=rank != 4000)
    page = show(browser, logs, 1)
    assert page.stat().st_size < 150_000
    rows = rank_map(browser)
    assert rows["rank 1337"][:7] == "r...O.."
    if are_alike:
        names = ["ranks 0-1336", "rank 1337", "ranks 1338-1999", "rank 2000", "ranks 2001-4095"]
        assert list(rows) == names
    else:
        assert len(rows) == 18
        assert rows["ranks 1792-2047"] == "xxxxxxx!!"
        assert "Ranks are binned" in browser.texts("#map .note")[0]
    assert browser.texts(".chart b") == ["odd"]
    assert "32 of the 4,095 processes" in browser.texts("#peaks .note")[0]
    assert len(browser.texts(".timeline")) == 1
    assert "ranks 0-1999, 2001-4095" in browser.texts("#races .where")[0]
    assert "rank 4000" in browser.texts("#processes th")


def test_very_many_findings_are_cut_and_counted(browser, logs):
    stack = [f"/job/{'deep/' * 60}a.py:{line} in f" for line in range(48)]
    accesses = [access("born", "s", stack=stack)]
    write_log(logs, 0, *(finding(id=i, message=f"no. {i}", accesses=accesses) for i in range(900)))
    page = show(browser, logs, 1)
    assert page.stat().st_size < 1_200_000
    assert "100 gravest of 900" in browser.texts("#findings > .note")[0]
