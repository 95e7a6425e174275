/* Comparing entries field by field. */
#ifndef TEST_ENTRIES_H
#define TEST_ENTRIES_H

#include "unit.h"

#include "base/text.h"
#include "record/schema.h"

static inline void assert_same(const struct schema *schema, const char *a, const char *b)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];

        if (field->type == FIELD_TEXT) {
            assert_true(text_equal(field_text(field, a), field_text(field, b)));
        } else if (field->type == FIELD_STRUCT) {
            assert_same(field->schema(), a + field->offset, b + field->offset);
        } else if (field->type == FIELD_ARRAY) {
            size_t a_count;
            size_t b_count;
            const char *a_items = field_items(field, a, &a_count);
            const char *b_items = field_items(field, b, &b_count);

            assert_int_equal(a_count, b_count);
            for (size_t j = 0; j < a_count; j++)
                assert_same(field->schema(), a_items + j * field->schema()->size,
                            b_items + j * field->schema()->size);
        } else {
            assert_int_equal(field_number(field, a), field_number(field, b));
        }
    }
}

#endif
