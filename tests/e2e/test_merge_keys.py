"""YAML's merge key means what it means to PyYAML."""

import numpy as np
import pytest
import yaml
from numpy.testing import assert_array_equal

from support.c_client import Fault
from support.commands import save, succeed
from support.files import stamped, write

OUTPUTS = [
    "{a: &a {from: x, steps: [0, 1]}, b: {<<: *a, from: y}, c: {steps: [2], <<: *a}}",
    # Of a list, the earlier wins. A merged mapping may itself merge, or be merged twice.
    "{a: &a {from: x, steps: [1]}, b: &b {from: y, dtype: float64}, c: {<<: [*a, *b]},"
    " d: &d {<<: [*b, *a]}, e: {<<: [*d, *d], steps: [3]}}",
    "{a: &a {from: x, steps: [1]}, b: {<<: *a, steps: null}, c: {<<: {<<: *a, from: y}}}",
    "{z: {from: x}, <<: [{b: {from: y}, z: {from: y}}, {a: {from: x}, b: {from: x}}]}",
]


@pytest.fixture
def data(tmp_path):
    return write(tmp_path / "a.h5", {"x": stamped(0, 9), "y": stamped(1, 9)})


@pytest.mark.parametrize("outputs", OUTPUTS)
def test_merges_give_what_pyyaml_gives(data, tmp_path, connect_cpu, outputs):
    text = f"<<: {{data: {data}}}\noutputs: {outputs}\n"
    with connect_cpu(text) as merged, connect_cpu(yaml.safe_load(text)) as written_out:
        got, wanted = merged.epoch(), written_out.epoch()
    assert list(got) == list(wanted)
    for name, values in wanted.items():
        assert got[name].dtype == values.dtype
        assert_array_equal(got[name], values, name)
    assert np.isin(got["a"], stamped(0, 9)).all()
    succeed("preview", save(tmp_path, text), "-o", tmp_path / "a.html")


def test_merges_cannot_blow_a_spec_up(data, connect_cpu):
    levels = [f"l{i}: &l{i} {{<<: [{', '.join([f'*l{i - 1}'] * 9)}]}}" for i in range(1, 12)]
    with pytest.raises(Fault, match="with its aliases written out, the spec has more than"):
        connect_cpu("\n".join(["l0: &l0 {a: 1}", *levels]))
    halves = [", ".join(f"{half}{i}: 1" for i in range(600)) for half in "ab"]
    with pytest.raises(Fault, match="line 1: with '<<', a mapping has more than 1024 keys"):
        connect_cpu(f"outputs: {{<<: [{{{halves[0]}}}, {{{halves[1]}}}]}}")
