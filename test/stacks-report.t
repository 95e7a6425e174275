#!/bin/bash
# shellcheck disable=SC2016 # jq's variables
test_description='sites in reports, pages, exports and comparisons, from written records'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/formats.sh"
. "$TEST_SOURCE/lib/stacks-records.sh"

command -v chromium >/dev/null && test_set_prereq BROWSER
command -v go >/dev/null && test_set_prereq PPROF

# report NAME FILTER [FLAG]...: make NAME.jsonl, and its report as NAME.table and NAME.json.
report() {
    stacks_record "$2" >"$1.jsonl" && memprofile report --all "${@:3}" "$1.jsonl" >"$1.table" &&
        memprofile report --format json "${@:3}" "$1.jsonl" >"$1.json"
}

# at_peak SITES: the filter for a watched run that has only these.
at_peak() {
    echo "watched, stacks(\"peak\"; 10000; [$1]), finish(\"finished\")"
}

fits() {
    LC_ALL=C.UTF-8 lacks "$1" '^.{81}'
}

# Each series is one site's MiB, a second apart.
series='def series($all): watched,
    (range($all[0][1] | length) as $i | stacks("passing"; 1000 * ($i + 1);
        [$all[] | heap(.[0]; .[0] | explode | add; [.[1][$i], 0]) + {error_bytes: (.[2] // 0 | mib)}]));'
rates='[.stacks.sites[] | {key: (.frames[0].function // .kind), value: .growth_bytes_per_s}] | from_entries'
shapes="$series"'series([["leak", [10, 20, 30, 40, 50, 60, 70, 80]],
    ["leak_after_start", [0, 500, 502, 504, 506, 508, 510, 512]],
    ["late_leak", [0, 0, 0, 0, 10, 20, 30, 40]], ["start", [0, 99, 99, 99, 99, 99, 99, 99]],
    ["step", [9, 9, 9, 9, 9, 9, 99, 99]], ["last_step", [9, 9, 9, 9, 9, 9, 9, 99]],
    ["ramp", [10, 20, 30, 40, 50, 60, 60, 60]], ["saw", [0, 90, 0, 10, 80, 20, 60, 99]],
    ["noise", [50, 51, 52, 53, 54, 55, 56, 57], 3]])'
rising='watched, (range(1; 9) as $s | stacks("passing"; 1000 * $s; [
    site("shared"; [bare("window"; null)]; [$s, 0]),
    site("shared"; [bare("[memprofile\u0027s samples]"; null)]; [2 * $s, 0]),
    site("static"; [bare(null; "/lib/libmemprofile-stacks.so")]; [3 * $s, 0]),
    site("file"; [bare("libtorch.so"; "/lib/libtorch.so")]; [4 * $s, 0])]))'
marks='(start(false) | .sampling.stacks = true | .first_timer_ms = null), node(0; "n0"),
    mark(0; "setup"; solver(1)), mark(1; "step"; solver(2)),
    (mark(2; "step"; solver(4)) | if .type == "round" then .occurrence = 2 else . end)'
timers='(start(false) | .sampling.stacks = true), node(0; "n0"),
    (range(2) as $i | mark($i; null; solver($i + 1))), stacks("limit"; 7000; solver(5))'
callers='site("heap"; [own("xmalloc"; 5), own("read_input"; 7)]; [50, 0]),
    site("heap"; [own("grow"; 5), own("push"; 6), own("atoms"; 7)]; [40, 0]),
    site("heap"; [own("grow"; 5), own("push"; 6), own("bonds"; 8)]; [30, 0]),
    site("heap"; [bare("PyArray_Zeros"; "/usr/lib/python3/dist-packages/numpy/core/umath.so"),
        frame("ones"; "/usr/lib/python3/dist-packages/numpy/core/numeric.py"; 204; null),
        frame("<module>"; "/home/me/run.py"; 3; null)]; [20, 0]),
    heap("a_long_namespace::and_another_one::Solver<double, 3>::operator()(int) const"; 9; [10, 0])'
inner='(bare("grow_list"; "/lib/libmpi.so"), bare("grow_pool"; "/lib/libmpi.so")) as $frame |
    site("heap"; [$frame, [null, null, null, "/lib/libmpi.so", ($frame[0] | explode | add), null],
        bare("MPI_Send"; "/lib/libmpi.so"), own("main"; 9)]; [9, 0])'
unnamed='site("heap"; [[null, null, null, "/bin/bare", 6699, "ab"]]; [50, 0]),
    site("heap"; [bare("fill"; "/opt/libsolve.so")]; [40, 0])'
hostile='site("heap"; [frame(hostile("f;g\n"); hostile("file"); 1; hostile("module"))]; [9, 1])'
many='def deep($i): [range(if $i == 0 then 200 else 4 end) | own("f\($i)_\(.)_" + "x" * 400; .)];
    watched, stacks("peak"; 10000; [range(1600) as $i | site("heap"; deep($i); [1600 - $i, 1])])'
old='heap("fill"; 10; [10, 10]), heap("fill"; 20; [50, 50]), heap("gone"; 30; [5, 5]),
    heap("split"; 40; [4, 4]), heap("noisy"; 50; [20, 20]) + {error_bytes: (2 | mib)}'
new='heap("fill"; 23; [50, 50]), heap("fill"; 13; [40, 40]), heap("added"; 33; [15, 15]),
    heap("split"; 43; [4, 4]), heap("split"; 44; [1, 1]),
    heap("noisy"; 53; [22, 22]) + {error_bytes: (2 | mib)}'

recursion='watched, (range(1; 9) as $s | stacks("passing"; 1000 * $s; [heap("mesh"; 3; [20, 0]),
    (range(4 * $s) as $i | site("heap"; [own("divide"; 9), own("divide"; 100 + $i), own("main"; 90)];
        if $i % 4 == 0 then [2, 0] else [0, 1] end) + {error_bytes: 3000})]))'
places='def in($file; $line): frame("f\($line)"; $file; $line; "/bin/app");
    def under($file; $line): site("heap"; [in($file; $line), in("/me/app/src/main.c"; 10 + $line)]; [9 - $line, 0]);
    watched, stacks("peak"; 1; [under("/opt/boost/include/array.hpp"; 1), under("/me/app/include/mesh.h"; 2),
        under("/me/app/build/_deps/fmt/format.cc"; 3), under("/me/app/src/../include/grid.h"; 4),
        site("heap"; [frame("a_name_" * 9; "/me/" + "long_" * 20 + "name.c"; 5; "/bin/app")]; [4, 0]),
        site("heap"; [frame("a_name_" * 9; "/me/short.c"; 6; "/bin/app")]; [3, 0]),
        site("shared"; [bare("[memprofile samples]"; null)]; [2, 0])])'
phases='watched, (range(1; 10) as $s | stacks("passing"; 1000 * $s; [heap("mesh"; 3; [20, 20]),
    if $s < 5 then heap("assemble"; 4; [50 * $s, 0]) else heap("solve"; 5; [0, 10 * $s]) end])), finish("finished")'
rows='[.stacks.sites[] | "\(.frames[0].function // .kind) \(.resident_bytes / 1048576)"]'

moment='value:[document.querySelector("[aria-label=Time]").value,
    ...[...document.querySelectorAll(".frames button")].map((e) => e.ariaLabel)].join("; ")'
frames='value:[...document.querySelectorAll(".frames button")].map((e) =>
    `${e.ariaLabel} ${Math.round(parseFloat(e.style.width))}%`)'
found='value:document.querySelector(".flame output").textContent'
matches='value:[...document.querySelectorAll(".frames .match")].map((e) => e.ariaLabel)'

test_expect_success 'JSON has the sites, largest first, and their sums' '
    report leak leaking &&
    holds leak.json ".stacks | [.time_s, .moment, .pss_bytes, .application_bytes, .mpi_bytes,
        .named_bytes, ([.sites[].resident_bytes] | add)] ==
        [10, \"peak\", (680, 630, 50, 670, 680 | . * 1048576)]" &&
    holds leak.json ".stacks.sites[0] | [.kind, .owner, .ranks, .resident_bytes, .growth_bytes_per_s,
        .largest_rank.rank, (.frames[0] | .function, .file, .line, .module)] ==
        [\"heap\", \"application\", \"1\", 314572800, 31457280, 1, \"halo_leak\", \"app.c\", 13, \"app\"]" &&
    holds leak.json ".stacks.sites[1].requested_bytes == 2000 * 1048576"
'

test_expect_success 'the summary gives the user'\''s own lines, growth and owners, in every format' '
    sed -n "/^What holds/,/^Named/p" leak.table | sed "s/ *$//" >actual &&
    cat >expected <<-EOF &&
	What holds the memory at 10.0 s: 680.0 MiB, 75.6% of the peak at 2.0 s

	 RESIDENT  SHARE  RANKS  SITE
	300.0 MiB  44.1%  1      halo_leak (app.c:13)
	200.0 MiB  29.4%  0-1    make_grid (app.c:20)
	~80.0 MiB  11.8%  0-1    Mesh::refine (app.c:31) via std::vector::resize
	 50.0 MiB   7.4%  0      MPI: exchange (app.c:44) via PMPI_Send
	 32.0 MiB   4.7%  0-1    [static] table in app

	Growing site  halo_leak (app.c:13)
	              by 30.0 MiB a second, to 300.0 MiB, in rank 1
	Growing site  MPI: exchange (app.c:44) via PMPI_Send
	              by 5.0 MiB a second, to 50.0 MiB, in rank 0
	Owners        application 630.0 MiB (92.6%), MPI 50.0 MiB (7.4%)
	Named         98.5%, in 8 sites
	EOF
    test_cmp expected actual && fits leak.table &&
    formats_agree report --stacks leak.jsonl &&
    contains as.table "^200.0 MiB +29.4%; heap, application; 1.95 GiB requested$" &&
    contains as.table "; error 2.0 MiB$" && contains as.table "in ranks 0,1; most in rank 0: 100.0 MiB$" &&
    contains as.table "at opal_free_list_grow in libopen-pal.so.40$"
'

test_expect_success 'sites are "near the peak" only if they were read at its time; else the title has both' '
    title() {
        report title "watched, stacks(\"peak\"; $1; [heap(\"fill\"; 13; [$2, 0])])" &&
            contains title.table "^Peak +900.0 MiB at 2.0 s" && contains title.table "^What holds the memory $3$"
    } &&
    title 2000 890 "at 2.0 s, near the peak: 890.0 MiB in 2 ranks" &&
    title 1500 890 "at 1.5 s: 890.0 MiB, 98.9% of the peak at 2.0 s" &&
    title 1500 905 "at 1.5 s: 905.0 MiB, as much as the peak at 2.0 s" &&
    title 2000 450 "at 2.0 s: 450.0 MiB, 50.0% of the peak at 2.0 s"
'

test_expect_success 'a row is the user'\''s line, past wrappers and packages, within 80 columns' '
    report callers "$(at_peak "$callers")" && fits callers.table &&
    contains callers.table "^50.0 MiB .* read_input \(app.c:7\) via xmalloc$" &&
    contains callers.table "^70.0 MiB .* grow \(app.c:5\)$" &&
    contains callers.table " <module> \(run.py:3\) via ones$" &&
    contains callers.table " Solver::operator\(\) \(app.c:9\)$" && lacks callers.table "^No (names|lines)" &&
    report inner "$(at_peak "$inner")" && contains inner.table "^18.0 MiB .* main \(app.c:9\) via MPI_Send$"
'

test_expect_success 'one line is one row, and grows, however many stacks lead to it' '
    report recursion "$recursion" --by line &&
    holds recursion.json ".stacks.sites[0] | [.resident_bytes, .requested_bytes, .growth_bytes_per_s,
        .largest_rank.resident_bytes | . / 1048576] + [.stack_count, .ranks, .largest_rank.rank,
        (.error_bytes / 100 | floor), .frames[].line] == [40, 40, 5, 24, 32, \"0-1\", 1, 169, 9]" &&
    memprofile report --all recursion.jsonl >out && contains out "^Growing site +divide \(app.c:9\)$"
'

test_expect_success 'a function includes its callees once, and a library has what it asked for' '
    report recursion "$recursion" --by function &&
    holds recursion.json "$rows == [\"main 60\", \"divide 40\", \"mesh 20\"]" &&
    contains recursion.table "^60.0 MiB +100.0% +0-1 +main$" && contains recursion.table "rows overlap" &&
    report libraries leaking --by library &&
    holds libraries.json "$rows == [\"app 612\", \"libopen-pal.so 50\", \"unknown 10\", \"allocator 6\", \"libc.so 2\"]" &&
    formats_agree report --by library libraries.jsonl &&
    refuses "--by.*line.*function.*library" memprofile report --by file leak.jsonl &&
    refuses "without --by" memprofile report --by line --format folded leak.jsonl
'

test_expect_success 'a library'\''s header is passed over, a row keeps its line, and our memory is ours' '
    report places "$places" --by line && fits places.table &&
    holds places.json "[.stacks.sites[].frames[0].line] == [11, 2, 13, 4, 5, 6, null]" &&
    contains places.table " \.\.\.[a-z_]*name.c:5\)$" && contains places.table " a_name_.* \(short.c:6\)$" &&
    holds places.json ".stacks | [.application_bytes, .memprofile_bytes, .sites[-1].owner] ==
        [33 * 1048576, 2 * 1048576, \"memprofile\"]"
'

test_expect_success '--at gives the ranks at that time, and the sites that were read nearest to it' '
    report phases "$phases" --at 3.2 && fits phases.table &&
    holds phases.json "[.at | .pss_bytes, .ranks[].pss_bytes | . / 1048576] == [900, 800, 100]" &&
    holds phases.json ".stacks.time_s == 3 and $rows == [\"assemble 150\", \"mesh 40\"]" &&
    contains phases.table "^Memory \(PSS\) at 3.2 s: 900.0 MiB in 2 ranks$" &&
    contains phases.table "^What holds the memory at 3.0 s" && contains phases.table "nearest to 3.2 s" &&
    formats_agree report --at 7s phases.jsonl && contains as.table "^n1 +1 +400.0 MiB +400.0 MiB$" &&
    memprofile report --at 7s --rank 1 --format folded phases.jsonl >out && contains out "^main;solve $((70 << 20))$" &&
    report bare "start(true), pair" --at 0 && holds bare.json ".at.pss_bytes == 200 * 1048576" &&
    refuses "the record ends at 10.0 s" memprofile report --at 1m phases.jsonl &&
    refuses "--at: .*soon" memprofile report --at soon phases.jsonl &&
    refuses "--at goes with" memprofile report --at 1 --mark setup phases.jsonl &&
    stacks_record "$timers" | refuses "a watched run" memprofile report --at 5 -
'

test_expect_success 'only steady growth counts' '
    report shapes "$shapes" &&
    holds shapes.json "$rates | map_values(. / 1048576) == {leak: 10, leak_after_start: 2, late_leak: 10,
        start: 0, step: 0, last_step: 0, ramp: 0, saw: 0, noise: 0}" &&
    report few "$series series([[\"leak\", [10, 20]]])" && holds few.json "$rates == {leak: null}" &&
    report joining "$series series([[\"all\", [10, 20, 30, 40]]]) |
        if .type == \"stacks\" then .rank_count = .time_ms / 1000 else . end" &&
    holds joining.json "$rates == {all: null}" &&
    report level "$series series([[\"fill\", [10, 20, 30, 40, 40, 40, 40]]]) |
        if .time_ms == 4000 then .moment = \"peak\" else . end" &&
    holds level.json "$rates == {fill: 0}"
'

test_expect_success 'a file or our own memory is never a growing site' '
    report rising "$rising" && grep "^Growing site" rising.table >actual &&
    echo "Growing site  [shared] window" >expected && test_cmp expected actual
'

test_expect_success 'a line stays the same when frames below it lose their names' '
    report unloaded "leaking | if .moment == \"peak\" then .frames |= map(
        if .[0] == \"opal_free_list_grow\" then bare(\"[unloaded]\"; null) else . end) else . end" --by line &&
    holds unloaded.json "$rates | .exchange == 5242880" &&
    memprofile compare --by line --format json leak.jsonl unloaded.jsonl >out &&
    holds out "[.points[0].sites[].change_bytes] == [range(8) | 0]"
'

test_expect_success 'the run'\''s stacks are the last timer'\''s, else at the kill, limit or peak' '
    report timers "$timers" &&
    holds timers.json "[.stacks.moment, .stacks.time_s, .snapshots[].stacks.time_s] == [\"timer\", 6, 5, 6]" &&
    contains timers.table "^What holds the memory at 5.0 s" &&
    contains timers.table "^What holds the memory at the limit \(7.0 s\)" &&
    memprofile report timers.jsonl >out && between 10 "$(wc -l <out)" 30 &&
    test "$(grep -o "^What holds[^:]*" out)" = "What holds the memory at the limit (7.0 s)" &&
    report limit "leaking, stacks(\"limit\"; 9000; solver(9))" &&
    holds limit.json ".stacks.moment == \"limit\"" &&
    report kill "leaking, stacks(\"kill\"; 8000; solver(8)), stacks(\"limit\"; 9000; solver(9))" &&
    contains kill.table "^What holds the memory before the kill \(8.0 s\)" &&
    report marks "$marks" --stacks --mark setup && holds marks.json ".stacks.mark == \"setup\"" &&
    contains marks.table "^What holds the memory at mark .setup. \(5.0 s\): 365.0 MiB"
'

test_expect_success 'one rank has its own sizes and growth, if the record keeps it' '
    report rank leaking --rank 0 && contains rank.table ": 215.0 MiB in rank 0$" &&
    holds rank.json "$rates | .opal_free_list_grow == 5242880 and (has(\"halo_leak\") | not)" &&
    refuses "rank 2 is not among the 2 that were read" memprofile report --rank 2 leak.jsonl &&
    sed "s/\"rank_count\":2/\"rank_count\":100/" leak.jsonl >large.jsonl &&
    refuses "does not keep the sites of rank 7, .* largest 2 of 100" memprofile report --rank 7 large.jsonl
'

test_expect_success 'it says what is lacking, and why' '
    report unnamed "$(at_peak "$unnamed")" && contains unnamed.table " bare\+0x1a2b$" &&
    contains unnamed.table "^No names +only for code in bare, shown as bare\+0x" &&
    contains unnamed.table "^No lines .* libsolve.so, build it with -g" &&
    report static "watched, stacks(\"peak\"; 1; solver(1)) + {unsampled_count: 2, problem: \"it is static\"}" &&
    contains static.table "^No stacks +for .* in 2 of 2 ranks: it is static$" &&
    report empty "watched, stacks(\"peak\"; 1; []) + {problem: \"no pagemap\"}" &&
    contains empty.table "^No stacks +no pagemap$" && holds empty.json ".stacks.pss_bytes == null" &&
    refuses "no stacks: no pagemap" memprofile report --format folded empty.jsonl &&
    report none watched && contains none.table "^No stacks +none were read" &&
    holds none.json "has(\"stacks\") and .stacks == null" &&
    report plain "start(true), pair" && lacks plain.json stacks && lacks plain.table "[Ss]tacks" &&
    refuses "run the job with --stacks" memprofile report --stacks plain.jsonl &&
    refuses "no place for --stacks" memprofile report --stacks --format csv leak.jsonl &&
    refuses "shown alone" memprofile report --stacks --hosts leak.jsonl &&
    refuses "--rank" memprofile report --rank x leak.jsonl
'

test_expect_success 'folded lines go from the outermost frame, and add up' '
    memprofile report --format folded --rank 0 leak.jsonl >actual &&
    cat >expected <<-EOF &&
	[allocator] 3145728
	[file];libc.so.6 1048576
	[static];table 16777216
	[unknown] 5242880
	main;Mesh::refine(int);std::vector<double, std::allocator<double> >::resize(unsigned long) 41943040
	main;exchange;PMPI_Send;opal_free_list_grow 52428800
	main;make_grid 104857600
	EOF
    test_cmp expected actual &&
    report twice "$(at_peak "$old")" && memprofile report --format folded twice.jsonl >actual &&
    contains actual "^main;fill $((120 << 20))$"
'

test_expect_success PPROF 'pprof -top agrees with the table' '
    memprofile report --format pprof -o leak.pb.gz leak.jsonl && gzip -t leak.pb.gz &&
    go tool pprof -top -unit=B -nodefraction=0 leak.pb.gz >top 2>top.err && has_lines top.err 0 &&
    sed -nE "s/^ *([1-9][0-9]*)B( +[^ ]+){4} +/\1 /p" top >actual &&
    jq -r ".stacks.sites[] | \"\(.resident_bytes) \(.frames[0].function // \"[\(.kind)]\")\"" leak.json >expected &&
    test_cmp expected actual && contains top "of $((680 << 20))B total" &&
    go tool pprof -top -unit=B -lines -sample_index=requested leak.pb.gz >top &&
    contains top "^ *$((2000 << 20))B .* make_grid /src/app.c:20$" &&
    memprofile report --format pprof --rank 0 leak.jsonl >rank.pb.gz &&
    go tool pprof -top -unit=B -tagfocus=owner=mpi rank.pb.gz >top &&
    contains top "accounting for $((50 << 20))B, .* of $((215 << 20))B total"
'

test_expect_success 'pprof'\''s format is not written to a terminal' '
    test_expect_code 2 command script -qec "memprofile report --format pprof leak.jsonl" /dev/null >out &&
    has_lines out 1 && contains out "to a terminal; give -o"
'

test_expect_success 'names stay text' '
    report hostile "$(at_peak "$hostile")" --stacks &&
    memprofile report --format folded hostile.jsonl >hostile.folded && has_lines hostile.folded 1 &&
    contains hostile.folded "^f:g.x0a</script>[^;]* 10485760$" &&
    memprofile report --stacks --format markdown hostile.jsonl >hostile.md && lacks hostile.md "[^\\]<img" &&
    cat hostile.{table,folded,md,json} >all && lacks all "$(printf "\033")"
'

test_expect_success BROWSER 'the flame graph zooms, searches and switches between ranks' '
    memprofile report --format html -o leak.html leak.jsonl &&
    "$TEST_SOURCE/lib/browser" leak.html "$frames" "[aria-label^=halo_leak]@0.5,0.5" \
        "click:[aria-label^=exchange]" "$frames" key:Escape "$frames" \
        "click:.flame input" type:LIBOPEN "$found" "$matches" \
        "value:document.querySelector(\".flame select\").focus()" key:ArrowDown "$frames" "$found" \
        width:360 "value:document.documentElement.scrollWidth <= innerWidth" >page.json &&
    holds page.json ".errors == [] and .requests == []" &&
    holds page.json ".values[0][:3] == [\"All ranks 680.0 MiB 100%\", \"main 630.0 MiB 93%\",
        \"halo_leak 300.0 MiB 44%\"] and .values[2] == .values[0]" &&
    holds page.json ".tips[0] == \"halo_leak (app.c:13) in app\n300.0 MiB, 44.1%\nin rank 1\"" &&
    holds page.json ".values[1][2:] == [(\"exchange\", \"PMPI_Send\", \"opal_free_list_grow\") + \" 50.0 MiB 100%\"]" &&
    holds page.json ".values[3:5] == [\"Found: 50.0 MiB, 7.4%\", [\"opal_free_list_grow 50.0 MiB\"]]" &&
    holds page.json ".values[6][:3] == [\"rank 0 215.0 MiB 100%\", \"main 190.0 MiB 88%\",
        \"make_grid 100.0 MiB 47%\"] and .values[7:] == [\"Found: 50.0 MiB, 23.3%\", true]"
'

test_expect_success BROWSER 'a search sums what matches and reaches all of it; a tap gives ranks; Back agrees' '
    stacks_record "$(at_peak "heap(\"MyPage<int>::allocate(int)\"; 7; [75, 0]), heap(\"fill\"; 24; [0, 10]),
        heap(\"fill\"; 245; [500, 0]), heap(\"tiny\"; 24; [0.25, 0])")" | memprofile report --format html -o few.html - &&
    search=("click:.flame input" "value:document.activeElement.select()") &&
    tip="value:document.getElementById(\"tip\").textContent.split(\"\\n\")[2]" &&
    rank="document.querySelector(\"[aria-label=Rank]\")" &&
    "$TEST_SOURCE/lib/browser" few.html "${search[@]}" type:MyPage::allocate "$found" \
        "${search[@]}" type:app.c:24 "$found" "$matches" key:Enter "click:.flame .filter button" "$matches" \
        "tap:[aria-label^=main]" "$tip" "value:$rank.focus()" key:End "value:$rank.value" open:leak.html \
        "value:[...document.querySelectorAll(\".verdict.warning h2, h2:has(+ .table)\")].map((e) => e.textContent)" \
        back: "value:document.querySelector(\".frames button\").frame.name == $rank.value" >page.json &&
    holds page.json ".errors == [] and [.values[] | values] == [\"Found: 75.0 MiB, 12.8%\", \"Found: 10.3 MiB, 1.8%\",
        [\"fill 510.0 MiB\"], [\"tiny 256.0 KiB\"], \"in ranks 0-1\", \"rank 1\",
        [\"The job finished, with memory that kept growing, as with a leak\",
            \"What holds the memory at 10.0 s: 680.0 MiB, 75.6% of the peak at 2.0 s\"], true]"
'

test_expect_success BROWSER 'a click or a key on the chart of sites moves the flame graph' '
    chart="figure:has(+ .flame) .wide" &&
    memprofile report --format html -o phases.html phases.jsonl &&
    "$TEST_SOURCE/lib/browser" phases.html "$moment" "$chart .layer path@0.76,0.5" \
        "click:$chart .layer path" "$moment" key:ArrowRight "$moment" key:Home "$moment" >page.json &&
    holds page.json ".errors == [] and .values == [
        \"at 4.0 s; All ranks 240.0 MiB; main 240.0 MiB; assemble 200.0 MiB; mesh 40.0 MiB\",
        \"at 5.0 s; All ranks 90.0 MiB; main 90.0 MiB; solve 50.0 MiB; mesh 40.0 MiB\",
        \"at 6.0 s; All ranks 100.0 MiB; main 100.0 MiB; solve 60.0 MiB; mesh 40.0 MiB\",
        \"at 1.0 s; All ranks 90.0 MiB; main 90.0 MiB; assemble 50.0 MiB; mesh 40.0 MiB\"]" &&
    holds page.json ".tips[0] | contains(\"solve (app.c:5): 70.0 MiB (at 7.0 s)\")"
'

test_expect_success BROWSER 'a page stays small, keeps its sums, and runs nothing of a name' '
    stacks_record "$many | if .type == \"stacks\" then .frames[.sites[1].frames[0][0]][0] = hostile(\"f\") else . end" \
        >many.jsonl &&
    memprofile report --format html -o many.html many.jsonl &&
    between 1 "$(wc -c <many.html)" $((3 << 20)) &&
    "$TEST_SOURCE/lib/browser" many.html "click:.flame input" type:x "$found" \
        "value:document.querySelector(\"[aria-label^=\\\"[smaller\\\"]\").frame.bytes" >page.json &&
    holds page.json ".errors == [] and .requests == [] and (.tags | index(\"img\")) == null" &&
    holds page.json "(.values[0] | capture(\", (?<n>[0-9.]+)%\").n | tonumber) +
        100 * .values[1] / (1282400 * 1048576) | . > 99.9 and . < 100.1"
'

test_expect_success 'compare names the sites that grew, though their lines moved' '
    stacks_record "$(at_peak "$old")" >old.jsonl && stacks_record "$(at_peak "$new")" >new.jsonl &&
    formats_agree compare old.jsonl new.jsonl && fits as.table &&
    sed -n "/ SITE/,/^$/p" as.table | tr -s " " | sed "s/^ //; s/ $//" >actual &&
    cat >expected <<-EOF &&
	OLD NEW CHANGE SITE
	20.0 MiB 80.0 MiB +60.0 MiB fill (app.c:13)
	0 B 30.0 MiB +30.0 MiB added (app.c:33)
	8.0 MiB 10.0 MiB +2.0 MiB split (app.c)
	10.0 MiB 0 B -10.0 MiB gone (app.c:30)
	140.0 MiB 144.0 MiB +4.0 MiB (2 other sites)

	EOF
    test_cmp expected actual &&
    memprofile compare --format json old.jsonl new.jsonl >out &&
    holds out "[.points[0].sites[] | .change_bytes / 1048576] == [60, 30, 4, 2, 0, -10]" &&
    memprofile compare --by function old.jsonl new.jsonl >out && lacks out "other site" &&
    contains out "^~178.0 MiB +264.0 MiB +~\+86.0 MiB +main$" && contains out " \+60.0 MiB +fill$" &&
    memprofile compare --by library --format json old.jsonl new.jsonl >out &&
    holds out "[.points[0].sites[] | .frames[0].function, .change_bytes] == [\"app\", 86 * 1048576]" &&
    memprofile compare --format json old.jsonl plain.jsonl >out && lacks out sites
'

test_expect_success 'compare takes two marks of one record' '
    memprofile compare --from setup --to step marks.jsonl >out &&
    contains out "^At mark .setup., then mark .step. #2: " &&
    contains out "30.0 MiB +120.0 MiB +\+90.0 MiB +halo_leak \(app.c:13\)" &&
    memprofile compare --format json --from step --to step marks.jsonl >out &&
    holds out ".points | length == 1 and (.[0] | [.occurrence, .new_occurrence,
        .sites[0].change_bytes] == [1, 2, 60 * 1048576])" &&
    test_expect_code 1 memprofile compare --fail-above 5% --from setup --to step marks.jsonl &&
    refuses "no mark .last." memprofile compare --from setup --to last marks.jsonl &&
    refuses "go together" memprofile compare --from setup marks.jsonl
'

test_done
