import pytest
from helpers import tiny_run

from apn_lab.data.digits import Data
from benchmarks import measure, report


def test_speed_adds_up_the_runs_that_train_at_once():
    def run(seconds, megabytes):
        return {"curves": [{"seconds": seconds}] * 2, "hardware": {"precision": "float32", "peak_megabytes": megabytes}}

    cell = {"size": "any", "train": 1000, "flops_per_image": 1e7}
    cell["baseline"] = [{"runs": [run(10, 900)], "seconds": 30}] * 2
    cell["tuned"] = [{"runs": [run(4, 700), run(5, 800)], "seconds": 15}] * 2
    row = report.speed_row(cell, peak_gflops={"float32": 10})
    assert list(row.values())[2:] == ["100 → 450 (4.5×)", "30 → 8 (4.0×)", "900 → 800", "10% → 45%"]


@pytest.mark.slow
def test_the_benchmark_runs_both_sides_and_resumes(tmp_path, monkeypatch):
    arguments = (tmp_path, ((tiny_run(train=1024), 1),), (Data(64, 64), Data(640, 64)))
    monkeypatch.setattr(measure.devices, "cores", lambda: 2)
    record = measure.measure(*arguments)
    (plain,), (tuned, _) = (report.runs_of(record["cells"][0], side) for side in report.SIDES)
    assert tuned["curves"][-1]["reconstruction"] == pytest.approx(plain["curves"][-1]["reconstruction"], rel=0.05)
    assert "From 64 to 640 images" in report.report(record)
    assert measure.measure(*arguments)["cells"] == record["cells"]  # the same timings, so nothing ran again
