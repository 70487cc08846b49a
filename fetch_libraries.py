"""usage: fetch_libraries.py FOLDER

Fills the folder with what libraries.txt marks as `fetched`, from conda-forge: the headers in
include/, and in lib/ the shared libraries, all that they load, and the licences of both."""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

# The libraries to link, and the packages that have them. An MPI build would bring MPI along.
WANTED = {"hdf5": "hdf5 2.* nompi*", "blosc2": "c-blosc2 3.*"}
HEADERS = ("H5*.h", "hdf5.h", "b2nd.h", "blosc2.h", "blosc2/*.h")


async def install(prefix: Path, cache: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        list(WANTED.values()),
        gateway=rattler.Gateway(cache / "channel"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


def loaded_by(library: Path) -> list[Path]:
    """With itself, under the names that the dynamic linker asks for."""
    dynamic = subprocess.check_output(["objdump", "-p", library], text=True)
    linked = subprocess.check_output(["/usr/bin/ldd", library], text=True, env={})
    names = re.findall(r"SONAME\s+(\S+)", dynamic)
    names += re.findall(rf"(\S+) => {re.escape(str(library.parent))}/", linked)
    return [library.with_name(name) for name in names]


def copy_notices(prefix: Path, libraries: set[Path], folder: Path) -> None:
    lines = []
    for path in prefix.glob("conda-meta/*.json"):
        package = json.loads(path.read_text())
        owned = libraries & {prefix / file for file in package["files"]}
        if owned:
            notices = Path(package["extracted_package_dir"], "info/licenses")
            shutil.copytree(notices, folder / package["name"])
        lines += [f"{file.name}: {package['name']}, conda-forge's {path.stem}\n" for file in owned]
    (folder / "README").write_text("".join(sorted(lines)))


def main(name: str) -> None:
    folder = Path(name)
    with tempfile.TemporaryDirectory() as temporary:
        prefix = Path(temporary, "prefix").resolve()
        asyncio.run(install(prefix, Path(temporary, "cache")))
        for header in (path for glob in HEADERS for path in prefix.glob(f"include/{glob}")):
            copy = folder / header.relative_to(prefix)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(header, copy)
        (folder / "lib").mkdir()
        libraries = set()
        for name in WANTED:
            own, *others = loaded_by(prefix / f"lib/lib{name}.so")
            libraries |= {own, *others}
            (folder / f"lib/lib{name}.so").symlink_to(own.name)
        for library in libraries:
            shutil.copy(library, folder / "lib")
        copy_notices(prefix, libraries, folder / "lib/licenses")


if __name__ == "__main__":
    main(*sys.argv[1:])
