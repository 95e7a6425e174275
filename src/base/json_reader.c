#include "base/json_reader.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/alloc.h"

enum {
    MAX_DEPTH = 2048
};

struct builder {
    struct arena *arena;
    const char *key; /* of the next value */
    size_t depth;
    struct json_value ***places; /* for each depth, where the next value is linked */
};

static int add(struct builder *builder, enum json_type type, const void *text, size_t length)
{
    struct json_value *value =
        must(arena_alloc(builder->arena, 1, offsetof(struct json_value, text) + length + 1));

    value->key = builder->key;
    value->type = type;
    memcpy(value->text, text, length);
    builder->key = "";
    *builder->places[builder->depth] = value;
    builder->places[builder->depth] = &value->next;
    if (type == JSON_ARRAY || type == JSON_OBJECT)
        builder->places[++builder->depth] = &value->first;
    return builder->depth <= MAX_DEPTH;
}

static int on_null(void *builder)
{
    return add(builder, JSON_NULL, "", 0);
}

static int on_boolean(void *builder, int value)
{
    return add(builder, value ? JSON_TRUE : JSON_FALSE, "", 0);
}

static int on_number(void *builder, const char *text, size_t length)
{
    return add(builder, JSON_NUMBER, text, length);
}

static int on_string(void *builder, const unsigned char *text, size_t length)
{
    return add(builder, JSON_STRING, text, length);
}

static int on_array(void *builder)
{
    return add(builder, JSON_ARRAY, "", 0);
}

static int on_object(void *builder)
{
    return add(builder, JSON_OBJECT, "", 0);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct builder *builder = context;

    builder->key = memcpy(must(arena_alloc(builder->arena, length + 1, 1)), text, length);
    return true;
}

static int on_end(void *builder)
{
    ((struct builder *)builder)->depth--;
    return true;
}

/* YAJL does not check what its allocator returns. */
static void *reallocate(void *context, void *block, size_t size)
{
    (void)context;
    return must(realloc(block, size));
}

static void *allocate(void *context, size_t size)
{
    return reallocate(context, NULL, size);
}

static void release(void *context, void *block)
{
    (void)context;
    free(block);
}

struct json_value *json_parse(const char *text, size_t *length, struct arena *arena,
                              struct error *error)
{
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,      NULL,
                                             on_number, on_string,  on_object, on_key,
                                             on_end,    on_array,   on_end};
    struct json_value *root = NULL, **places[MAX_DEPTH + 2];
    struct builder builder = {arena, "", 0, places};
    yajl_handle parser =
        yajl_alloc(&callbacks, &(yajl_alloc_funcs){allocate, reallocate, release, NULL}, &builder);

    places[0] = &root;
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text, *length);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    else
        *length = (size_t)min64((int64_t)yajl_get_bytes_consumed(parser), (int64_t)*length);
    if (status == yajl_status_client_canceled) {
        error_set(error, "it nests past the depth limit of %d", MAX_DEPTH);
    } else if (status != yajl_status_ok) {
        char *message = (char *)yajl_get_error(parser, 0, NULL, 0);

        error_set(error, "%.*s", (int)strcspn(message, ".\n"), message);
        free(message);
    }
    yajl_free(parser);
    return status == yajl_status_ok ? root : NULL;
}

const struct json_value *json_member(const struct json_value *object, const char *key)
{
    const struct json_value *found = NULL;

    for (const struct json_value *at = json_is(object, JSON_OBJECT) ? object->first : NULL; at;
         at = at->next)
        if (*at->key == *key && strcmp(at->key, key) == 0)
            found = at;
    return found;
}
