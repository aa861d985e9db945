# Shared by the scripts beside it. Each `need_` function installs what is missing, and is quick
# once it has.
# shellcheck shell=bash

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${FRNET_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/frnet}
# Without its compiled files, each of the tests' many Pythons would compile every library again.
unset PYTHONDONTWRITEBYTECODE

fail() {
    echo "error: $*" >&2
    exit 1
}

need_packages() {
    local package missing=() sudo=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null || fail "install your system's equivalents of: ${missing[*]}"
    ((EUID == 0)) || sudo=(sudo)
    echo "Installing ${missing[*]}" >&2
    mkdir -p "$cache"
    # Checks that run side by side take turns, since a second apt would fail.
    (
        flock 9
        "${sudo[@]}" apt-get update -qq
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    ) 9>"$cache/apt.lock"
}

need_rust() {
    local least found
    need_packages build-essential ca-certificates curl
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    if ! command -v cargo >/dev/null; then
        echo "Installing Rust with rustup" >&2
        curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
    fi
    least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$repo/Cargo.toml")
    found=$(rustc --version | cut -d' ' -f2)
    printf '%s\n' "$least" "$found" | sort -VC ||
        fail "Rust $found is older than $least; run 'rustup update', or install rustup"
}

# Rust's standard library for another target.
need_rust_target() {
    [[ -d $(rustc --print target-libdir --target "$1") ]] && return
    command -v rustup >/dev/null ||
        fail "Rust's standard library for $1 is missing; install it as you did Rust, or install rustup"
    rustup target add "$1"
}

# Lets cargo build for `arm64_target`, and sets `arm64_emulator` to the words that run its programs.
need_arm64() {
    arm64_target=aarch64-unknown-linux-gnu
    need_rust_target $arm64_target
    need_packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    # A plain ARMv8.0 core, so that an instruction which some boards lack is a failure.
    arm64_emulator=(qemu-aarch64 -cpu cortex-a57 -L /usr/aarch64-linux-gnu)
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER=${arm64_emulator[*]}
}

need_rust_linters() {
    if command -v rustup >/dev/null && ! { cargo fmt --version && cargo clippy --version; } &>/dev/null; then
        rustup component add rustfmt clippy
    fi
}

# Puts on PATH a Python with PyTorch, ONNX Runtime, the bag libraries and the linters.
need_python() {
    local prefix=$cache/python requirements=$repo/scripts/requirements.txt conda
    if ! cmp -s "$requirements" "$prefix/.ready"; then
        echo "Installing Python packages in $prefix" >&2
        mkdir -p "$cache"
        # conda-forge's PyTorch is a tenth the size of PyPI's, which brings CUDA with it.
        conda=$(command -v micromamba || command -v mamba || command -v conda || true)
        if "$prefix/bin/python" -c 'import torch' 2>/dev/null; then
            :
        elif [[ $conda ]]; then
            rm -rf "$prefix"
            "$conda" create -q -y -p "$prefix" --override-channels -c conda-forge \
                python=3.11 pytorch-cpu=2.8 pip >&2
        else
            need_packages python3-venv
            python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
                fail "python3 is older than 3.11; install micromamba, and this will use it"
            python3 -m venv --clear "$prefix"
            "$prefix/bin/python" -m pip install -q 'torch==2.8.*' >&2
        fi
        "$prefix/bin/python" -m pip install -q --root-user-action ignore -r "$requirements" >&2
        cp "$requirements" "$prefix/.ready"
    fi
    PATH=$prefix/bin:$PATH
    local libraries=("$prefix"/lib/python3*/site-packages/onnxruntime/capi/libonnxruntime.so.*)
    export ORT_DYLIB_PATH=${libraries[0]}
}

# Sets `maturin` to the program that builds the wheel.
need_maturin() {
    local version=1.16.0 prefix
    prefix=$cache/maturin-$version
    maturin=$prefix/bin/maturin
    [[ -x $maturin ]] && return
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv --clear "$prefix"
    "$prefix/bin/pip" install -q --disable-pip-version-check "maturin==$version" >&2
}

# Seeded models with the released graph: full_SENSOR.onnx, and narrow_SENSOR.onnx at width 16.
need_stand_ins() {
    local size sensor file maker=$repo/python/frnet/reference_model.py
    need_python
    export FRNET_STAND_INS=$cache/stand-ins
    mkdir -p "$FRNET_STAND_INS"
    cmp -s "$maker" "$FRNET_STAND_INS/.maker" || rm -f "$FRNET_STAND_INS"/*.onnx
    cp "$maker" "$FRNET_STAND_INS/.maker"
    for size in narrow:16 full:128; do
        for sensor in qt128 ot128; do
            file=$FRNET_STAND_INS/${size%:*}_$sensor.onnx
            [[ -f $file ]] && continue
            python "$maker" --sensor $sensor --seed 1 --width "${size#*:}" --out "$file.part" >&2
            mv "$file.part" "$file"
        done
    done
}
