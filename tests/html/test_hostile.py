"""Names from the job stay text, and a page that cannot be written spoils nothing."""

import os
import resource
import signal
import stat

import pytest
from pages import access, finding, report, run_job, show, step, write_log

NAMES = [
    '"><img src=x onerror=alert(1)><script>alert(2)</script>',
    "'></title></style></pre></svg><iframe src=x></iframe><!--",
    "&lt;b&gt; &amp; %s %n ]]> <plaintext>",
]
UNSHOWN = "a\x1b[2Jb\u202ec\u2066d\x85e\u200bf\ng"
SHAPE = "e.tagName + ' ' + e.getAttributeNames()"


def write_names(logs, name):
    scope = {"module": name, "class": name, "node": name, "region": name}
    accesses = [access(name, f"{name}{i}", name, stack=[name], detail=name, **scope) for i in "12"]
    texts = {"message": name, "advice": name, "buffer": name, "buffer_stack": [name], **scope}
    op = {"op": name, "line": name, "stream": name, **scope}
    records = [
        {"type": "series", "id": 1, "dtype": "fp16", "phase": name, **scope},
        step(1, peaks=[[1, 2, name]]),
        finding(step=1, accesses=accesses, frames=[op], path=[op], phase=name, **texts),
        finding("order", name, accesses=accesses, last_waited_for=name, **texts),
        {"type": "suppression", "rule": name, "hits": 1},
    ]
    write_log(logs, 0, *records, host=name, program=name, run=name)
    return logs


@pytest.mark.parametrize("name", NAMES)
def test_markup_in_names_stays_text(browser, tmp_path, name):
    show(browser, write_names(tmp_path / "plain", "plain"), 1)
    plain = browser.each("*", SHAPE)
    show(browser, write_names(tmp_path / name.replace("/", ""), name), 1)
    assert browser.each("*", SHAPE) == plain
    for selector in ("h1 a", ".advice", ".chart b", ".access b", ".stack li", "td bdi"):
        assert set(browser.texts(selector)) == {name}


def test_controls_and_direction_marks_are_spelt_out(browser, tmp_path):
    page = show(browser, write_names(tmp_path / "logs", UNSHOWN), 1)
    assert browser.texts("h1 a") == [r"a\u001b[2Jb\u202ec\u2066d\u0085e\u200bf\u000ag"]
    assert not set(page.read_text()) & set("\x1b\u202e\u2066\x85\u200b")


def test_long_names_are_cut_and_wrapped(browser, tmp_path):
    page = show(browser, write_names(tmp_path / "logs", "w" + "é" * 50_000), 1, width=360)
    assert page.stat().st_size < 200_000
    assert browser.texts(".chart b") == ["w" + "é" * 1000 + "…"]


def test_bytes_that_are_not_utf8(browser, tmp_path):
    logs = tmp_path / os.fsdecode(b"logs\xff")
    run_job(logs, "hostile", ranks=2, REGION=os.fsdecode(b"<b>\xc0\xbcx"))
    show(browser, logs, 1)
    assert browser.texts(".chart b")[0] == "<b>\ufffd\ufffdx"
    assert browser.texts(".eyebrow")[0].endswith("logs\ufffd")


def test_the_policy_would_stop_what_got_through(browser, tmp_path):
    page = show(browser, write_names(tmp_path / "logs", "plain"), 1)
    planted = "<script>document.title = 'ran'</script><img src='planted.png'></main>"
    page.write_text(page.read_text().replace("</main>", planted))
    browser.open(page)
    assert browser.evaluate("document.title") != "ran"
    assert [each["blockedReason"] for each in browser.seen("Network.loadingFailed")] == ["csp"]


def test_absurd_numbers_make_a_page(browser, tmp_path):
    logs, most = tmp_path / "logs", 2**32 - 1
    series = [{"type": "series", "id": i, "dtype": t} for i, t in enumerate(["fp64", "fp4"])]
    peaks = [[0, 1.7e308], [0, -1], [1, 1], [9, 1], "peak", []]
    records = [step(most, 1, peaks=peaks, bad=(9, most, 2)), step(-5, 2**60), finding(step=most)]
    write_log(logs, 2**31 - 1, *series, *records)
    page = show(browser, logs, 1)
    assert page.stat().st_size < 50_000
    assert browser.texts(".chart .label span") == ["fp64 · max 1.7e+308 (94.6%)"]


@pytest.fixture
def logs(tmp_path):
    write_log(tmp_path / "logs", 0, step(1))
    return tmp_path / "logs"


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def test_a_failed_write_leaves_the_old_page(logs, tmp_path):
    page = tmp_path / "page.html"
    page.write_text("old")
    result = report(logs, "--html", page, preexec_fn=limit_file_size)
    assert result.returncode == 2
    assert result.stderr == f"guard: cannot write the page {page}: File too large\n"
    assert page.read_text() == "old"
    assert set(tmp_path.iterdir()) == {logs, page}


@pytest.mark.parametrize(
    ("name", "reason"),
    [("none/page.html", "No such file"), ("logs", "Is a directory"), ("logs/0.jsonl", "for logs")],
)
def test_a_bad_place_is_refused(logs, tmp_path, name, reason):
    before = (logs / "0.jsonl").read_text()
    result = report(logs, "--html", tmp_path / name)
    assert result.returncode == 2
    assert reason in result.stderr
    assert (logs / "0.jsonl").read_text() == before


def test_no_logs_make_no_page(logs, tmp_path):
    page = tmp_path / "page.html"
    (tmp_path / "empty").mkdir()
    assert report(tmp_path / "empty", "--html", page).returncode == 2
    assert "not both" in report(logs, "--json", "--html", page).stderr
    assert not page.exists()


def test_links_modes_and_pipes_are_respected(logs, tmp_path):
    page, link = tmp_path / "page.html", tmp_path / "link.html"
    page.touch(0o600)
    link.symlink_to(page)
    assert report(logs, "--html", link).returncode == 0
    assert link.is_symlink()
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert report(logs, "--html", "/dev/stdout").stdout == page.read_text() != ""
