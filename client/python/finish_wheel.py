"""usage: finish_wheel.py WHEEL BUILD_FOLDER OUTPUT_FOLDER

Writes a copy of the wheel that carries its shared libraries, with their licences' notices."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Compiled into our own binaries, where auditwheel cannot see them.
BUILT_IN = ("dlpack/dlpack.h", "xxhash.h")
FETCHED = "robocached/libs"  # already there, with their notices
PREFACE = """\
This wheel carries the libraries below. Each one's notice is the file named after its package, and
the licences that those refer to are in common-licenses/. The distribution that built a package has
its source. A shared library lies in robocached.libs/, where you may replace it.

HDF5, Blosc2 and what they load are in robocached/libs/. Their list is licenses/README there.

"""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def ask_dpkg(*arguments: str) -> str:
    return subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True).stdout


def copy_notice(file: str, folder: Path) -> str:
    """Returns where the system's file of this name comes from."""
    package = ask_dpkg("--search", f"/*lib*/{file}", f"/usr/include/{file}").partition(": ")[0]
    notice = Path("/usr/share/doc", package.partition(":")[0], "copyright")
    if not package or not notice.exists():
        sys.exit(f"the wheel must carry the licence of {file}, but no Debian package has that file")
    shutil.copy(notice, folder / notice.parent.name)
    for name in re.findall(rb"common-licenses/([\w.-]*\w)", notice.read_bytes()):
        text = Path("/usr/share/common-licenses", name.decode())
        if text.exists():
            shutil.copy(text, folder / "common-licenses")
    form = "${Package}, from the source package ${source:Package} ${source:Version}"
    return ask_dpkg("--show", f"--showformat={form}", package)


def copy_cuda_notice(runtime: Path, folder: Path) -> str:
    """The toolkit may come from NVIDIA's installer, from its wheels, or from a package."""
    for top in runtime.resolve().parents[1:4]:
        for notice in (*top.glob("EULA.txt"), *top.glob("*/nvidia_cuda_runtime*/**/License.txt")):
            shutil.copy(notice, folder / "cuda-toolkit")
            return "cuda-toolkit, from NVIDIA"
    return copy_notice(runtime.name, folder)


def add_notices(tree: Path, build: Path) -> None:
    (metadata,) = tree.glob("*.dist-info")
    folder = metadata / "licenses/bundled"
    (folder / "common-licenses").mkdir(parents=True)
    # auditwheel has put a hash into each name.
    shared = [re.sub(r"-[0-9a-f]{8}\b", "", path.name) for path in tree.glob("*.libs/*")]
    lines = [f"{file}: {copy_notice(file, folder)}\n" for file in sorted([*shared, *BUILT_IN])]
    if cuda := re.search(r"/\S+/libcudart_static\.a", (build / "build.ninja").read_text()):
        lines.append(f"libcudart_static.a: {copy_cuda_notice(Path(cuda[0]), folder)}\n")
    (folder / "README").write_text(PREFACE + "".join(lines))


def unpack(wheel: str | Path, folder: Path) -> Path:
    run("wheel", "unpack", "--dest", folder, wheel)
    (tree,) = folder.iterdir()
    return tree


def pack(tree: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    run("wheel", "pack", "--dest-dir", folder, tree)


def main(wheel: str, build: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        # auditwheel must not see these: it takes zlib-ng for a zlib too new for any system.
        tree = unpack(wheel, work / "built")
        fetched = (tree / FETCHED).rename(work / "fetched")
        pack(tree, work / "bare")
        left_out = [f"--exclude={library.name}" for library in fetched.glob("lib*")]
        run("auditwheel", "repair", *left_out, "--wheel-dir", work, *work.glob("bare/*.whl"))
        # The tag names the Python that built it, but the extension keeps to 3.10's stable ABI.
        run("wheel", "tags", "--python-tag", "cp310", "--remove", *work.glob("*.whl"))
        tree = unpack(next(work.glob("*.whl")), work / "repaired")
        fetched.rename(tree / FETCHED)
        add_notices(tree, Path(build))
        pack(tree, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
