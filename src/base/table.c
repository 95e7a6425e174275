#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

struct table_slot {
    const void *key;
    void *value;
    uint32_t length;
    uint32_t hash;
};

/* A word at a time, as many keys are paths. Folded so that the low bits depend on every byte. */
static uint32_t hash_bytes(const char *bytes, size_t length)
{
    uint64_t hash = TEXT_HASH_START, word;

    for (; length >= sizeof word; length -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    hash = text_hash(hash, bytes, length);
    return (uint32_t)(hash ^ hash >> 32);
}

static struct table_slot *find(const struct table *table, const void *key, size_t length,
                               uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct table_slot *slot = &table->slots[i & (table->capacity - 1)];

        if (!slot->key ||
            (slot->hash == hash && slot->length == length && memcmp(slot->key, key, length) == 0))
            return slot;
    }
}

static int grow(struct table *table)
{
    struct table next = {.count = table->count,
                         .capacity = table->capacity ? 2 * table->capacity : 16};

    next.slots = calloc(next.capacity, sizeof *next.slots);
    if (!next.slots)
        return -1;
    for (size_t i = 0; i < table->capacity; i++) {
        const struct table_slot *slot = &table->slots[i];

        if (slot->key)
            *find(&next, slot->key, slot->length, slot->hash) = *slot;
    }
    free(table->slots);
    *table = next;
    return 0;
}

void *table_get(const struct table *table, const void *key, size_t length)
{
    return table->count ? find(table, key, length, hash_bytes(key, length))->value : NULL;
}

int table_put(struct table *table, const void *key, size_t length, void *value)
{
    if (4 * table->count >= 3 * table->capacity && grow(table) < 0)
        return -1;
    uint32_t hash = hash_bytes(key, length);
    struct table_slot *slot = find(table, key, length, hash);
    table->count += !slot->key;
    *slot = (struct table_slot){key, value, (uint32_t)length, hash};
    return 0;
}

void xtable_put(struct table *table, const void *key, size_t length, void *value)
{
    if (table_put(table, key, length, value) < 0)
        out_of_memory();
}

void table_release(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}
