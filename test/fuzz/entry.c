/* Lines of a record. Jansson must make the same of each that the quick parser takes. */
#include <string.h>

#include "fuzz.h"
#include "record/json_line.h"
#include "record/quick_line.h"
#include "record/wire.h"

static void read_line(const char *line, size_t length)
{
    struct buffer quick = {0}, full = {0};
    struct arena arena = {0};
    struct entry entry;
    struct error error;

    if (quick_line_read(line, length, &arena, &entry)) {
        wire_encode(&entry, &quick);
        REQUIRE(json_line_read(line, length, &arena, &entry, &error) == 0);
        REQUIRE(entry.kind != ENTRY_KINDS);
        wire_encode(&entry, &full);
        REQUIRE(quick.length == full.length && memcmp(quick.data, full.data, full.length) == 0);
    }
    buffer_release(&quick);
    buffer_release(&full);
    arena_release(&arena);
}

void fuzz_entry(const char *data, size_t size)
{
    struct parts parts = {data, data + size, "\n"};
    size_t length;

    for (const char *part; (part = parts_next(&parts, &length));)
        fuzz_run(read_line, part, length);
}
