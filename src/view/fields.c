#include "view/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "view/plain.h"

static void write_json(struct json_writer *json, const struct field *field, bool named)
{
    for (; field && field->type != FIELD_END; field++) {
        const char *name = named ? field->name : NULL;

        switch (field->type) {
        case FIELD_END:
            break;
        case FIELD_NULL:
            json_put_null(json, name);
            break;
        case FIELD_TEXT:
            json_put_text(json, name, field->text);
            break;
        case FIELD_INT:
            json_put_int(json, name, field->number);
            break;
        case FIELD_BOOL:
            json_put_bool(json, name, field->number);
            break;
        case FIELD_SECONDS:
            json_put_seconds(json, name, field->number);
            break;
        case FIELD_REAL:
            json_put_real(json, name, field->real);
            break;
        case FIELD_TEXTS:
            json_open_array(json, name);
            for (int64_t i = 0; i < field->number; i++)
                json_put_text(json, NULL, field->texts[i]);
            json_close_array(json);
            break;
        case FIELD_GROUP:
            write_json(json, field->members, named);
            break;
        case FIELD_OBJECT:
            json_open_object(json, name);
            write_json(json, field->members, true);
            json_close_object(json);
            break;
        case FIELD_ARRAY:
            json_open_array(json, name);
            write_json(json, field->members, false);
            json_close_array(json);
            break;
        }
    }
}

static bool starts_formula(const char *text)
{
    text += strspn(text, " \"");
    return *text && strchr("=+-@", *text);
}

static void write_csv_text(FILE *file, const char *text)
{
    char *clean = plain_clean(text);
    bool quoted = strpbrk(clean, ",;\" ");

    if (quoted)
        putc('"', file);
    for (const char *next = clean; *next; next++) {
        /* In many countries a spreadsheet starts a new cell at a semicolon. */
        if ((next == clean || next[-1] == ';') && starts_formula(next))
            putc('\'', file);
        if (*next == '"')
            putc('"', file);
        putc(*next, file);
    }
    if (quoted)
        putc('"', file);
    free(clean);
}

/* False if there is no field of that name. */
static bool write_cell(FILE *file, const struct field *field, const char *name)
{
    for (; field && field->type != FIELD_END; field++) {
        if (field->type >= FIELD_GROUP && write_cell(file, field->members, name))
            return true;
        if (!field->name || *field->name != *name || strcmp(field->name, name) != 0)
            continue;
        if (field->type == FIELD_TEXT && field->text)
            write_csv_text(file, field->text);
        else if (field->type == FIELD_INT || field->type == FIELD_BOOL)
            fprintf(file, "%" PRId64, field->number);
        else if (field->type == FIELD_SECONDS)
            fprintf(file, "%" PRId64 ".%03" PRId64, field->number / 1000, field->number % 1000);
        else if (field->type == FIELD_REAL && isfinite(field->real))
            fprintf(file, "%.*f", (int)field->number, field->real);
        return true;
    }
    return false;
}

struct emitter csv_emitter(FILE *file, const char *const *columns)
{
    for (const char *const *column = columns; *column; column++)
        fprintf(file, "%s%c", *column, column[1] ? ',' : '\n');
    return (struct emitter){{.out = file}, columns};
}

struct emitter json_emitter(FILE *file, int indent_depth)
{
    return (struct emitter){{.out = file, .indent_depth = indent_depth}, NULL};
}

void open_with_fields(struct emitter *out, const char *name, const struct field *fields)
{
    for (const char *const *column = out->columns; column && *column; column++) {
        write_cell(out->json.out, fields, *column);
        putc(column[1] ? ',' : '\n', out->json.out);
    }
    if (!out->columns)
        json_open_object(&out->json, name);
    put_field_list(out, fields);
}

void put_field_list(struct emitter *out, const struct field *fields)
{
    if (!out->columns)
        write_json(&out->json, fields, true);
}

void close_object(struct emitter *out)
{
    if (!out->columns)
        json_close_object(&out->json);
}
