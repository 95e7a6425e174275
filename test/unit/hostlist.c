/* Lists of hosts, as Slurm and Hydra write them. */
#include "unit.h"

#include "base/buffer.h"
#include "base/hostlist.h"

static bool append(void *names, const char *host)
{
    buffer_printf(names, "%s ", host);
    return strcmp(host, "last2") != 0;
}

static bool count(void *total, const char *host UNUSED)
{
    ++*(size_t *)total;
    return true;
}

static void expands(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"n1", "n1 "},
        {"n1,,n2,", "n1 n2 "},
        {"n1:4,n2.example:2", "n1 n2.example "},
        {"n[08-10,7],m", "n08 n09 n10 n7 m "},
        {"n[9-10]-ib:2", "n9-ib n10-ib "},
        {"r[1-2]n[1,3]", "r1n1 r1n3 r2n1 r2n3 "},
        {"last[1-3],n[", "last1 last2 "},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer names = {0};

        assert_int_equal(hostlist_each(cases[i][0], append, &names), 0);
        assert_string_equal(buffer_text(&names), cases[i][1]);
        buffer_release(&names);
    }
}

static void refuses_malformed(void **state UNUSED)
{
    static const char *const cases[] = {"n[",   "n[]",   "n[1",    "n[1-]",  "n[2-1]",
                                        "n[a]", "n[1,]", "n[[1]]", "n[1;2]", "n[1234567890]"};
    char long_name[300] = "";
    size_t total = 0;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(hostlist_each(cases[i], count, &total), -1);
    memset(long_name, 'n', sizeof long_name - 1);
    assert_int_equal(hostlist_each(long_name, count, &total), -1);
}

static void stops_at_the_limit(void **state UNUSED)
{
    size_t total = 0;

    assert_int_equal(hostlist_each("r[1-999999999]n[1-999999999]", count, &total), -1);
    assert_int_equal(total, HOSTLIST_MAX);
}

static void drops_a_domain_but_no_part_of_an_address(void **state UNUSED)
{
    assert_int_equal(host_short_length("n1"), 2);
    assert_int_equal(host_short_length("n1.example"), 2);
    assert_int_equal(host_short_length("10.0.0.1"), 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands),
        cmocka_unit_test(refuses_malformed),
        cmocka_unit_test(stops_at_the_limit),
        cmocka_unit_test(drops_a_domain_but_no_part_of_an_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
