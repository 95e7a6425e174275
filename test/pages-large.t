#!/bin/bash
test_description='the pages of the largest jobs, as a browser shows them'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/pages.sh"

command -v chromium >/dev/null || skip_file "chromium is not installed"

test_expect_success '100,000 ranks in snapshots: under 5 MiB, with neighbouring outliers both shown' '
    show many "start(false), round(0), (range(1000) as \$n | node(\$n; \"n\(\$n)\"),
        reading(\$n; 0; [range(100 * \$n; 100 * \$n + 100) | usage(.; usual(.))])), finish(\"aborted\")" \
        "svg:has(.cells) .plot@0.5,0.318" &&
    contains many.text "among the ranks: 2 high, 1 low" &&
    contains many.text "^rank 31337 on n313high.*900.0 MiB" &&
    contains many.text "^rank 31338 on n313low.*5.0 MiB" && contains many.text "^rank 99999 on n999high" &&
    contains many.tips "highest 900.0 MiB \(rank 31337\) / lowest 5.0 MiB \(rank 31338\)"
'

test_expect_success '100,000 watched ranks on 10,000 hosts: under 5 MiB, and 10,000 outliers named' '
    show huge "start(true), (range(10000) as \$n | node(\$n; \"n\(\$n)\"),
        [range(10 * \$n; 10 * \$n + 10) | if . % 10 == 0 then 300 else usual(.) end] as \$sizes |
        update(\$n; [range(10) | rank(10 * \$n + .; [[0, 2], [\$n % 5000 + 1, \$sizes[.]]])];
            [[0, 20], [\$n % 5000 + 1, (\$sizes | add)]])), finish(\"finished\")" &&
    contains huge.text "among the ranks: 10002 high, 1 low" && contains huge.text "^rank 31338 on n3133low" &&
    contains huge.text ", 99980, 99990, 99999$" && contains huge.text "^n3133high"
'

test_done
