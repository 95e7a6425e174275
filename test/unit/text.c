/* Users' text on its way to a terminal. */
#include "unit.h"

#include "base/text.h"

static void decodes_only_valid_utf8(void **state UNUSED)
{
    static const struct {
        const char *bytes;
        size_t length;
        uint32_t character;
    } cases[] = {
        {"a", 1, 'a'},
        {"\xc3\xa9", 2, 0xe9},
        {"\xe2\x82\xac", 3, 0x20ac},
        {"\xf4\x8f\xbf\xbf", 4, 0x10ffff},
        {"\xc3\xa9\xc3\xa9", 2, 0xe9},
        {"\xc3\xa9\xff", 2, 0xe9},
        {"\xe9t\xe9", 0, 0},
        {"\xf8\x88\x80\x80\x80", 0, 0},
        {"\x80", 0, 0},
        {"\xc0\xaf", 0, 0},
        {"\xe2\x82", 0, 0},
        {"\xed\xa0\x80", 0, 0},
        {"\xf4\x90\x80\x80", 0, 0},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t character;

        assert_int_equal(text_decode(cases[i].bytes, &character), cases[i].length);
        if (cases[i].length)
            assert_int_equal(character, cases[i].character);
    }
}

static void cleans_and_cuts(void **state UNUSED)
{
    static const struct {
        const char *text;
        size_t size;
        const char *clean;
    } cases[] = {
        {NULL, 32, ""},
        {"n\xc3\xa9 1", 32, "n\xc3\xa9 1"},
        {"\x1b[2J\n", 32, "\\x1b[2J\\x0a"},
        {"\x7f\xff", 32, "\\x7f\\xff"},
        {"\xc2\x9b", 32, "\\xc2\\x9b"},
        {"\xe2\x80\xae\xe2\x80\xac", 32, "\\xe2\\x80\\xae\\xe2\\x80\\xac"},
        {"abcd", 4, "abc"},
        {"ab\xc3\xa9", 4, "ab"},
        {"a\n", 5, "a"},
        {"a", 1, ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char out[32];

        assert_string_equal(text_clean(cases[i].text, out, cases[i].size), cases[i].clean);
    }
}

static void compares(void **state UNUSED)
{
    static const char *const words[] = {"orted", "prted", NULL};

    assert_true(text_equal(NULL, NULL));
    assert_false(text_equal(NULL, ""));
    assert_true(text_starts_with("prted", "prte"));
    assert_false(text_starts_with("prte", "prted"));
    assert_true(text_is_one_of("prted", words));
    assert_false(text_is_one_of("prte", words));
    assert_string_equal(text_basename("/usr/bin/mpirun"), "mpirun");
    assert_string_equal(text_basename("mpirun"), "mpirun");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodes_only_valid_utf8),
        cmocka_unit_test(cleans_and_cuts),
        cmocka_unit_test(compares),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
