#include "analysis/stacks/site_keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static uint64_t hash_number(uint64_t hash, int64_t number)
{
    return text_hash(hash, &number, sizeof number);
}

static uint64_t hash_name(uint64_t hash, const char *name, bool is_whole)
{
    name = !name ? "" : is_whole ? name : text_basename(name);
    return text_hash(hash, name, strlen(name) + 1);
}

static uint64_t frame_key(const struct frame *frame, enum site_identity identity)
{
    bool exact = identity == SITE_BY_ADDRESS;
    uint64_t hash = hash_name(TEXT_HASH_START, frame->function, true);

    if (exact || !frame->function)
        hash = hash_name(hash, frame->module, exact);
    if (identity == SITE_BY_FUNCTION)
        return hash;
    hash = hash_number(hash_name(hash, frame->file, exact), frame->line);
    return exact || !frame->function ? hash_number(hash, frame->offset) : hash;
}

size_t site_unloaded_depth(const struct stacks *stacks, const struct site *site)
{
    for (size_t depth = site->frame_count; site_is_call_stack(site) && depth > 0; depth--) {
        const struct frame *frame = site_frame(stacks, site, depth - 1);

        if (!frame->module && !frame->file)
            return depth < site->frame_count ? depth : 0;
    }
    return 0;
}

/* A key grows from the outermost frame inwards. Returns the last on the way that is in `callers`,
 * for a site that has no unloaded frames itself. */
static uint64_t key_of(const struct stacks *stacks, const struct site *site, const uint64_t *frames,
                       const struct table *callers)
{
    size_t end = site_unloaded_depth(stacks, site);
    uint64_t key = hash_number(hash_number(TEXT_HASH_START, site->kind), site->of_mpi);
    const uint64_t *joined = NULL;

    for (size_t depth = site->frame_count; depth-- > end;) {
        key = text_hash(key, &frames[site->frames[depth].index], sizeof *frames);

        const uint64_t *found = end == 0 ? table_get(callers, &key, sizeof key) : NULL;

        joined = found ? found : joined;
    }
    return joined ? *joined : key;
}

static uint64_t *keys_of(const struct stacks *stacks, enum site_identity identity,
                         const struct table *callers)
{
    uint64_t *frames = xcalloc(stacks->frame_count, sizeof *frames);
    uint64_t *keys = xcalloc(stacks->site_count, sizeof *keys);

    for (size_t i = 0; i < stacks->frame_count; i++)
        frames[i] = frame_key(&stacks->frames[i], identity);
    for (size_t i = 0; i < stacks->site_count; i++)
        keys[i] = key_of(stacks, &stacks->sites[i], frames, callers);
    free(frames);
    return keys;
}

/* The table points into the result, which is NULL if nothing was added. */
static uint64_t *add_callers(struct table *callers, const struct stacks *stacks,
                             enum site_identity identity)
{
    uint64_t *keys = NULL;

    for (size_t i = 0; i < stacks->site_count; i++) {
        if (site_unloaded_depth(stacks, &stacks->sites[i]) == 0)
            continue;
        keys = keys ? keys : keys_of(stacks, identity, &(struct table){0});
        xtable_put(callers, &keys[i], sizeof *keys, &keys[i]);
    }
    return keys;
}

uint64_t *site_keys(const struct stacks *stacks, const struct stacks *other,
                    enum site_identity identity)
{
    struct table callers = {0};
    uint64_t *here = other ? add_callers(&callers, stacks, identity) : NULL;
    uint64_t *there = other ? add_callers(&callers, other, identity) : NULL;
    uint64_t *keys = keys_of(stacks, identity, &callers);

    table_release(&callers);
    free(here);
    free(there);
    return keys;
}
