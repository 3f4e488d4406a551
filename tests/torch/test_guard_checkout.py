"""PyTorch's frames are told from the job's wherever PyTorch lies."""

import importlib.util
import sys
from pathlib import Path

import guarded

JOB = Path(__file__).parent / "jobs" / "graphs.py"  # in a folder that is called torch too


def test_a_pytorch_outside_site_packages_is_not_taken_for_the_jobs_code(tmp_path):
    checkout = tmp_path / "torch"
    checkout.symlink_to(Path(importlib.util.find_spec("torch").origin).parent)

    def run(*arguments):
        return guarded.run([sys.executable, "-B", JOB, *arguments], PYTHONPATH=tmp_path)

    assert run("fixed", "forward_only").alarms == []
    outcome = run("faulty", "forward_only")
    (finding,) = outcome.alarms
    frames = [frame for access in finding["accesses"] for frame in access["stack"]]
    assert any(frame.startswith(str(checkout)) for frame in frames)
    assert str(checkout) not in outcome.stderrs[0]
    assert JOB.name in outcome.stderrs[0]
