#include "record/json_line.h"

#include <errno.h>
#include <jansson.h>

#include "base/alloc.h"
#include "base/text.h"
#include "record/schema.h"

static int read_struct(struct arena *arena, const json_t *value, const struct schema *schema,
                       char *base, struct error *error);

static int read_array(struct arena *arena, const json_t *value, const struct field *field,
                      char *base, struct error *error)
{
    size_t count = json_array_size(value);
    char *items = count ? must(arena_alloc(arena, count, field->schema->size)) : NULL;

    for (size_t i = 0; i < count; i++)
        if (read_struct(arena, json_array_get(value, i), field->schema,
                        items + i * field->schema->size, error) < 0)
            return -1;
    field_set_items(field, base, items, count);
    return 0;
}

static bool read_number(const json_t *value, const struct field *field, char *base)
{
    if (field->type == FIELD_BOOL)
        return (!value || json_is_boolean(value)) &&
               field_set_number(field, base, json_is_true(value));
    if (field->type != FIELD_ENUM)
        return (!value || json_is_integer(value)) &&
               field_set_number(field, base, value ? json_integer_value(value) : UNKNOWN);
    for (int64_t i = 0; field->names[i]; i++)
        if (text_equal(json_string_value(value), field->names[i]))
            return field_set_number(field, base, i);
    return !value;
}

/* `value` is NULL for a field that is absent or null. */
static int read_field(struct arena *arena, const json_t *value, const struct field *field,
                      char *base, struct error *error)
{
    switch (field->type) {
    case FIELD_STRUCT:
        return read_struct(arena, value, field->schema, base + field->offset, error);
    case FIELD_ARRAY:
        if (value && !json_is_array(value))
            break;
        return read_array(arena, value, field, base, error);
    case FIELD_TEXT:
        if (value && !json_is_string(value))
            break;
        if (value)
            field_set_text(field, base, must((void *)arena_text(arena, json_string_value(value))));
        return 0;
    default:
        if (read_number(value, field, base))
            return 0;
    }
    return fail(error, "\"%s\" has a value of the wrong type or out of range", field->name);
}

static int read_struct(struct arena *arena, const json_t *value, const struct schema *schema,
                       char *base, struct error *error)
{
    if (value && !(schema->is_row ? json_is_array(value) : json_is_object(value)))
        return fail(error, "a %s must be an %s", schema->name, schema->is_row ? "array" : "object");
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        const json_t *member =
            schema->is_row ? json_array_get(value, i) : json_object_get(value, field->name);

        if (read_field(arena, json_is_null(member) ? NULL : member, field, base, error) < 0)
            return -1;
    }
    return 0;
}

static int read_entry(struct arena *arena, const json_t *object, struct entry *entry,
                      struct error *error)
{
    const char *type = json_string_value(json_object_get(object, "type"));

    if (!type)
        return fail(error, "the line has no \"type\"");
    memset(entry, 0, sizeof *entry);
    for (; entry->kind < ENTRY_SAMPLING; entry->kind++)
        if (strcmp(type, entry_schemas[entry->kind]->name) == 0)
            return read_struct(arena, object, entry_schemas[entry->kind], (char *)&entry->run,
                               error);
    entry->kind = ENTRY_KINDS;
    return 0;
}

int json_line_read(const char *line, size_t length, struct arena *arena, struct entry *entry,
                   struct error *error)
{
    json_error_t syntax;

    errno = 0;
    json_t *object = json_loadb(line, length, 0, &syntax);
    if (!object && errno == ENOMEM)
        out_of_memory();
    if (!object)
        return fail(error, "%s", syntax.text);
    int result = read_entry(arena, object, entry, error);
    json_decref(object);
    return result;
}
