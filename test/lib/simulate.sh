# shellcheck shell=bash
# For the benchmarks of simulated nodes.

# build_simulate: make ./simulate, from programs/simulate.c.
build_simulate() {
    local source=$TEST_SOURCE/../src

    "${CC:-cc}" -O2 -D_GNU_SOURCE -I"$source" -o simulate \
        "$TEST_SOURCE"/programs/{simulate,simulated_day}.c \
        "$source"/sampler/watch/{send_policy,series}.c \
        "$source"/record/{rank_ranges,schema,stacks_merge,stream,wire,writer}.c \
        "$source"/base/{alloc,arena,buffer,error,json_writer,mounts,table,text}.c
}
