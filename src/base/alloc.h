/* Growing arrays, and allocation for our own processes.
 *
 * The x functions end the process when memory runs out, so code that runs inside a daemon or a
 * rank must not call them. */
#ifndef BASE_ALLOC_H
#define BASE_ALLOC_H

#include "base/common.h"

/* Add one zeroed item to the malloc'd array whose pointer is at `array`, and return it; NULL if
 * memory ran out. The capacity follows from the count, so the array must start as NULL and grow
 * only this way. Lowering the count is allowed. */
void *array_append(void *array, size_t *count, size_t item_size);
#define APPEND(array, count) ((__typeof__(array))array_append(&(array), &(count), sizeof *(array)))
#define XAPPEND(array, count) ((__typeof__(array))must(APPEND(array, count)))

/* qsort that takes an empty array whose pointer is NULL. */
void array_sort(void *array, size_t count, size_t item_size,
                int (*compare)(const void *, const void *));
#define SORT(array, count, compare) array_sort(array, count, sizeof *(array), compare)

_Noreturn void out_of_memory(void);

/* Return `pointer`, or end the process if it is NULL. */
static inline void *must(void *pointer)
{
    if (!pointer)
        out_of_memory();
    return pointer;
}

void *xcalloc(size_t count, size_t size);
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
