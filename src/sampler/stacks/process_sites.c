#include "sampler/stacks/process_sites.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "sampler/snapshot/mapping_names.h"

enum {
    LONGEST_NAME = 1024 /* of each string in a frame's text */
};

struct pool {
    int64_t bytes;
    double wanted; /* by its samples, for those that they stand for */
    double variance;
    int64_t given;
};

struct claim {
    const struct table_sample *sample;
    int64_t resident; /* its own */
    double weight;
    struct pool *pool;
};

struct division {
    struct site_set *sites;
    struct address_space *space;
    const struct module_list *modules;
    const struct table_copy *table;
    struct claim *claims;
    size_t claim_count;
    int32_t *frame_of; /* for each of the table's frames, 1 + its index in `sites`; or 0 */
    struct pool allocator;
    struct pool unknown;
};

static void add_named(struct site_set *sites, enum site_kind kind, struct frame frame,
                      int64_t resident, int64_t requested)
{
    if (resident == 0)
        return;
    int32_t index = site_set_frame(sites, &frame);
    site_set_add(sites, kind, &index, 1, (struct site_amount){resident, requested, 0, NULL});
}

static struct frame frame_in(const struct module *module, int64_t offset)
{
    const char *build_id = module->layout ? module->layout->build_id : "";

    return (struct frame){.line = UNKNOWN,
                          .module = module->path,
                          .offset = offset,
                          .build_id = *build_id ? build_id : NULL};
}

static void claim_variables(struct division *division, const struct module *module)
{
    const struct elf_layout *layout = module->layout;
    struct address_space *space = division->space;
    uint64_t page = space->pagemap.page_size;
    uint64_t at = module->bias + layout->data.start / page * page;
    uint64_t end = module->bias + layout->data.end + -layout->data.end % page;
    /* Our own variables' names would pass for the application's. */
    bool is_ours = text_starts_with(text_basename(module->path), "libmemprofile");
    int64_t small = 0;

    for (size_t i = 0; !is_ours && i < layout->variable_count; i++) {
        const struct address_range *variable = &layout->variables[i];

        small += address_space_claim(space, CLAIM_WRITABLE, at, module->bias + variable->start);
        at = module->bias + variable->end;
        add_named(division->sites, SITE_STATIC, frame_in(module, (int64_t)variable->start),
                  address_space_claim(space, CLAIM_WRITABLE, module->bias + variable->start, at),
                  (int64_t)(variable->end - variable->start));
    }
    small += address_space_claim(space, CLAIM_WRITABLE, at, end);
    add_named(division->sites, SITE_STATIC, frame_in(module, UNKNOWN), small, UNKNOWN);
}

/* 1 - exp(-x), without libm. If p is that of x, then p (2 - p) is that of 2 x. */
static double chance_of_sampling(double x)
{
    if (x > 36)
        return 1;
    x /= 65536;
    double chance = x * (1 - x / 2 * (1 - x / 3));
    for (int doubling = 0; doubling < 16; doubling++)
        chance *= 2 - chance;
    return chance;
}

/* The anonymous area in which a sample starts; NULL if it has been unmapped since. */
static const struct area *area_of(const struct address_space *space,
                                  const struct table_sample *sample)
{
    const struct area *area = address_space_from(space, sample->address);

    return area < space->areas + space->count && area->anonymous &&
                   area->region.start <= sample->address
               ? area
               : NULL;
}

static void add_claim(struct division *division, const struct table_sample *sample,
                      int64_t resident, bool is_allocators)
{
    const struct area *area = area_of(division->space, sample);

    if (!area && resident == 0)
        return;
    struct claim *claim = &division->claims[division->claim_count++];
    *claim = (struct claim){sample, resident, 1, &division->unknown};
    /* Shared mappings that were not seen keep their own name. */
    if (sample->interval > 0 && !(area && area->region.shared))
        claim->weight = 1 / chance_of_sampling((double)sample->size / sample->interval);
    if (is_allocators || (area && area->is_heap && sample->kind == TABLE_HEAP))
        claim->pool = &division->allocator;
    claim->pool->wanted += (claim->weight - 1) * (double)resident;
}

static void claim_block(struct division *division, const struct table_sample *block,
                        bool is_allocators)
{
    int64_t resident = address_space_claim(division->space, CLAIM_ANONYMOUS, block->address,
                                           block->address + block->size);

    add_claim(division, block, resident, is_allocators);
}

/* A mapping that has blocks in it is an allocator's, whoever made it. */
static void claim_samples(struct division *division)
{
    const struct table_copy *table = division->table;
    const struct table_sample *blocks = table->blocks.items;
    size_t next = 0;
    uint64_t at = 0; /* all below is dealt with */

    for (size_t i = 0; i < table->mappings.count; i++) {
        const struct table_sample *mapping = &table->mappings.items[i];
        uint64_t end = mapping->address + mapping->size;
        bool is_allocators = mapping->kind == TABLE_ALLOCATOR;
        int64_t rest = 0;

        for (; next < table->blocks.count && blocks[next].address < end; next++) {
            const struct table_sample *block = &blocks[next];
            bool inside = block->address + block->size > mapping->address;

            if (inside)
                rest += address_space_claim(division->space, CLAIM_ANONYMOUS,
                                            at > mapping->address ? at : mapping->address,
                                            block->address);
            claim_block(division, block, inside);
            at = block->address + block->size;
        }
        is_allocators |= at > mapping->address;
        rest += address_space_claim(division->space, CLAIM_ANONYMOUS,
                                    at > mapping->address ? at : mapping->address, end);
        if (is_allocators)
            division->allocator.bytes += rest;
        else
            add_claim(division, mapping, rest, false);
    }
    for (; next < table->blocks.count; next++)
        claim_block(division, &blocks[next], false);
}

static void name_area(struct division *division, const struct area *area, const char *host)
{
    const char *path = area->region.path;
    char name[MAPPING_NAME_SIZE];
    struct frame frame = {.function = name, .line = UNKNOWN, .offset = UNKNOWN};
    enum mapping_kind mapping = name_region(&area->region, host, name);
    enum site_kind kind = SITE_FILE;

    if (mapping == MAPPING_ANONYMOUS || area->is_heap || (area->anonymous && area->unmeasured)) {
        bool is_allocators = area->is_heap && !area->unmeasured;

        (is_allocators ? &division->allocator : &division->unknown)->bytes += area->unclaimed;
        return;
    }
    if (mapping == MAPPING_STACK)
        kind = SITE_STACK;
    else if (mapping == MAPPING_SHARED || text_starts_with(path, TABLE_PATH_PREFIX))
        kind = SITE_SHARED;
    else if (*path == '/' && !strstr(path, " (deleted)"))
        frame.module = path;
    add_named(division->sites, kind, frame, area->unclaimed, UNKNOWN);
}

static struct frame describe(const struct division *division, const struct table_frame *frame)
{
    const struct address_space *space = division->space;
    struct frame nowhere = {
        .function = "[unloaded or generated code]", .line = UNKNOWN, .offset = UNKNOWN};

    if (frame->text) {
        const char *text = division->table->text + frame->text;
        const char *first = text + 1, *second = first + strnlen(first, LONGEST_NAME) + 1;

        if (second[-1] || strnlen(second, LONGEST_NAME) == LONGEST_NAME)
            return nowhere;
        if (*text == TEXT_UNLOADED)
            return (struct frame){.line = UNKNOWN,
                                  .module = first,
                                  .offset = (int64_t)(frame->address & INT64_MAX),
                                  .build_id = *second ? second : NULL};
        return (struct frame){.function = first,
                              .file = second,
                              .line = frame->address > 0 && frame->address <= INT32_MAX
                                          ? (int32_t)frame->address
                                          : (int32_t)UNKNOWN,
                              .offset = UNKNOWN};
    }
    const struct module *module = module_at(division->modules, frame->address);
    const struct area *area = address_space_from(space, frame->address);
    if (!module || area == space->areas + space->count || !area->region.executable)
        return nowhere;
    return frame_in(module, module->layout ? (int64_t)(frame->address - module->bias) : UNKNOWN);
}

static size_t stack_of(struct division *division, uint32_t innermost,
                       int32_t frames[static TABLE_DEPTH], const char **label)
{
    const struct table_frame *calls = division->table->frames;
    size_t depth = 0;

    for (uint32_t at = innermost; at && depth < TABLE_DEPTH; at = calls[at].caller) {
        if (calls[at].text && division->table->text[calls[at].text] == TEXT_LABEL) {
            *label = *label ? *label : describe(division, &calls[at]).function;
            continue;
        }
        if (!division->frame_of[at]) {
            struct frame frame = describe(division, &calls[at]);

            division->frame_of[at] = 1 + site_set_frame(division->sites, &frame);
        }
        frames[depth++] = division->frame_of[at] - 1;
    }
    return depth;
}

static int largest_first(const void *a, const void *b)
{
    const struct claim *x = a, *y = b;
    double first = x->weight * (double)x->resident, second = y->weight * (double)y->resident;

    return (first < second) - (first > second);
}

static void add_estimate(struct division *division, const struct claim *claim)
{
    struct pool *pool = claim->pool;
    double own = (double)claim->resident;
    double reach = pool->wanted > (double)pool->bytes ? (double)pool->bytes / pool->wanted : 1;
    int64_t unseen = min64((int64_t)((claim->weight - 1) * own * reach), pool->bytes - pool->given);
    struct site_amount amount = {
        .resident = claim->resident + unseen,
        .requested =
            (int64_t)(claim->sample->size +
                      (uint64_t)((claim->weight - 1) * (double)claim->sample->size * reach)),
        .variance = (claim->weight - 1) * claim->weight * own * own};
    int32_t frames[TABLE_DEPTH];
    size_t depth = stack_of(division, claim->sample->frame, frames, &amount.label);

    pool->given += unseen;
    pool->variance += amount.variance;
    site_set_add(division->sites, claim->sample->kind == TABLE_HEAP ? SITE_HEAP : SITE_MMAP, frames,
                 depth, amount);
}

static void add_device_block(struct division *division, const struct table_sample *block)
{
    double size = (double)block->size;
    double weight = block->interval ? 1 / chance_of_sampling(size / block->interval) : 1;
    struct site_amount amount = {.requested = (int64_t)(weight * size),
                                 .variance = (weight - 1) * weight * size * size};
    int32_t frames[TABLE_DEPTH];
    size_t depth = stack_of(division, block->frame, frames, &amount.label);

    site_set_add(division->sites, SITE_DEVICE, frames, depth, amount);
}

/* It is what the estimates left over, and so has their error. */
static int64_t add_remainder(struct site_set *sites, enum site_kind kind, const struct pool *pool)
{
    int64_t rest = pool->bytes - pool->given;

    site_set_add(sites, kind, NULL, 0, (struct site_amount){rest, UNKNOWN, pool->variance, NULL});
    return kind == SITE_UNKNOWN ? rest : 0;
}

static struct process_outcome divide(struct division *division)
{
    const struct address_space *space = division->space;
    struct process_outcome outcome = {0};
    char host[256] = "";

    for (size_t i = 0; i < division->modules->count; i++)
        if (division->modules->items[i].layout)
            claim_variables(division, &division->modules->items[i]);
    claim_samples(division);
    gethostname(host, sizeof host - 1);
    for (size_t i = 0; i < space->count; i++) {
        if (space->areas[i].unclaimed == 0)
            continue;
        name_area(division, &space->areas[i], host);
        outcome.unmeasured |= space->areas[i].unmeasured;
    }
    /* The set's room goes to the largest. */
    SORT(division->claims, division->claim_count, largest_first);
    for (size_t i = 0; i < division->claim_count; i++)
        add_estimate(division, &division->claims[i]);
    for (size_t i = 0; i < division->table->devices.count; i++)
        add_device_block(division, &division->table->devices.items[i]);
    division->unknown.bytes += space->unlisted;
    /* The rest of the heap is known to be free only if all that is in use was sampled. */
    outcome.unknown =
        add_remainder(division->sites, division->table->problem ? SITE_UNKNOWN : SITE_ALLOCATOR,
                      &division->allocator) +
        add_remainder(division->sites, SITE_UNKNOWN, &division->unknown);
    site_set_end_process(division->sites);
    return outcome;
}

struct process_outcome process_sites_add(struct site_set *sites, struct address_space *space,
                                         const struct module_list *modules,
                                         const struct table_copy *table)
{
    struct division division = {
        .sites = sites,
        .space = space,
        .modules = modules,
        .table = table,
        .claims = calloc(table->blocks.count + table->mappings.count + 1, sizeof *division.claims),
        .frame_of = calloc(table->frame_count + 1, sizeof *division.frame_of)};
    struct process_outcome outcome = {0};

    if (division.claims && division.frame_of)
        outcome = divide(&division);
    else
        sites->failed = true;
    free(division.claims);
    free(division.frame_of);
    return outcome;
}
