/* A record's file: written, read back, damaged and replaced. */
#include "unit.h"

#include <unistd.h>

#include "record/reader.h"
#include "record/writer.h"

#define RUN "{\"type\":\"run\",\"format_version\":1}\n"
#define END "{\"type\":\"end\",\"outcome\":\"finished\"}\n"

static int read_text(struct record *record, const char *text, struct error *error)
{
    FILE *file = tmpfile();

    assert_non_null(file);
    fputs(text, file);
    rewind(file);
    int result = record_read(record, fileno(file), "sample", error);
    fclose(file);
    return result;
}

static void comes_back_as_written(void **state UNUSED)
{
    struct usage rank = {.step = "job",
                         .rank = 3,
                         .pid = 76,
                         .processes = 2,
                         .memory = {9 * TIB + 1, 2, 3, 4, 5, 6, 7, 0, UNKNOWN},
                         .binding = "0-3"};
    const struct entry entries[] = {
        {ENTRY_RUN, .run = {.format_version = 1, .command = "app \"a\\b\"\n\xc3\xa9"}},
        {ENTRY_NODE, .node = {.id = 2, .host = "n1", .memory_bytes = UNKNOWN}},
        {ENTRY_ROUND, .round = {.time_ms = 5000}},
        {ENTRY_READING, .reading = {.node = 2,
                                    .daemon = {.state = PROCESS_EXITED},
                                    .ranks = &rank,
                                    .rank_count = 1}},
        {ENTRY_END, .end = {.outcome = OUTCOME_ABORTED}},
    };
    struct record record = {0};
    struct error error;
    FILE *file = tmpfile();

    assert_non_null(file);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        record_write(file, &entries[i]);
    rewind(file);
    assert_int_equal(record_read(&record, fileno(file), "sample", &error), 0);
    assert_true(record_is_complete(&record));
    assert_string_equal(record.run.command, entries[0].run.command);
    assert_null(record_node(&record, 1));
    assert_int_equal(record_node(&record, 2)->memory_bytes, UNKNOWN);
    assert_int_equal(record.snapshots[0].round.time_ms, 5000);

    const struct reading *reading = snapshot_reading(&record.snapshots[0], 2);
    assert_int_equal(reading->daemon.state, PROCESS_EXITED);
    assert_int_equal(reading->rank_count, 1);
    assert_memory_equal(&reading->ranks[0].memory, &rank.memory, sizeof rank.memory);
    assert_string_equal(reading->ranks[0].binding, "0-3");
    assert_null(reading->ranks[0].problem);
    record_release(&record);
    fclose(file);
}

static void keeps_long_lines_and_texts(void **state UNUSED)
{
    static struct numa_node numa[1000];
    static char text[300];
    struct record record = {0};
    struct error error;
    FILE *file = tmpfile();

    assert_non_null(file);
    memset(text, 'x', sizeof text - 1);
    for (int32_t i = 0; i < (int32_t)COUNT_OF(numa); i++)
        numa[i] = (struct numa_node){i, INT64_C(1) << i % 57, text + i % sizeof text};
    fputs(RUN, file);
    record_write(
        file, &(struct entry){ENTRY_NODE,
                              .node = {.host = "n", .numa = numa, .numa_count = COUNT_OF(numa)}});
    rewind(file);
    assert_int_equal(record_read(&record, fileno(file), "sample", &error), 0);
    assert_int_equal(record_node(&record, 0)->numa_count, COUNT_OF(numa));
    for (size_t i = 0; i < COUNT_OF(numa); i++) {
        assert_int_equal(record.nodes[0]->numa[i].bytes, numa[i].bytes);
        assert_string_equal(record.nodes[0]->numa[i].cpus, numa[i].cpus);
    }
    record_release(&record);
    fclose(file);
}

static void takes_ordinary_variations(void **state UNUSED)
{
    static const char *const cases[] = {
        "\xef\xbb\xbf" RUN END,
        "\n" RUN " \r\n" END "\n",
        RUN "{\"type\":\"end\",\"outcome\":\"finished\"}\r\n",
        RUN "{\"outcome\":\"finished\",\"later\":[1],\"type\":\"end\"}",
        RUN "{\"type\":\"later\"}\n" END,
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record record = {0};
        struct error error;

        assert_int_equal(read_text(&record, cases[i], &error), 0);
        assert_true(record_is_complete(&record));
        record_release(&record);
    }
}

static void notes_a_damaged_line(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {RUN "{\"type\":\"en", "cut short in line 2"},
        {RUN "mpirun: a stray line\n" END, "line 2 of the record was skipped"},
        {RUN "{\"type\":\"node\",\"id\":0}\n" END, "has no host"},
        {RUN "{\"type\":\"node\",\"id\":-2,\"host\":\"n\"}\n" END, "out of range"},
        {RUN "{\"type\":\"reading\",\"node\":0,\"round\":0}\n" END, "never opened"},
        {RUN RUN END, "a second run"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record record = {0};
        struct error error;

        assert_int_equal(read_text(&record, cases[i][0], &error), 0);
        assert_false(record_is_complete(&record));
        assert_int_equal(record.incident_count, 1);
        assert_contains(record.incidents[0].text, cases[i][1]);
        record_release(&record);
    }
}

static void refuses_what_it_cannot_show(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"", "sample: the file is empty"},
        {"HOST RANKS\n", "not a memprofile record"},
        {END, "does not start with a run"},
        {"{\"type\":\"run\",\"format_version\":2}\n", "version 2"},
        {RUN "x\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\nx\n",
         "more than 20 damaged"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record record = {0};
        struct error error;

        assert_int_equal(read_text(&record, cases[i][0], &error), -1);
        assert_contains(error.text, cases[i][1]);
        record_release(&record);
    }
}

static void create_with(const char *text, const char *old_name)
{
    struct error error;
    char *kept_as;
    FILE *out = record_create("record", &kept_as, &error);

    assert_non_null(out);
    assert_string_equal(kept_as ? kept_as : "", old_name);
    fputs(text, out);
    assert_int_equal(fclose(out), 0);
    free(kept_as);
}

static void check_and_remove(const char *path, const char *expected)
{
    char text[32] = "";
    FILE *in = fopen(path, "re");

    assert_non_null(in);
    assert_non_null(fgets(text, sizeof text, in));
    assert_string_equal(text, expected);
    fclose(in);
    assert_int_equal(unlink(path), 0);
}

static void keeps_earlier_records(void **state UNUSED)
{
    char folder[] = "record-XXXXXX";
    struct error error;
    char *kept_as;

    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    create_with("first", "");
    create_with("second", "record.1");
    create_with("third", "record.2");
    check_and_remove("record.1", "first");
    check_and_remove("record.2", "second");
    check_and_remove("record", "third");
    assert_null(record_create("absent/record", &kept_as, &error));
    assert_contains(error.text, "cannot write absent/record: No such file");
    assert_int_equal(chdir(".."), 0);
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comes_back_as_written), cmocka_unit_test(takes_ordinary_variations),
        cmocka_unit_test(notes_a_damaged_line),  cmocka_unit_test(refuses_what_it_cannot_show),
        cmocka_unit_test(keeps_earlier_records), cmocka_unit_test(keeps_long_lines_and_texts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
