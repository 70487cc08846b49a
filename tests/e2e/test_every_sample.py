"""Every dataset of the sample files is served as h5py reads it, or refused with its reason. So is
the spec that `init` writes for each file."""

import re

import h5py
import numpy as np
import pytest
import yaml
from numpy.testing import assert_array_equal

from support.c_client import Fault
from support.commands import save, succeed

SAMPLES = {
    "d4rl": "fetchpush.hdf5 maze2d_umaze.hdf5 nao_empty.hdf5",
    "maniskill": "ms3_rl_boilerplate.h5",
    "robohive": "random_policy_trace.h5",
    "robosuite": "v0_1_baxter_peg.hdf5 v1_0_lift_panda.hdf5",
    "sensorlog": "flydra_pytables.h5 imu_geneactiv.h5",
    "format": """big_endian_types.hdf5 blosc_bigendian.h5 fletcher32_latest.hdf5 szip.h5
        float16_special.hdf5 gzip_lzf_latest.hdf5 matlab_v73.h5 shuffle_gzip.hdf5 test_file.hdf5
        strings_latest.hdf5 test_file_ext.hdf5 vlen_latest.hdf5""",
}
NAMES = [f"{folder}/{name}" for folder, names in SAMPLES.items() for name in names.split()]


def walk(group, prefix=""):
    """Each path with its values, or with None for a link that leads nowhere."""
    for name in group:
        member = group.get(name)
        if isinstance(member, h5py.Group):
            yield from walk(member, f"{prefix}{name}/")
        elif member is not None and member.dtype.names:
            numeric = [field for field in member.dtype.names if member.dtype[field].kind != "S"]
            yield from ((f"{prefix}{name}/{field}", member[field]) for field in numeric)
        else:
            yield prefix + name, None if member is None else member[()]


def reason_to_refuse(values):
    if values is None:
        return "link .*leads (nowhere|to no usable file)"
    if values.dtype.kind == "S" or h5py.check_string_dtype(values.dtype):
        return "holds text"
    if values.dtype.kind == "O":
        return "holds references" if h5py.check_ref_dtype(values.dtype) else "of variable length"
    if len(values) == 0:
        return "has no rows"
    return "every row is NaN" if np.isnan(values).all() else None


def test_the_list_is_whole(sample_data):
    found = filter(h5py.is_hdf5, sample_data.glob("*/*"))
    assert {str(path.relative_to(sample_data)) for path in found} == set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_each_dataset(name, sample_data, connect_cpu):
    pytest.importorskip("hdf5plugin")
    with h5py.File(sample_data / name) as file:
        datasets = dict(walk(file))
    assert datasets
    for path, values in datasets.items():
        reason = reason_to_refuse(values)
        dtype = {"dtype": "float64"} if not reason and values.dtype.kind == "f" else {}
        spec = {
            "data": sample_data / name,
            "layout": "file",
            "outputs": {"x": {"from": path} | dtype},
        }
        if reason:
            with pytest.raises(Fault, match=reason) as fault:
                connect_cpu(spec)
            assert f"{name}: {path}: " in str(fault.value)
            continue
        with connect_cpu(spec, len(values), slots=1) as client:
            got = client.next()["x"]
        assert_array_equal(got, values[: len(got)], path)
        assert np.isnan(values[len(got) :]).all(), path


@pytest.mark.parametrize(
    ("name", "stream", "marker"),
    [
        ("d4rl/fetchpush.hdf5", "observations", "terminals"),
        ("d4rl/maze2d_umaze.hdf5", "infos/goal", "terminals"),
        ("sensorlog/flydra_pytables.h5", "kalman_estimates/x", "obj_id"),
    ],
)
def test_flat_samples_are_divided(name, stream, marker, sample_data, read_epoch):
    with h5py.File(sample_data / name) as file:
        values = dict(walk(file))[stream]
        if marker == "terminals":
            starts = file[marker][:-1]
        else:
            starts = np.diff(file["kalman_estimates"][marker]) != 0
    outputs = {"x": {"from": stream, "steps": [0, 1], "dtype": "float64"}}
    got = read_epoch({"data": sample_data / name, "outputs": outputs}, batch_size=999)
    assert_array_equal(got["episode_index"], np.r_[0, starts.cumsum()])
    assert_array_equal(got["x_is_pad"][:, 1], np.r_[starts, True])
    assert_array_equal(got["x"][:, 0], values)


def test_the_empty_sample_holds_no_episodes(sample_data, connect_cpu):
    with pytest.raises(Fault, match=r"nao_empty\.hdf5 holds no episodes"):
        connect_cpu({"data": sample_data / NAMES[2], "outputs": {"x": {"from": "actions"}}})


# What `init` must say of a file. Of the others it says nothing.
DEFECTS = {
    "maze2d_umaze.hdf5": "very short episodes: .* down to 1 in episode_0",
    "nao_empty.hdf5": "error: .* the file has no rows",
    "ms3_rl_boilerplate.h5": "actions never changes within an episode",
    "random_policy_trace.h5": "Trial0/actions, row 50: trailing rows of NaN",
    "v0_1_baxter_peg.hdf5": "demo_1/states, row 107: repeated stamps",
    "flydra_pytables.h5": "kalman_estimates/timestamp, row 4: stamps of 0",
    "imu_geneactiv.h5": "Truth/time, row 300: gaps: 1 gap of 0.52 s",
    "float16_special.hdf5": "float16, row 2: NaN",
    "matlab_v73.h5": "#refs#/a never changes",
    "test_file.hdf5": "broken_soft_link: links that lead nowhere",
    "strings_latest.hdf5": "error: .* no stream of numbers .*holds text",
    "vlen_latest.hdf5": "error: .* no stream of numbers .*rows of variable length",
}


@pytest.mark.parametrize("name", NAMES)
def test_the_first_spec_passes_or_names_the_defect(name, sample_data, tmp_path):
    defect = DEFECTS.get(name.partition("/")[2], "^$")
    result = succeed("init", sample_data / name, status=defect.startswith("error"))
    assert re.search(defect, result.stderr)
    if result.returncode:
        return
    is_special = "special" in name
    report = succeed("check", save(tmp_path, result.stdout), "--strict", status=is_special).stdout
    warnings = re.findall("^warning: .*: row (.* holds .*), which", report, re.M)
    assert warnings == ["2 holds NaN", "0 holds infinity"] * 3 * is_special
    assert "bad_episodes" not in result.stdout and "accept" not in result.stdout


@pytest.mark.parametrize(
    ("name", "groups", "kinds"),
    [
        (
            "maniskill/ms3_rl_boilerplate.h5",
            ["traj_0", "traj_1"],
            {"obs": {"22:26": "quat", "32:36": "quat"}, "rewards": {"0": "increment"}},
        ),
        (
            "robosuite/v1_0_lift_panda.hdf5",
            ["data/demo_1"],
            {"states": {"13:17": "quat"}, "actions": {"6": "discrete"}},
        ),
    ],
)
def test_the_first_spec_serves_the_rows(name, groups, kinds, sample_data, read_epoch):
    spec = yaml.safe_load(succeed("init", sample_data / name).stdout)
    assert {path: stream["kinds"] for path, stream in spec["streams"].items()} == kinds
    batch = read_epoch(spec)
    with h5py.File(sample_data / name) as file:
        for key, output in spec["outputs"].items():
            episodes = [file[group] for group in groups]
            rows = np.concatenate([e[output["from"]][: len(e["actions"])] for e in episodes])
            got = batch[key][:, 0] if "steps" in output else batch[key]
            assert_array_equal(got, rows.astype("f4"), key)
