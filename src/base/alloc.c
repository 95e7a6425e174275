#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

void *array_append(void *array, size_t *count, size_t item_size)
{
    char *items;

    memcpy(&items, array, sizeof items);
    if ((*count & (*count - 1)) == 0) {
        items = reallocarray(items, *count ? 2 * *count : 1, item_size);
        if (!items)
            return NULL;
        memcpy(array, &items, sizeof items);
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}

void array_sort(void *array, size_t count, size_t item_size,
                int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(array, count, item_size, compare);
}

void out_of_memory(void)
{
    say("out of memory");
    exit(STATUS_BAD_INPUT);
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return must(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must(length < 0 ? NULL : text);
}
