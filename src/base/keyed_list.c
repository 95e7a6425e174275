#include "base/keyed_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void *keyed_item(struct keyed_list *list, const void *key, size_t length, size_t size)
{
    char *item = table_get(&list->index, key, length);

    if (!item) {
        item = must(arena_alloc(&list->arena, 1, size + length));
        *XAPPEND(list->items, list->count) = item;
        xtable_put(&list->index, memcpy(item + size, key, length), length, item);
    }
    return item;
}

void keyed_list_release(struct keyed_list *list)
{
    free((void *)list->items);
    table_release(&list->index);
    arena_release(&list->arena);
    *list = (struct keyed_list){0};
}
