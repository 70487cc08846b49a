#!/usr/bin/env bash
# Tries each install of the last commit as a new user would. Each ends by comparing batches with h5py.
set -euo pipefail
cd "$(dirname "$0")/.."

usage() {
    cat <<'END'
usage: ./dev installs [NAMES]

  readme   ./dev demo and pip install ., in a bare Debian root without CUDA
  prefix   meson install there, and the C example built with pkg-config
  git      pip install from a git URL there, first with a library missing
  sdist    pip install from a source archive there
  wheel    the wheel in dist/, made again if it is older, in a root that has only Python
  conda    pip install . in such a root, with conda-forge's compiler and libraries; needs micromamba
  hdf5     the tests of files, against the system's HDF5

RC_SUITE names the Debian release (bookworm). RC_INSTALLS_DIR names a folder in which to keep the roots.
END
    exit 2
}

suite=${RC_SUITE:-bookworm}
# These builds are to show that no file is missing, so they may be quick.
unoptimised=--config-settings=setup-args=-Doptimization=0
try_package='-I ~/robocached/tests/try_wheel.py'

# make_root NAME PACKAGES: sets `root`. It has a user who may sudo, with a clone of the repository.
make_root() {
    root=$work/$suite-$1
    if [[ ! -e $root/home/user ]]; then
        mkdir -p "$work/packages"
        debootstrap --variant=minbase --cache-dir="$work/packages" --include="sudo,$2" "$suite" \
            "$root" >"$root.log" || { tail "$root.log" && exit 1; }
        echo 'user ALL=NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
        cp /etc/hosts "$root/etc"
        if [[ -n ${PIP_CERT:-} ]]; then # this network has a certificate authority of its own
            cp "$PIP_CERT" "$root/etc/network.crt"
            printf '[global]\ncert = /etc/network.crt\n' >"$root/etc/pip.conf"
            echo 'ssl_verify: /etc/network.crt' | install -D /dev/stdin "$root/etc/conda/.condarc"
        fi
        [[ -z ${RC_SAMPLE_DATA:-} ]] || cp -rL "$RC_SAMPLE_DATA" "$root/samples"
        chroot "$root" useradd --create-home user
    fi
    git bundle create --quiet "$root/repository" HEAD
    inside 'git -c init.defaultBranch=main init -q robocached && cd robocached
            git fetch -q /repository HEAD && git reset -q --hard FETCH_HEAD'
}

# inside SCRIPT: as that user. The namespaces take its mounts and daemons with them when it ends.
inside() {
    local samples= authority=()
    [[ ! -e $root/etc/network.crt ]] || authority=(SSL_CERT_FILE=/etc/network.crt)
    [[ ! -e $root/samples ]] || samples=/samples
    unshare --mount --pid --fork --kill-child --mount-proc="$root/proc" \
        chroot --userspec=user:user "$root" env -i -C /home/user HOME=/home/user LANG=C.UTF-8 \
        PATH=/usr/local/bin:/usr/bin:/bin RC_SAMPLE_DATA="$samples" "${authority[@]}" \
        bash -euo pipefail -c "$1"
}

# pip_install ARGUMENTS: into a new virtual environment, which is then tried.
pip_install() {
    inside "python3 -m venv --clear env && env/bin/pip install -q h5py hdf5plugin $1
            env/bin/python $try_package ${2:-}"
}

make_source_root() {
    make_root source git
    inside 'cd robocached && ./dev demo' &>"$root.log" || { tail -n 40 "$root.log" && exit 1; }
}

try_readme() {
    make_source_root
    pip_install ./robocached --fetched
    inside "mv robocached moved && trap 'mv moved robocached' EXIT
            env/bin/python -I moved/tests/try_wheel.py --fetched"
    tried_readme=true
}

try_prefix() {
    [[ -n ${tried_readme:-} ]] || try_readme # its package is the client of the installed daemon
    make_source_root
    cat >"$root/real.yaml" <<'END'
data: /samples/robohive/random_policy_trace.h5
outputs:
  state: {from: env_infos/obs_dict/qp_robot, dtype: float32}
  action: {from: env_infos/obs_dict/qp_robot, steps: [1, 2], dtype: float32}
END
    inside "cd robocached && sudo meson install --quiet -C build && sudo ldconfig && cd
            cc robocached/client/examples/train.c \$(pkg-config --cflags --libs robocached) -o train
            rm -rf demo && robocached demo --output demo >/dev/null && ./train demo/spec.yaml
            [[ ! -e /samples ]] || ./train /real.yaml
            RC_DAEMON=/usr/local/bin/robocached env/bin/python $try_package"
}

try_git() {
    local url=git+file:///home/user/robocached
    make_source_root
    inside "sudo dpkg --remove liblzf-dev && python3 -m venv --clear env
            if env/bin/pip install $url >pip.log 2>&1; then exit 1; fi
            grep -B 2 'sudo apt-get install liblzf-dev$' pip.log
            sudo apt-get install -qq liblzf-dev"
    pip_install "$unoptimised $url"
}

try_sdist() {
    make_source_root
    inside 'python3 -m venv --clear env && env/bin/pip install -q build
            env/bin/python -m build --sdist --outdir sdist robocached >sdist.log || ! cat sdist.log'
    pip_install "$unoptimised sdist/*.tar.gz"
}

try_wheel() {
    local committed
    committed=@$(git log -1 --format=%ct)
    [[ -e dist && -n $(find dist -name 'robocached-*.whl' -newermt "$committed") ]] || ./dev wheel
    make_root python git,python3-venv
    cp dist/robocached-*.whl "$root/home/user"
    pip_install './robocached-*.whl' --bundled
}

try_conda() {
    make_root python git,python3-venv
    cp "$(command -v micromamba)" "$root/usr/local/bin"
    inside "cd robocached
            micromamba create -q -y -p ~/conda -c conda-forge python pip c-compiler cxx-compiler \
                pkg-config \$(awk '!/^#/ { print \$4 }' libraries.txt)
            micromamba run -p ~/conda pip install -q $unoptimised h5py hdf5plugin .
            ~/conda/bin/python $try_package"
}

try_hdf5() {
    [[ -e build-hdf5 ]] || meson setup build-hdf5 -Dcuda=disabled -Dwerror=true -Dfetched=false
    ninja -C build-hdf5 robocached
    ldd build-hdf5/robocached | grep '=> /\(usr/\)\?lib/.*libhdf5'
    RC_COMMAND=build-hdf5/robocached .venv/bin/pytest -q -m 'not gpu' \
        tests/e2e/test_{files,odd_files,changing_files,storage,layouts,data_root,golden*}.py \
        tests/e2e/test_{samples,every_sample,saved_index,jpegs,inspect,resample*}.py
}

(($#)) || set -- readme prefix git sdist wheel conda hdf5
for name; do
    declare -F "try_$name" >/dev/null || usage >&2
done
((EUID == 0)) || [[ $* == hdf5 ]] || { echo "installs: making a root needs root" >&2 && exit 1; }

if [[ -n ${RC_INSTALLS_DIR:-} ]]; then
    mkdir -p "$RC_INSTALLS_DIR"
    work=$(realpath "$RC_INSTALLS_DIR")
else
    work=$(mktemp -d)
    trap 'rm -rf --one-file-system "$work" build-hdf5' EXIT
fi
for name; do
    echo "== $name"
    "try_$name"
done
echo "$# passed, 0 failed"
