/* Definitions that every part of the program shares. */
#ifndef BASE_COMMON_H
#define BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define TIB (1024 * GIB)

/* A size, time or count that could not be read. It is shown as null or "-", never as 0. */
#define UNKNOWN INT64_C(-1)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

/* A local `struct type` that is given to type_release however its block is left, as in
 * `SCOPED(buffer) text = {0};`. */
#define SCOPED(type) __attribute__((cleanup(type##_release))) struct type

enum exit_status {
    STATUS_OK = 0,
    STATUS_GROWTH = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_INCOMPLETE = 3,
    STATUS_LIMIT = 4,
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
};

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return max64(low, min64(value, high));
}

/* For an amount that is not negative. */
static inline int64_t divide_up(int64_t amount, int64_t parts)
{
    return amount / parts + (amount % parts != 0);
}

static inline int64_t distance64(int64_t a, int64_t b)
{
    return a > b ? a - b : b - a;
}

/* For qsort. */
static inline int compare64(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* The same, for sorting or searching an array of int64_t. */
static inline int compare64_at(const void *a, const void *b)
{
    return compare64(*(const int64_t *)a, *(const int64_t *)b);
}

/* a + b, which is UNKNOWN if either is, and stops at INT64_MAX. */
static inline int64_t sum_known(int64_t a, int64_t b)
{
    if (a < 0 || b < 0)
        return UNKNOWN;
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

#endif
