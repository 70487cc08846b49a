"""Includes point one way: every #include in the tree, against the order of the modules."""

import functools
import graphlib
import re

from support import ROOT

# A module may include itself and those before it. A file belongs to the innermost that holds it.
ORDER = """
    proto
    kernels kernels/image kernels/ops kernels/cpu kernels/cuda
    client/c
    daemon/base daemon/files daemon/spec daemon/sampler daemon/containers daemon/codecs
    daemon/dataset daemon/transforms daemon/statistics daemon/cache daemon/engine daemon/server
    daemon/survey daemon/survey/catalog daemon/survey/check daemon/survey/init daemon/survey/inspect
    daemon/survey/preview daemon/resample daemon/commands
    client/python client/examples
    bench tests""".split()  # noqa: SIM905

# Files that may see no more of the project than this, even through other headers.
SEES_ONLY = {
    "client/c/": ("client/c/", "proto/"),
    "client/python/": ("client/python/", "client/c/", "kernels/", "proto/"),
    "client/examples/": ("client/c/robocached.h", "proto/robocached/"),
    "daemon/sampler/": ("daemon/sampler/", "daemon/base/", "proto/"),
    "daemon/containers/chunks/": (
        *(f"daemon/containers/{name}" for name in ("chunks/", "row.h", "store.h")),
        *("daemon/files/", "daemon/base/", "kernels/", "proto/"),
    ),
}

# They write HDF5, so they alone know a container.
WRITERS = (
    "daemon/resample/",
    "daemon/commands/resample.c",
    "daemon/commands/destination.c",
    "daemon/commands/demo_data.c",
)

# Headers that only these parts of the product may see, even through other headers.
SEEN_ONLY_BY = {
    r"hdf5\.h|H5\w+\.h": ("daemon/containers/hdf5/",),
    r"daemon/containers/hdf5/.*": (
        "daemon/containers/hdf5/",
        "daemon/containers/table.c",
        *WRITERS,
    ),
    # What containers share among themselves. Anyone may ask what a name means.
    r"daemon/containers/(chunks/.*|layouts/(?!conventions\.h).*)": (
        "daemon/containers/",
        *WRITERS,
    ),
    r"yaml\.h": ("daemon/spec/", "daemon/survey/preview/"),  # which adds outputs to a spec
    r"uv\.h": ("daemon/server/", "daemon/commands/"),
    r"zmq\.h": ("proto/", "client/", "daemon/server/", "daemon/commands/"),
    r"Python\.h": ("client/python/",),
    r"cuda\.h|cuda_runtime\w*\.h|kernels/cuda/.*": ("kernels/cuda/",),
    r"client/c/.*": ("client/", "daemon/commands/"),
}

PUBLIC = {"robocached.h": "client/c", "robocached/status.h": "proto"}
SOURCE = re.compile(r".*\.(c|h|cu|cuh|c\.in)")


@functools.cache
def includes():
    """Each source file, with what it includes: ours by their path from the root."""
    found = {}
    for top in {module.split("/")[0] for module in ORDER}:
        for path in (ROOT / top).rglob("*"):
            if SOURCE.fullmatch(path.name):
                named = re.findall(r'^\s*#\s*include\s*([<"])([^>"]+)', path.read_text(), re.M)
                strays = [name for mark, name in named if mark == '"' and "/" not in name]
                assert not strays, f"{path} must name {strays} from the root"
                found[str(path.relative_to(ROOT))] = [
                    f"{PUBLIC[name]}/{name}" if name in PUBLIC else name for _, name in named
                ]
    return found


def place_of(file):
    holders = [module for module in ORDER if file.startswith(f"{module}/")]
    assert holders, f"{file} is in no module of ORDER"
    return ORDER.index(max(holders, key=len))


@functools.cache
def seen_by(file):
    return {seen for name in includes().get(file, []) for seen in {name} | seen_by(name)}


def test_includes_follow_the_order_of_the_modules():
    assert len(includes()) > 100
    against = [
        f"{file} includes {name}"
        for file, names in includes().items()
        for name in names
        if name in includes() and place_of(name) > place_of(file)
    ]
    assert against == []


def test_no_header_includes_itself_by_way_of_others():
    assert set(graphlib.TopologicalSorter(includes()).static_order()) >= set(includes())


def test_clients_and_the_sampler_see_only_what_they_may():
    beyond = [
        f"{file} sees {name}"
        for folder, allowed in SEES_ONLY.items()
        for file in includes()
        if file.startswith(folder)
        for name in seen_by(file)
        if name in includes() and not name.startswith(allowed)
    ]
    assert beyond == []


def test_libraries_stay_inside_their_modules():
    for pattern, allowed in SEEN_ONLY_BY.items():
        users = [f for f in includes() if any(map(re.compile(pattern).fullmatch, seen_by(f)))]
        assert users, f"nothing includes {pattern}"
        assert [f for f in users if not f.startswith((*allowed, "tests/", "bench/"))] == [], pattern


def test_the_daemon_is_linked_in_the_same_order():
    listed = re.search(r"foreach name : \[(.*?)\]", (ROOT / "daemon/meson.build").read_text(), re.S)
    linked = [f"daemon/{name}" for name in re.findall(r"\w+", listed[1])]
    assert linked == [module for module in ORDER if re.fullmatch(r"daemon/\w+", module)]
