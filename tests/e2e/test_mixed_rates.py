"""Windows that count in rows span different times where the episodes' rates differ."""

import numpy as np
import pytest

from support.commands import save, succeed
from support.files import write


def episodes_at(folder, rates, clock):
    """As a spec without outputs."""
    rng, data = np.random.default_rng(0), []
    for i, hz in enumerate(rates):
        stamps = (np.arange(40) + rng.uniform(-0.1, 0.1, 40)) / hz
        stamps[20:] += 2 / hz  # dropped rows change no rate
        stated = {"/": {"fps": hz}} if clock == "stated" else None
        path = write(folder / f"{i}.h5", {"x": rng.normal(size=40), "t": stamps}, stated)
        data.append({"path": path} | {"stated": {}, "hz": {"hz": hz}, "time": {"time": "t"}}[clock])
    return {"data": data if clock == "hz" else [data[0] | {"path": folder / "*.h5"}]}


@pytest.mark.parametrize("clock", ["stated", "hz", "time"])
@pytest.mark.parametrize("rates", [(10, 50), (30, 30, 24, 30)])
def test_row_windows_over_different_rates_warn(rates, clock, tmp_path, connect_cpu):
    spec = episodes_at(tmp_path, rates, clock)
    rows = spec | {"outputs": {"now": {"from": "x"}, "x": {"from": "x", "steps": {"count": 4}}}}
    for _ in range(2):  # the second time from the saved index
        with connect_cpu(rows) as client:
            (warning,) = client.warnings
        assert "the steps of 'x' count rows" in warning and "`hz: " in warning
    assert f"{np.argmin(rates)}.h5 has" in warning
    assert "count rows" in succeed("check", "--strict", save(tmp_path, rows), status=1).stdout
    for quiet in (
        rows | {"anchors": {"hz": 10}},
        spec | {"outputs": {"x": {"from": "x", "steps": {"count": 4}, "hz": 10}}},
        spec | {"outputs": {"x": {"from": "x", "steps": [0]}}},
    ):
        with connect_cpu(quiet) as client:
            assert client.warnings == []


@pytest.mark.parametrize("clock", ["stated", "time"])
def test_nearly_one_rate_is_one_rate(clock, tmp_path, connect_cpu):
    spec = episodes_at(tmp_path, (29.97, 30, 30.5), clock)
    with connect_cpu(spec | {"outputs": {"x": {"from": "x", "steps": [-1, 0]}}}) as client:
        assert client.warnings == []
