# shellcheck shell=bash
# What the scripts share. Sourcing it enters the top of the source tree.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
top=$PWD

# Where builds go, and the conda environments that hold other versions of MPI and PMIx.
build=$(realpath -m "${MEMPROFILE_TEST_BUILD:-build}")
MEMPROFILE_TEST_ENVS=$(realpath -m "${MEMPROFILE_TEST_ENVS:-.envs}")
export MEMPROFILE_TEST_ENVS

step() {
    echo "==> $*" >&2
}

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# quietly COMMAND...: its output goes to the file $log, and is shown only if it fails.
quietly() {
    "$@" >"${log:?}" 2>&1 || fail "'$*' failed:"$'\n'"$(tail -n 60 "$log")"
}

find_conda() {
    type -P micromamba || type -P mamba || type -P conda
}

# configure_build [FLAG...]: configure $build. Without flags it keeps those that it had, and is
# configured again only if libraries have come or gone since, as when setup adds the tests' own.
# shellcheck disable=SC2120
configure_build() {
    local libraries
    libraries=$({ pkg-config --list-all 2>/dev/null || true; } | sort)
    [[ -x configure ]] || ./autogen.sh
    mkdir -p "$build"
    if [[ $# -gt 0 || ! -f $build/Makefile ]]; then
        step "configuring $build"
        (cd "$build" && "$top/configure" --quiet "$@")
    elif [[ $libraries != "$(cat "$build/libraries.log" 2>/dev/null)" ]]; then
        step "configuring $build again, for the libraries that are now installed"
        (cd "$build" && ./config.status --quiet --recheck && ./config.status --quiet)
    fi
    echo "$libraries" >"$build/libraries.log"
}

run_make() {
    make -C "$build" --no-print-directory -s -j"$(nproc)" "$@"
}

# Build, and install inside the build folder. Sets $installed to the prefix there.
install_privately() {
    configure_build
    step "building"
    rm -rf "$build/installed"
    run_make >/dev/null
    run_make install DESTDIR="$build/installed" >/dev/null
    # shellcheck disable=SC2034 # for the caller
    installed=$build/installed$(make_variable prefix)
}

# The mark tells the value from what make prints if it first has to renew the Makefile.
make_variable() {
    run_make --eval "print-variable: ; \$(info value=\$($1))" print-variable | sed -n 's/^value=//p'
}
