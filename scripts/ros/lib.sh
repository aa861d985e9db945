# shellcheck shell=bash
# Finds or makes a ROS 2 installation, and builds the node in it. Source this file.

# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

# With the command, shared dependencies keep the features of its build, and are not compiled again.
node_and_command=(--package frnet_node --package frnet_cli)

# Whether this Python can run the wheels, and compile the messages that have none.
suits_the_wheels() {
    "$1" -c 'import ensurepip, os, sys, sysconfig
sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' 2>/dev/null
}

make_ros_prefix() {
    local prefix=$1 python=python3.11
    [[ $(uname -m) == x86_64 ]] ||
        fail "the ROS wheels are for x86-64 only; install ROS 2 and source its setup.bash"
    need_packages build-essential cmake libclang1-14 libclang-common-14-dev
    if ! suits_the_wheels "$python"; then
        need_python
        python=$cache/python/bin/python3.11
        [[ -x $python ]] ||
            fail "the ROS wheels need CPython 3.11; install it or micromamba, or source a ROS 2"
    fi
    echo "No ROS 2 is sourced; setting up Jazzy in $prefix (300 MB, a few minutes, once)" >&2
    rm -rf "$prefix"
    "$repo/scripts/ros/make-prefix" "$python" "$prefix"
}

# Keeps the ROS that is sourced. Otherwise uses a prefix in the cache, made again when its recipe changes.
need_ros() {
    if [[ -n ${ROS_DISTRO:-} && -n ${AMENT_PREFIX_PATH:-} ]]; then
        if ! command -v colcon >/dev/null; then need_packages python3-colcon-common-extensions; fi
        if ! compgen -G '/usr/lib/llvm-*/lib/clang/*/include/stddef.h' >/dev/null; then
            need_packages libclang-dev
        fi
        return
    fi
    local prefix=$cache/ros recipe
    recipe=$(cat "$repo"/scripts/ros/{make-prefix,requirements.txt} | sha256sum)
    mkdir -p "$cache"
    (
        flock 9
        if [[ $(cat "$prefix/.ready" 2>/dev/null) != "$recipe" ]]; then
            make_ros_prefix "$prefix"
            echo "$recipe" >"$prefix/.ready"
        fi
    ) 9>"$prefix.lock"
    # shellcheck source=/dev/null
    . "$prefix/env.sh"
}

# Builds the node with colcon, as users do, and the programs that drive it. Exports their paths.
build_node() {
    need_rust
    need_ros
    export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repo/target}
    local profile=${FRNET_CARGO_PROFILE:-release} target
    target=$(cd "$repo" && realpath -m "$CARGO_TARGET_DIR")/${profile/#dev/debug}
    local workspace=$target/colcon-$ROS_DISTRO features=${FRNET_FEATURES:-},${FRNET_CARGO_FEATURES:-}

    # Cargo first, since it shows its progress and colcon does not.
    (cd "$repo" && cargo build --locked "${node_and_command[@]}" --features "$features" \
        --profile "$profile" --package frnet_models --bins --examples)
    colcon --log-base "$workspace/log" build --base-paths "$repo" \
        --build-base "$workspace/build" --install-base "$workspace/install" \
        --cmake-args "-DFRNET_CARGO_PROFILE=$profile" "-DFRNET_P150=${FRNET_P150:-AUTO}" \
        "-DFRNET_CARGO_FEATURES=${FRNET_CARGO_FEATURES:-}" >&2

    export FRNET_NODE=$workspace/install/frnet_node/lib/frnet_node/frnet_node
    export FRNET_SWEEPS=$target/examples/sweeps FRNET_ECHO=$target/examples/echo
    export PYTHONPATH=$repo/scripts/ros${PYTHONPATH:+:$PYTHONPATH}
}
