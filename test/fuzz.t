#!/bin/bash
test_description="the fuzz targets, on their seeds and on every input that once found a fault"
. "$(dirname "$0")/lib/test.sh"

for folder in "$TEST_SOURCE"/fuzz/inputs/*; do
    test_expect_success "${folder##*/}" '
        timeout 60 "$TEST_BUILD/test/fuzz/replay" "${folder##*/}" "$folder"/*
    '
done

test_expect_success 'the seeds of the wire format reach the collector, and those of another version do not' '
    mkdir wire && "$TEST_BUILD/test/fuzz/seeds" wire wire &&
    for seed in snapshot watch stacks; do
        "$TEST_BUILD/test/fuzz/replay" wire wire/$seed 2>err &&
            contains err n1 && lacks err "a message" || return 1
    done &&
    "$TEST_BUILD/test/fuzz/replay" wire "$TEST_SOURCE/fuzz/inputs/wire/old-version" 2>err &&
    contains err "another version"
'

test_expect_success 'so do the credentials' '
    mkdir settings && "$TEST_BUILD/test/fuzz/seeds" settings settings &&
    "$TEST_BUILD/test/fuzz/replay" settings settings/contact 2>err &&
    test_must_be_empty err &&
    "$TEST_BUILD/test/fuzz/replay" settings "$TEST_SOURCE/fuzz/inputs/settings/old-contact" 2>err &&
    contains err "another version"
'

# As a seed, this would slow the fuzzer to a few runs a second.
test_expect_success 'a host file past its limit' '
    printf "%s\n" "a[1-999999]" "b[1-999999]" "c[1-999999]" >hosts &&
    timeout 60 "$TEST_BUILD/test/fuzz/replay" hosts hosts
'

test_expect_success 'the sample records' '
    timeout 60 "$TEST_BUILD/test/fuzz/replay" record "$TEST_SOURCE"/records/*.jsonl
'

test_done
