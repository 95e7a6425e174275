# shellcheck shell=bash
# Records with stacks, for the tests of their views.
# shellcheck source=test/lib/pages.sh
. "$TEST_SOURCE/lib/pages.sh"

# stacks_record FILTER: as `record`, with these parts too. A site gives each rank's MiB.
stacks_record() {
    # shellcheck disable=SC2016 # jq's variables
    record '
        def frame($function; $file; $line; $in): [$function, $file, $line, $in, null, null];
        def own($function; $line): frame($function; "/src/app.c"; $line; "/bin/app");
        def bare($function; $in): frame($function; null; null; $in);
        def site($kind; $frames; $sizes): {kind: $kind, of_mpi: false, frames: $frames,
            sizes: $sizes, error_bytes: 0};
        def heap($function; $line; $sizes):
            site("heap"; [own($function; $line), own("main"; 90)]; $sizes);
        def stacks($moment; $ms; $sites): ([$sites[].frames[]] | unique) as $frames |
            ($frames | to_entries | map({key: (.value | tojson), value: .key}) | from_entries) as $at |
            {type: "stacks", moment: $moment, time_ms: $ms, rank_count: 2, unsampled_count: 0,
             frames: $frames,
             sites: [$sites[] | (.sizes | add | mib) as $bytes | {kind, of_mpi, error_bytes,
                frames: [.frames[] | [$at[tojson]]], resident_bytes: $bytes,
                requested_bytes: (if .kind == "heap" then $bytes * (.asked // 1) else null end),
                holders: [["job", ([.sizes | to_entries[] | select(.value > 0).key] | join(","))]],
                largest_step: "job", largest_rank: (.sizes | index(max)),
                largest_resident_bytes: (.sizes | max | mib)}],
             singled: [range(2) as $rank | {step: "job", rank: $rank, shares: [$sites | to_entries[] |
                select(.value.sizes[$rank] > 0) | [.key, (.value.sizes[$rank] | mib), null]]}]};
        def mark($index; $name; $sites): round($index) + {mark: $name, occurrence: 1},
            reading(0; $index; [range(2) as $rank | usage($rank; [$sites[].sizes[$rank]] | add)]),
            stacks("round"; 5000 + 1000 * $index; $sites) + {round: $index};
        def watched: (start(true) | .sampling.stacks = true), pair;
        def solver($s): [
            heap("halo_leak"; 13; [0, 30 * $s]),
            heap("make_grid"; 20; [100, 100]) + {asked: 10},
            site("heap"; [frame("std::vector<double, std::allocator<double> >::resize(unsigned long)";
                "/usr/include/c++/12/bits/stl_vector.h"; 1011; "/bin/app"),
                own("Mesh::refine(int)"; 31), own("main"; 92)]; [40, 40]) + {error_bytes: (2 | mib)},
            site("heap"; [bare("opal_free_list_grow"; "/lib/libopen-pal.so.40"),
                bare("PMPI_Send"; "/lib/libmpi.so.40"), own("exchange"; 44), own("main"; 93)];
                [5 * $s, 0]) + {of_mpi: true},
            site("static"; [bare("table"; "/bin/app")]; [16, 16]),
            site("file"; [bare("libc.so.6"; "/lib/libc.so.6")]; [1, 1]),
            site("allocator"; []; [3, 3]), site("unknown"; []; [5, 5])];
        def leaking: watched, (range(1; 10) as $s | stacks("passing"; 1000 * $s; solver($s))),
            stacks("peak"; 10000; solver(10)), finish("finished");
        '"$1"
}
