/* Output for programs. A view lists named, typed fields once, and they are written as the members
 * of a JSON object or as a row of CSV:
 *
 *     put_object(out, NULL, TEXT("host", host), KNOWN("pss_bytes", pss));
 *
 * Fields are not copied, so build them in the call that writes them. The caller checks the stream
 * for errors. */
#ifndef VIEW_FIELDS_H
#define VIEW_FIELDS_H

#include "base/json_writer.h"

struct field {
    enum {
        FIELD_END,
        FIELD_NULL,
        FIELD_TEXT,
        FIELD_INT,
        FIELD_BOOL,
        FIELD_SECONDS,
        FIELD_REAL,
        FIELD_TEXTS,
        FIELD_GROUP,
        FIELD_OBJECT,
        FIELD_ARRAY
    } type;
    const char *name;
    int64_t number; /* also how many texts there are, or the decimals of a real in CSV */
    union {
        const char *text;
        double real;
        const char *const *texts;
        const struct field *members;
    };
};

#define FIELD(...) ((struct field){.type = __VA_ARGS__})
#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})

/* A value that is not known is null in JSON and an empty cell in CSV: a NULL text, a negative KNOWN
 * or SECONDS, and a REAL that is not finite. SECONDS takes milliseconds. */
#define NOTHING(name) FIELD(FIELD_NULL, name)
#define TEXT(name, value) FIELD(FIELD_TEXT, name, .text = (value))
#define INT(name, value) FIELD(FIELD_INT, name, (int64_t)(value))
#define KNOWN(name, value) field_known(INT(name, value))
#define BOOL(name, value) FIELD(FIELD_BOOL, name, (bool)(value))
#define SECONDS(name, value) field_known(FIELD(FIELD_SECONDS, name, (value)))
#define REAL(name, value) FIELD(FIELD_REAL, name, 6, .real = (value))
#define TEXTS(name, array, count)                                                                  \
    FIELD(FIELD_TEXTS, name, (int64_t)(count), .texts = (const char *const *)(array))

/* CSV has no nesting: there, the members of these are fields of the row. */
#define OBJECT(name, ...) FIELD(FIELD_OBJECT, name, .members = FIELDS(__VA_ARGS__))
#define ARRAY(name, ...) FIELD(FIELD_ARRAY, name, .members = FIELDS(__VA_ARGS__))

/* A list of fields that was made elsewhere, in the place of one; it may be NULL. */
#define GROUP(fields) FIELD(FIELD_GROUP, .members = (fields))

/* Unless the condition holds, the fields are not evaluated, and are left out or become null. */
#define WHEN(condition, ...) ((condition) ? GROUP(FIELDS(__VA_ARGS__)) : GROUP(NULL))
#define OBJECT_IF(condition, name, ...) ((condition) ? OBJECT(name, __VA_ARGS__) : NOTHING(name))

static inline struct field field_known(struct field field)
{
    return field.number < 0 ? NOTHING(field.name) : field;
}

struct emitter {
    struct json_writer json;
    const char *const *columns; /* of CSV, ending with NULL; NULL for JSON */
};

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Write the heading. Each object is then a row, in which a column shows the field of its name, if
 * there is one. Control characters become \xNN, so a row is always one line. Text that a
 * spreadsheet would run as a formula gets an apostrophe in front. */
struct emitter csv_emitter(FILE *file, const char *const *columns);

/* Members nested no deeper than `indent_depth` get a line each. */
struct emitter json_emitter(FILE *file, int indent_depth);

/* `fields` may be NULL for none. */
void open_with_fields(struct emitter *out, const char *name, const struct field *fields);
void put_field_list(struct emitter *out, const struct field *fields);
void close_object(struct emitter *out);

/* Write a whole object. `name` is NULL for one that is not a member of another. */
#define put_object(out, name, ...) (open_object(out, name, __VA_ARGS__), close_object(out))

/* The same in steps, around members that take a loop. CSV has only the fields of the first. */
#define open_object(out, name, ...) open_with_fields(out, name, FIELDS(__VA_ARGS__))
#define put_fields(out, ...) put_field_list(out, FIELDS(__VA_ARGS__))

/* As open_object if the condition holds; else it writes null. It gives the condition. */
#define open_object_if(out, condition, name, ...)                                                  \
    ((condition) ? (open_object(out, name, __VA_ARGS__), true)                                     \
                 : (put_fields(out, NOTHING(name)), false))

/* A loop of `i` up to `count`, whose body writes the items of a JSON array. Do not leave it early.
 */
#define FOR_ARRAY(out, name, i, count)                                                             \
    for (size_t i = (json_open_array(&(out)->json, name), 0);                                      \
         (i) < (count) || (json_close_array(&(out)->json), false); (i)++)

#endif
