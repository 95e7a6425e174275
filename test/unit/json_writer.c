/* JSON written as a stream. */
#include "unit.h"

#include <math.h>

#include "base/json_writer.h"

static char written[512];

static struct json_writer start(int indent_depth)
{
    FILE *out = fmemopen(written, sizeof written, "w");

    assert_non_null(out);
    return (struct json_writer){.out = out, .indent_depth = indent_depth};
}

static void expect(struct json_writer *json, const char *text)
{
    assert_int_equal(fclose(json->out), 0);
    assert_string_equal(written, text);
}

static void writes_numbers_and_unknowns(void **state UNUSED)
{
    struct json_writer json = start(0);

    json_open_array(&json, NULL);
    json_put_int(&json, NULL, INT64_MIN);
    json_put_known(&json, NULL, 0);
    json_put_known(&json, NULL, UNKNOWN);
    json_put_seconds(&json, NULL, 5007);
    json_put_seconds(&json, NULL, UNKNOWN);
    json_put_real(&json, NULL, 0.25);
    json_put_real(&json, NULL, NAN);
    json_put_real(&json, NULL, INFINITY);
    json_put_bool(&json, NULL, false);
    json_close_array(&json);
    expect(&json, "[-9223372036854775808,0,null,5.007,null,0.25,null,null,false]\n");
}

static void escapes_text(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {NULL, "null"},
        {"", "\"\""},
        {"a\"b\\", "\"a\\\"b\\\\\""},
        {"\n\x1b", "\"\\u000a\\u001b\""},
        {"</script>", "\"\\u003c/script>\""},
        {"\xc3\xa9", "\"\xc3\xa9\""},
        {"\xff\xc3", "\"\\ufffd\\ufffd\""},
        {"\xe2\x80\xa8", "\"\\u2028\""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct json_writer json = start(0);

        json_put_text(&json, NULL, cases[i][0]);
        expect(&json, cases[i][1]);
    }
}

static void indents_to_a_depth(void **state UNUSED)
{
    struct json_writer json = start(1);

    json_open_object(&json, NULL);
    json_open_array(&json, "none");
    json_close_array(&json);
    json_open_object(&json, "inner");
    json_put_int(&json, "a", 1);
    json_put_null(&json, "b");
    json_close_object(&json);
    json_close_object(&json);
    expect(&json, "{\n  \"none\": [],\n  \"inner\": {\"a\": 1, \"b\": null}\n}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_numbers_and_unknowns),
        cmocka_unit_test(escapes_text),
        cmocka_unit_test(indents_to_a_depth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
