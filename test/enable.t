#!/bin/bash
test_description='memprofile enable and disable'
. "$(dirname "$0")/lib/test.sh"

name=${COMPONENT##*/}
link=$HOME/.pmix/components/$name
loader=$HOME/.openmpi/components/mca_pstat_memprofile.so

points_to() {
    test -f "$1" && test "$(readlink "$1")" = "$(realpath "$2")"
}

test_expect_success 'enable links the component, and can be repeated' '
    memprofile enable >out &&
    contains out "^Enabled: .*/.pmix/components/$name" &&
    memprofile enable >out &&
    contains out "^Already enabled" &&
    points_to "$link" "$COMPONENT" &&
    test "$(ls -A .pmix/components)" = "$name" &&
    points_to "$loader" "$TEST_LIBDIR/memprofile/${loader##*/}"
'

test_expect_success 'disable removes only the links, and can be repeated' '
    touch .pmix/components/other.so &&
    memprofile disable >out &&
    contains out "^Disabled" &&
    memprofile disable >out &&
    contains out "^Not enabled" &&
    test "$(ls -A .pmix/components)" = other.so &&
    test ! -L "$loader" &&
    test -f "$COMPONENT"
'

test_expect_success 'enable mends the link after the tree has moved' '
    cp -a "$TEST_PREFIX" old &&
    old/bin/memprofile enable &&
    mv old "new tree" &&
    "new tree/bin/memprofile" enable >out &&
    contains out "broken link to .*/old/" &&
    points_to "$link" "new tree/${COMPONENT#"$TEST_PREFIX"}"
'

test_expect_success 'enable says when it takes over from another install' '
    memprofile enable >out &&
    contains out "another install: .*/new tree/" &&
    points_to "$link" "$COMPONENT"
'

test_expect_success 'without its component a tree cannot enable, but can disable' '
    "new tree/bin/memprofile" enable &&
    rm "new tree/${COMPONENT#"$TEST_PREFIX"}" &&
    refuses "fully installed" "new tree/bin/memprofile" enable &&
    "new tree/bin/memprofile" disable &&
    test ! -L "$link"
'

test_expect_success 'a file or link that is not ours is left alone' '
    echo mine >"$link" &&
    refuses "left alone" memprofile enable &&
    refuses "left alone" memprofile disable &&
    mv "$link" mine &&
    ln -s "$PWD/mine" "$link" &&
    refuses "left alone" memprofile enable &&
    refuses "left alone" memprofile disable &&
    contains "$link" "^mine$" &&
    rm "$link"
'

test_expect_success '--system takes a folder' '
    memprofile enable --system site &&
    points_to "site/$name" "$COMPONENT" &&
    test ! -L "$link" &&
    memprofile disable --system site &&
    test ! -L "site/$name"
'

test_expect_success '--system gives a PMIx the one name that its own components have' '
    mkdir upgraded && touch upgraded/mca_gds_hash.so &&
    memprofile enable --system upgraded &&
    points_to upgraded/mca_psensor_memprofile.so "$COMPONENT" &&
    test ! -L "upgraded/$name" &&
    memprofile disable --system upgraded &&
    test "$(ls -A upgraded)" = mca_gds_hash.so &&
    memprofile enable --system upgraded &&
    rm upgraded/mca_gds_hash.so &&
    memprofile enable --system upgraded &&
    test "$(ls -A upgraded)" = "$name"
'

test_expect_success '--system asks pmix_info, then pkg-config' '
    mkdir tools first second &&
    ln -s "$(command -v sed)" tools &&
    refuses "name its component folder" env PATH="$PWD/tools" "$TEST_PREFIX/bin/memprofile" enable --system &&
    printf "#!/bin/sh\necho $PWD/second\n" >tools/pkg-config &&
    chmod +x tools/pkg-config &&
    PATH=$PWD/tools "$TEST_PREFIX/bin/memprofile" enable --system &&
    points_to "second/pmix/$name" "$COMPONENT" &&
    printf "#!/bin/sh\necho path:libdir:$PWD/first\n" >tools/pmix_info &&
    chmod +x tools/pmix_info &&
    PATH=$PWD/tools "$TEST_PREFIX/bin/memprofile" enable --system &&
    points_to "first/pmix/$name" "$COMPONENT"
'

test_expect_success 'a place that cannot hold the link is named' '
    refuses "cannot make no/such/$name: No such file" memprofile enable --system no/such &&
    refuses "mine/.pmix.*Not a directory" env HOME="$PWD/mine" memprofile enable &&
    refuses "unexpected argument .site" memprofile enable site &&
    refuses "empty" memprofile enable --system ""
'

test_done
