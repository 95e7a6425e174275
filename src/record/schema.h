/* A description of each entry's fields. The wire and the file are both driven by it, so a field
 * is added in two places: its struct, and its table in schema.c. */
#ifndef RECORD_SCHEMA_H
#define RECORD_SCHEMA_H

#include "record/entry.h"

/* No figure may pass this, so that arithmetic on a few of them cannot overflow. */
#define MAX_FIGURE (INT64_C(1) << 56)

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
    union {
        const struct schema *schema; /* FIELD_STRUCT, FIELD_ARRAY */
        const char *const *names;    /* FIELD_ENUM; NULL-terminated */
    };
};

struct schema {
    const char *name;
    const struct field *fields;
    uint16_t field_count;
    uint16_t size;
    bool is_row; /* numerous, so the file has an array for it and not an object */
};

extern const struct schema *const entry_schemas[ENTRY_KINDS];
extern const char *const outcome_names[];
extern const char *const process_state_names[];
extern const char *const mapping_kind_names[];
extern const char *const point_quality_names[];
extern const char *const incident_kind_names[];
extern const char *const site_kind_names[];
extern const char *const stacks_moment_names[];

/* Access to a field of the struct at `base`. A number is any type up to FIELD_ENUM. */
int64_t field_number(const struct field *field, const void *base);
const char *field_text(const struct field *field, const void *base);
const char *field_items(const struct field *field, const void *base, size_t *count);

/* False if the value is out of the field's range. */
bool field_set_number(const struct field *field, void *base, int64_t value);
void field_set_text(const struct field *field, void *base, const char *text);
void field_set_items(const struct field *field, void *base, void *items, size_t count);

#endif
