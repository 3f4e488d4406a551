"""An overflow that does its harm on other ranks is told in full, and only once."""

import pytest
from live_job import report_of
from made_logs import Log

OUTPUT = {"role": "output", "extent": "exact", "dtype": "fp16", "elements": 8, "nan": 0, "inf": 3}
FRAMES = [{"op": "gemm", "step": 7, "tensors": [{**OUTPUT, "abs_min": 2.0, "abs_max": 61000.0}]}]
FIGURES = {"dtype": "fp16", "inf": 3, "nan": 0, "input_abs_max": 2750.0}


def report_with(folder, **note):
    sender = Log(1, 2).join().bad_sends(9, kind="overflow", value="inf", module="up", **FIGURES)
    if note:
        usual = {"severity": "note", "origin_key": "a", "frames": FRAMES, "module": "up"}
        sender.finding("harmless", "was not seen to do harm", **{**usual, **note})
    return report_of(folder, [Log(0, 2).join().echo(9).finish(), sender.finish()])


def test_it_takes_the_place_and_the_frames_of_the_note(tmp_path):
    report = report_with(tmp_path, step=7)
    assert report.only("spread")["frames"] == FRAMES
    report.text("--html", tmp_path / "page.html")
    for text in report.text("--all"), (tmp_path / "page.html").read_text():
        assert "fp16 overflow in gemm did harm on other ranks" in text
        assert "6.10e+04" in text
        assert "not seen to do harm" not in text
        assert "printed nothing" not in text


@pytest.mark.parametrize("note", [{}, {"step": 2}, {"module": "down"}], ids=str)
def test_it_has_figures_of_its_own_and_borrows_none_from_another_sighting(tmp_path, note):
    report = report_with(tmp_path, **note)
    spread = report.only("spread")
    assert spread["accesses"][0]["detail"] == "3 inf and 0 NaN from inputs of abs max 2750"
    assert "frames" not in spread
    assert len(report.findings) - len(report.alarms) == len(note)
