/* Messages, with WIRE_SEPARATOR between them. Each that decodes must encode to a message that means
 * the same. All go to a collector, with settings that the input's size chooses. */
#include <event2/event.h>
#include <string.h>

#include "base/alloc.h"
#include "collector/collector.h"
#include "fuzz.h"
#include "record/wire.h"
#include "transport/stdio/lines.h"

static void encode_again(const char *message, size_t length)
{
    struct arena arena = {0};
    struct buffer first = {0};
    struct buffer second = {0};
    struct entry entry;

    if (wire_decode(message, length, &arena, &entry, NULL) == 0) {
        wire_encode(&entry, &first);
        REQUIRE(wire_decode(first.data, first.length, &arena, &entry, NULL) == 0);
        wire_encode(&entry, &second);
        REQUIRE(first.length == second.length && !memcmp(first.data, second.data, first.length));
    }
    buffer_release(&first);
    buffer_release(&second);
    arena_release(&arena);
}

static void ignore_order(void *context, const struct order *order)
{
    (void)context, (void)order;
}

void fuzz_wire(const char *data, size_t size)
{
    struct parts parts = {data, data + size, WIRE_SEPARATOR};
    struct settings settings = {.times_ms = {1},
                                .time_count = size % 3 != 0,
                                .abort = size % 5 == 0,
                                .format = size % 7 ? LIVE_TABLE : LIVE_JSON,
                                .sampling = {.watch = true,
                                             .mappings = true,
                                             .stacks = size % 11 != 0,
                                             .interval_ms = 100,
                                             .timeout_ms = 60000,
                                             .limits.job = size % 2 ? GIB : 0}};
    struct collector_setup setup = {
        .base = must(event_base_new()),
        .settings = &settings,
        .transport = {"agent", ignore_order, .causes = {"mute", "silent", "absent"}},
        .command = (char *const[]){"app", NULL}};
    struct error error;
    struct collector *collector = must(collector_create(&setup, &error));
    size_t length;

    collector_start(collector);
    collector_backdate(collector, 1000);
    for (const char *message; (message = parts_next(&parts, &length));) {
        encode_again(message, length);
        if (length == 1)
            collector_node_left(collector, *message, "it left");
        else if (length == 0)
            event_base_loop(setup.base, EVLOOP_NONBLOCK);
        else if (collector_receive(collector, UNKNOWN, message, length, &error) < 0)
            say("%s", error.text);
    }
    collector_finish(collector, 0);
    collector_destroy(collector);
    event_base_free(setup.base);
}

static void hear_message(void *heard, uint64_t sender, const void *bytes, size_t length)
{
    lines_add_message(heard, sender, bytes, length);
}

static void hear_farewell(void *heard, uint64_t sender, const char *cause)
{
    lines_add_farewell(heard, sender, cause);
}

static void hear_damage(void *heard, uint64_t sender)
{
    lines_add_farewell(heard, sender, "damaged");
}

/* What a reader makes of a stream that comes in pieces of this size, as lines again. */
static struct buffer read_lines(const char *data, size_t size, size_t piece)
{
    static const struct line_handlers handlers = {hear_message, hear_farewell, hear_damage};
    struct buffer heard = {0};
    struct line_reader reader = {.handlers = &handlers, .context = &heard};

    for (size_t done = 0; done < size; done += piece)
        line_reader_feed(&reader, data + done, size - done < piece ? size - done : piece);
    line_reader_release(&reader);
    return heard;
}

static void require_same(struct buffer a, struct buffer b)
{
    REQUIRE(strcmp(buffer_text(&a), buffer_text(&b)) == 0);
    buffer_release(&a);
    buffer_release(&b);
}

/* A probe's stream means the same however it is cut, and any bytes come through it as a message. */
void fuzz_lines(const char *data, size_t size)
{
    struct buffer lines = {0};

    require_same(read_lines(data, size, size), read_lines(data, size, size % 61 + 1));
    lines_add_message(&lines, size, data, size);
    require_same(read_lines(lines.data, lines.length, size % 601 + 1), lines);
}
