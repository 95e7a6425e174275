/* JSON text as a tree. YAJL parses it; the tree is ours because YAJL's own refuses a string that is
 * not UTF-8, as a job's name may be, and takes several mallocs for each value. */
#ifndef BASE_JSON_READER_H
#define BASE_JSON_READER_H

#include "base/arena.h"
#include "base/error.h"

enum json_type {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
};

struct json_value {
    const char *key;          /* of an object's member; otherwise "" */
    struct json_value *first; /* of an array's items or an object's members */
    struct json_value *next;
    enum json_type type;
    char text[]; /* a string's bytes, or a number as it was written; otherwise "" */
};

/* Parse one value into the arena. If it is invalid, the result is NULL and `length` becomes the
 * offset of the fault. Running out of memory is fatal. */
struct json_value *json_parse(const char *text, size_t *length, struct arena *arena,
                              struct error *error);

/* These accept NULL or a value of any type, and give NULL if it lacks what is asked for. Of two
 * members with one key, the last counts. */
const struct json_value *json_member(const struct json_value *object, const char *key);

static inline bool json_is(const struct json_value *value, enum json_type type)
{
    return value && value->type == type;
}

static inline const struct json_value *json_first_item(const struct json_value *array)
{
    return array && array->type == JSON_ARRAY ? array->first : NULL;
}

static inline const char *json_string(const struct json_value *value)
{
    return json_is(value, JSON_STRING) ? value->text : NULL;
}

#endif
