#include "record/schema.h"

/* clang-format off */
/* Each schema is made in a function, where `self` can name the struct that its members are of. */
#define SCHEMA(tag, is_row, ...)                                                                   \
    static const struct schema *tag##_schema(void)                                                 \
    {                                                                                              \
        typedef struct tag self;                                                                   \
        static const struct field fields[] = {__VA_ARGS__};                                        \
        static const struct schema schema = {#tag, fields, COUNT_OF(fields), sizeof(self), is_row};\
        return &schema;                                                                            \
    }
#define DECLARE_OBJECT(tag, ...) SCHEMA(tag, false, __VA_ARGS__)
#define DECLARE_ROW(tag, ...) SCHEMA(tag, true, __VA_ARGS__)
#define DECLARE_ENUM(tag, ...)                                                                     \
    _Static_assert(sizeof(enum tag) == sizeof(int32_t), "enums are stored as int32_t");            \
    static const char *const tag##_names[] = {__VA_ARGS__};                                        \
    const char *tag##_name(enum tag value) { return tag##_names[value]; }
#define NAMED(value, name) name,

#define FIELD(key, name, type, ...) {key, type, offsetof(self, name), __VA_ARGS__},
#define BY_TYPE(name, of_int32, of_int64, of_bool, of_text)                                        \
    _Generic(((self *)NULL)->name, int32_t: (of_int32), int64_t: (of_int64), bool: (of_bool),      \
             const char *: (of_text))
#define MEMBER(type, name)                                                                         \
    FIELD(#name, name, BY_TYPE(name, FIELD_INT32, FIELD_INT64, FIELD_BOOL, FIELD_TEXT),            \
          .largest = BY_TYPE(name, INT32_MAX, MAX_FIGURE, 1, 0))
#define MEMBER_SIZE(name) FIELD(#name, name, FIELD_SIZE, .largest = MAX_FIGURE)
#define MEMBER_BYTES(name) FIELD(#name "_bytes", name, FIELD_SIZE, .largest = MAX_FIGURE)
#define MEMBER_ENUM(tag, name)                                                                     \
    FIELD(#name, name, FIELD_ENUM, COUNT_OF(tag##_names) - 1, .names = tag##_names)
#define MEMBER_STRUCT(tag, name) FIELD(#name, name, FIELD_STRUCT, .schema = tag##_schema)
#define MEMBER_ARRAY(tag, name, count) FIELD(#name, name, FIELD_ARRAY, .schema = tag##_schema)
#define MEMBER_UNSENT(type, name)
/* clang-format on */
#include "record/entry_types.h"

#define ENTRY_FIELD(kind, tag, member)                                                             \
    {#member, FIELD_STRUCT, offsetof(struct entry, member), .schema = tag##_schema},
const struct field entry_fields[ENTRY_KINDS] = {FOR_EACH_ENTRY(ENTRY_FIELD)};
