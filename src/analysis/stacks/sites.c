#include "analysis/stacks/sites.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "record/rank_ranges.h"
#include "record/stacks_merge.h"

enum {
    NOTABLE_PERCENT = 2,
    VIA_PERCENT = 90
};

/* A row while it is summed. */
struct row_sum {
    struct site_figures row;
    struct site site;
    struct rank_ranges holders;
    int64_t via_bytes;
    const struct site *last; /* that was added */
    int64_t of_rank[];       /* its resident bytes in each rank */
};

struct row_sums {
    const struct stacks *stacks;
    size_t rank_count; /* 0 unless the stacks keep every rank */
    int64_t *shares;   /* so many for each of their sites */
    struct table by_key;
    struct row_sum **all;
    size_t count;
};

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
    bool exact = identity == SITE_IN_RUN;
    uint64_t hash = hash_name(TEXT_HASH_START, frame->function, true);

    if (exact || !frame->function)
        hash = hash_name(hash, frame->module, exact);
    if (identity == SITE_BETWEEN_EDITS)
        return hash;
    hash = hash_number(hash_name(hash, frame->file, exact), frame->line);
    return frame->function || frame->file ? hash : hash_number(hash, frame->offset);
}

static uint64_t hash_owner(uint64_t hash, const struct site *site)
{
    hash = hash_number(hash, site_is_call_stack(site) ? SITE_HEAP : site->kind);
    return hash_name(hash_number(hash, site->of_mpi), site->label, true);
}

static uint64_t row_key(const struct site_figures *row, enum site_grouping by,
                        enum site_identity identity)
{
    struct frame frame = row->own;

    /* A line is one, whichever instances of a template and modules it is in. */
    if (identity == SITE_IN_RUN && row->is_code && frame.file && frame.line > 0)
        frame.function = frame.module = NULL;
    uint64_t key = frame_key(&frame, identity);

    return by > BY_LINE && row->is_code ? key : hash_owner(key, row->site);
}

uint64_t *site_list_keys(const struct site_list *list, enum site_identity identity)
{
    size_t frame_count = list->by == BY_STACK ? list->stacks->frame_count : 0;
    uint64_t *frames = xcalloc(frame_count, sizeof *frames);
    uint64_t *keys = xcalloc(list->count, sizeof *keys);

    for (size_t i = 0; i < frame_count; i++)
        frames[i] = frame_key(&list->stacks->frames[i], identity);
    for (size_t i = 0; i < list->count; i++) {
        const struct site *site = list->sites[i].site;

        keys[i] = list->by == BY_STACK ? hash_owner(hash_number(TEXT_HASH_START, site->kind), site)
                                       : row_key(&list->sites[i], list->by, identity);
        for (size_t depth = 0; frame_count > 0 && depth < site->frame_count; depth++)
            keys[i] = text_hash(keys[i], &frames[site->frames[depth].index], sizeof *frames);
    }
    free(frames);
    return keys;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct site_figures *a = left, *b = right;
    int order = compare64(b->resident, a->resident);

    return order ? order : compare64(a->site - b->site, 0);
}

/* The variance of a sampled size is in proportion to the size. */
static int64_t error_of_share(const struct site *site, int64_t resident)
{
    int64_t whole = site->kind == SITE_DEVICE ? site->requested : site->resident;

    if (site->error <= 0 || resident >= whole)
        return site->error;
    return (int64_t)fmin((double)site->error * sqrt((double)resident / (double)whole), 0x1p62);
}

static void add_stack(struct site_list *list, struct site_share share, const enum origin *origins)
{
    const struct site *site = &list->stacks->sites[share.site];
    int64_t resident = max64(share.resident, 0);
    struct site_figures *row = &list->sites[list->count++];

    *row = (struct site_figures){.site = site,
                                 .stack_count = 1,
                                 .resident = resident,
                                 .requested = share.requested,
                                 .error = error_of_share(site, resident),
                                 .growth = NAN};
    if (site->frame_count > 0) {
        row->is_code = site_is_call_stack(site);
        size_t depth = row->is_code ? site_own_depth(list->stacks, site, origins) : 0;

        row->own = *site_frame(list->stacks, site, depth);
        row->origin = origins[site->frames[depth].index];
        row->via = depth > 0 ? site_frame(list->stacks, site, depth - 1) : NULL;
    }
    row->key = row_key(row, BY_LINE, SITE_IN_RUN);
    list->total = sum_known(list->total, resident);
    list->named = sum_known(list->named, site->kind != SITE_UNKNOWN ? resident : 0);
    if (site_is_profilers(list->stacks, site))
        list->of_profiler = sum_known(list->of_profiler, resident);
    else if (site->of_mpi)
        list->of_mpi = sum_known(list->of_mpi, resident);
}

/* Stacks come largest first. One that is in a row twice, by recursion, counts once. */
static void add_to_row(struct row_sums *sums, const struct site_figures *stack)
{
    const struct site *site = stack->site;
    const int64_t *shares = &sums->shares[(size_t)(site - sums->stacks->sites) * sums->rank_count];
    struct row_sum *sum = table_get(&sums->by_key, &stack->key, sizeof stack->key);

    if (!sum) {
        sum = *XAPPEND(sums->all, sums->count) =
            xcalloc(1, sizeof *sum + sums->rank_count * sizeof *shares);
        *sum = (struct row_sum){.row = *stack, .site = *site};
        xtable_put(&sums->by_key, &sum->row.key, sizeof sum->row.key, sum);
    } else if (sum->last == site) {
        return;
    } else {
        sum->row.resident = sum_available(sum->row.resident, stack->resident);
        sum->row.requested = sum_available(sum->row.requested, stack->requested);
        if (stack->error > 0)
            sum->row.error = (int64_t)fmin(
                hypot((double)max64(sum->row.error, 0), (double)stack->error), 0x1p60);
        sum->row.stack_count++;
        sum->site.of_mpi &= site->of_mpi;
        sum->site.largest_resident = sum->site.largest_rank = UNKNOWN;
    }
    sum->last = site;
    for (size_t i = 0; i < sums->rank_count; i++)
        sum->of_rank[i] = sum_available(sum->of_rank[i], shares[i]);
    if (stack->via && sum->row.via && text_equal(stack->via->function, sum->row.via->function) &&
        text_equal(stack->via->module, sum->row.via->module))
        sum->via_bytes = sum_available(sum->via_bytes, stack->resident);
    for (size_t i = 0; i < site->holder_count; i++)
        if (rank_ranges_add(&sum->holders, site->holders[i].step, site->holders[i].ranks) < 0)
            out_of_memory();
}

static void add_to_row_of(struct row_sums *sums, struct site_figures stack, struct frame own)
{
    stack.own = own;
    stack.is_code = true;
    stack.via = NULL;
    stack.key = row_key(&stack, BY_FUNCTION, SITE_IN_RUN);
    add_to_row(sums, &stack);
}

static struct frame function_of(struct arena *arena, const struct frame *frame)
{
    char *name = xstrdup(frame->function);
    struct frame function = {.function = must((void *)arena_text(arena, text_drop_arguments(name))),
                             .file = frame->module ? NULL : frame->file,
                             .line = UNKNOWN,
                             .module = frame->module,
                             .offset = UNKNOWN};

    free(name);
    return function;
}

/* The callers come first, so that of two rows with one size, the outer is above. */
static void add_to_functions(struct row_sums *sums, struct arena *arena,
                             const struct site_figures *stack, const enum origin *origins)
{
    const struct site *site = stack->site;

    for (size_t depth = site->frame_count; depth-- > 0;) {
        const struct frame *frame = site_frame(sums->stacks, site, depth);

        if (frame->function && origins[site->frames[depth].index] != ORIGIN_LANGUAGE)
            add_to_row_of(sums, *stack, function_of(arena, frame));
    }
    add_to_row_of(sums, *stack, stack->own.function ? function_of(arena, &stack->own) : stack->own);
}

/* The path of the module, or Python file, that a site belongs to; NULL if there is none. */
static const char *library_of(const struct stacks *stacks, const struct site_figures *stack,
                              const enum origin *origins)
{
    const struct site *site = stack->site;
    const struct frame *frame = &stack->own;

    for (size_t depth = stack->is_code ? site->frame_count : 0; depth-- > 0;)
        if (origins[site->frames[depth].index] != ORIGIN_LANGUAGE)
            frame = site_frame(stacks, site, depth);
    if (site->kind == SITE_FILE && frame->function && strstr(frame->function, ".so"))
        return frame->function;
    return frame->module ? frame->module : frame->file;
}

/* Without its version. */
static struct frame library_named(struct arena *arena, const char *path)
{
    const char *name = text_basename(path), *version = strstr(name, ".so.");
    size_t length = version ? (size_t)(version - name) + strlen(".so") : strlen(name);

    return (struct frame){.function = must((void *)arena_intern(arena, name, length)),
                          .line = UNKNOWN,
                          .offset = UNKNOWN};
}

static void add_row(struct site_list *list, const struct row_sums *sums, struct row_sum *sum,
                    struct site *site)
{
    struct site_figures *row = &list->sites[list->count++];

    *row = sum->row;
    row->site = site;
    if (sum->via_bytes < row->resident / 100 * VIA_PERCENT)
        row->via = NULL;
    *site = sum->site;
    site->resident = row->resident;
    site->requested = row->requested;
    site->error = row->error;
    site->label = list->by == BY_LINE ? site->label : NULL;
    for (size_t i = 0; i < sums->rank_count; i++)
        if (sum->of_rank[i] > max64(site->largest_resident, 0)) {
            site->largest_step = list->stacks->singled[i].step;
            site->largest_rank = list->stacks->singled[i].rank;
            site->largest_resident = sum->of_rank[i];
        }
    if (rank_ranges_write(&sum->holders, &list->arena, site) < 0)
        out_of_memory();
    rank_ranges_release(&sum->holders);
    free(sum);
}

/* Replaces the list's rows, one for each stack, by their sums. */
static void sum_rows(struct site_list *list, const enum origin *origins)
{
    const struct stacks *stacks = list->stacks;
    size_t ranks = stacks->singled_count;
    bool has_all = (int64_t)ranks >= stacks->rank_count && ranks <= STACKS_MAX_SINGLED;
    struct row_sums sums = {stacks, .rank_count = has_all ? ranks : 0};

    sums.shares = xcalloc(stacks->site_count * sums.rank_count, sizeof *sums.shares);
    for (size_t r = 0; r < sums.rank_count; r++)
        for (size_t i = 0; i < stacks->singled[r].share_count; i++) {
            const struct site_share *share = &stacks->singled[r].shares[i];

            sums.shares[(size_t)share->site * ranks + r] = share->resident;
        }
    for (const struct site_figures *row = list->sites; row < list->sites + list->count; row++) {
        const char *library =
            list->by == BY_LIBRARY ? library_of(list->stacks, row, origins) : NULL;

        if (library)
            add_to_row_of(&sums, *row, library_named(&list->arena, library));
        else if (list->by == BY_FUNCTION && row->is_code)
            add_to_functions(&sums, &list->arena, row, origins);
        else
            add_to_row(&sums, row);
    }
    struct site *sites = must(arena_alloc(&list->arena, sums.count, sizeof *sites));
    free(list->sites);
    list->sites = xcalloc(sums.count, sizeof *list->sites);
    list->count = 0;
    for (size_t i = 0; i < sums.count; i++)
        add_row(list, &sums, sums.all[i], &sites[i]);
    SORT(list->sites, list->count, compare_sizes);
    free(sums.shares);
    table_release(&sums.by_key);
    free(sums.all);
}

void site_list_build(struct site_list *list, const struct stacks *stacks,
                     const struct rank_sites *rank, enum site_grouping by)
{
    size_t count = rank ? rank->share_count : stacks->site_count;
    enum origin *origins = frame_origins(stacks);
    bool of_devices = by == BY_DEVICE_LINE;

    *list = (struct site_list){.stacks = stacks,
                               .rank = rank,
                               .by = of_devices ? BY_LINE : by,
                               .sites = xcalloc(count, sizeof *list->sites)};
    for (size_t i = 0; i < count; i++) {
        struct site_share share = rank ? rank->shares[i]
                                       : (struct site_share){(int32_t)i, stacks->sites[i].resident,
                                                             stacks->sites[i].requested};

        if (of_devices)
            share.resident = share.requested;
        if (of_devices == (stacks->sites[share.site].kind == SITE_DEVICE))
            add_stack(list, share, origins);
    }
    SORT(list->sites, list->count, compare_sizes);
    if (by != BY_STACK)
        sum_rows(list, origins);
    free(origins);
}

void site_list_release(struct site_list *list)
{
    free(list->sites);
    arena_release(&list->arena);
    *list = (struct site_list){0};
}

struct name_lacks site_list_name_lacks(const struct site_list *list)
{
    struct name_lacks lacks = {0};
    int64_t stripped = 0, without_lines = 0;

    for (const struct site_figures *row = list->sites; row < list->sites + list->count; row++) {
        if (!row->is_code || row->origin != ORIGIN_LIBRARY || row->own.file)
            continue;
        const char **module = row->own.function ? &lacks.without_lines : &lacks.stripped;
        int64_t *bytes = row->own.function ? &without_lines : &stripped;

        *module = *module ? *module : row->own.module;
        *bytes = sum_known(*bytes, row->resident);
    }
    if (stripped < list->total / 100 * NOTABLE_PERCENT)
        lacks.stripped = NULL;
    if (without_lines < list->total / 100 * NOTABLE_PERCENT)
        lacks.without_lines = NULL;
    return lacks;
}
