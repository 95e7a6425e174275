/* Reads the calling process's table of allocations, attached as another process would. */
#ifndef TEST_OWN_TABLE_H
#define TEST_OWN_TABLE_H

#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

const struct allocation_table *own_table(void);

/* The bytes that the samples stand for which have this frame: an exported function, or Python's
 * "function:line". With NULL, all but the allocator's. */
long held_by(const char *frame);

/* The standard deviation of the last answer. */
long held_error(void);

#ifdef __cplusplus
}
#endif

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);              \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define SITE __attribute__((noinline))
#define MIB (1L << 20)

#endif
