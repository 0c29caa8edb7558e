# shellcheck shell=bash
# The three builds (release, asan, tsan): where each lives and how it is configured.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

build_folder() {
    if [[ $1 == release ]]; then
        echo "$ROOT/build"
    else
        echo "$ROOT/build/$1"
    fi
}

# Usage: build release|asan|tsan [MESON_OPTION]...
build() {
    local name=$1 folder options=("${@:2}")
    folder=$(build_folder "$name")

    case $name in
    asan) options+=("-Db_sanitize=address,undefined" -Dbuildtype=debugoptimized -Db_lto=false) ;;
    tsan) options+=(-Db_sanitize=thread -Dbuildtype=debugoptimized -Db_lto=false) ;;
    esac
    [[ -z ${CI:-} ]] || options+=(-Dwerror=true)

    if [[ ! -f $folder/build.ninja ]]; then
        meson setup "${options[@]}" "$folder" "$ROOT" || return
    elif ((${#options[@]} > 0)); then
        meson configure "${options[@]}" "$folder" || return
    fi
    ninja -C "$folder"
}

# Leaves a binary's path in SPOOLFS_BINARY: the caller's own choice, or else a fresh release build.
provide_binary() {
    if [[ -z ${SPOOLFS_BINARY:-} ]]; then
        build release
        SPOOLFS_BINARY=$(build_folder release)/spoolfs
    fi
    SPOOLFS_BINARY=$(realpath "$SPOOLFS_BINARY")
    export SPOOLFS_BINARY
}
