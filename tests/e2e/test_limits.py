"""Each limit of docs/limits.md: input past it is refused by a daemon with little memory and time,
which then still serves, and input just inside it is served."""

import json
import re
import resource
import struct
import zlib

import h5py
import numpy as np
import pytest

from support.c_client import Client, Fault, Status
from support.daemon import Daemon
from support.files import assert_stamped, stamped, write, write_demos
from support.jpeg import encode
from support.watching import cpu_seconds

MIB, GIB = 2**20, 2**30
CPU_SECONDS = 30


class Capped:
    def __init__(self, daemon, folder):
        self.daemon = daemon
        self.pid = daemon.process.pid
        self.sound = write_demos(folder / "sound.h5", [5])
        self.at_rest = daemon.status_field("VmData")

    def open(self, spec, memory=GIB, **options):
        """The kernel ends a daemon that passes the time, and denies it more than the memory."""
        seconds = int(cpu_seconds(self.daemon)) + CPU_SECONDS
        resource.prlimit(self.pid, resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY))
        resource.prlimit(
            self.pid, resource.RLIMIT_DATA, (self.at_rest + memory, resource.RLIM_INFINITY)
        )
        return Client(spec, **({"batch_size": 1, "endpoint": self.daemon.endpoint} | options))

    def serve(self, spec, **options):
        with self.open(spec, **({"slots": 1} | options)) as client:
            return client.next()

    def refuse(self, spec, pattern, status=Status.SPEC, **options):
        with pytest.raises(Fault, match=pattern) as caught:
            self.serve(spec, **options)
        assert caught.value.status == status
        assert_stamped(self.serve(self.sound))


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Daemon("--cpu", "--host-memory", "400M") as daemon:
        yield Capped(daemon, tmp_path_factory.mktemp("limits"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    arrays = {"x": stamped(0, 4), "cam": np.zeros((4, 2, 2, 1), np.uint8)}
    arrays |= {"wide": stamped(0, 4, 1024)} | {f"s{i}": np.zeros(4) for i in range(1025)}
    return write(tmp_path_factory.mktemp("limits") / "a.h5", arrays)


def items(pattern, count):
    return ", ".join(pattern.replace("#", str(i)) for i in range(count))


def output(rest, stream="x"):
    return f"outputs: {{a: {{from: {stream}, {rest}}}}}"


# The limit, the spec after its first line for an amount, and the refusal.
SPEC_LIMITS = {
    "value_bytes": (
        4096,
        lambda n: f"outputs: {{{'a' * n}: {{from: x}}}}".replace("{a", "{? a"),
        "at most 4096 bytes",
    ),
    "keys": (
        1024,
        lambda n: (
            output("")
            .replace("outputs", f"streams: {{{items('s#: {}', n)}}}\noutputs")
            .replace("from: x", f"from: [{items('s#', 1024)}]")
        ),
        "streams has more than 1024 keys",
    ),
    "yaml_anchors": (1024, lambda n: output(f"steps: [{items('&a# 0', n)}]"), "1024 YAML anchors"),
    "yaml_aliases": (
        65536,
        lambda n: (
            output(f"mask: &m no, steps: [&z 0, {items('*z', 65535)}]")[:-1]
            + "".join(f", b{i}: {{from: x, mask: *m}}" for i in range(n - 65535))
            + "}"
        ),
        "65536 YAML aliases",
    ),
    "streams": (
        1024,
        lambda n: f"outputs: {{a: {{from: x}}, b: {{from: [{items('s#', n - 1)}]}}}}",
        "at most 1024 streams",
    ),
    "joined": (1024, lambda n: output("", f"[{items('x', n)}]"), "from takes at most 1024"),
    "staged": (512, lambda n: output("pad_to: 2000", f"[{items('x', n)}]"), "over 512 streams"),
    "outputs": (256, lambda n: f"outputs: {{{items('a#: {from: x}', n)}}}", "1 to 256 outputs"),
    "steps": (65536, lambda n: output(f"steps: {{count: {n}}}"), "from 1 to 65536"),
    "listed_steps": (65536, lambda n: output(f"steps: [{items('0', n)}]"), "at most 65536"),
    "step_distance": (2**30, lambda n: output(f"steps: [-{n}]"), "from -1073741824 to"),
    "attention_steps": (
        8192,
        lambda n: output(f"steps: {{count: {n}}}, ops: [{{op: attention}}]"),
        "attention takes at most 8192 steps",
    ),
    "ops": (64, lambda n: output(f"ops: [{items('{op: softmax}', n)}]"), "ops takes at most 64"),
    "relative": (
        256,
        lambda n: output(f"relative: [{items('{to: wide, columns: #}', n)}]", "wide"),
        "relative takes at most 256",
    ),
    "normalize": (
        256,
        lambda n: output(f"normalize: [{items('{mode: min_max, columns: #}', n)}]", "wide"),
        "normalize takes at most 256",
    ),
    "pad_to": (2**20, lambda n: output(f"pad_to: {n}"), "from 1 to 1048576"),
    "image_side": (16384, lambda n: output(f"resize: {{size: [1, {n}]}}", "cam"), "1 to 16384"),
    "image_pixels": (
        8192,
        lambda n: output(f"resize: {{size: [8192, {n}]}}", "cam"),
        "at most 67108864 pixels",
    ),
}


@pytest.mark.parametrize("name", SPEC_LIMITS)
def test_what_a_spec_says(capped, data, name):
    most, text, message = SPEC_LIMITS[name]
    capped.refuse(f"data: {data}\n{text(most + 1)}", f"the spec, line 2: .*{message}")
    assert capped.serve(f"data: {data}\n{text(most)}")["frame_index"] == 0


def test_spec_bytes(capped, data):
    spec = f"data: {data}\n{output('')}\n#"
    capped.refuse(spec.ljust(16 * MIB + 1), "the spec is larger than 16 MiB")
    np.testing.assert_array_equal(capped.serve(spec.ljust(16 * MIB))["a"], stamped(0, 1))


@pytest.mark.slow
def test_spec_values(capped, data):
    def spec(count):
        return f"data: {{path: {data}, select: [{'0,' * (count - 13)}]}}\n{output('')}"

    capped.refuse(spec(2**20 + 1), "line [12]: the spec has more than 1048576 keys and values")
    np.testing.assert_array_equal(capped.serve(spec(2**20))["a"], stamped(0, 1))


@pytest.mark.parametrize("opening", ["[", "{a: ", "- ", "? "])
def test_nesting(capped, opening):
    capped.refuse(opening * 500_000 + "%", "line 1: nested over 32 deep")


def test_nesting_that_is_just_allowed(capped):
    for depth, message in ((33, "nested over 32 deep"), (32, "the spec must be a mapping")):
        capped.refuse("[" * depth + "]" * depth, message)


def test_aliases_count_as_what_they_stand_for(capped, data):
    lines = [f"- &a{i + 1} [{items(f'*a{i}', 10)}]" for i in range(12)]
    message = "with its aliases written out, the spec"
    capped.refuse("\n".join(["- &a0 0", *lines]), f"line 7: {message} has more than 1048576")
    capped.refuse("\n".join([f"- &a0 {'0' * 4096}", *lines]), f"line 5: {message} is larger than")


def test_tag_lines(capped):
    capped.refuse("".join(f"%TAG !a{i}! b\n" for i in range(500_000)), "line 1: .* no %TAG")


@pytest.mark.slow
def test_entries_times_streams(capped, data):
    spec = f"data:\n{f'- {data}{chr(10)}' * 20_000}" + output("", f"[{items('s#', 1024)}]")
    capped.refuse(spec, r"line \d{4}: the spec expands to more than 256.0 MiB")


def test_batch(capped, data):
    spec = f"data: {data}\n" + output("steps: {count: 16384}", "wide")
    message = "line 2: with 'a', a batch of 1024 would be larger than 64.0 GiB"
    capped.refuse(spec, message, batch_size=1024)
    capped.refuse(spec, "--host-memory", Status.RESOURCE, batch_size=1023)


@pytest.mark.parametrize(
    ("option", "most"), [("batch_size", 2**20), ("world", 2**20), ("slots", 1024)]
)
def test_options(capped, option, most):
    capped.refuse(capped.sound, f"{option} must be .*{most}", Status.USAGE, **{option: most + 1})
    assert_stamped(capped.serve(capped.sound, **{option: most}))


def test_a_batch_whose_size_overflows(capped, tmp_path):
    path = declare(tmp_path / "a.h5", "x", (1, 2**25), "i1")
    spec = f"data: {path}\n" + output("steps: {count: 65536}, dtype: float64")
    capped.refuse(spec, "would be larger than 64.0 GiB", batch_size=2**20)


def declare(path, name, shape, dtype, **storage):
    """A small file with a dataset of any size, which is never written and so reads as its fill."""
    with h5py.File(path, "a") as file:
        file.create_dataset(name, shape, dtype, **storage)
    return path


def refuse_file(capped, path, name, pattern, rest="", **options):
    spec = f"data: {path}\n{output('')}\n{rest}"
    capped.refuse(spec, re.escape(f"{path}: {name}: ") + f".*{pattern}", Status.DATA, **options)


def jpeg(height, width):
    return bytearray(encode(np.full((height, width), 77, np.uint8)))


def claiming(height, width):
    image = jpeg(8, 8)
    struct.pack_into(">HH", image, image.index(b"\xff\xc0") + 5, height, width)
    return image


def test_frames(capped, tmp_path):
    message = r"frames of \[8192, 8193, 1\], but an image may have at most 67108864 pixels"
    refuse_file(capped, declare(tmp_path / "raw.h5", "x", (1, 8192, 8193, 1), "u1"), "x", message)
    refuse_file(capped, write(tmp_path / "a.h5", {"x": [claiming(8192, 8193)]}), "x", message)
    refuse_file(capped, write(tmp_path / "b.h5", {"x": [claiming(65535, 65535)]}), "x", "2 GiB")


def test_a_later_jpeg_that_claims_more(capped, tmp_path):
    path = write(tmp_path / "a.h5", {"x": [jpeg(8, 8), claiming(65500, 65500)]})
    refuse_file(capped, path, "x", r"row 1: .*\[65500, 65500, 1\]", batch_size=2)


@pytest.mark.slow
def test_the_largest_jpeg(capped, tmp_path):
    path = write(tmp_path / "a.h5", {"x": np.frombuffer(jpeg(8192, 8192), np.uint8)[None]})
    assert np.all(capped.serve(f"data: {path}\n" + output("crop: {size: [8, 8]}"))["a"] == 77)


@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
def test_chunks(capped, tmp_path, dtype):
    """HDF5 itself reads the second type."""
    storage = {"maxshape": (None,), "chunks": (GIB // 4 + 1,), "compression": "gzip"}
    path = declare(tmp_path / "a.h5", "x", (4,), dtype, **storage)
    refuse_file(capped, path, "x", "over the limit of 1.0 GiB")


@pytest.mark.stress
def test_the_largest_chunk(capped, tmp_path):
    storage = {"maxshape": (None, 4), "chunks": (GIB // 16, 4), "compression": "gzip"}
    path = write(tmp_path / "a.h5", {"x": stamped(0, 4, 4)}, **storage)
    batch = capped.serve(f"data: {path}\n{output('')}", memory=4 * GIB)
    np.testing.assert_array_equal(batch["a"], stamped(0, 1, 4))


@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
@pytest.mark.parametrize("size", [8, 4 * GIB])
def test_a_chunk_that_inflates_to_another_size(capped, tmp_path, dtype, size):
    packer = zlib.compressobj()
    block = bytes(min(size, MIB))
    start, again = (packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    chunk = zlib.compress(block) if size < MIB else start + again * (size // MIB)
    path = declare(tmp_path / "a.h5", "x", (4096,), dtype, chunks=(4096,), compression="gzip")
    with h5py.File(path, "a") as file:
        file["x"].id.write_direct_chunk((0,), chunk)
    refuse_file(capped, path, "x", "cannot read rows 0 to .* chunk (is damaged|has another size)")


def test_a_short_chunk_of_a_constant_or_of_jpegs(capped, tmp_path):
    storage = {"chunks": (2048,), "compression": "gzip"}
    path = declare(tmp_path / "a.h5", "x", (4096,), h5py.vlen_dtype(np.uint8), **storage)
    with h5py.File(declare(path, "c", (4096,), "i4", **storage), "a") as file:
        for name in "xc":
            file[name].id.write_direct_chunk((2048,), zlib.compress(bytes(16)))
    message = "rows 2048 to 4095: a chunk has another size"
    refuse_file(capped, path, "x", message)
    path = write(tmp_path / "b.h5", {"x": stamped(0, 4)})
    with h5py.File(path, "a") as file, h5py.File(tmp_path / "a.h5") as other:
        other.copy("c", file)
    spec = f"data: {path}\nstreams: {{c: {{constant: whole}}}}\n"
    capped.refuse(spec + "outputs: {a: {from: x}, c: {from: c}}", message, Status.DATA)


def test_rows(capped, tmp_path):
    refuse_file(capped, declare(tmp_path / "a.h5", "x", (2**31 - 1,), "i1"), "x", "or more rows")
    refuse_file(capped, declare(tmp_path / "b.h5", "x", (1, 2**31), "i1"), "x", "rows of 2 GiB")
    refuse_file(capped, declare(tmp_path / "c.h5", "x", (1,) * 10, "i1"), "x", "more than 8 axes")
    path = declare(tmp_path / "d.h5", "x", (2**31 - 2,) + (1,) * 8, "i1", fillvalue=7)
    with capped.open(f"data: {path}\n{output('')}") as client:
        assert client.get([(0, 2**31 - 3)])["a"].ravel().tolist() == [7]


def test_stamps(capped, tmp_path):
    for name in "xt":
        path = declare(tmp_path / "a.h5", name, (2**26 + 1,), "f8")
    refuse_file(capped, path, "t", "clock may have at most 67108864", "time: t")


@pytest.mark.stress
def test_the_longest_clock(capped, tmp_path):
    path = write(tmp_path / "a.h5", {"x": np.arange(2.0**26)})
    with capped.open(f"data: {path}\ntime: x\n{output('')}", memory=4 * GIB) as client:
        assert client.get([(0, 2**26 - 1)])["timestamp"] == 2**26 - 1


def test_columns(capped, tmp_path):
    path = declare(tmp_path / "a.h5", "x", (1, 2**20 + 1), "i1", fillvalue=7)
    chosen = "streams: {x: {columns: '%d:'}}"
    refuse_file(capped, path, "x", "line 3 .* more than 1048576 columns", chosen % 0)
    spec = f"data: {path}\n{output('relative: {to: x}')}\n"
    capped.refuse(spec, "line 2: 'a' has over 1048576 columns")
    batch = capped.serve(spec + chosen % 1)
    np.testing.assert_array_equal(batch["a"], np.zeros((1, 2**20)))


def test_fields(capped, tmp_path):
    path = declare(tmp_path / "a.h5", "x", (1,), [("f", "i1", (2**24 + 1,))])
    refuse_file(capped, path, "x", "more than 16777216 numbers", "streams: {x: {fields: [f]}}")


@pytest.mark.stress
def test_outputs_times_columns(capped, tmp_path):
    path = declare(tmp_path / "a.h5", "x", (1, 2**20), "i1")
    spec = f"data: {path}\noutputs: {{{items('a#: {from: x, relative: {to: x}}', 256)}}}"
    capped.refuse(spec, "line 2: .* more than 1.0 GiB to describe", memory=2 * GIB)


@pytest.mark.slow
def test_episodes(capped, tmp_path):
    for name in ("x", "done"):
        path = declare(tmp_path / "a.h5", name, (2**31 - 2,), "i1", fillvalue=1)
    message = "marks more than 4194304 episodes"
    refuse_file(capped, path, "done", message, "layout: {flags: [done]}", memory=2 * GIB)


def test_folders_that_are_reached_in_many_ways(capped, tmp_path):
    for name in "ab":
        (tmp_path / name).symlink_to(".")
    for pattern, message in (("*/", "same folders more than 10000"), ("*/../", "cannot follow")):
        capped.refuse(f"data: {tmp_path}/{pattern * 30}x.h5\n{output('')}", f"line 1: .*{message}")


def test_episodes_times_streams(capped, tmp_path):
    for name in ("x", "done"):
        path = declare(tmp_path / "a.h5", name, (200_000,), "i1", fillvalue=1)
    spec = f"data: {path}\nlayout: {{flags: [done]}}\nstreams: {{{items('s#: {path: x}', 1024)}}}\n"
    capped.refuse(
        spec + output("", f"[{items('s#', 1024)}]"), "index would take more than 16.0 GiB"
    )


def statistics(values):
    numbers = {"mean": [1, 1, 1], "std": [2, 2, 2]}
    return json.dumps({"outputs": {"a": numbers}, "more": [None] * (values - 11)})


def with_statistics(data, folder, *texts):
    """A spec that names each file twenty times."""
    paths = [folder / f"{i}.json" for i in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    entries = [{"path": data, "stats": path} for path in paths * 20]
    return {"data": entries, "outputs": {"a": {"from": "x", "normalize": "mean_std"}}}


TOO_MUCH = "json: a spec's statistics files may hold at most 64.0 MiB and 2097152 values"


@pytest.mark.slow
def test_statistics_files(capped, data, tmp_path):
    spec = with_statistics(data, tmp_path, statistics(2**20), statistics(2**20 + 1))
    capped.refuse(spec, f"1.{TOO_MUCH}")


@pytest.mark.stress
def test_the_largest_statistics_file(capped, data, tmp_path):
    capped.refuse(with_statistics(data, tmp_path, statistics(12).ljust(64 * MIB + 1)), TOO_MUCH)
    batch = capped.serve(with_statistics(data, tmp_path, statistics(2**21).ljust(64 * MIB)))
    np.testing.assert_array_equal(batch["a"], (stamped(0, 1) - 1) / 2)


def test_saved_state(capped):
    with capped.open(capped.sound) as client:
        client.load(client.save().ljust(4096))
        with pytest.raises(Fault, match="over 4096 bytes"):
            client.load(client.save().ljust(4097))
