/* Sizes, durations, percentages and counts, read and written. */
#include "unit.h"

#include "base/units.h"

struct reading_case {
    const char *text;
    int64_t value;
    const char *complaint; /* NULL for good input */
};

static void check_cases(int (*parse)(const char *, int64_t *, struct error *),
                        const struct reading_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct error error = {""};
        int64_t value = 0;
        int result = parse(cases[i].text, &value, &error);

        if (cases[i].complaint) {
            assert_contains(error.text, cases[i].complaint);
            assert_contains(error.text, cases[i].text);
            assert_int_equal(result, -1);
        } else {
            assert_string_equal(error.text, "");
            assert_int_equal(result, 0);
            assert_int_equal(value, cases[i].value);
        }
    }
}

static void reads_sizes(void **state UNUSED)
{
    static const struct reading_case cases[] = {
        {"0", 0, NULL},
        {"512", 512, NULL},
        {"2G", 2 * GIB, NULL},
        {"1.5 GiB", 1536 * MIB, NULL},
        {" 300mb\r\n", 300 * MIB, NULL},
        {".5k", 512, NULL},
        {"1024P", MIB * TIB, NULL},
        {"1025P", 0, "above the largest"},
        {"99999999999999999999", 0, "above the largest"},
        {"", 0, "not a size"},
        {"G", 0, "not a size"},
        {"-1", 0, "not a size"},
        {"1e3", 0, "not a size"},
        {"1,5G", 0, "not a size"},
        {"0x10", 0, "not a size"},
        {"2G 3", 0, "not a size"},
    };

    check_cases(parse_size, cases, COUNT_OF(cases));
}

static void reads_durations(void **state UNUSED)
{
    static const struct reading_case cases[] = {
        {"5", 5000, NULL},          {"1.5", 1500, NULL},
        {"500ms", 500, NULL},       {"90s", 90000, NULL},
        {"2m", 120000, NULL},       {"1h", 3600000, NULL},
        {"1d", 86400000, NULL},     {"0", 0, NULL},
        {"0.00001", 1, NULL},       {"400d", 0, "longer than a year"},
        {"nan", 0, "not a time"},   {"-5", 0, "not a time"},
        {"1.2.3", 0, "not a time"}, {"1:30", 0, "not a time"},
        {".", 0, "not a time"},
    };

    check_cases(parse_duration, cases, COUNT_OF(cases));
}

static void reads_percentages(void **state UNUSED)
{
    static const struct reading_case cases[] = {
        {"2%", 20000, NULL},
        {"2", 20000, NULL},
        {"0.25 %", 2500, NULL},
        {"100000%", 1000000000, NULL},
        {"100001%", 0, "not a percentage"},
        {"%", 0, "not a percentage"},
        {"-2%", 0, "not a percentage"},
    };

    check_cases(parse_percent, cases, COUNT_OF(cases));
}

static int parse_one_to_ten(const char *text, int64_t *count, struct error *error)
{
    return parse_count(text, 1, 10, count, error);
}

static void reads_counts(void **state UNUSED)
{
    static const struct reading_case cases[] = {
        {"1", 1, NULL},
        {"010", 10, NULL},
        {"0", 0, "from 1 to 10"},
        {"11", 0, "from 1 to 10"},
        {"2.0", 0, "whole number"},
        {"2k", 0, "whole number"},
        {"18446744073709551617", 0, "whole number"},
    };

    check_cases(parse_one_to_ten, cases, COUNT_OF(cases));
}

struct writing_case {
    int64_t value;
    const char *text;
};

static void writes_sizes(void **state UNUSED)
{
    static const struct writing_case cases[] = {
        {UNKNOWN, "-"},
        {0, "0 B"},
        {1023, "1023 B"},
        {KIB, "1.0 KiB"},
        {MIB - 1, "1.0 MiB"},
        {1536 * MIB, "1.50 GiB"},
        {100 * GIB - 1, "100.0 GiB"},
        {INT64_MAX, "8.00 EiB"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(format_size(cases[i].value).text, cases[i].text);
}

static void writes_durations(void **state UNUSED)
{
    static const struct writing_case cases[] = {
        {UNKNOWN, "-"},    {250, "250 ms"},    {5000, "5.0 s"},     {59999, "1m00s"},
        {125000, "2m05s"}, {3599999, "1h00m"}, {11220000, "3h07m"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(format_duration(cases[i].value).text, cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_sizes),       cmocka_unit_test(reads_durations),
        cmocka_unit_test(reads_percentages), cmocka_unit_test(reads_counts),
        cmocka_unit_test(writes_sizes),      cmocka_unit_test(writes_durations),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
