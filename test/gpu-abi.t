#!/bin/bash
test_description="our declarations of NVML, against NVIDIA's nvml.h"
. "$(dirname "$0")/lib/test.sh"

theirs=$(echo "$MEMPROFILE_TEST_ENVS"/nvml/targets/*/include)
[[ -f $theirs/nvml.h ]] || skip_file "nvml.h is not installed; see scripts/setup"
command -v g++ >/dev/null || skip_file "g++ is not installed; see scripts/setup"
ours=$TEST_SOURCE/../src/proc/gpu/nvml_abi.h
comparison=$TEST_SOURCE/programs/nvml_abi.cpp

# agrees SED_SCRIPT: our header, so edited.
agrees() {
    mkdir -p proc/gpu && sed "$1" "$ours" >proc/gpu/nvml_abi.h &&
        g++ -std=c++17 -fsyntax-only -I. -I"$theirs" "$comparison"
}

test_expect_success 'constants, sizes, offsets and the types of functions agree' 'agrees ""'

test_expect_success 'the comparison leaves out nothing that we declare' '
    grep -Eio "nvml_abi_\w+" "$ours" | sort -u >declared &&
    grep -Eio "nvml_abi_\w+" "$comparison" | sort -u >compared &&
    test_cmp <(printf "%s\n" NVML_ABI_H NVML_ABI_LIBRARY nvml_abi_device_opaque) <(comm -23 declared compared)
'

test_expect_success 'it finds a wrong constant, field or argument' '
    ! agrees "s/NO_PERMISSION = 4/NO_PERMISSION = 5/; s/unsigned int pid/int pid/;
        s/nvml_abi_count(unsigned int/nvml_abi_count(unsigned long/" 2>errors &&
    contains errors "NVML_ABI_NO_PERMISSION" && contains errors "PROCESS.nvml_abi_process_v1" &&
    contains errors "FUNCTION.nvml_abi_count"
'

test_done
