"""librobocached.so as a C program sees it, through ctypes."""

import ctypes as c
import enum
import functools
import json
import os

import numpy as np

from . import BUILD, cuda

Status = enum.IntEnum(
    "Status",
    "OK END_OF_EPOCH TIMEOUT INTERRUPTED USAGE SPEC DATA STATE RESOURCE DEVICE CONNECTION PROTOCOL",
    start=0,
)
WaitCallback = c.CFUNCTYPE(c.c_bool, c.c_void_p, c.c_uint64, c.c_uint64)


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


# The structs as the first release has them. They never grow, and so stand for an old program.
Error = struct(status=c.c_int, message=c.c_char * 2048)
Options = struct(
    size=c.c_size_t,
    spec_path=c.c_char_p,
    spec_text=c.c_char_p,
    base_dir=c.c_char_p,
    batch_size=c.c_int32,
    shuffle=c.c_bool,
    drop_last=c.c_bool,
    seed=c.c_int64,
    rank=c.c_int32,
    world=c.c_int32,
    device=c.c_int32,
    timeout_ms=c.c_int32,
    endpoint=c.c_char_p,
    daemon=c.c_char_p,
    transport=c.c_int,
    slots=c.c_int32,
    on_wait=WaitCallback,
    context=c.c_void_p,
    key=c.c_char_p,
    server_key=c.c_char_p,
)
Tensor = struct(
    data=c.c_void_p,
    device_type=c.c_int,
    device_id=c.c_int,
    ndim=c.c_int,
    code=c.c_uint8,
    bits=c.c_uint8,
    lanes=c.c_uint16,
    shape=c.POINTER(c.c_int64),
)
Episode = struct(
    dataset=c.c_int32,
    length=c.c_int32,
    samples=c.c_int32,
    file=c.c_char_p,
    name=c.c_char_p,
    task=c.c_char_p,
)


@functools.cache
def library():
    loaded = c.CDLL(str(BUILD / "client/c/librobocached.so"))
    for name in ("num_samples", "num_batches", "epoch", "position"):
        getattr(loaded, f"rc_{name}").restype = c.c_int64
    loaded.rc_tensor_name.restype = loaded.rc_warning_at.restype = c.c_char_p
    loaded.rc_batch_tensor.restype = c.POINTER(Tensor)
    loaded.rc_episode_at.restype = c.POINTER(Episode)
    return loaded


class Fault(Exception):
    def __init__(self, error):
        super().__init__(error.message.decode(errors="replace"))
        self.status = Status(error.status)


def call(function, *arguments):
    error = Error()
    status = getattr(library(), function)(*arguments, c.byref(error))
    if status > Status.END_OF_EPOCH:
        assert status == error.status
        raise Fault(error)
    return status


def to_array(tensor):
    """A copy on the host; bfloat16 is widened to float32, which is exact."""
    kind = {0: "int", 1: "uint", 2: "float", 4: "uint"}.get(tensor.code)
    array = np.empty(tensor.shape[: tensor.ndim], f"{kind}{tensor.bits}" if kind else bool)
    assert tensor.data % 256 == 0
    if tensor.device_type == 2:
        cuda.download(array, tensor.data)
    else:
        c.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return (array.astype(np.uint32) << 16).view(np.float32) if tensor.code == 4 else array


def join(batches):
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def ids(batch):
    return list(zip(batch["episode_index"].tolist(), batch["frame_index"].tolist(), strict=True))


def assert_same_bytes(got, wanted):
    assert got.keys() == wanted.keys()
    for name, tensor in wanted.items():
        assert (got[name].shape, got[name].dtype) == (tensor.shape, tensor.dtype), name
        assert got[name].tobytes() == tensor.tobytes(), name


class Client:
    """`spec` is a dict, a text or a path. Other arguments are the fields of rc_options."""

    def __init__(self, spec, batch_size=8, **fields):
        if isinstance(spec, dict):
            spec = json.dumps(spec, indent=1, default=str, ensure_ascii=False)
        source = {"spec_text": spec} if isinstance(spec, str) else {"spec_path": str(spec)}
        defaults = {"shuffle": False, "rank": 0, "world": 1, "device": -1, "timeout_ms": 30000}
        self.options = Options(size=c.sizeof(Options), batch_size=batch_size)
        for name, value in (defaults | source | fields).items():
            is_text = isinstance(value, str | os.PathLike)
            setattr(self.options, name, os.fsencode(value) if is_text else value)
        self.handle = c.c_void_p()
        call("rc_open", c.byref(self.options), c.byref(self.handle))
        self.names = self._all("tensors", "rc_tensor_name")
        self.warnings = [text.decode() for text in self._all("warnings", "rc_warning_at")]
        self.episodes = [pointer.contents for pointer in self._all("episodes", "rc_episode_at")]

    def _all(self, what, getter):
        count = self.ask(f"num_{what}")
        return [getattr(library(), getter)(self.handle, c.c_size_t(i)) for i in range(count)]

    def ask(self, what):
        return getattr(library(), f"rc_{what}")(self.handle)

    def episode_names(self):
        return [episode.name.decode() for episode in self.episodes]

    def borrow(self, timeout_ms=-1):
        batch = c.c_void_p()
        return batch if call("rc_next", self.handle, timeout_ms, c.byref(batch)) == 0 else None

    def tensor(self, batch, name):
        return library().rc_batch_tensor(batch, name).contents

    def read(self, batch):
        return {name.decode(): to_array(self.tensor(batch, name)) for name in self.names}

    def release(self, batch, stream=None):
        call("rc_release", batch, c.c_void_p(stream))

    def _take(self, batch):
        arrays = self.read(batch)
        self.release(batch)
        return arrays

    def next(self):
        batch = self.borrow()
        return batch and self._take(batch)

    def batches(self):
        return list(iter(self.next, None))

    def epoch(self):
        return join(self.batches())

    def get(self, frames):
        pairs, batch = np.array(frames, np.int64), c.c_void_p()
        address, count = c.c_void_p(pairs.ctypes.data), c.c_size_t(len(frames))
        call("rc_get", self.handle, address, count, c.byref(batch))
        return self._take(batch)

    def stats(self):
        text = c.c_char_p()
        call("rc_stats", self.handle, c.byref(text))
        return json.loads(text.value)

    def set_epoch(self, epoch):
        call("rc_set_epoch", self.handle, c.c_int64(epoch))

    def save(self):
        state = c.create_string_buffer(256)
        library().rc_save_state(self.handle, state)
        return state.value.decode()

    def load(self, state):
        call("rc_load_state", self.handle, state.encode())

    def close(self):
        library().rc_close(self.handle)
        self.handle = c.c_void_p()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
