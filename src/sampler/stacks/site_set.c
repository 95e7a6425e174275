#include "sampler/stacks/site_set.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "rank/allocations/table.h"
#include "record/stacks_merge.h"

enum {
    MAX_SITES = 8192,
    MAX_FRAMES = 65536
};

/* Only the frames that are in use count. The label is interned. */
struct site_key {
    const char *label;
    enum site_kind kind;
    int32_t frames[TABLE_DEPTH];
};

#define KEY_SIZE(depth) (offsetof(struct site_key, frames) + (depth) * sizeof(int32_t))

struct gathered_site {
    struct site site;
    double variance; /* within the present process */
    char key[];
};

/* The strings are interned, so their addresses stand for them. */
struct frame_entry {
    uint64_t key[6];
    int32_t index;
};

static const char *intern(struct site_set *set, const char *text)
{
    const char *copy = arena_text(set->arena, text);

    set->failed |= text && !copy;
    return copy;
}

int32_t site_set_frame(struct site_set *set, const struct frame *frame)
{
    const struct frame own = {.function = intern(set, frame->function),
                              .file = intern(set, frame->file),
                              .line = frame->line,
                              .module = intern(set, frame->module),
                              .offset = frame->offset,
                              .build_id = intern(set, frame->build_id)};
    const struct frame_entry wanted = {{(uintptr_t)own.function, (uintptr_t)own.file,
                                        (uint64_t)own.line, (uintptr_t)own.module,
                                        (uint64_t)own.offset, (uintptr_t)own.build_id},
                                       (int32_t)set->frame_count};
    struct frame_entry *entry = table_get(&set->frame_by_key, wanted.key, sizeof wanted.key);

    if (entry)
        return entry->index;
    if (set->failed || set->frame_count == MAX_FRAMES)
        return UNKNOWN;
    entry = arena_alloc(&set->keys, 1, sizeof *entry);
    struct frame *added = entry ? APPEND(set->frames, set->frame_count) : NULL;
    if (!added) {
        set->failed = true;
        return UNKNOWN;
    }
    *added = own;
    *entry = wanted;
    set->failed |= table_put(&set->frame_by_key, entry->key, sizeof entry->key, entry) < 0;
    return entry->index;
}

static struct gathered_site *new_site(struct site_set *set, const struct site_key *key,
                                      size_t depth)
{
    size_t size = KEY_SIZE(depth);
    struct gathered_site *site = arena_alloc(&set->keys, 1, sizeof *site + size);
    struct frame_index *frames = arena_alloc(set->arena, depth, sizeof *frames);
    struct gathered_site **slot = site && frames ? APPEND(set->sites, set->site_count) : NULL;

    if (!slot)
        return NULL;
    *slot = site;
    memcpy(site->key, key, size);
    for (size_t i = 0; i < depth; i++)
        frames[i].index = key->frames[i];
    site->site = (struct site){.kind = key->kind,
                               .label = key->label,
                               .frames = frames,
                               .frame_count = depth,
                               .requested = UNKNOWN};
    return table_put(&set->site_by_key, site->key, size, site) < 0 ? NULL : site;
}

void site_set_add(struct site_set *set, enum site_kind kind, const int32_t *frames, size_t depth,
                  struct site_amount amount)
{
    struct site_key key = {.label = intern(set, amount.label), .kind = kind};
    size_t kept = 0;

    if (set->failed || (amount.resident == 0 && amount.requested <= 0))
        return;
    for (; kept < depth && kept < TABLE_DEPTH && frames[kept] >= 0; kept++)
        key.frames[kept] = frames[kept];
    struct gathered_site *site = table_get(&set->site_by_key, &key, KEY_SIZE(kept));
    if (!site && set->site_count >= MAX_SITES) {
        kept = 0;
        key.label = NULL;
        site = table_get(&set->site_by_key, &key, KEY_SIZE(0));
    }
    if (!site && !(site = new_site(set, &key, kept))) {
        set->failed = true;
        return;
    }
    site->site.resident = sum_known(site->site.resident, amount.resident);
    if (amount.requested >= 0)
        site->site.requested = sum_known(max64(site->site.requested, 0), amount.requested);
    site->site.copied = sum_known(site->site.copied, amount.copied);
    site->variance += amount.variance;
}

void site_set_end_process(struct site_set *set)
{
    for (size_t i = 0; i < set->site_count; i++) {
        struct gathered_site *site = set->sites[i];

        site->site.error = sum_known(site->site.error, stacks_error(site->variance));
        site->variance = 0;
    }
}

int64_t site_set_finish(struct site_set *set, const char *step, int32_t rank, struct stacks *out)
{
    struct rank_set *holder = arena_alloc(set->arena, 1, sizeof *holder);
    char number[16];
    int64_t sum = 0;

    snprintf(number, sizeof number, "%d", rank);
    const struct rank_set this_rank = {intern(set, step), intern(set, number)};
    out->frames = arena_alloc(set->arena, set->frame_count, sizeof *out->frames);
    out->sites = arena_alloc(set->arena, set->site_count, sizeof *out->sites);
    if (set->failed || !holder || !out->frames || !out->sites)
        return UNKNOWN;
    *holder = this_rank;
    for (out->frame_count = 0; out->frame_count < set->frame_count; out->frame_count++)
        out->frames[out->frame_count] = set->frames[out->frame_count];
    for (out->site_count = 0; out->site_count < set->site_count; out->site_count++) {
        struct site *site = &out->sites[out->site_count];

        *site = set->sites[out->site_count]->site;
        site->holders = holder;
        site->holder_count = 1;
        site->largest_step = holder->step;
        site->largest_rank = rank;
        site->largest_resident = site->resident;
        sum = sum_known(sum, site->resident);
    }
    return sum;
}

void site_set_release(struct site_set *set)
{
    table_release(&set->frame_by_key);
    table_release(&set->site_by_key);
    arena_release(&set->keys);
    free(set->frames);
    free(set->sites);
}
