/* Memory that is freed all at once. A zeroed struct is an empty arena.
 * Every function returns NULL if memory ran out. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/table.h"

struct arena {
    struct arena_block *blocks;
    struct table strings;
    struct arena *string_home; /* if set, strings are interned there, and outlast this arena */
};

/* Zeroed, and aligned for pointers and 64-bit numbers. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);

/* As APPEND of base/alloc.h, for an array in the arena. Each doubling leaves the old copy there. */
void *arena_append(struct arena *arena, void *array, size_t *count, size_t item_size);
#define ARENA_APPEND(arena, array, count)                                                          \
    ((__typeof__(array))arena_append(arena, &(array), &(count), sizeof *(array)))

/* A NUL-terminated copy. Equal strings of one arena share one copy and so compare by pointer. */
const char *arena_intern(struct arena *arena, const char *text, size_t length);

/* The same for a C string; NULL stays NULL. */
const char *arena_text(struct arena *arena, const char *text);

/* Empty it, but keep some memory for its next use. */
void arena_clear(struct arena *arena);
void arena_release(struct arena *arena);

#endif
