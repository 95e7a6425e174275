#include "record/reader.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "record/schema.h"

enum {
    MAX_DAMAGED_LINES = 20
};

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

static int add_object(struct record *record, const json_t *object, struct error *error)
{
    const char *type = json_string_value(json_object_get(object, "type"));
    struct entry entry;

    if (!type)
        return fail(error, "the line has no \"type\"");
    memset(&entry, 0, sizeof entry);
    for (; entry.kind < ENTRY_SAMPLING; entry.kind++) {
        const struct schema *schema = entry_schemas[entry.kind];

        if (strcmp(type, schema->name) != 0)
            continue;
        if (read_struct(&record->arena, object, schema, (char *)&entry.run, error) < 0)
            return -1;
        return record_add(record, &entry, error);
    }
    return record->run.format_version ? 0 : fail(error, "it does not start with a run");
}

static int add_line(struct record *record, const char *line, size_t length, struct error *error)
{
    json_error_t syntax;

    errno = 0;
    json_t *object = json_loadb(line, length, 0, &syntax);
    if (!object && errno == ENOMEM)
        out_of_memory();
    if (!object)
        return fail(error, "%s", syntax.text);
    int result = add_object(record, object, error);
    json_decref(object);
    return result;
}

/* Like getline, but it stops just past the limit. False at the end of the file. */
static bool next_line(FILE *in, struct buffer *line)
{
    int c = 0;

    buffer_clear(line);
    while (line->length <= RECORD_MAX_LINE && (c = getc_unlocked(in)) != EOF && c != '\n') {
        if (line->length + 2 > line->capacity && !buffer_reserve(line, 4096))
            out_of_memory();
        line->data[line->length++] = (char)c;
    }
    if (line->data)
        line->data[line->length] = '\0';
    return c != EOF || line->length > 0;
}

static void note_damage(struct record *record, size_t number, bool last, const char *cause)
{
    struct error note;

    if (last)
        error_set(&note, "the record is cut short in line %zu", number);
    else
        error_set(&note, "line %zu of the record was skipped: %s", number, cause);
    *XAPPEND(record->incidents, record->incident_count) =
        (struct incident){INCIDENT_NOTE, UNKNOWN, UNKNOWN,
                          NULL,          UNKNOWN, UNKNOWN,
                          UNKNOWN,       UNKNOWN, arena_text(&record->arena, note.text)};
    record->damaged = true;
}

static int read_lines(struct record *record, FILE *in, struct buffer *line, struct error *error)
{
    size_t damaged = 0;

    for (size_t number = 1; next_line(in, line); number++) {
        const char *text = buffer_text(line);
        size_t skip = text_utf8_mark_length(text);

        if (number == 1 && text_has_utf16_mark(text))
            return fail(error, "it is UTF-16, and a record is UTF-8; pipe it through "
                               "'iconv -f UTF-16 -t UTF-8'");
        if (line->length > RECORD_MAX_LINE)
            return fail(error, "line %zu is longer than the limit of 32 MiB", number);
        skip += strspn(text + skip, " \t\r");
        if (skip == line->length)
            continue;
        bool first = !record->run.format_version;
        if (add_line(record, text + skip, line->length - skip, error) < 0) {
            if (first)
                return fail(error,
                            "not a memprofile record, as MEMPROFILE_OUTPUT or 'run -o' writes "
                            "(line %zu: %.300s)",
                            number, error->text);
            if (++damaged > MAX_DAMAGED_LINES)
                return fail(error, "more than %d damaged lines (line %zu: %.300s)",
                            MAX_DAMAGED_LINES, number, error->text);
            note_damage(record, number, feof(in), error->text);
        }
        if (record->run.format_version > RECORD_FORMAT_VERSION)
            return fail(error,
                        "its format is version %d, and this memprofile reads up to %d; upgrade it",
                        record->run.format_version, RECORD_FORMAT_VERSION);
    }
    if (ferror(in))
        return fail(error, "%s", strerror(errno));
    return record->run.format_version ? 0 : fail(error, "the file is empty");
}

int record_read(struct record *record, FILE *in, const char *name, struct error *error)
{
    struct buffer line = {0};
    int result = read_lines(record, in, &line, error);

    buffer_release(&line);
    return result < 0 ? fail(error, "%.400s: %.600s", name, error->text) : 0;
}

int record_load(struct record *record, const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return record_read(record, stdin, "standard input", error);
    FILE *in = fopen(path, "re");
    if (!in)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    int result = record_read(record, in, path, error);
    fclose(in);
    return result;
}
