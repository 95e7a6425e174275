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

/* Less than this may have been allocated before we started, or by the dynamic linker. */
#define LEAST_BYPASSED (8 * MIB)
#define SMALLEST_SLOW_TO_FILL (64 * KIB)
#define POOL "[pool] "

struct pool {
    int64_t bytes;
    double wanted; /* by its samples, for those that they stand for */
    double variance;
    int64_t given;
    double reach; /* by which what is wanted is multiplied */
};

struct claim {
    const struct table_sample *sample;
    int64_t resident; /* its own */
    double weight;
    double padding; /* what malloc takes for each byte */
    struct pool *pool;
    bool was_measured; /* at the past moment */
};

struct division {
    struct stacks_merge *sites;
    struct address_space *space;
    const struct table_copy *table;
    struct claim *claims;
    size_t claim_count;
    struct pool allocator;
    struct pool unknown;
    int64_t freed;    /* of the allocator's pool, by the frees that were seen */
    int64_t of_glibc; /* the same pool's bytes in glibc's heaps */
    int64_t named;
    /* Variables and files may have grown since a past moment. */
    int64_t room_for_variables;
    double share_of_files;
};

static struct frame frame_in(const struct module *module, int64_t offset)
{
    const char *build_id = module->layout ? module->layout->build_id : "";

    return (struct frame){.line = UNKNOWN,
                          .module = module->path,
                          .offset = offset,
                          .build_id = *build_id ? build_id : NULL};
}

/* The number of blocks that a sample stands for: 1 / p, where p = 1 - exp(-x) was its chance.
 * Daemons do not all have libm; but if p is that of x, then p (2 - p) is that of 2 x. */
static double weight_of(const struct table_sample *sample)
{
    if (sample->size >= 36 * (uint64_t)sample->interval)
        return 1;
    double x = (double)sample->size / sample->interval / 65536;
    double chance = x * (1 - x / 2 * (1 - x / 3));
    for (int doubling = 0; doubling < 16; doubling++)
        chance *= 2 - chance;
    return 1 / chance;
}

/* The anonymous area in which a sample starts; NULL if it has been unmapped since. */
static struct area *area_of(const struct address_space *space, const struct table_sample *sample)
{
    struct area *area = address_space_from(space, sample->address);

    return area < space->areas + space->count && area->anonymous &&
                   area->region.start <= sample->address
               ? area
               : NULL;
}

/* For the blocks that were not seen, and for malloc's headers. */
static double wanted_by(const struct claim *claim)
{
    return (claim->weight * claim->padding - 1) * (double)claim->resident;
}

static void add_claim(struct division *division, const struct table_sample *sample,
                      int64_t resident, bool is_allocators)
{
    const struct area *area = area_of(division->space, sample);
    bool in_glibc = sample->kind == TABLE_HEAP && (area ? area->is_heap : sample->died_us != 0);

    if (!area && resident == 0)
        return;
    struct claim *claim = &division->claims[division->claim_count++];
    *claim = (struct claim){sample, resident, 1, 1, &division->unknown, false};
    /* Shared mappings that were not seen keep their own name. */
    if (!(area && area->region.shared))
        claim->weight = weight_of(sample);
    if (in_glibc)
        claim->padding = (double)table_chunk_size(sample->size) / (double)sample->size;
    if (is_allocators || in_glibc)
        claim->pool = &division->allocator;
    claim->pool->wanted += wanted_by(claim);
}

static void claim_block(struct division *division, const struct table_sample *block,
                        bool is_allocators)
{
    const struct area *area = area_of(division->space, block);
    uint64_t page = division->space->pagemap.page_size;
    uint64_t start = block->address, end = start + block->size;

    if (area && !area->is_heap && !is_allocators && page && table_is_mapped_chunk(block)) {
        start -= start % page;
        end += -end % page;
    }
    add_claim(division, block, address_space_claim(division->space, CLAIM_ANONYMOUS, start, end),
              is_allocators);
}

/* The allocator has these bytes in [start, end), beside the samples. */
static void add_to_allocator(struct division *division, uint64_t start, uint64_t end, int64_t bytes)
{
    uint32_t *freed = division->table->freed;
    uint64_t first = table_zone(start);

    division->allocator.bytes += bytes;
    for (uint64_t zone = first; freed && zone <= table_zone(end - 1) && zone - first < TABLE_ZONES;
         zone++) {
        int64_t taken = min64(freed[zone % TABLE_ZONES], bytes);

        freed[zone % TABLE_ZONES] -= (uint32_t)taken;
        division->freed += taken;
        bytes -= taken;
    }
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
            add_to_allocator(division, mapping->address, end, rest);
        else
            add_claim(division, mapping, rest, false);
    }
    for (; next < table->blocks.count; next++)
        claim_block(division, &blocks[next], false);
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
    const struct area *area = address_space_from(space, frame->address);
    const struct module *module = area < space->areas + space->count ? area->module : NULL;
    if (!module || !area->region.executable || frame->address < area->region.start)
        return nowhere;
    return frame_in(module, module->layout ? (int64_t)(frame->address - module->bias) : UNKNOWN);
}

/* Its frames are `name`, unless that is NULL, and then the calls from the table's frame `at`. */
static void add_site(struct division *division, struct site site, const struct frame *name,
                     uint32_t at)
{
    const struct table_copy *table = division->table;
    struct frame_index frames[1 + TABLE_DEPTH];

    if (site.resident == 0 && site.requested <= 0)
        return;
    site.frames = frames;
    if (name)
        frames[site.frame_count++].index = stacks_merge_frame(division->sites, name);
    for (; at && at < table->frame_count && site.frame_count < COUNT_OF(frames);
         at = table->frames[at].caller) {
        const struct table_frame *call = &table->frames[at];

        if (call->text && table->text[call->text] == TEXT_LABEL) {
            site.label = site.label ? site.label : describe(division, call).function;
            continue;
        }
        if (!table->frame_numbers[at]) { /* each is kept plus one */
            struct frame frame = describe(division, call);

            table->frame_numbers[at] = 1 + stacks_merge_frame(division->sites, &frame);
        }
        frames[site.frame_count++].index = table->frame_numbers[at] - 1;
    }
    stacks_merge_site(division->sites, &site);
}

/* The name is followed by the stack from the frame `maker`, unless that is 0. */
static void add_named(struct division *division, enum site_kind kind, struct frame name,
                      int64_t resident, int64_t requested, uint32_t maker)
{
    if (kind == SITE_STATIC) {
        resident = clamp64(division->room_for_variables, 0, resident);
        division->room_for_variables -= resident;
    } else if (kind != SITE_STACK) {
        resident -= (int64_t)((double)resident * (1 - division->share_of_files));
    }
    division->named += resident;
    if (resident > 0)
        add_site(division, (struct site){kind, .resident = resident, .requested = requested}, &name,
                 maker);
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
        add_named(division, SITE_STATIC, frame_in(module, (int64_t)variable->start),
                  address_space_claim(space, CLAIM_WRITABLE, module->bias + variable->start, at),
                  (int64_t)(variable->end - variable->start), 0);
    }
    small += address_space_claim(space, CLAIM_WRITABLE, at, end);
    add_named(division, SITE_STATIC, frame_in(module, UNKNOWN), small, UNKNOWN, 0);
}

/* A shared mapping may have been removed since smaps was read. */
static void find_makers(const struct address_space *space, const struct sample_array *samples)
{
    for (const struct table_sample *at = samples->items; at < samples->items + samples->count; at++)
        if (at->kind == TABLE_SHARED && (!at->died_us || at->died_us > space->read_us))
            for (struct area *area = address_space_from(space, at->address);
                 area < space->areas + space->count && !area->maker &&
                 area->region.start < at->address + at->size;
                 area++)
                area->maker = at;
}

static void name_area(struct division *division, const struct area *area, const char *host)
{
    const char *path = area->region.path;
    char name[MAPPING_NAME_SIZE];
    struct frame frame = {.function = name, .line = UNKNOWN, .offset = UNKNOWN};
    enum mapping_kind mapping = name_region(&area->region, host, name);
    enum site_kind kind = SITE_FILE;

    if (mapping == MAPPING_ANONYMOUS || area->is_heap || (area->anonymous && area->unmeasured)) {
        if (area->is_heap && !area->unmeasured) {
            add_to_allocator(division, area->region.start, area->region.end, area->unclaimed);
            division->of_glibc += area->unclaimed;
        } else {
            division->unknown.bytes += area->unclaimed;
        }
        return;
    }
    if (mapping == MAPPING_STACK)
        kind = SITE_STACK;
    else if (mapping == MAPPING_SHARED || text_starts_with(path, TABLE_PATH_PREFIX))
        kind = SITE_SHARED;
    else if (*path == '/' && !strstr(path, " (deleted)"))
        frame.module = path;
    const struct table_sample *maker = kind == SITE_SHARED ? area->maker : NULL;
    add_named(division, kind, frame, area->unclaimed,
              maker ? (int64_t)(area->region.end - area->region.start) : UNKNOWN,
              maker ? maker->frame : 0);
}

/* A pool that is called directly maps memory for all its callers, not for the one that made it
 * grow. Returns its name, or NULL if the sample is not such a mapping. */
static const char *pool_of(const struct division *division, const struct table_sample *sample)
{
    static const char *const pools[] = {POOL "libtbbmalloc", POOL "libjemalloc", POOL "libtcmalloc",
                                        POOL "libmimalloc",  POOL "libmemkind",  POOL "libhoard",
                                        POOL "libsnmalloc"};

    if (sample->kind != TABLE_MMAP || !sample->frame ||
        sample->frame >= division->table->frame_count)
        return NULL;
    const char *module = describe(division, &division->table->frames[sample->frame]).module;
    for (size_t i = 0; module && i < COUNT_OF(pools); i++)
        if (text_starts_with(text_basename(module), pools[i] + strlen(POOL)))
            return pools[i];
    return NULL;
}

/* The part of an inherited sample's PSS that a fork has to itself. */
static double share_copied(const struct division *division, const struct claim *claim)
{
    const struct table_sample *sample = claim->sample;
    const struct area *area = area_of(division->space, sample);

    if (sample->born_us >= division->table->started_us || sample->died_us || !area ||
        area->region.shared || claim->resident == 0)
        return 0;
    struct region own = area->region;
    uint64_t end = sample->address + sample->size;

    own.pss = own.rss - own.shared_rss;
    int64_t bytes = pagemap_pss(&division->space->pagemap, &own, sample->address,
                                end < own.end ? end : own.end);
    return (double)clamp64(bytes, 0, claim->resident) / (double)claim->resident;
}

static enum site_kind kind_of(const struct table_sample *sample)
{
    return sample->kind == TABLE_HEAP ? SITE_HEAP : SITE_MMAP;
}

static void add_estimate(struct division *division, const struct claim *claim)
{
    const struct table_sample *sample = claim->sample;
    struct pool *pool = claim->pool;
    double own = (double)claim->resident * claim->padding;
    double variance = (claim->weight - 1) * claim->weight * own * own;
    double others = (claim->weight - 1) * (pool->reach < 1 ? pool->reach : 1);
    int64_t unseen = min64((int64_t)(wanted_by(claim) * pool->reach), pool->bytes - pool->given);
    struct site site = {kind_of(sample), .resident = claim->resident + unseen,
                        .requested =
                            (int64_t)(sample->size + (uint64_t)(others * (double)sample->size)),
                        .error = stacks_error(variance)};
    struct frame name = {pool_of(division, sample), .line = UNKNOWN, .offset = UNKNOWN};

    site.copied = (int64_t)((double)site.resident * share_copied(division, claim));
    pool->given += unseen;
    pool->variance += variance;
    add_site(division, site, name.function ? &name : NULL, name.function ? 0 : sample->frame);
}

/* The estimates give way if they want more than there is. If they want a little less, and their
 * error explains that, they take the rest too. */
static void set_reach(struct division *division, struct pool *pool, int64_t freed)
{
    double bytes = (double)pool->bytes, known = pool->wanted + (double)freed, variance = 0;

    for (const struct claim *claim = division->claims;
         claim < division->claims + division->claim_count; claim++)
        if (claim->pool == pool)
            variance += wanted_by(claim) * wanted_by(claim);
    int64_t error = min64(3 * stacks_error(variance), pool->bytes / 8) + freed / 8;
    pool->reach = pool->wanted > bytes ? bytes / pool->wanted : 1;
    if (known > 0 && known < bytes && bytes - known <= (double)error)
        pool->reach = bytes / known;
}

/* Gives the pools to the claims. What is left over has the error of their estimates. */
static int64_t add_claims(struct division *division)
{
    struct pool *allocator = &division->allocator, *unknown = &division->unknown;

    set_reach(division, allocator, division->freed);
    set_reach(division, unknown, 0);
    for (size_t i = 0; i < division->claim_count; i++)
        add_estimate(division, &division->claims[i]);
    int64_t rest = allocator->bytes - allocator->given;
    int64_t kept =
        allocator->reach > 1 && division->freed > 0 ? rest : min64(rest, division->freed);
    int64_t unnamed = rest - kept + unknown->bytes - unknown->given;
    double variance = unknown->variance + (kept < rest ? allocator->variance : 0);

    add_site(division,
             (struct site){SITE_ALLOCATOR, .resident = kept, .requested = kept,
                           .error = stacks_error(allocator->variance)},
             NULL, 0);
    add_site(division,
             (struct site){SITE_UNKNOWN, .resident = unnamed, .requested = UNKNOWN,
                           .error = stacks_error(variance)},
             NULL, 0);
    return unnamed;
}

static int64_t resident_at_death(const struct table_sample *sample)
{
    return min64((int64_t)sample->size, sample->resident_kib * KIB);
}

/* Pages that were freed since smaps was read are still in its sums. */
static void claim_lately_freed(struct division *division)
{
    const struct sample_array *dead = &division->table->others;

    for (const struct table_sample *sample = dead->items; sample < dead->items + dead->count;
         sample++) {
        struct area *area = area_of(division->space, sample);

        if (!area || sample->kind == TABLE_DEVICE || sample->kind == TABLE_SHARED ||
            !table_lived_at(sample, division->space->read_us))
            continue;
        int64_t resident = min64(resident_at_death(sample), area->unclaimed);
        area->unclaimed -= resident;
        add_claim(division, sample, resident, false);
    }
}

static void add_devices(struct division *division, int64_t time_us)
{
    const struct sample_array *samples = &division->table->others;

    for (size_t i = 0; i < samples->count; i++) {
        const struct table_sample *block = &samples->items[i];
        double size = (double)block->size, weight = weight_of(block);

        if (block->kind == TABLE_DEVICE && table_lived_at(block, time_us))
            add_site(division,
                     (struct site){SITE_DEVICE, .requested = (int64_t)(weight * size),
                                   .error = stacks_error((weight - 1) * weight * size * size)},
                     NULL, block->frame);
    }
}

/* The claims become those of a past moment. Returns the bytes that are known to have been in them,
 * and adds to `reused` those that may have been free then. */
static int64_t rewind_claims(struct division *division, int64_t time_us, int64_t *reused)
{
    const struct table_copy *table = division->table;
    int64_t measured = 0;
    size_t count = 0;

    for (size_t i = 0; i < table->others.count; i++) {
        const struct table_sample *sample = &table->others.items[i];

        if (table_lived_at(sample, time_us) && sample->kind != TABLE_DEVICE &&
            sample->kind != TABLE_SHARED)
            add_claim(division, sample, resident_at_death(sample), sample->kind == TABLE_HEAP);
    }
    for (size_t i = 0; i < division->claim_count; i++) {
        struct claim claim = division->claims[i];

        if (!table_lived_at(claim.sample, time_us)) {
            if (claim.pool == &division->allocator)
                *reused = sum_known(*reused, claim.resident + (int64_t)wanted_by(&claim));
            continue;
        }
        const struct area *area = area_of(division->space, claim.sample);
        int64_t then =
            past_resident(table, claim.sample, time_us, claim.resident, &claim.was_measured);
        /* The rank cannot tell which of its pages it shares. */
        claim.resident = area && area->region.shared_rss > 0 ? min64(then, claim.resident) : then;
        measured = sum_known(measured, claim.was_measured ? claim.resident : 0);
        division->claims[count++] = claim;
    }
    division->claim_count = count;
    return measured;
}

/* A shared mapping that was there at a past time, and was gone when smaps was read. */
static bool is_unmapped_since(const struct division *division, const struct table_sample *sample,
                              int64_t time_us)
{
    return sample->kind == TABLE_SHARED && table_lived_at(sample, time_us) && sample->died_us &&
           sample->died_us <= division->space->read_us;
}

/* Gives up to `bytes` to the shared mappings of a past moment that are gone, and returns how many.
 * mincore cannot tell a process's part of what is shared, so it only sets their proportions. */
static int64_t name_unmapped(struct division *division, int64_t time_us, int64_t bytes)
{
    const struct sample_array *dead = &division->table->others;
    struct frame frame = {.function = "[shared memory]", .line = UNKNOWN, .offset = UNKNOWN};
    int64_t total = 0, named = division->named;

    if (bytes <= 0)
        return 0;
    for (size_t i = 0; i < dead->count; i++)
        if (is_unmapped_since(division, &dead->items[i], time_us))
            total = sum_known(total, resident_at_death(&dead->items[i]));
    for (size_t i = 0; i < dead->count; i++) {
        const struct table_sample *sample = &dead->items[i];

        if (is_unmapped_since(division, sample, time_us))
            add_named(division, SITE_SHARED, frame,
                      (int64_t)((double)resident_at_death(sample) * (double)bytes /
                                (double)max64(total, bytes)),
                      (int64_t)sample->size, sample->frame);
    }
    return division->named - named;
}

static int least_certain_first(const void *a, const void *b)
{
    const struct claim *x = a, *y = b;

    return x->was_measured != y->was_measured ? x->was_measured - y->was_measured
                                              : compare64(y->sample->born_us, x->sample->born_us);
}

/* Fits the claims of a past moment into the bytes that there were, and gives the pools the rest.
 * A block was measured later, and the youngest are the likeliest to have been filled since. */
static void fit_claims(struct division *division, int64_t bytes, int64_t unknown)
{
    struct claim *end = division->claims + division->claim_count;
    double own = 0, wanted = 0;

    SORT(division->claims, division->claim_count, least_certain_first);
    for (const struct claim *claim = division->claims; claim < end; claim++) {
        own += (double)claim->resident;
        wanted += wanted_by(claim);
    }
    division->allocator.wanted = division->unknown.wanted = 0;
    for (struct claim *claim = division->claims; claim < end; claim++) {
        double excess = own + (claim->was_measured ? 0 : wanted) - (double)bytes;

        if (excess > 0 && claim->resident >= SMALLEST_SLOW_TO_FILL) {
            int64_t cut = excess < (double)claim->resident ? (int64_t)excess : claim->resident;

            claim->resident -= cut;
            own -= (double)cut;
        }
        claim->pool->wanted += wanted_by(claim);
    }
    int64_t rest = own < (double)bytes ? bytes - (int64_t)own : 0;
    double spare = (double)rest - division->allocator.wanted;
    division->unknown.bytes = spare < 0 ? 0 : min64(unknown, (int64_t)spare);
    division->allocator.bytes = rest - division->unknown.bytes;
}

struct process_outcome process_sites_add(struct stacks_merge *sites, struct address_space *space,
                                         const struct table_copy *table, struct period when)
{
    struct division *division = &(struct division){
        sites, space, table, .room_for_variables = INT64_MAX, .share_of_files = 1};
    struct process_outcome outcome = {0};
    struct table_level now = {space->read_us, 0, 0};
    int64_t pss = space->unlisted, other_pss = 0, freed = 0;
    char host[256] = "";

    division->claims = arena_alloc(
        &space->arena, table->blocks.count + table->mappings.count + table->others.count,
        sizeof *division->claims);
    sites->failed |= !division->claims;
    if (!division->claims)
        return outcome;
    for (const struct area *area = space->areas; area < space->areas + space->count; area++) {
        int64_t not_other = max64(area->region.anon, 0) + area->region.outside_pss;

        now.anon += max64(area->region.anon, 0);
        now.other += max64(area->region.rss - not_other, 0);
        other_pss += max64(area->region.pss - not_other, 0);
        pss += area->region.pss;
    }
    struct table_level then = past_level(table, when, now);
    bool is_past = then.time_us != now.time_us;
    for (size_t zone = 0; is_past && zone < TABLE_ZONES; zone++)
        freed += table->freed[zone];

    claim_samples(division);
    double wanted = division->allocator.wanted;
    if (is_past) {
        division->room_for_variables = then.anon - rewind_claims(division, then.time_us, &freed);
        if (then.other < now.other)
            division->share_of_files = (double)then.other / (double)now.other;
    } else {
        claim_lately_freed(division);
    }
    for (const struct area *area = space->areas; area < space->areas + space->count; area++)
        if (area->module && area->module->layout &&
            area->module->loaded.start == area->region.start)
            claim_variables(division, area->module);
    find_makers(space, &table->others);
    gethostname(host, sizeof host - 1);
    for (size_t i = 0; i < space->count; i++) {
        if (space->areas[i].unclaimed == 0)
            continue;
        name_area(division, &space->areas[i], host);
        outcome.unmeasured |= space->areas[i].unmeasured;
    }
    division->unknown.bytes += space->unlisted;

    double spare = (double)(division->allocator.bytes - division->freed) - wanted;
    int64_t unseen = spare > 0 ? (int64_t)spare : 0;
    outcome.is_bypassed =
        min64(unseen, division->of_glibc) > max64(LEAST_BYPASSED, division->allocator.bytes / 5);
    if (is_past) {
        double share = then.other > now.other ? 1 - space->shared_with_others
                                              : (double)other_pss / (double)(now.other + 1);
        int64_t other = (int64_t)((double)(then.other - now.other) * share);
        int64_t unnamed = max64(other, 0) - name_unmapped(division, then.time_us, other);

        fit_claims(division, pss + then.anon - now.anon + other - division->named,
                   division->unknown.bytes + unnamed + (outcome.is_bypassed ? unseen : 0));
        /* Blocks that have lost their slots were not free yet. */
        division->freed = table->forgotten_us < then.time_us ? freed : 0;
    }
    /* What was freed may be in use again, by blocks that were not sampled. */
    if (table->problem)
        division->freed = 0;
    outcome.unknown = add_claims(division);
    add_devices(division, then.time_us);
    stacks_merge_end_process(sites);
    return outcome;
}

void process_sites_add_refusal(struct stacks_merge *sites, struct address_space *space,
                               const struct table_copy *table)
{
    struct division division = {sites, space, .table = table};
    const struct table_sample *refused = &table->refused;
    int64_t size = refused->size < MAX_FIGURE ? (int64_t)refused->size : MAX_FIGURE;

    if (refused->kind)
        add_site(&division, (struct site){kind_of(refused), .requested = size}, NULL,
                 refused->frame);
}
