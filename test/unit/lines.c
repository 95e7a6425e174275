/* Messages as lines on a launcher's standard streams. */
#include "unit.h"

#include "record/wire.h"
#include "transport/stdio/lines.h"

static struct buffer heard;
static size_t last_length;

static void on_message(void *context UNUSED, uint64_t sender, const void *bytes, size_t length)
{
    last_length = length;
    buffer_printf(&heard, "%d:%zu:%.3s|", (int)sender, length, (const char *)bytes);
}

static void on_farewell(void *context UNUSED, uint64_t sender, const char *cause)
{
    buffer_printf(&heard, "%d left:%s|", (int)sender, cause);
}

static void on_damaged(void *context UNUSED, uint64_t sender)
{
    buffer_printf(&heard, "%d damaged|", (int)sender);
}

static void add_filled(struct buffer *out, uint64_t sender, char filling, size_t length)
{
    char *message = malloc(length + 1);

    memset(message, filling, length);
    lines_add_message(out, sender, message, length);
    free(message);
}

static void move_line(struct buffer *to, struct buffer *from)
{
    size_t length = from->length ? strcspn(from->data, "\n") + 1 : 0;

    assert_in_range(length, 0, LINE_MAX_WRITTEN);
    if (length) {
        buffer_add(to, from->data, length);
        buffer_drop(from, length);
    }
}

/* Whole, and in pieces of one byte and of seven. This releases the stream. */
static void assert_heard(struct buffer *stream, const char *expected)
{
    static const struct line_handlers handlers = {on_message, on_farewell, on_damaged};
    const size_t pieces[] = {stream->length, 7, 1};

    for (size_t i = 0; i < (stream->length > MIB ? 1 : COUNT_OF(pieces)); i++) {
        struct line_reader reader = {.handlers = &handlers};

        buffer_clear(&heard);
        for (size_t at = 0; at < stream->length; at += pieces[i])
            line_reader_feed(&reader, stream->data + at,
                             (size_t)min64((int64_t)pieces[i], (int64_t)(stream->length - at)));
        assert_string_equal(buffer_text(&heard), expected);
        line_reader_release(&reader);
    }
    buffer_release(stream);
}

static void interleaved_senders_are_told_apart(void **state UNUSED)
{
    struct buffer one = {0}, two = {0}, stream = {0};

    add_filled(&one, 1, 'a', 1000);
    lines_add_farewell(&one, 1, "");
    add_filled(&two, 2, '\n', 464);
    add_filled(&two, 2, 'x', 0);
    lines_add_farewell(&two, 2, "no such process");
    while (one.length || two.length) {
        move_line(&stream, &one);
        move_line(&stream, &two);
    }
    assert_heard(&stream, "2:464:\n\n\n|2:0:|2 left:no such process|1:1000:aaa|1 left:|");
    buffer_release(&one);
    buffer_release(&two);
}

static void a_login_may_print_anything(void **state UNUSED)
{
    struct buffer stream = {0};

    buffer_add_text(&stream, "Welcome\r\n\nmemprofile: a warning\nmemprofile:12.ab\n");
    buffer_add(&stream, "no\0newline", 10);
    add_filled(&stream, 1, 'a', 5);
    for (int i = 0; i < 3 * LINE_MAX_READ; i++)
        buffer_add_text(&stream, "#");
    add_filled(&stream, 1, 'b', 6);
    stream.length--;
    buffer_add_text(&stream, "\r\n");
    assert_heard(&stream, "1:5:aaa|1:6:bbb|");
}

static void a_lost_or_torn_line_loses_only_its_message(void **state UNUSED)
{
    struct buffer lines = {0}, lost = {0}, stream = {0};

    add_filled(&lines, 1, 'a', 500);
    move_line(&lost, &lines);
    buffer_add(&stream, lines.data, lines.length);
    add_filled(&stream, 1, 'b', 4);
    buffer_add(&stream, lost.data, 100);
    add_filled(&stream, 2, 'c', 4);
    lines_add_farewell(&stream, 1, "cause");
    assert_heard(&stream, "1 damaged|1:4:bbb|2:4:ccc|1 damaged|1 left:cause|");
    buffer_release(&lines);
    buffer_release(&lost);
}

static void a_message_has_a_largest_size(void **state UNUSED)
{
    struct buffer stream = {0};

    add_filled(&stream, 1, 'a', WIRE_MAX_MESSAGE + 1000);
    add_filled(&stream, 1, 'b', WIRE_MAX_MESSAGE);
    assert_heard(&stream, "1 damaged|1 damaged|1:4194304:bbb|");
    assert_int_equal(last_length, WIRE_MAX_MESSAGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interleaved_senders_are_told_apart),
        cmocka_unit_test(a_login_may_print_anything),
        cmocka_unit_test(a_lost_or_torn_line_loses_only_its_message),
        cmocka_unit_test(a_message_has_a_largest_size),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    buffer_release(&heard);
    return failed;
}
