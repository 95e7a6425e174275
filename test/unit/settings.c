/* The MEMPROFILE variables. */
#include "unit.h"

#include <unistd.h>

#include "base/buffer.h"
#include "record/settings.h"

/* Not clearenv: cmocka reads its own variables between tests. */
static void clear_settings(void)
{
    for (size_t i = 0; environ[i];) {
        char name[256];

        if (sscanf(environ[i], "%255[^=]", name) == 1 && strncmp(name, "MEMPROFILE", 10) == 0) {
            assert_int_equal(unsetenv(name), 0);
            i = 0;
        } else {
            i++;
        }
    }
}

static struct settings load(const char *when, const char *variable, const char *value)
{
    struct settings settings;
    struct error error = {""};

    clear_settings();
    if (variable)
        assert_int_equal(setenv(variable, value, 1), 0);
    int result = settings_load(&settings, when, &error);
    assert_string_equal(error.text, "");
    assert_int_equal(result, 0);
    return settings;
}

static void knows_off(void **state UNUSED)
{
    static const char *const off[] = {NULL, "", "0", "off", " OFF "};
    static const char *const on[] = {"5", "0.5", "watch", "offset"};

    for (size_t i = 0; i < COUNT_OF(off); i++)
        assert_true(settings_is_off(off[i]));
    for (size_t i = 0; i < COUNT_OF(on); i++)
        assert_false(settings_is_off(on[i]));
}

static void has_defaults(void **state UNUSED)
{
    struct settings settings = load("5", NULL, NULL);

    assert_true(settings.abort);
    assert_false(settings.sampling.watch);
    assert_null(settings.output);
    assert_int_equal(settings.format, LIVE_TABLE);
    assert_int_equal(settings.sampling.interval_ms, 100);
    assert_int_equal(settings.sampling.longest_interval_ms, 1000);
    assert_int_equal(settings.sampling.min_change_ppm, 20000);
    assert_int_equal(settings.sampling.timeout_ms, 30000);
}

static void sorts_times_and_drops_repeats(void **state UNUSED)
{
    static const int64_t expected[] = {5000, 30000, 120000};
    struct settings settings = load("2m, 5,30,5000ms", NULL, NULL);

    assert_int_equal(settings.time_count, COUNT_OF(expected));
    assert_memory_equal(settings.times_ms, expected, sizeof expected);
}

static void reads_each_variable(void **state UNUSED)
{
    assert_true(load("Watch", NULL, NULL).sampling.watch);
    assert_false(load("5", "MEMPROFILE_ABORT", "no").abort);
    assert_true(load("5", "MEMPROFILE_ABORT", "").abort);
    assert_string_equal(load("5", "MEMPROFILE_OUTPUT", "a b").output, "a b");
    assert_string_equal(load("5", "MEMPROFILE_SPOOL", "a b").spool, "a b");
    assert_false(load("5", "MEMPROFILE_SPOOL", "a").abort);
    assert_int_equal(load("5", "MEMPROFILE_SPOOL", "a").format, LIVE_NONE);
    assert_true(load("5", "MEMPROFILE_SPOOL", "off").abort);
    assert_int_equal(load("5", "MEMPROFILE_FORMAT", "JSON").format, LIVE_JSON);
    assert_int_equal(load("5", "MEMPROFILE_FORMAT", "off").format, LIVE_NONE);
    assert_true(load("5", "MEMPROFILE_DETAIL", "mappings").sampling.mappings);
    assert_int_equal(load("5", "MEMPROFILE_INTERVAL", "1s").sampling.interval_ms, 1000);
    assert_int_equal(load("5", "MEMPROFILE_INTERVAL", "100ms").sampling.longest_interval_ms, 100);
    assert_int_equal(load("5", "MEMPROFILE_MIN_CHANGE", "5%").sampling.min_change_ppm, 50000);
    assert_int_equal(load("5", "MEMPROFILE_TIMEOUT", "2").sampling.timeout_ms, 2000);

    struct sampling sampling = load("5", "MEMPROFILE_LIMIT", "job=1T, rank=2G").sampling;
    assert_int_equal(sampling.limits.rank, 2 * GIB);
    assert_int_equal(sampling.limits.node, 0);
    assert_int_equal(sampling.limits.job, TIB);
    assert_true(sampling.watch);
}

static void refuses_bad_values(void **state UNUSED)
{
    static const struct {
        const char *variable;
        const char *value;
        const char *complaint;
    } cases[] = {
        {"MEMPROFILE", "soon", "or 'watch'"},
        {"MEMPROFILE", "5,,6", "not a time"},
        {"MEMPROFILE", "5,0", "above zero"},
        {"MEMPROFILE_ABORT", "maybe", "neither yes nor no"},
        {"MEMPROFILE_FORMAT", "xml", "not one of table"},
        {"MEMPROFILE_DETAIL", "all", "'mappings'"},
        {"MEMPROFILE_INTERVAL", "2h", "from 1ms to 1h"},
        {"MEMPROFILE_MIN_CHANGE", "101%", "at most 100%"},
        {"MEMPROFILE_LIMIT", "2G", "lacks a scope"},
        {"MEMPROFILE_LIMIT", "core=2G", "not one of rank"},
        {"MEMPROFILE_LIMIT", "rank=", "not a size"},
        {"MEMPROFILE_LIMIT", "rank=2048", "add a unit"},
        {"MEMPROFILE_LIMIT", "job=1G,job=2G", "given twice"},
        {"MEMPROFILE_TIMEOUT", "0", "above zero"},
        {"MEMPROFILE_SIZE", "0", "from 1 to 1e15"},
        {"MEMPROFILE_SIZE", "1e99", "from 1 to 1e15"},
        {"MEMPROFILE_SIZE", "1.5", "not a whole number"},
        {"MEMPROFILE_SIZE", "1.2345k", "not a whole number"},
        {"MEMPROFILE_SIZE", "2MiB", "write a count"},
        {"MEMPROFILE_SIZE", "1,000", "write a count"},
        {"MEMPROFILE_SIZE", "64x64", "write a count"},
        {"MEMPROFILE_SIZE", "-3", "write a count"},
        {"MEMPROFILE_SIZE", "1e", "write a count"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings settings;
        struct error error = {""};

        clear_settings();
        assert_int_equal(setenv("MEMPROFILE", "5", 1), 0);
        assert_int_equal(setenv(cases[i].variable, cases[i].value, 1), 0);
        assert_int_equal(settings_load(&settings, getenv("MEMPROFILE"), &error), -1);
        assert_contains(error.text, cases[i].variable);
        assert_contains(error.text, cases[i].complaint);
        assert_int_equal(settings_check(cases[i].variable, cases[i].value, &error), -1);
    }
}

static void reads_a_problem_size(void **state UNUSED)
{
    static const char *const texts[] = {"2500000", "2.5e6",   "25E+05",
                                        "2.5M",    " 2500k ", "2500000.0"};

    assert_int_equal(load("5", NULL, NULL).size, UNKNOWN);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(load("5", "MEMPROFILE_SIZE", texts[i]).size, 2500000);
}

static void limits_the_number_of_times(void **state UNUSED)
{
    struct buffer list = {0};
    struct error error;

    for (int i = 1; i <= MAX_SNAPSHOT_TIMES; i++)
        buffer_printf(&list, "%s%d", i > 1 ? "," : "", i);
    assert_int_equal(load(buffer_text(&list), NULL, NULL).time_count, MAX_SNAPSHOT_TIMES);
    buffer_add_text(&list, ",1h");
    assert_int_equal(settings_check("MEMPROFILE", buffer_text(&list), &error), -1);
    assert_contains(error.text, "more than 256 times");
    buffer_release(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(knows_off),
        cmocka_unit_test(has_defaults),
        cmocka_unit_test(sorts_times_and_drops_repeats),
        cmocka_unit_test(reads_each_variable),
        cmocka_unit_test(refuses_bad_values),
        cmocka_unit_test(reads_a_problem_size),
        cmocka_unit_test(limits_the_number_of_times),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
