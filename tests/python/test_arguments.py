"""Specs in the containers of configuration libraries, and the arguments `stats` and `augment`."""

import collections
import enum
import json
import types

import numpy as np
import pytest

import robocached
from support.c_client import assert_same_bytes, join
from support.daemon import Daemon
from support.files import assert_stamped, stamped, write


def config_dict(spec, frozen=False):
    library = pytest.importorskip("ml_collections")
    config = library.ConfigDict(spec)
    last = library.FieldReference(0)
    config.anchors = {"skip_last": last * 2}
    last.set(1)
    config.stats = library.config_dict.placeholder(str)
    return library.FrozenConfigDict(config) if frozen else config


def omega_conf(spec):
    anchors = {"anchors": {"skip_last": "${outputs.z.steps[1]}"}}
    return pytest.importorskip("omegaconf").OmegaConf.create(spec | anchors)


def standard(spec):
    z = {
        "from": enum.Enum("Name", {"FIRST": "x"}).FIRST,
        "steps": collections.deque(np.uint8([0, 2])),
    }
    outputs = types.MappingProxyType(spec["outputs"] | {"z": collections.UserDict(z)})
    return collections.ChainMap({"outputs": outputs, "anchors": {"skip_last": np.int32(2)}}, spec)


@pytest.mark.parametrize(
    "convert", [config_dict, lambda spec: config_dict(spec, frozen=True), omega_conf, standard]
)
def test_a_configuration_means_what_its_dict_does(spec, numpy_loader, convert):
    spec["outputs"] = {"z": {"from": "x", "steps": [0, 2]}} | spec["outputs"]
    with (
        numpy_loader(convert(spec), 64) as loader,
        numpy_loader(spec | {"anchors": {"skip_last": 2}}, 64) as plain,
    ):
        got, wanted = join(list(loader)), join(list(plain))
    assert_stamped(got)
    assert_same_bytes(got, wanted)
    assert len(got["x"]) == 603 - 3 * 2


def test_a_spec_that_holds_itself_is_an_error(spec, numpy_loader):
    spec["streams"] = spec
    with pytest.raises(robocached.Error, match="spec: it holds itself"):
        numpy_loader(spec, 8)


@pytest.mark.parametrize("listen", [None, "tcp://127.0.0.1:*"], ids=["ipc", "tcp"])
@pytest.mark.parametrize("as_file", [False, True])
def test_stats_and_augment_reach_a_successor_too(tmp_path, listen, as_file):
    frames = np.random.default_rng(0).integers(0, 256, (20, 12, 12, 3), np.uint8)
    outputs = {
        "x": {"from": "x", "normalize": "mean_std"},
        "cam": {"from": "cam", "crop": {"size": [8, 8], "mode": "random"}},
    }
    path = write(tmp_path / "a.h5", {"x": stamped(0, 20), "cam": frames})
    stats = {"outputs": {"x": {"mean": [1, 2, 3], "std": [4, 4, 8]}}}
    (file := tmp_path / "stats.json").write_text(json.dumps(stats))
    options = {"stats": file if as_file else stats, "augment": False, "framework": "numpy"}
    with (
        Daemon("--cpu", listen=listen) as first,
        robocached.Loader(
            {"data": path, "outputs": outputs}, 20, endpoint=first.endpoint, **options
        ) as loader,
    ):
        batches = list(loader)
        file.unlink()
        first.kill()
        with Daemon("--cpu", listen=first.endpoint):
            batches.append(loader.get([(0, frame) for frame in range(20)]))
    for batch in batches:
        rows = batch["frame_index"]
        wanted = (stamped(0, 20)[rows] - [1, 2, 3]) / [4, 4, 8]
        np.testing.assert_allclose(batch["x"].reshape(20, 3), wanted, atol=1e-6)
        np.testing.assert_array_equal(batch["cam"].reshape(20, 8, 8, 3), frames[rows, 2:10, 2:10])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"augment": "no"}, "augment must be True or False"),
        ({"stats": 3}, "stats cannot be of type int"),
        ({"stats": "/absent.json"}, "cannot read the statistics /absent.json"),
        ({"stats": "/dev/null"}, "/dev/null is empty"),
        ({"stats": "/dev/zero"}, "larger than 16 MiB"),
    ],
)
def test_wrong_ones_are_named(spec, numpy_loader, arguments, message):
    with pytest.raises(robocached.Error, match=message):
        numpy_loader(spec, 8, **arguments)
