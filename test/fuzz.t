#!/bin/bash
test_description="the fuzz targets, on their seeds and on every input that once found a fault"
. "$(dirname "$0")/lib/test.sh"

for folder in "$TEST_SOURCE"/fuzz/inputs/*; do
    test_expect_success "${folder##*/}" '
        timeout 60 "$TEST_BUILD/test/fuzz/replay" "${folder##*/}" "$folder"/*
    '
done

test_expect_success 'the sample records' '
    timeout 60 "$TEST_BUILD/test/fuzz/replay" record "$TEST_SOURCE"/records/*.jsonl
'

test_done
