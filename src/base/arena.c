#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

/* Blocks start small, for the daemons' sake, and double up to a size that wastes little. */
enum {
    SMALLEST_BLOCK = 1024,
    LARGEST_BLOCK = 1024 * 1024
};

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t capacity;
    _Alignas(8) char data[];
};

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    struct arena_block *block = arena->blocks;

    if (size && count > SIZE_MAX / 4 / size)
        return NULL;
    size_t wanted = (count * size + 7) & ~(size_t)7;
    if (!block || wanted > block->capacity - block->used) {
        size_t capacity = block ? 2 * block->capacity : SMALLEST_BLOCK;

        if (capacity > LARGEST_BLOCK)
            capacity = LARGEST_BLOCK;
        if (capacity < wanted)
            capacity = wanted;
        block = calloc(1, sizeof *block + capacity);
        if (!block)
            return NULL;
        block->next = arena->blocks;
        block->capacity = capacity;
        arena->blocks = block;
    }
    block->used += wanted;
    return block->data + block->used - wanted;
}

void *arena_append(struct arena *arena, void *array, size_t *count, size_t item_size)
{
    char *items;

    memcpy(&items, array, sizeof items);
    if ((*count & (*count - 1)) == 0) {
        char *larger = arena_alloc(arena, *count ? 2 * *count : 1, item_size);

        if (!larger)
            return NULL;
        items = *count ? memcpy(larger, items, *count * item_size) : larger;
        memcpy(array, &items, sizeof items);
    }
    return memset(items + (*count)++ * item_size, 0, item_size);
}

const char *arena_intern(struct arena *arena, const char *text, size_t length)
{
    if (arena->string_home)
        arena = arena->string_home;
    char *copy = table_get(&arena->strings, text, length);

    if (copy)
        return copy;
    copy = arena_alloc(arena, length + 1, 1);
    if (!copy)
        return NULL;
    memcpy(copy, text, length);
    return table_put(&arena->strings, copy, length, copy) < 0 ? NULL : copy;
}

const char *arena_text(struct arena *arena, const char *text)
{
    return text ? arena_intern(arena, text, strlen(text)) : NULL;
}

void arena_clear(struct arena *arena)
{
    struct arena_block *kept = arena->blocks;

    if (!kept)
        return;
    arena->blocks = kept->next;
    arena_release(arena);
    memset(kept->data, 0, kept->used);
    kept->next = NULL;
    kept->used = 0;
    arena->blocks = kept;
}

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;

        free(arena->blocks);
        arena->blocks = next;
    }
    table_release(&arena->strings);
}
