"""`robocached preview`, in a real browser: what the page draws is what a loader gets."""

import base64
import io
import os
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.transform import Rotation, Slerp

from support import families, png
from support.browser import Browser, find_chromium
from support.commands import init, save, succeed
from support.files import stamped, write, write_demos

ARM_TIMES = np.delete(np.arange(100) / 50, np.s_[40:55])


@pytest.fixture(scope="module")
def chromium():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with Browser(find_chromium()) as browser:
        yield browser


@pytest.fixture
def show(chromium, tmp_path):
    """Previews a spec, and opens the page at a place."""

    def show(spec, fragment="", *flags):
        succeed("preview", save(tmp_path, spec), "-o", tmp_path / "page.html", *flags)
        chromium.open(tmp_path / "page.html", fragment)
        return chromium

    yield show
    assert chromium.complaints() == []
    fetched = [url for url in chromium.requests() if not url.startswith("data:")]
    assert fetched == [(tmp_path / "page.html").as_uri()]


def pose_at(times):
    return np.c_[np.sin(3 * times), times**2]


@pytest.fixture
def two_clocks(tmp_path):
    frames = families.frames(np.random.default_rng(0), 20)
    arrays = {"cam": frames, "cam_t": np.arange(20) / 10 + 0.013}
    arrays |= {"pose": pose_at(ARM_TIMES), "pose_t": ARM_TIMES}
    action = {"from": "pose", "steps": {"count": 8}, "hz": 15, "normalize": "mean_std"}
    return {
        "data": write(tmp_path / "log.h5", arrays),
        "streams": {"cam": {"time": "cam_t"}, "pose": {"time": "pose_t", "max_gap": 0.1}},
        "anchors": {"stream": "cam"},
        "outputs": {"image": {"from": "cam", "steps": [-1, 0]}, "action": action},
    }


def shown_frames(page):
    sources = page.each("figure img", "(await e.decode(), e.src)")
    return np.array([Image.open(io.BytesIO(base64.b64decode(s.split(",")[1]))) for s in sources])


def position(page):
    return page.each("#position")[0]


def test_curves_pass_through_the_recorded_rows(show, two_clocks):
    page = show(two_clocks, "frame=6")
    targets = 0.613 + np.arange(8) / 15
    in_gap = (targets > 0.78) & (targets < 1.1)
    wanted = np.interp(np.where(in_gap, 0.78, targets), ARM_TIMES, pose_at(ARM_TIMES)[:, 0])
    chart = ".chart:first-child "
    told = [re.search(r"at (\S+) s: ([^;]+)", text).groups() for text in page.each(chart + ".own")]
    assert_allclose(np.array(told, float), np.c_[targets, wanted], atol=1e-4)
    assert page.each(chart + ".own", "e.classList.contains('padding')") == in_gap.tolist()

    # The rings give the chart's scales, by which each dot must be a row of the file.
    x, y = np.array(page.each(chart + ".own", "[e.cx.baseVal.value, e.cy.baseVal.value]")).T
    to_time, to_value = (np.poly1d(np.polyfit(*pair, 1)) for pair in ((x, targets), (y, wanted)))
    path = page.each(chart + ".source", "e.getAttribute('d')")[0]
    dots = np.array(re.findall(r"M(\S+) ([\d.]+)h0", path), float)
    near = ARM_TIMES[(ARM_TIMES > 0.55) & (ARM_TIMES < 1.14)]
    assert len(dots) >= len(near)
    assert abs(to_time(dots[:, 0])[:, None] - near).min(axis=0).max() < 1e-3
    assert_allclose(to_value(dots[:, 1]), np.sin(3 * to_time(dots[:, 0])), atol=5e-3)
    (gap,) = page.each(chart + ".gap.padding", "[e.x.baseVal.value, e.width.baseVal.value]")
    assert_allclose(to_time(np.cumsum(gap)), [0.78, 1.1], atol=1e-3)


def test_numbers_masks_and_frames_are_the_loaders(show, two_clocks, connect_cpu):
    page = show(two_clocks, "frame=0")
    with connect_cpu(two_clocks) as client:
        for frame in range(20):
            if frame in (0, 7, 19):
                batch = client.get([(0, frame)])
                assert position(page).startswith(f"frame_index {frame} ")
                numbers = np.array(page.each("td"), float).reshape(2, 8).T
                assert_allclose(numbers, batch["action"][0], rtol=1e-3)
                masks = np.r_[batch["image_is_pad"][0], batch["action_is_pad"][0]]
                assert page.each(".mask i", "e.className == 'padding'") == masks.tolist()
                assert_array_equal(shown_frames(page), batch["image"][0])
            page.press("ArrowRight")
    assert position(page).startswith("frame_index 19 ")


@pytest.mark.parametrize(
    ("more", "levels"),
    [
        ({}, 0),
        ({"axes": "chw"}, 0),
        ({"dtype": "float16"}, 0),
        ({"normalize": "imagenet", "axes": "chw", "dtype": "bfloat16"}, 1),
        ({"normalize": {"mean": 0.3, "std": 0.9}, "dtype": "float64"}, 0),
    ],
)
def test_frames_come_after_the_stages(more, levels, show, two_clocks, connect_cpu):
    two_clocks["streams"]["swapped"] = {"path": "cam", "time": "cam_t", "channels": "bgr"}
    image = two_clocks["outputs"]["image"]
    image |= {"from": ["cam", "swapped"], "flip_vertical": True, "jitter": {"brightness": 0.5}}
    image |= {"crop": {"size": [9, 14], "mode": "random"}, "resize": {"size": [20, 24]}}
    with connect_cpu(two_clocks) as client:
        wanted = client.get([(0, 5)])["image"][0].swapaxes(0, 1).reshape(4, 20, 24, 3)
    image |= more
    page = show(two_clocks, "frame=5")
    assert abs(shown_frames(page).astype(int) - wanted).max() <= levels
    assert "after flip_vertical, crop, resize, jitter" in page.each(".output")[0]


@pytest.mark.parametrize(("channels", "size"), [(1, 8), (4, 8), (1, 200), (3, 200)])
def test_other_frames(channels, size, show, tmp_path):
    slope = np.linspace(0, 255, size)[:, None, None] * np.linspace(0.3, 1, channels)
    frames = np.broadcast_to(slope, (3, size, size, channels)).astype("u1")
    page = show({"data": write(tmp_path / "a.h5", {"x": frames}), "outputs": {"x": {"from": "x"}}})
    assert_allclose(shown_frames(page).reshape(frames[0].shape), frames[0], atol=3 * (size > 8))


@pytest.mark.parametrize(
    ("shape", "dtype", "image"),
    [
        ((16, 24), "f4", None),
        ((16, 24, 1), "u2", None),
        ((1, 16, 24), "f2", "depth"),
        ((3, 16, 24), "u1", "chw"),
        ((16, 24, 3), "f8", None),
        ((4, 5), "u1", "grey"),
    ],
)
def test_frames_of_any_type_are_pictures(shape, dtype, image, show, tmp_path):
    frames = np.random.default_rng(0).uniform(3, 200, (3, *shape)).astype(dtype)
    spec = {"data": write(tmp_path / "a.h5", {"x": frames}), "outputs": {"x": {"from": "x"}}}
    page = show(spec | {"streams": {"x": {"image": image}}} if image else spec, "frame=1")
    frame = (frames[1].transpose(1, 2, 0) if image == "chw" else frames[1].squeeze()).astype("f8")
    assert_allclose(shown_frames(page)[0], 255 * (frame - frame.min()) / np.ptp(frame), atol=0.51)


@pytest.mark.parametrize(("bits", "colours"), [(8, png.RGBA), (16, png.GREY)])
def test_pngs_are_pictures(bits, colours, show, tmp_path):
    frames = np.random.default_rng(0).integers(0, 1 << bits, (3, 16, 24, png.CHANNELS[colours]))
    path = write(tmp_path / "a.h5", {"x": np.array([png.encode(f, bits, colours) for f in frames])})
    page = show({"data": path, "outputs": {"x": {"from": "x"}}}, "frame=1")
    frame = frames[1].squeeze()
    wanted = frame if bits == 8 else 255 * (frame - frame.min()) / np.ptp(frame)
    assert_allclose(shown_frames(page)[0], wanted, atol=0.51)


def test_controls(show, tmp_path):
    spec = write_demos(tmp_path / "a.h5", [5, 6, 7, 8, 9], columns=70)
    page = show(spec)
    assert page.each("#episode option") == ["0: demo_0", "2: demo_2", "4: demo_4"]
    page.each("#episode", "(e.value = 2, e.dispatchEvent(new Event('change')))")
    page.each("#sample", "(e.value = 8, e.dispatchEvent(new Event('input')))")
    assert page.each(".chart:first-child .own") == [
        "step 0 at row 8: 4008",
        "step 1 at row 9: 4008; padding, outside the stream",
    ]
    page.each("#view", "(e.value = 'whole', e.dispatchEvent(new Event('change')))")
    assert page.evaluate("location.hash") == "#episode=4&frame=8&view=whole"
    assert len(page.each(".chart")) == 6 and page.each("button", "(e.click(), 1)")
    assert len(page.each(".chart")) == 64
    page.each(".timeline", "e.dispatchEvent(new MouseEvent('click', {clientX: 0}))")
    assert position(page) == "frame_index 0"
    page = show(spec, "", "--episode", "demo_3", "--episode", 1)
    assert page.each("#episode option") == ["3: demo_3", "1: demo_1"]


def test_a_long_log_is_thinned_but_keeps_its_gap(show, tmp_path):
    time = np.delete(np.arange(300_000) / 1000, np.s_[123_457:123_600])
    path = write(tmp_path / "a.h5", {"x": pose_at(time), "t": time})
    outputs = {"x": {"from": "x", "steps": {"count": 32}, "hz": 200}}
    page = show({"data": path, "time": "t", "outputs": outputs}, "frame=123456")
    assert (tmp_path / "page.html").stat().st_size < 4 << 20
    assert position(page).startswith("frame_index 123456 ")
    assert page.each(".chart:first-child .gap") == ["no row for 0.144 s"]
    assert page.each(".chart:first-child .source", "e.getAttribute('d').split('M').length")[0] > 25


def test_only_complete_anchors_are_shown(show, two_clocks):
    two_clocks["outputs"]["now"] = {"from": "pose"}
    two_clocks["anchors"]["complete"] = ["now"]
    page = show(two_clocks, "frame=7")
    page.press("ArrowRight")
    assert position(page).startswith("frame_index 11 ")


def test_a_latched_stream_lasts_and_marked_rows_are_a_gap(show, tmp_path):
    marks = np.isin(np.arange(30), [0, 10, 11, 12])
    arrays = {"x": stamped(0, 30), "x_is_pad": marks, "mode": np.ones(2), "set": np.array([0, 0.1])}
    spec = {
        "data": write(
            tmp_path / "a.h5", arrays, {"/": {"robocached_resample": '{"version": 2, "hz": 10}'}}
        ),
        "streams": {"x": {"hz": 10}, "mode": {"time": "set", "latched": True}},
        "anchors": {"stream": "x"},
        "outputs": {"x": {"from": "x", "mask": True}, "mode": {"from": "mode"}},
    }
    page = show(spec, "frame=11")
    assert page.each(".timeline .gap.padding") == ["no row for 0.1 s", "no row for 0.4 s"]
    assert page.each(".mask i", "e.className") == ["padding"]
    assert page.each(".output:last-child .own") == ["step 0 at 1.1 s: 1"]
    assert page.each(".output:last-child .outside") == []


def test_a_recognised_quaternion_is_labelled_and_slerped(show, tmp_path):
    turns = Rotation.from_rotvec(np.outer(np.arange(20) / 2, [0.6, 0.8, 0.1]))
    path = write(tmp_path / "a.h5", {"x": np.c_[np.arange(20), turns.as_quat(canonical=True)]})
    spec = {"data": path, "hz": 20, "anchors": {"hz": 30}, "outputs": {"x": {"from": "x"}}}
    page = show(spec, "frame=10")
    labels = ["column 0", *(f"column {i} (quat, recognised)" for i in range(1, 5))]
    assert page.each(".chart .name") == labels and len(page.each(".between")) == 1
    shown = Rotation.from_quat([float(text.split(": ")[1]) for text in page.each(".own")[1:]])
    assert (shown.inv() * Slerp(np.arange(20) / 20, turns)(10 / 30)).magnitude() < 1e-5


def test_means_and_increments_are_drawn_as_delivered(show, tmp_path):
    rng = np.random.default_rng(0)
    arrays = {"x": rng.random(40), "reward": rng.random(40), "grip": np.repeat([-1.0, 1], 20)}
    spec = {
        "data": write(tmp_path / "a.h5", arrays),
        "hz": 20,
        "streams": {"x": {"interp": "mean"}},
        "anchors": {"hz": 8},
        "outputs": {name: {"from": name} for name in arrays},
    }
    page = show(spec, "frame=4")
    x, reward, _ = (float(text.split(": ")[1]) for text in page.each(".own"))
    assert_allclose(x, arrays["x"][8:11].mean(), 1e-5)
    assert_allclose(reward, arrays["reward"][10:13] @ [1, 1, 0.5], 1e-5)
    assert page.each(".chart .name")[1] == "column 0 (increment, recognised)"
    assert "grip has just two values" in page.each("#warnings li")[0]


def test_constants_nan_and_single_rows(show, tmp_path):
    x = stamped(0, 9)
    x[4, 0] = np.nan
    arrays = {"demo_0/x": x, "demo_1/x": stamped(1, 1)}
    path = write(tmp_path / "a.h5", arrays, {"demo_0": {"gain": 2.5}, "demo_1": {"gain": 0.0}})
    outputs = {"x": {"from": "x"}, "gain": {"from": "@gain"}}
    page = show({"data": path, "outputs": outputs}, "frame=4")
    assert page.each(".alarm") == ["NaN or infinity in the window"]
    assert page.each(".output:last-child .own") == ["step 0 at row 4: 2.5"]
    for view in ("window", "whole"):
        page.open(tmp_path / "page.html", f"episode=1&view={view}")
        assert page.each(".own")[0] == "step 0 at row 0: 1000"


def test_names_stay_text(show, tmp_path):
    name = "<img src=x onerror=document.title='lost'><!--{{data}}"
    task = "</script><script>document.title='lost'</script>\u2028"
    arrays = {f"{name}_0/{name}": stamped(0, 5) * 0}
    path = write(tmp_path / "<b>.h5", arrays, {"/": {"task": task}})
    page = show({"data": path, "outputs": {task: {"from": name, "normalize": "mean_std"}}})
    assert page.each("img, b") == [] and len(page.each("script")) == 2
    assert page.evaluate("document.title").endswith("robocached preview")
    assert task in page.each("#clocks p")[0] and page.each("h3")[0].startswith(name)
    assert task in page.each("#warnings li")[0]


@pytest.mark.parametrize("family", ["MimicGen", "RoboCasa", "ManiSkill", "Mobile ALOHA", "ROS"])
def test_families(family, show, tmp_path):
    families.make(family, tmp_path)
    spec = families.manual_spec(family)
    cards = show(spec).each(".output", "e.querySelectorAll('img, .own').length")
    assert len(cards) == len(spec["outputs"]) and all(cards)


def test_a_real_log(show, sample_data):
    page = show(init(sample_data / "sensorlog/imu_geneactiv.h5"), "view=whole")
    assert set(page.each(".gap.padding:has(title)")) == {"no row for 0.52 s"}


def test_no_input_is_overwritten(tmp_path, backend_flags):
    spec = write_demos(tmp_path / "data.html", [5]) | {"stats": "stats.html"}
    spec["outputs"]["x"]["normalize"] = "min_max"
    path = save(tmp_path, spec, "spec.html")
    succeed("stats", path, "--measure", "-o", tmp_path / "stats.html")
    (tmp_path / "notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for file in [*before, tmp_path]:
        assert "another name" in succeed("preview", path, "-o", file, status=2).stderr
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}
    for _ in range(2):
        assert not succeed("preview", path, "-o", tmp_path / "new/a.html", *backend_flags).stdout
    assert os.listdir(tmp_path / "new") == ["a.html"]


def test_faults_leave_no_page(tmp_path):
    page = tmp_path / "a.html"
    write_demos(tmp_path / "a.h5", [5])
    path = save(tmp_path, "data: a.h5\n" + "\n" * 7 + "outputs: {x: {from: x, rotation: rot6d}}")
    assert "spec.yaml, line 9" in succeed("preview", path, "-o", page, status=1).stderr
    assert "such as demo_0" in succeed("preview", path, "-o", page, "--episode", 1, status=2).stderr
    assert "-o FILE.html" in succeed("preview", path, status=2).stderr
    assert not page.exists()
