/* A description of each entry's fields, made from entry_types.h. It drives the wire and the file.
 */
#ifndef RECORD_SCHEMA_H
#define RECORD_SCHEMA_H

#include <string.h>

#include "record/entry.h"

enum field_type {
    FIELD_INT32, /* UNKNOWN or from 0 */
    FIELD_INT64, /* UNKNOWN or from 0 to MAX_FIGURE */
    FIELD_SIZE,  /* the same, and usually whole KiB */
    FIELD_BOOL,
    FIELD_ENUM,
    FIELD_TEXT,
    FIELD_STRUCT,
    FIELD_ARRAY, /* a pointer to structs, followed by their count as a size_t */
};

struct field {
    const char *name;
    enum field_type type;
    uint32_t offset;
    int64_t largest; /* of a number */
    union {
        const struct schema *(*schema)(void); /* FIELD_STRUCT, FIELD_ARRAY */
        const char *const *names;             /* FIELD_ENUM */
    };
};

struct schema {
    const char *name;
    const struct field *fields;
    uint16_t field_count;
    uint16_t size;
    bool is_row; /* numerous, so the file has an array for it and not an object */
};

/* For each kind, its member of struct entry. */
extern const struct field entry_fields[ENTRY_KINDS];

/* Access to a field of the struct at `base`. A number is any type up to FIELD_ENUM. */
static inline int64_t field_number(const struct field *field, const void *base)
{
    const void *place = (const char *)base + field->offset;

    if (field->type == FIELD_BOOL)
        return *(const bool *)place;
    if (field->type == FIELD_INT32 || field->type == FIELD_ENUM)
        return *(const int32_t *)place;
    return *(const int64_t *)place;
}

/* False if the value is out of the field's range. */
static inline bool field_set_number(const struct field *field, void *base, int64_t value)
{
    bool may_be_unknown = field->type != FIELD_BOOL && field->type != FIELD_ENUM;
    void *place = (char *)base + field->offset;

    if (value < (may_be_unknown ? UNKNOWN : 0) || value > field->largest)
        return false;
    if (field->type == FIELD_BOOL)
        *(bool *)place = value;
    else if (field->type == FIELD_INT32 || field->type == FIELD_ENUM)
        *(int32_t *)place = (int32_t)value;
    else
        *(int64_t *)place = value;
    return true;
}

static inline const char *field_text(const struct field *field, const void *base)
{
    const char *text;

    memcpy(&text, (const char *)base + field->offset, sizeof text);
    return text;
}

static inline void field_set_text(const struct field *field, void *base, const char *text)
{
    memcpy((char *)base + field->offset, &text, sizeof text);
}

static inline const char *field_items(const struct field *field, const void *base, size_t *count)
{
    memcpy(count, (const char *)base + field->offset + sizeof(void *), sizeof *count);
    return field_text(field, base);
}

static inline void field_set_items(const struct field *field, void *base, void *items, size_t count)
{
    field_set_text(field, base, items);
    memcpy((char *)base + field->offset + sizeof(void *), &count, sizeof count);
}

#endif
