/* What every unit test starts with. Include it before the product's headers. */
#ifndef TEST_UNIT_H
#define TEST_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* base/error.h has a macro of this name. */
#undef fail

#define UNUSED __attribute__((unused))

static inline void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        print_error("'%s' lacks '%s'\n", text, part);
    assert_non_null(strstr(text, part));
}

#endif
