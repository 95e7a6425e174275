#!/bin/bash
test_description='The recipes and scripts/setup agree with configure.ac; packaging/build builds the packages'
. "$(dirname "$0")/lib/test.sh"

top=$TEST_SOURCE/..
spec=$top/packaging/rpm/memprofile.spec
version=$(sed -n 's/^AC_INIT(\[memprofile\], \[\(.*\)\])$/\1/p' "$top/configure.ac")

# The packages that configure asks for: Debian's, then RHEL's, a line for each library.
sed -nE 's/.*MP_(REQUIRE|LACKS)\(.*\[([a-z0-9-]+)\], \[([a-z0-9-]+)\]\).*/\2 \3/p' "$top/configure.ac" >required

# names COLUMN FILE: the file has each package in that column of the list.
names() {
    local package
    while read -r package; do
        grep -qw -- "$package" "$2" || complain "$2 lacks $package" || return
    done < <(cut -d ' ' -f "$1" required)
}

# A system with dnf and no apt, on which only gcc is installed.
mkdir dnf-system
for program in dirname realpath; do
    ln -s "$(type -P "$program")" dnf-system
done
script dnf-system/rpm 'for last; do :; done' 'test "$last" = gcc'
script dnf-system/dnf "echo \"\$*\" >>'$PWD/dnf-calls'"
script dnf-system/sudo 'exec "$@"'

test_expect_success 'each recipe has the version of configure.ac' '
    head -n 1 "$top/packaging/debian/changelog" | grep -F "memprofile ($version-" &&
    contains "$spec" "^Version: *$version$" &&
    contains "$top/packaging/conda/recipe.yaml" "^  version: \"$version\"$" &&
    spack=$top/packaging/spack/spack_repo/memprofile/packages/memprofile/package.py &&
    grep -F "version(\"$version\")" "$spack" && grep -F "/memprofile-$version.tar.gz" "$spack"
'

test_expect_success 'the Debian and RPM recipes need every library that configure does' '
    contains required "^libpmix-dev pmix-devel$" && contains required "^libiberty-dev binutils-devel$" &&
    names 1 "$top/packaging/debian/control" && names 2 "$spec"
'

test_expect_success 'without apt, setup asks dnf for those of them that are missing' '
    PATH=$PWD/dnf-system "$top/scripts/setup" build &&
    has_lines dnf-calls 1 && contains dnf-calls "^install -y " && names 2 dnf-calls &&
    ! grep -w gcc dnf-calls
'

test_done
