#include "record/wire.h"

#include <endian.h>
#include <string.h>

#include "base/text.h"
#include "base/varint.h"
#include "record/schema.h"

/* A string is NULL, a reference to a recent one, or its length and bytes. */
enum {
    RECENT_STRINGS = 16,
    TEXT_NULL = 0,
    TEXT_RECENT = 1,
    TEXT_SPELLED = TEXT_RECENT + RECENT_STRINGS
};

struct recent {
    const char *strings[RECENT_STRINGS];
    size_t count;
};

struct reader {
    const unsigned char *at;
    const unsigned char *end;
    struct arena *arena;
    struct recent recent;
    bool bad;
};

static void remember(struct recent *recent, const char *text)
{
    recent->strings[recent->count++ % RECENT_STRINGS] = text;
}

static void put_number(struct buffer *out, enum field_type type, int64_t value)
{
    value = clamp64(value, UNKNOWN, MAX_FIGURE);
    if (type == FIELD_SIZE && value >= 0)
        value = value % KIB == 0 ? value / KIB * 2 : value * 2 + 1;
    varint_add(out, (uint64_t)(value + 1));
}

static void put_text(struct buffer *out, struct recent *recent, const char *text)
{
    if (!text) {
        varint_add(out, TEXT_NULL);
        return;
    }
    for (size_t i = 0; i < RECENT_STRINGS; i++) {
        if (text_equal(recent->strings[i], text)) {
            varint_add(out, TEXT_RECENT + i);
            return;
        }
    }
    varint_add(out, TEXT_SPELLED + strlen(text));
    buffer_add_text(out, text);
    remember(recent, text);
}

static void put_struct(struct buffer *out, struct recent *recent, const struct schema *schema,
                       const char *base)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];

        if (field->type == FIELD_TEXT) {
            put_text(out, recent, field_text(field, base));
        } else if (field->type == FIELD_STRUCT) {
            put_struct(out, recent, field->schema(), base + field->offset);
        } else if (field->type == FIELD_ARRAY) {
            size_t count;
            const char *items = field_items(field, base, &count);

            varint_add(out, count);
            for (size_t j = 0; j < count; j++)
                put_struct(out, recent, field->schema(), items + j * field->schema()->size);
        } else {
            put_number(out, field->type, field_number(field, base));
        }
    }
}

void wire_encode(const struct entry *entry, struct buffer *out)
{
    struct recent recent = {0};

    varint_add(out, WIRE_VERSION);
    varint_add(out, entry->kind);
    put_number(out, FIELD_INT64, entry->sent_ms);
    put_struct(out, &recent, entry_fields[entry->kind].schema(), (const char *)&entry->run);
}

static uint64_t get_varint(struct reader *in)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 63 && in->at < in->end; shift += 7) {
        unsigned char byte = *in->at++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->bad = true;
    return 0;
}

static int64_t get_number(struct reader *in, enum field_type type)
{
    int64_t value = (int64_t)get_varint(in) - 1;

    if (type == FIELD_SIZE && value >= 0)
        value = value % 2 ? value / 2 : min64(value / 2, MAX_FIGURE / KIB + 1) * KIB;
    in->bad |= value > MAX_FIGURE;
    return value;
}

static const char *get_text(struct reader *in)
{
    uint64_t code = get_varint(in);

    if (code == TEXT_NULL)
        return NULL;
    if (code < TEXT_SPELLED) {
        in->bad |= !in->recent.strings[code - TEXT_RECENT];
        return in->recent.strings[code - TEXT_RECENT];
    }
    size_t length = code - TEXT_SPELLED;
    if (length > (size_t)(in->end - in->at) || memchr(in->at, 0, length)) {
        in->bad = true;
        return NULL;
    }
    const char *text = arena_intern(in->arena, (const char *)in->at, length);
    in->bad |= !text;
    in->at += length;
    remember(&in->recent, text);
    return text;
}

static void get_struct(struct reader *in, const struct schema *schema, char *base);

static void get_array(struct reader *in, const struct field *field, char *base)
{
    const struct schema *schema = field->schema();
    uint64_t count = get_varint(in);

    if (count == 0)
        return;
    /* Each field takes a byte or more, which bounds what a short message can make us allocate. */
    bool fits = count <= (size_t)(in->end - in->at) / schema->field_count;
    char *items = fits ? arena_alloc(in->arena, count, schema->size) : NULL;
    if (!items) {
        in->bad = true;
        return;
    }
    for (size_t i = 0; i < count && !in->bad; i++)
        get_struct(in, schema, items + i * schema->size);
    field_set_items(field, base, items, count);
}

static void get_struct(struct reader *in, const struct schema *schema, char *base)
{
    for (size_t i = 0; i < schema->field_count && !in->bad; i++) {
        const struct field *field = &schema->fields[i];

        if (field->type == FIELD_TEXT)
            field_set_text(field, base, get_text(in));
        else if (field->type == FIELD_STRUCT)
            get_struct(in, field->schema(), base + field->offset);
        else if (field->type == FIELD_ARRAY)
            get_array(in, field, base);
        else if (!field_set_number(field, base, get_number(in, field->type)))
            in->bad = true;
    }
}

int wire_decode(const void *bytes, size_t length, struct arena *arena, struct entry *entry,
                struct error *error)
{
    struct reader in = {.at = bytes, .end = (const unsigned char *)bytes + length, .arena = arena};

    memset(entry, 0, sizeof *entry);
    if (length > WIRE_MAX_MESSAGE)
        return fail(error, "a message of %zu bytes is above the limit of 4 MiB", length);
    if (get_varint(&in) != WIRE_VERSION)
        return fail(error, "a message comes from another version of memprofile");
    uint64_t kind = get_varint(&in);
    if (kind >= ENTRY_KINDS)
        return fail(error, "a message is of an unknown kind");
    entry->kind = (enum entry_kind)kind;
    entry->sent_ms = get_number(&in, FIELD_INT64);
    get_struct(&in, entry_fields[kind].schema(), (char *)&entry->run);
    return in.bad || in.at != in.end ? fail(error, "a message is damaged") : 0;
}

void sampling_format(const struct sampling *sampling, struct buffer *out)
{
    SCOPED(buffer) message = {0};

    wire_encode(&(struct entry){ENTRY_SAMPLING, .sampling = *sampling}, &message);
    buffer_add_hex(out, message.data, message.length);
}

int sampling_parse(const char *text, struct sampling *sampling)
{
    unsigned char message[128];
    size_t length = text_from_hex(text, message, sizeof message);
    SCOPED(arena) arena = {0};
    struct entry entry;

    if (wire_decode(message, length, &arena, &entry, NULL) < 0 || entry.kind != ENTRY_SAMPLING ||
        entry.sampling.interval_ms <= 0)
        return -1;
    *sampling = entry.sampling;
    return 0;
}

void wire_put_length(unsigned char header[static WIRE_FRAME_HEADER], size_t length)
{
    memcpy(header, &(uint32_t){htole32((uint32_t)length)}, WIRE_FRAME_HEADER);
}

size_t wire_get_length(const unsigned char header[static WIRE_FRAME_HEADER])
{
    return header[0] | header[1] << 8 | header[2] << 16 | (size_t)header[3] << 24;
}

void wire_add_frame(struct buffer *out, const void *message, size_t length)
{
    unsigned char header[WIRE_FRAME_HEADER];

    wire_put_length(header, length);
    buffer_add(out, header, sizeof header);
    buffer_add(out, message, length);
}

bool wire_next_frame(struct wire_frames *frames)
{
    if (frames->left < WIRE_FRAME_HEADER)
        return false;
    frames->length = wire_get_length((const unsigned char *)frames->rest);
    if (frames->length > frames->left - WIRE_FRAME_HEADER)
        return false;
    frames->message = frames->rest + WIRE_FRAME_HEADER;
    frames->rest = frames->message + frames->length;
    frames->left -= WIRE_FRAME_HEADER + frames->length;
    return true;
}
