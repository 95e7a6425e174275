#include "record/quick_line.h"

#include "base/alloc.h"
#include "record/schema.h"

#define LINE_START "{\"type\":"

enum {
    MOST_DIGITS = 18, /* which cannot overflow */
    FEW_ITEMS = 4
};

struct cursor {
    const char *at;
    struct arena *arena;
};

static bool take(struct cursor *in, char c)
{
    if (*in->at != c)
        return false;
    in->at++;
    return true;
}

static bool take_word(struct cursor *in, const char *word)
{
    const char *at = in->at;

    for (; *word; word++, at++)
        if (*at != *word)
            return false;
    in->at = at;
    return true;
}

static bool take_quoted(struct cursor *in, const char *word)
{
    const char *start = in->at;

    if (take(in, '"') && take_word(in, word) && take(in, '"'))
        return true;
    in->at = start;
    return false;
}

static bool take_integer(struct cursor *in, const struct field *field, char *base)
{
    const char *start = in->at, *at = start;
    uint64_t value = 0;

    for (; *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    in->at = at;
    return at > start && at - start <= MOST_DIGITS && (*start != '0' || at - start == 1) &&
           field_set_number(field, base, (int64_t)value);
}

static bool take_text(struct cursor *in, const struct field *field, char *base)
{
    if (!take(in, '"'))
        return false;
    const char *start = in->at, *at = start;

    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    if (*at != '"')
        return false;
    in->at = at + 1;
    field_set_text(field, base, must((void *)arena_intern(in->arena, start, (size_t)(at - start))));
    return true;
}

/* The struct is zeroed. */
static void set_absent(const struct field *field, char *base)
{
    if (field_is_integer(field))
        field_store_number(field, base, UNKNOWN);
    for (size_t i = 0; field->type == FIELD_STRUCT && i < field->schema->field_count; i++)
        set_absent(&field->schema->fields[i], base + field->offset);
}

static bool take_struct(struct cursor *in, const struct schema *schema, char *base);

static bool take_array(struct cursor *in, const struct field *field, char *base)
{
    size_t count = 0, room = 0, size = field->schema->size;
    char *items = NULL;

    if (!take(in, '['))
        return false;
    while (!take(in, ']')) {
        if (count == room) {
            char *larger = must(arena_alloc(in->arena, room = 2 * room + FEW_ITEMS, size));

            items = count ? memcpy(larger, items, count * size) : larger;
        }
        if ((count > 0 && !take(in, ',')) || !take_struct(in, field->schema, items + count * size))
            return false;
        count++;
    }
    field_set_items(field, base, items, count);
    return true;
}

static bool take_field(struct cursor *in, const struct field *field, char *base)
{
    if (take_word(in, "null")) {
        set_absent(field, base);
        return true;
    }
    switch (field->type) {
    case FIELD_STRUCT:
        return take_struct(in, field->schema, base + field->offset);
    case FIELD_ARRAY:
        return take_array(in, field, base);
    case FIELD_TEXT:
        return take_text(in, field, base);
    case FIELD_BOOL:
        return take_word(in, "true") ? field_set_number(field, base, true) : take_word(in, "false");
    case FIELD_ENUM:
        for (int64_t i = 0; field->names[i]; i++)
            if (take_quoted(in, field->names[i]))
                return field_set_number(field, base, i);
        return false;
    default:
        return take_integer(in, field, base);
    }
}

/* From after the opening bracket, or after another member, to after the closing one. */
static bool take_fields(struct cursor *in, const struct schema *schema, char *base, bool is_first)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const char *start = in->at;

        if ((is_first || take(in, ',')) &&
            (schema->is_row || (take_quoted(in, field->name) && take(in, ':')))) {
            if (!take_field(in, field, base))
                return false;
            is_first = false;
        } else {
            in->at = start;
            set_absent(field, base);
        }
    }
    return take(in, schema->is_row ? ']' : '}');
}

static bool take_struct(struct cursor *in, const struct schema *schema, char *base)
{
    return take(in, schema->is_row ? '[' : '{') && take_fields(in, schema, base, true);
}

static enum entry_kind take_kind(struct cursor *in)
{
    if (take_word(in, LINE_START))
        for (enum entry_kind kind = 0; kind < ENTRY_SAMPLING; kind++)
            if (take_quoted(in, entry_schemas[kind]->name))
                return kind;
    return ENTRY_KINDS;
}

bool quick_line_read(const char *line, size_t length, struct arena *arena, struct entry *entry)
{
    struct cursor in = {line, arena};

    memset(entry, 0, sizeof *entry);
    entry->kind = take_kind(&in);
    return entry->kind != ENTRY_KINDS &&
           take_fields(&in, entry_schemas[entry->kind], (char *)&entry->run, false) &&
           in.at == line + length;
}
