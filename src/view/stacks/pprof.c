/* The few messages of pprof's profile.proto that we write need only two of the wire types of
 * protocol buffers. A frame is a location and a function, whose id is its index plus 1; those for
 * the kinds of site follow them. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/keyed_list.h"
#include "base/varint.h"
#include "view/plain.h"
#include "view/stacks/export.h"
#include "view/stacks/labels.h"

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
    GZIP_WINDOW = 16 + MAX_WBITS,
    GZIP_MEMORY_LEVEL = 8
};

/* The numbers of the fields. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
    PAIR_FIRST = 1,
    PAIR_SECOND = 2,
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,
    MAPPING_ID = 1,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4
};

struct profile {
    struct buffer bytes;
    struct keyed_list strings; /* each leads to its index plus 1 */
};

static void put_number(struct buffer *message, unsigned field, uint64_t value)
{
    varint_add(message, field << 3 | WIRE_NUMBER);
    varint_add(message, value);
}

static void put_bytes(struct buffer *message, unsigned field, const char *bytes, size_t length)
{
    varint_add(message, field << 3 | WIRE_BYTES);
    varint_add(message, length);
    buffer_add(message, bytes, length);
}

/* It releases the part. */
static void put_part(struct buffer *message, unsigned field, struct buffer *part)
{
    if (part->failed)
        out_of_memory();
    put_bytes(message, field, buffer_text(part), part->length);
    buffer_release(part);
}

/* pprof prints strings as they are, so they are made fit for a terminal here. */
static uint64_t string_index(struct profile *profile, const char *text)
{
    char *clean = plain_clean(text);
    uint64_t *slot = keyed_item(&profile->strings, clean, strlen(clean) + 1, sizeof *slot);

    if (!*slot) {
        *slot = profile->strings.count;
        put_bytes(&profile->bytes, PROFILE_STRING, clean, strlen(clean));
    }
    free(clean);
    return *slot - 1;
}

/* A type of sample with its unit, and a label with its text, have one form. */
static void put_pair(struct profile *profile, struct buffer *message, unsigned field,
                     const char *first, const char *second)
{
    struct buffer pair = {0};

    put_number(&pair, PAIR_FIRST, string_index(profile, first));
    put_number(&pair, PAIR_SECOND, string_index(profile, second));
    put_part(message, field, &pair);
}

static void put_location(struct profile *profile, uint64_t id, const struct frame *frame)
{
    struct buffer function = {0}, location = {0}, line = {0};
    char *name = frame_name(frame);

    put_number(&function, FUNCTION_ID, id);
    put_number(&function, FUNCTION_NAME, string_index(profile, name));
    put_number(&function, FUNCTION_FILE, string_index(profile, frame->file));
    put_part(&profile->bytes, PROFILE_FUNCTION, &function);
    put_number(&line, LINE_FUNCTION, id);
    put_number(&line, LINE_NUMBER, (uint64_t)max64(frame->line, 0));
    put_number(&location, LOCATION_ID, id);
    put_number(&location, LOCATION_MAPPING, 1);
    put_part(&location, LOCATION_LINE, &line);
    put_part(&profile->bytes, PROFILE_LOCATION, &location);
    free(name);
}

static void put_samples(struct profile *profile, const struct site_list *list)
{
    for (enum site_kind kind = 0; kind <= SITE_UNKNOWN; kind++)
        put_location(profile, list->stacks->frame_count + 1 + kind,
                     &(struct frame){.function = site_root_name(&(struct site){.kind = kind})});
    for (size_t i = 0; i < list->count; i++) {
        const struct site *site = list->sites[i].site;
        struct buffer sample = {0};

        for (size_t depth = 0; depth < site->frame_count; depth++)
            put_number(&sample, SAMPLE_LOCATION, (uint64_t)site->frames[depth].index + 1);
        if (site_root_name(site))
            put_number(&sample, SAMPLE_LOCATION, list->stacks->frame_count + 1 + site->kind);
        put_number(&sample, SAMPLE_VALUE, (uint64_t)max64(list->sites[i].requested, 0));
        put_number(&sample, SAMPLE_VALUE, (uint64_t)list->sites[i].resident);
        put_pair(profile, &sample, SAMPLE_LABEL, "kind", site_kind_name(site->kind));
        put_pair(profile, &sample, SAMPLE_LABEL, "owner", site_owner_name(list->stacks, site));
        if (site->label)
            put_pair(profile, &sample, SAMPLE_LABEL, "label", site->label);
        put_part(&profile->bytes, PROFILE_SAMPLE, &sample);
    }
}

static void write_gzip(FILE *out, const struct buffer *bytes)
{
    z_stream stream = {.next_in = (Bytef *)bytes->data, .avail_in = (uInt)bytes->length};
    unsigned char piece[16 * KIB];
    int status;

    if (bytes->failed || deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                                      GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    do {
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        status = deflate(&stream, Z_FINISH);
        fwrite(piece, 1, sizeof piece - stream.avail_out, out);
    } while (status == Z_OK);
    deflateEnd(&stream);
}

void export_pprof(FILE *out, const struct record *record, const struct site_list *list)
{
    struct profile profile = {0};
    struct buffer mapping = {0};
    struct phrase comment = phrase_of(
        "PSS of %s %s", list->rank ? phrase_of("rank %d", list->rank->rank).text : "the job",
        stacks_moment_phrase(record, list->stacks).text);

    string_index(&profile, ""); /* it must be the first */
    put_pair(&profile, &profile.bytes, PROFILE_SAMPLE_TYPE, "requested", "bytes");
    put_pair(&profile, &profile.bytes, PROFILE_SAMPLE_TYPE, "resident", "bytes");
    put_number(&profile.bytes, PROFILE_DEFAULT_SAMPLE_TYPE, string_index(&profile, "resident"));
    put_number(&profile.bytes, PROFILE_COMMENT, string_index(&profile, comment.text));

    /* With this, pprof does not look for the binaries. */
    put_number(&mapping, MAPPING_ID, 1);
    put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
    put_part(&profile.bytes, PROFILE_MAPPING, &mapping);
    for (size_t i = 0; i < list->stacks->frame_count; i++)
        put_location(&profile, i + 1, &list->stacks->frames[i]);
    put_samples(&profile, list);
    write_gzip(out, &profile.bytes);
    buffer_release(&profile.bytes);
    keyed_list_release(&profile.strings);
}
