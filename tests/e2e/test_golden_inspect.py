"""`inspect --json` may gain keys, but those of version 1 stay as they are."""

import json

import pytest

from support import ROOT
from support.commands import succeed

GOLDEN = ROOT / "tests/golden/inspect/v1"
FOR_PEOPLE = ("message", "advice", "refusal")


def assert_keeps(got, golden, place="report"):
    assert type(got) is type(golden), place
    if isinstance(golden, dict):
        for key, value in golden.items():
            assert_keeps(got[key], value, f"{place}.{key}")
    elif isinstance(golden, list):
        for i, pair in enumerate(zip(got, golden, strict=True)):
            assert_keeps(*pair, f"{place}[{i}]")
    elif not place.endswith(FOR_PEOPLE):
        assert got == (pytest.approx(golden) if isinstance(golden, float) else golden), place


def test_every_key_of_the_sample_has_its_value():
    text = succeed("inspect", "--json", GOLDEN, status=1).stdout
    golden = json.loads((GOLDEN / "report.json").read_text())
    assert_keeps(json.loads(text.replace(json.dumps(str(GOLDEN))[1:-1], "/data")), golden)
    kinds = {stream["kind"] for stream in golden["streams"]}
    assert kinds == {"numbers", "table", "image", "jpeg", "clock", "nanos", "other"}
