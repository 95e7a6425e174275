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
    static const char *const tag##_names[] = {__VA_ARGS__ NULL};                                   \
    const char *tag##_name(enum tag value) { return tag##_names[value]; }
#define NAMED(value, name) name,

#define TYPE_OF(name)                                                                              \
    _Generic(((self *)NULL)->name, int32_t: FIELD_INT32, int64_t: FIELD_INT64, bool: FIELD_BOOL,   \
             const char *: FIELD_TEXT)
#define MEMBER(type, name) {#name, TYPE_OF(name), offsetof(self, name), {NULL}},
#define MEMBER_SIZE(name) {#name, FIELD_SIZE, offsetof(self, name), {NULL}},
#define MEMBER_BYTES(name) {#name "_bytes", FIELD_SIZE, offsetof(self, name), {NULL}},
#define MEMBER_ENUM(tag, name) {#name, FIELD_ENUM, offsetof(self, name), {.names = tag##_names}},
#define MEMBER_STRUCT(tag, name) {#name, FIELD_STRUCT, offsetof(self, name), {tag##_schema}},
#define MEMBER_ARRAY(tag, name, count) {#name, FIELD_ARRAY, offsetof(self, name), {tag##_schema}},
#define MEMBER_UNSENT(type, name)
/* clang-format on */
#include "record/entry_types.h"

#define ENTRY_FIELD(kind, tag, member)                                                             \
    {#member, FIELD_STRUCT, offsetof(struct entry, member), {tag##_schema}},
const struct field entry_fields[ENTRY_KINDS] = {FOR_EACH_ENTRY(ENTRY_FIELD)};
