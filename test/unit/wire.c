/* Entries in their compact form. */
#include "entries.h"

#include "record/wire.h"

/* Give every field a value of its own, so that one lost or swapped shows. */
static void fill(const struct schema *schema, char *base, struct arena *arena, int64_t *serial)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        int64_t value = ++*serial;
        char text[32];

        if (field->type == FIELD_TEXT) {
            snprintf(text, sizeof text, "text %d", (int)(value % 23));
            field_set_text(field, base, value % 7 ? arena_text(arena, text) : NULL);
        } else if (field->type == FIELD_STRUCT) {
            fill(field->schema(), base + field->offset, arena, serial);
        } else if (field->type == FIELD_ARRAY) {
            char *items = arena_alloc(arena, 5, field->schema()->size);

            for (size_t j = 0; j < 5; j++)
                fill(field->schema(), items + j * field->schema()->size, arena, serial);
            field_set_items(field, base, items, 5);
        } else if (field->type == FIELD_BOOL || field->type == FIELD_ENUM) {
            assert_true(field_set_number(field, base, 1));
        } else {
            assert_true(field_set_number(field, base, value % 5 ? value * 512 : UNKNOWN));
        }
    }
}

static void every_kind_comes_back_whole_or_not_at_all(void **state UNUSED)
{
    for (enum entry_kind kind = 0; kind < ENTRY_KINDS; kind++) {
        struct entry sent = {.kind = kind, .sent_ms = 12345};
        struct entry received;
        struct arena arena = {0};
        struct buffer message = {0};
        struct error error;
        int64_t serial = 0;

        fill(entry_fields[kind].schema(), (char *)&sent.run, &arena, &serial);
        wire_encode(&sent, &message);
        assert_int_equal(wire_decode(message.data, message.length, &arena, &received, &error), 0);
        assert_int_equal(received.kind, kind);
        assert_int_equal(received.sent_ms, 12345);
        assert_same(entry_fields[kind].schema(), (char *)&sent.run, (char *)&received.run);

        for (size_t length = 0; length < message.length; length++)
            assert_int_equal(wire_decode(message.data, length, &arena, &received, &error), -1);
        buffer_add_text(&message, "x");
        assert_int_equal(wire_decode(message.data, message.length, &arena, &received, &error), -1);
        buffer_release(&message);
        arena_release(&arena);
    }
}

static void names_what_is_wrong(void **state UNUSED)
{
    static const struct {
        unsigned char bytes[16];
        size_t length;
        const char *complaint;
    } cases[] = {
        {{WIRE_VERSION + 1, ENTRY_EXPECT, 1, 1, 0}, 5, "another version"},
        {{WIRE_VERSION, ENTRY_KINDS, 1}, 3, "unknown kind"},
        /* A string that was never spelled, and more NUMA nodes than there are bytes for. */
        {{WIRE_VERSION, ENTRY_EXPECT, 1, 1, 1}, 5, "damaged"},
        {{WIRE_VERSION, ENTRY_NODE, 1, 1, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0x7f}, 13, "damaged"},
        {{WIRE_VERSION}, WIRE_MAX_MESSAGE + 1, "above the limit"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        struct entry entry;
        struct error error;

        assert_int_equal(wire_decode(cases[i].bytes, cases[i].length, &arena, &entry, &error), -1);
        assert_contains(error.text, cases[i].complaint);
        arena_release(&arena);
    }
}

static void frames_are_little_endian(void **state UNUSED)
{
    unsigned char header[WIRE_FRAME_HEADER];

    wire_put_length(header, 0x0301ff);
    assert_memory_equal(header, "\xff\x01\x03\x00", sizeof header);
    assert_int_equal(wire_get_length(header), 0x0301ff);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_comes_back_whole_or_not_at_all),
        cmocka_unit_test(names_what_is_wrong),
        cmocka_unit_test(frames_are_little_endian),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
