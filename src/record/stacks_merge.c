#include "record/stacks_merge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "record/rank_ranges.h"
#include "record/wire.h"

/* The most that each part takes in a record's line, apart from its strings. */
enum {
    SITE_COST = 230,
    FRAME_COST = 50,
    INDEX_COST = 8,
    RANGE_COST = 16,
    SHARE_COST = 28,
};

struct merged_frame {
    struct frame frame; /* its own key: the strings are interned and the padding is zero */
    int32_t number;
    int32_t position; /* in what is written; UNKNOWN until then */
    bool is_paid_for;
};

/* What makes two sites the same. It ends after the frames that are in use. */
struct site_key {
    const char *label; /* interned */
    int32_t kind_and_owner;
    struct frame_index frames[STACKS_MAX_DEPTH];
};

struct merged_site {
    struct site site; /* without holders; its `error` is apart from `variance` */
    double variance;
    struct rank_ranges holders;
    int64_t number;
    int64_t sharers; /* ranks that were singled out when they came */
    struct merged_site *folded_into;
    int32_t position;                   /* in what is written */
    const struct merged_rank *share_of; /* the last rank that was written with a part of it */
    struct site_share *share;           /* that part */
};

struct merged_rank {
    const char *step;
    int32_t number;
    int64_t resident;
    struct merged_share {
        struct merged_site *site; /* which may occur more than once */
        int64_t resident, requested;
    } * shares;
    size_t share_count;
};

/* UNKNOWN only if both are. */
static int64_t add_sizes(int64_t a, int64_t b)
{
    return a < 0 ? max64(b, UNKNOWN) : min64(sum_known(a, max64(b, 0)), MAX_FIGURE);
}

/* Daemons do not all have libm. */
int64_t stacks_error(double variance)
{
    double root = 1;

    if (!(variance > 0))
        return 0;
    while (root * root < variance)
        root *= 2;
    for (int i = 0; i < 8; i++)
        root = (root + variance / root) / 2;
    return root < (double)MAX_FIGURE ? (int64_t)(root + 0.5) : MAX_FIGURE;
}

static void *checked(struct stacks_merge *merge, void *pointer)
{
    merge->failed |= !pointer;
    return pointer;
}

static const char *copy_text(struct stacks_merge *merge, struct arena *arena, const char *text)
{
    return text ? checked(merge, (void *)arena_text(arena, text)) : NULL;
}

static void copy_frame(struct stacks_merge *merge, struct arena *arena, const struct frame *frame,
                       struct frame *copy)
{
    memset(copy, 0, sizeof *copy);
    copy->function = copy_text(merge, arena, frame->function);
    copy->file = copy_text(merge, arena, frame->file);
    copy->line = frame->line;
    copy->module = copy_text(merge, arena, frame->module);
    copy->offset = frame->offset;
    copy->build_id = copy_text(merge, arena, frame->build_id);
}

int32_t stacks_merge_frame(struct stacks_merge *merge, const struct frame *frame)
{
    struct frame key;

    copy_frame(merge, &merge->arena, frame, &key);
    struct merged_frame *known = table_get(&merge->frame_index, &key, sizeof key);
    if (known)
        return known->number;
    known = checked(merge, arena_alloc(&merge->arena, 1, sizeof *known));
    if (!known || !checked(merge, APPEND(merge->frames, merge->frame_count)))
        return 0;
    *known = (struct merged_frame){.number = (int32_t)merge->frame_count - 1, .position = UNKNOWN};
    memcpy(&known->frame, &key, sizeof key);
    merge->frames[known->number] = known;
    merge->failed |= table_put(&merge->frame_index, &known->frame, sizeof key, known) < 0;
    return known->number;
}

/* `numbers` leads from the site's indexes to frames of the sum, and is NULL if they are those
 * already. Returns NULL if memory ran out. */
static struct merged_site *intern_site(struct stacks_merge *merge, const struct site *like,
                                       const int32_t *numbers)
{
    size_t depth = like->frame_count < STACKS_MAX_DEPTH ? like->frame_count : STACKS_MAX_DEPTH;
    size_t length = offsetof(struct site_key, frames) + depth * sizeof(struct frame_index);
    struct site_key key;

    key.label = copy_text(merge, &merge->arena, like->label);
    key.kind_and_owner = 2 * (int32_t)like->kind + like->of_mpi;
    for (size_t i = 0; i < depth; i++)
        key.frames[i].index = numbers ? numbers[like->frames[i].index] : like->frames[i].index;
    struct merged_site *sum = table_get(&merge->site_index, &key, length);
    if (sum || merge->failed)
        return sum;
    sum = checked(merge, arena_alloc(&merge->arena, 1, sizeof *sum + length));
    if (!sum || !checked(merge, APPEND(merge->sites, merge->site_count)))
        return NULL;
    char *own_key = memcpy(sum + 1, &key, length);
    sum->site = (struct site){.kind = like->kind,
                              .of_mpi = like->of_mpi,
                              .frames = (void *)(own_key + offsetof(struct site_key, frames)),
                              .frame_count = depth,
                              .requested = UNKNOWN,
                              .error = UNKNOWN,
                              .largest_rank = UNKNOWN,
                              .largest_resident = UNKNOWN,
                              .label = key.label};
    sum->number = (int64_t)merge->site_count - 1;
    merge->failed |= table_put(&merge->site_index, own_key, length, sum) < 0;
    return merge->sites[sum->number] = sum;
}

static void offer_largest(struct site *site, const char *step, int32_t rank, int64_t resident)
{
    if (resident > site->largest_resident ||
        (resident == site->largest_resident && step == site->largest_step &&
         rank < site->largest_rank)) {
        site->largest_step = step;
        site->largest_rank = rank;
        site->largest_resident = resident;
    }
}

static void add_figures(struct stacks_merge *merge, struct merged_site *sum,
                        const struct site *site)
{
    const char *step = copy_text(merge, &merge->arena, site->largest_step);
    bool same_rank = step == sum->site.largest_step && site->largest_rank == sum->site.largest_rank;
    double error = (double)max64(site->error, 0);

    sum->site.resident = add_sizes(sum->site.resident, site->resident);
    sum->site.requested = add_sizes(sum->site.requested, site->requested);
    sum->site.copied = add_sizes(sum->site.copied, site->copied);
    sum->site.error = max64(sum->site.error, min64(site->error, 0));
    sum->variance += error * error;
    offer_largest(
        &sum->site, step, site->largest_rank,
        add_sizes(site->largest_resident, same_rank ? sum->site.largest_resident : UNKNOWN));
}

static struct merged_site *add_site(struct stacks_merge *merge, const struct site *site,
                                    const int32_t *frame_numbers)
{
    struct merged_site *sum = intern_site(merge, site, frame_numbers);

    if (!sum)
        return NULL;
    add_figures(merge, sum, site);
    for (size_t i = 0; i < site->holder_count; i++)
        merge->failed |=
            rank_ranges_add(&sum->holders, copy_text(merge, &merge->arena, site->holders[i].step),
                            site->holders[i].ranks) < 0;
    return sum;
}

void stacks_merge_site(struct stacks_merge *merge, const struct site *site)
{
    add_site(merge, site, NULL);
}

/* NULL if enough larger ranks are singled out already. */
static struct merged_rank *place_rank(struct stacks_merge *merge, const char *step, int32_t number,
                                      int64_t resident)
{
    struct merged_rank *place = NULL;

    for (size_t i = 0; i < merge->singled_count; i++) {
        struct merged_rank *rank = &merge->ranks[i];

        if (rank->step == step && rank->number == number)
            return rank;
        if (rank->resident < (place ? place->resident : resident))
            place = rank;
    }
    if (merge->singled_count < STACKS_MAX_SINGLED)
        place = checked(merge, APPEND(merge->ranks, merge->singled_count));
    if (place) {
        free(place->shares);
        *place = (struct merged_rank){.step = step, .number = number};
    }
    return place;
}

static void add_rank(struct stacks_merge *merge, const struct rank_sites *sites,
                     struct merged_site *const *sums)
{
    int64_t resident = rank_sites_resident(sites);
    struct merged_rank *rank =
        place_rank(merge, copy_text(merge, &merge->arena, sites->step), sites->rank, resident);

    if (!rank)
        return;
    rank->resident = add_sizes(rank->resident, resident);
    for (size_t i = 0; i < sites->share_count; i++) {
        const struct site_share *share = &sites->shares[i];
        struct merged_share *copy = checked(merge, APPEND(rank->shares, rank->share_count));

        if (!copy)
            return;
        *copy = (struct merged_share){sums[share->site], share->resident, share->requested};
        copy->site->sharers++;
    }
}

static int add(struct stacks_merge *merge, const struct stacks *stacks)
{
    int32_t *numbers = checked(merge, calloc(stacks->frame_count + 1, sizeof *numbers));
    struct merged_site **sums =
        checked(merge, calloc(stacks->site_count + 1, sizeof(struct merged_site *)));

    for (size_t i = 0; i < stacks->frame_count && !merge->failed; i++)
        numbers[i] = stacks_merge_frame(merge, &stacks->frames[i]);
    for (size_t i = 0; i < stacks->site_count && !merge->failed; i++)
        sums[i] = add_site(merge, &stacks->sites[i], numbers);
    for (size_t i = 0; i < stacks->singled_count && !merge->failed; i++)
        add_rank(merge, &stacks->singled[i], sums);
    free(numbers);
    free(sums);
    merge->rank_count += max64(stacks->rank_count, 0);
    merge->unsampled_count += max64(stacks->unsampled_count, 0);
    if (!merge->problem)
        merge->problem = copy_text(merge, &merge->arena, stacks->problem);
    return merge->failed ? -1 : 0;
}

/* A crowded sum starts again from its largest sites, so that a late large one still finds room. */
static void make_room(struct stacks_merge *merge)
{
    struct stacks_bounds bounds = {STACKS_MAX_SITES, STACKS_MAX_SINGLED, SIZE_MAX};
    SCOPED(arena) arena = {0};
    struct stacks largest;

    if (merge->site_count <= 2 * STACKS_MAX_SITES)
        return;
    merge->failed =
        stacks_merge_finish(merge, bounds, &arena, &largest) < 0 || add(merge, &largest) < 0;
}

static void settle_error(struct merged_site *sum)
{
    if (sum->variance > 0)
        sum->site.error = add_sizes(sum->site.error, stacks_error(sum->variance));
    sum->variance = 0;
}

void stacks_merge_end_process(struct stacks_merge *merge)
{
    make_room(merge);
    for (size_t i = 0; i < merge->site_count; i++)
        settle_error(merge->sites[i]);
}

bool stacks_are_sound(const struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->site_count; i++)
        for (size_t j = 0; j < stacks->sites[i].frame_count; j++)
            if ((size_t)stacks->sites[i].frames[j].index >= stacks->frame_count)
                return false;
    for (size_t i = 0; i < stacks->singled_count; i++)
        for (size_t j = 0; j < stacks->singled[i].share_count; j++)
            if ((size_t)stacks->singled[i].shares[j].site >= stacks->site_count)
                return false;
    return true;
}

int stacks_merge_add(struct stacks_merge *merge, const struct stacks *stacks)
{
    if (!stacks_are_sound(stacks))
        return -1;
    make_room(merge);
    return add(merge, stacks);
}

void stacks_merge_add_message(struct stacks_merge *merge, const void *message, size_t length)
{
    SCOPED(arena) arena = {0};
    struct entry entry;

    if (length > 0 && wire_decode(message, length, &arena, &entry, NULL) == 0)
        stacks_merge_add(merge, &entry.stacks);
}

static int64_t size_of(const struct site *site)
{
    return site->kind == SITE_DEVICE ? site->requested : site->resident;
}

static int compare_sites(const void *left, const void *right)
{
    const struct merged_site *a = *(struct merged_site *const *)left;
    const struct merged_site *b = *(struct merged_site *const *)right;
    int order = compare64(size_of(&b->site), size_of(&a->site));

    if (order == 0)
        order = compare64(b->site.requested, a->site.requested);
    return order ? order : compare64(a->number, b->number);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct merged_rank *a = left;
    const struct merged_rank *b = right;
    int order = compare64(b->resident, a->resident);

    return order ? order : compare64(a->number, b->number);
}

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

static size_t cost_of(struct stacks_merge *merge, struct merged_site *sum, size_t singled)
{
    const struct site *site = &sum->site;
    size_t cost = SITE_COST + INDEX_COST * site->frame_count +
                  SHARE_COST * (size_t)min64(sum->sharers, (int64_t)singled) +
                  RANGE_COST * rank_ranges_join(&sum->holders) + 2 * length_of(site->largest_step) +
                  length_of(site->label);

    for (size_t i = 0; i < site->frame_count; i++) {
        struct merged_frame *used = merge->frames[site->frames[i].index];

        if (!used->is_paid_for)
            cost += FRAME_COST + length_of(used->frame.function) + length_of(used->frame.file) +
                    length_of(used->frame.module) + length_of(used->frame.build_id);
        used->is_paid_for = true;
    }
    return cost;
}

/* A site without frames is no smaller as a remainder. */
static void fold(struct stacks_merge *merge, struct merged_site *sum)
{
    static const struct frame remainder = {STACKS_REMAINDER, .line = UNKNOWN, .offset = UNKNOWN};

    if (sum->site.frame_count == 0 && !sum->site.label)
        return;
    struct frame_index frame = {stacks_merge_frame(merge, &remainder)};
    const struct site like = {sum->site.kind, sum->site.of_mpi, &frame, .frame_count = 1};
    struct merged_site *rest = intern_site(merge, &like, NULL);
    if (!rest || rest == sum)
        return;
    add_figures(merge, rest, &sum->site);
    rest->variance += sum->variance;
    merge->failed |= rank_ranges_add_all(&rest->holders, &sum->holders) < 0;
    sum->folded_into = rest;
}

static void write_site(struct stacks_merge *merge, struct merged_site *sum, struct arena *arena,
                       struct stacks *out)
{
    struct site *site = &out->sites[out->site_count];

    settle_error(sum);
    sum->position = (int32_t)out->site_count++;
    *site = sum->site;
    site->largest_step = copy_text(merge, arena, site->largest_step);
    site->label = copy_text(merge, arena, site->label);
    merge->failed |= rank_ranges_write(&sum->holders, arena, site) < 0;
    site->frames = checked(merge, arena_alloc(arena, site->frame_count, sizeof *site->frames));
    for (size_t i = 0; site->frames && i < site->frame_count; i++) {
        struct merged_frame *used = merge->frames[sum->site.frames[i].index];

        if (used->position == UNKNOWN) {
            used->position = (int32_t)out->frame_count++;
            copy_frame(merge, arena, &used->frame, &out->frames[used->position]);
        }
        site->frames[i].index = used->position;
    }
}

/* It gets one share for each site that was written. These also correct the largest rank of a site
 * that was put together from several. */
static void write_rank(struct stacks_merge *merge, const struct merged_rank *rank,
                       struct arena *arena, struct stacks *out)
{
    struct rank_sites *sites = &out->singled[out->singled_count++];

    sites->step = copy_text(merge, arena, rank->step);
    sites->rank = rank->number;
    sites->shares = checked(merge, arena_alloc(arena, rank->share_count, sizeof *sites->shares));
    for (size_t i = 0; sites->shares && i < rank->share_count; i++) {
        const struct merged_share *part = &rank->shares[i];
        struct merged_site *sum = part->site->folded_into ? part->site->folded_into : part->site;

        if (sum->share_of != rank) {
            sum->share_of = rank;
            sum->share = &sites->shares[sites->share_count++];
            *sum->share = (struct site_share){sum->position, UNKNOWN, UNKNOWN};
        }
        sum->share->resident = add_sizes(sum->share->resident, part->resident);
        sum->share->requested = add_sizes(sum->share->requested, part->requested);
        offer_largest(&out->sites[sum->position], sites->step, sites->rank, sum->share->resident);
    }
}

int stacks_merge_finish(struct stacks_merge *merge, struct stacks_bounds bounds,
                        struct arena *arena, struct stacks *out)
{
    size_t singled = merge->singled_count < bounds.singled ? merge->singled_count : bounds.singled;

    array_sort(merge->sites, merge->site_count, sizeof(struct merged_site *), compare_sites);
    for (size_t i = 0, count = merge->site_count, cost = 0; i < count && !merge->failed; i++)
        if (i >= bounds.sites || cost > bounds.bytes ||
            (cost += cost_of(merge, merge->sites[i], singled)) > bounds.bytes)
            fold(merge, merge->sites[i]);
    array_sort(merge->sites, merge->site_count, sizeof(struct merged_site *), compare_sites);
    SORT(merge->ranks, merge->singled_count, compare_ranks);

    out->frame_count = out->site_count = out->singled_count = 0;
    out->rank_count = (int32_t)min64(merge->rank_count, INT32_MAX);
    out->unsampled_count = (int32_t)min64(merge->unsampled_count, INT32_MAX);
    out->problem = copy_text(merge, arena, merge->problem);
    out->frames = checked(merge, arena_alloc(arena, merge->frame_count, sizeof *out->frames));
    out->sites = checked(merge, arena_alloc(arena, merge->site_count, sizeof *out->sites));
    out->singled = checked(merge, arena_alloc(arena, merge->singled_count, sizeof *out->singled));
    for (size_t i = 0; i < merge->site_count && !merge->failed; i++)
        if (!merge->sites[i]->folded_into)
            write_site(merge, merge->sites[i], arena, out);
    for (size_t i = 0; i < merge->singled_count && !merge->failed; i++)
        write_rank(merge, &merge->ranks[i], arena, out);
    out->singled_count = singled;

    bool failed = merge->failed;
    if (failed)
        out->frame_count = out->site_count = out->singled_count = 0;
    stacks_merge_release(merge);
    return failed ? -1 : 0;
}

void stacks_merge_release(struct stacks_merge *merge)
{
    for (size_t i = 0; i < merge->site_count; i++)
        rank_ranges_release(&merge->sites[i]->holders);
    for (size_t i = 0; i < merge->singled_count; i++)
        free(merge->ranks[i].shares);
    free(merge->frames);
    free(merge->sites);
    free(merge->ranks);
    table_release(&merge->frame_index);
    table_release(&merge->site_index);
    arena_release(&merge->arena);
    *merge = (struct stacks_merge){0};
}

int stacks_reduce(const struct stacks *stacks, struct stacks_bounds bounds, struct arena *arena,
                  struct stacks *out)
{
    struct stacks_merge merge = {0};

    merge.failed = stacks_merge_add(&merge, stacks) < 0;
    *out = *stacks;
    return stacks_merge_finish(&merge, bounds, arena, out);
}

int stacks_give_to_rank(struct stacks *stacks, const char *step, int32_t rank, struct arena *arena)
{
    struct site_share *shares = arena_alloc(arena, stacks->site_count, sizeof *shares);
    struct rank_set *holder = arena_alloc(arena, 1, sizeof *holder);
    char number[16];

    snprintf(number, sizeof number, "%d", rank);
    stacks->singled = arena_alloc(arena, 1, sizeof *stacks->singled);
    if (!shares || !holder || !stacks->singled || !(holder->ranks = arena_text(arena, number)))
        return -1;
    holder->step = step;
    *stacks->singled = (struct rank_sites){step, rank, shares, stacks->site_count};
    stacks->singled_count = 1;
    stacks->rank_count = 1;
    for (size_t i = 0; i < stacks->site_count; i++) {
        struct site *site = &stacks->sites[i];

        shares[i] = (struct site_share){(int32_t)i, site->resident, site->requested};
        site->holders = holder;
        site->holder_count = 1;
        site->largest_step = step;
        site->largest_rank = rank;
        site->largest_resident = site->resident;
    }
    return 0;
}

int64_t rank_sites_resident(const struct rank_sites *rank)
{
    int64_t total = 0;

    for (size_t i = 0; i < rank->share_count; i++)
        total = add_sizes(total, rank->shares[i].resident);
    return total;
}

int64_t stacks_resident(const struct stacks *stacks)
{
    int64_t total = 0;

    for (size_t i = 0; i < stacks->site_count; i++)
        total = add_sizes(total, stacks->sites[i].resident);
    return total;
}
