"""Tensors of each framework: their values, and how long they last."""

import copy
import gc
import sys
import weakref

import numpy as np
import pytest
import torch

import robocached
from support.c_client import assert_same_bytes, join
from support.daemon import Daemon
from support.files import assert_stamped, write, write_demos

FRAMEWORKS = ["torch", "dlpack", pytest.param("jax", marks=pytest.mark.slow)]


def on_host(batch):
    """With bfloat16 widened, as the C client's helper gives it."""

    def convert(tensor):
        if isinstance(tensor, robocached.DLPackTensor):
            tensor = torch.from_dlpack(tensor)
        if isinstance(tensor, torch.Tensor):
            return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy()
        return np.asarray(tensor, np.float32 if tensor.dtype.name == "bfloat16" else None)

    return {name: convert(tensor) for name, tensor in batch.items()}


@pytest.fixture
def typed_spec(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {
        "x": rng.normal(size=(21, 5)),
        "image": rng.integers(0, 256, (21, 4, 5, 3), "u1"),
        "count": rng.integers(-99, 99, 21, "i4"),
    }
    halves = {name: {"from": "x", "dtype": name} for name in ("float16", "bfloat16")}
    outputs = {name: {"from": name, "steps": [0, 1]} for name in arrays} | halves
    return {"data": write(tmp_path / "a.h5", arrays), "hz": 8, "outputs": outputs}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_tensors_hold_what_the_c_client_gets(typed_spec, loader_on, read_epoch, place, framework):
    with loader_on(typed_spec, 8, framework=framework) as loader:
        batches = list(loader)
    assert [batch["x"].shape[0] for batch in batches] == [8, 8, 5]
    tensor = batches[0]["bfloat16"]
    assert "bfloat16" in str(tensor.dtype)
    assert tensor.__dlpack_device__() == ((2, 0) if place else (1, 0))
    got, wanted = join([on_host(batch) for batch in batches]), read_epoch(typed_spec, shuffle=True)
    if framework == "jax":  # which has no 64-bit types by default
        got |= {name: got[name].astype(x.dtype) for name, x in wanted.items() if x.itemsize == 8}
    assert_same_bytes(got, wanted)


def test_tensors_of_every_size_and_alignment_are_copied_whole(tmp_path, loader_on):
    """More than one launch takes, with ragged ends, and either side of where the way changes."""
    rng = np.random.default_rng(0)
    widths = [*range(1, 18), 1365, 1366, 4096, 2**20 // 3, 2**20 // 3 + 1, 2**20 + 5]
    arrays = {f"x{width}": rng.integers(0, 256, (7, width), "u1") for width in widths}
    outputs = {name: {"from": name} for name in arrays}
    with loader_on({"data": write(tmp_path / "a.h5", arrays), "outputs": outputs}, 3) as loader:
        batches = [*loader, loader.get([(0, row) for row in range(7)])]
    assert [len(batch["x1"]) for batch in batches] == [3, 3, 1, 7]
    for batch in map(on_host, batches):
        for name, rows in arrays.items():
            np.testing.assert_array_equal(batch[name], rows[batch["frame_index"]], name)


@pytest.fixture
def large_rows(tmp_path):
    """A spec whose tensor is large enough to be recycled from two rows on, and those rows."""
    rows = np.random.default_rng(0).integers(0, 256, (41, 2**18 + 3), "u1")
    output = {"from": "x", "dtype": "bfloat16"}
    return {"data": write(tmp_path / "a.h5", {"x": rows}), "outputs": {"x": output}}, rows


@pytest.mark.parametrize("framework", ["numpy", *FRAMEWORKS])
def test_any_view_keeps_a_large_host_tensor_from_reuse(large_rows, numpy_loader, framework):
    spec, rows = large_rows
    rng, held = np.random.default_rng(1), []

    def last_rows(tensor):
        if framework == "numpy":
            return memoryview(tensor.view("u2")[-1:])
        return tensor if framework == "jax" else torch.from_dlpack(tensor)[-1:]

    with numpy_loader(spec, 3, framework=framework) as loader:
        for batch in (each for _ in range(4) for each in loader):
            if rng.random() < 0.2:
                batch = loader.get([(0, row) for row in rng.integers(0, 41, rng.integers(1, 6))])
            if rng.random() < 0.4:
                held.append((on_host(batch)["frame_index"][-1], last_rows(batch["x"])))
    assert len(held) > 10
    for row, view in held:
        tensor = np.asarray(view).view("bfloat16") if framework == "numpy" else view
        np.testing.assert_array_equal(on_host({"x": tensor})["x"][-1], rows[row])


@pytest.mark.parametrize("framework", ["numpy", "torch", "dlpack"])
def test_dropped_host_tensors_are_reused(large_rows, numpy_loader, framework, monkeypatch):
    fresh, aligned = [], robocached._host.aligned
    monkeypatch.setattr(robocached._host, "aligned", lambda n: fresh.append(n) or aligned(n))
    with numpy_loader(large_rows[0], 4, framework=framework, drop_last=True) as loader:
        assert sum(batch["x"].shape[0] for batch in loader) == 40
    assert len(fresh) == 2


def test_a_large_host_tensor_is_an_ordinary_one(large_rows, numpy_loader):
    spec, rows = large_rows
    with numpy_loader(spec, 4, framework="torch", shuffle=False) as loader:
        tensor = next(iter(loader))["x"]
    assert tensor.is_contiguous() and tensor.data_ptr() % 256 == 0
    tensor.detach_().neg_().share_memory_().requires_grad_()
    np.testing.assert_array_equal(copy.deepcopy(tensor).detach().float(), -rows[:4].astype("f4"))


def test_numpy_arrays_are_the_users_own(typed_spec, numpy_loader, connect_cpu):
    with numpy_loader(typed_spec, 21, shuffle=False) as loader, connect_cpu(typed_spec) as client:
        (batch,) = loader
        assert_same_bytes(on_host(batch), client.epoch())
    assert batch["bfloat16"].dtype.name == "bfloat16"
    assert all(array.flags.owndata and array.flags.writeable for array in batch.values())


def test_a_missing_package_is_named(typed_spec, numpy_loader, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(robocached.Error, match=r"'bfloat16' is bfloat16, .* ml_dtypes"):
        numpy_loader(typed_spec, 8)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(robocached.Error, match="needs the package torch"):
        numpy_loader(typed_spec, 8, framework="torch")


@pytest.mark.slow
def test_jax_never_narrows_an_output_silently(tmp_path, numpy_loader):
    spec = {"data": write(tmp_path / "a.h5", {"n": [2**40]}), "outputs": {"n": {"from": "n"}}}
    with pytest.raises(robocached.Error, match=r"'n' is int64, .* jax_enable_x64"):
        numpy_loader(spec, 1, framework="jax")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_held_batches_outlive_the_loader_and_the_daemon(spec, backend_flags, place, framework):
    with Daemon(*backend_flags) as daemon:
        options = {"endpoint": daemon.endpoint, "device": place, "framework": framework}
        loader = robocached.Loader(spec, 2, shuffle=False, **options)
        held = []
        for batch in loader:
            if len(held) < 200:
                held.append(batch)
            if place:
                torch.cuda._sleep(1_000_000)
        daemon.kill()
    loader.close()
    del loader, batch
    gc.collect()
    samples = join([on_host(batch) for batch in held])
    assert_stamped(samples)
    assert samples["frame_index"].tolist() == [*range(200), *range(200)]


@pytest.mark.gpu
@pytest.mark.parametrize("framework", ["torch", "dlpack"])
def test_a_busy_stream_is_neither_awaited_nor_overtaken(tmp_path, gpu_daemon, framework):
    """Each batch is dropped at once, while the kernel that reads it is still in the queue."""
    spec = write_demos(tmp_path / "a.h5", [2400])
    options = {"endpoint": gpu_daemon.endpoint, "device": "cuda:0", "framework": framework}
    stream, results = torch.cuda.Stream(), torch.full((300, 8, 2, 3), torch.nan, device="cuda")
    torch.cuda.synchronize()
    with robocached.Loader(spec, 8, shuffle=False, **options) as loader, torch.cuda.stream(stream):
        for step, batch in enumerate(loader):
            if step == 2:
                torch.cuda._sleep(4_000_000_000)
            results[step].copy_(
                torch.from_dlpack(batch["x"]) if framework == "dlpack" else batch["x"]
            )
            if step == 12:
                assert not stream.query()
    stream.synchronize()
    assert results[:, :, 0, 0].flatten().tolist() == list(range(2400))


@pytest.mark.gpu
@pytest.mark.parametrize("framework", ["torch", "dlpack"])
def test_gpu_memory_does_not_grow(tmp_path, gpu_daemon, framework):
    spec = write_demos(tmp_path / "a.h5", [512], columns=4096)
    options = {"endpoint": gpu_daemon.endpoint, "device": "cuda:0", "framework": framework}
    with robocached.Loader(spec, 128, **options) as loader:
        addresses = {torch.from_dlpack(b["x"]).data_ptr() for _ in range(50) for b in loader}
    assert len(addresses) < 20


def test_dlpack_hands_over_without_a_copy(spec, numpy_loader):
    with numpy_loader(spec, 4, framework="dlpack") as loader:
        tensor = next(iter(loader))["x"]
    memory = weakref.ref(tensor._owner)
    array, same = np.from_dlpack(tensor), torch.from_dlpack(tensor)
    assert array.ctypes.data == same.data_ptr() and array.shape == tensor.shape == (4, 2, 3)
    tensor.__dlpack__()
    with pytest.raises(BufferError):
        tensor.__dlpack__(dl_device=(2, 0))
    del tensor, same
    assert memory() is not None
    del array
    assert memory() is None
