"""The guard keeps out of the job's table of descriptors."""

import faulty
import guarded
import pytest

pytestmark = guarded.needs_simulator

CONTENTS = "the job's own bytes"
LIBUNWIND = guarded.ROOT / ".deps" / "libunwind" / "lib" / "libunwind.so.8"


@pytest.mark.parametrize("neighbour", ["", LIBUNWIND], ids=["alone", "beside_the_jobs_libunwind"])
def test_a_job_that_closes_every_descriptor_keeps_its_new_files(neighbour, tmp_path):
    (tmp_path / "own").write_text(CONTENTS)
    preloads = f"{faulty.environment(tmp_path)['LD_PRELOAD']}:{neighbour}"
    ending = faulty.run(tmp_path, "all_descriptors_closed", LD_PRELOAD=preloads)
    assert (ending.status, ending.error_count) == (faulty.JOB_STATUS, 2), ending.stderr
    assert (tmp_path / "own").read_text() == CONTENTS
    assert "clear_by_path" in ending.stderr.split(faulty.ERROR)[-1]


def test_frames_are_named_when_the_job_has_no_descriptor_to_spare(tmp_path):
    ending = faulty.run(tmp_path, "every_descriptor_in_use")
    assert (ending.status, ending.error_count) == (faulty.JOB_STATUS, 2), ending.stderr
    last_finding = ending.stderr.split(faulty.ERROR)[-1]
    assert "race_on_new_stack" in last_finding
    assert "? (" not in last_finding
