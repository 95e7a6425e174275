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

# configure_build [FLAG...]: configure $build, unless it already is and no flags are given.
# shellcheck disable=SC2120
configure_build() {
    [[ -x configure ]] || ./autogen.sh
    mkdir -p "$build"
    if [[ $# -gt 0 || ! -f $build/Makefile ]]; then
        step "configuring $build"
        (cd "$build" && "$top/configure" --quiet "$@")
    fi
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
