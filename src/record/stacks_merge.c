#include "record/stacks_merge.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "record/rank_ranges.h"
#include "record/schema.h"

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
    int32_t position;   /* in what is written; UNKNOWN until then */
    bool is_paid_for;
};

struct merged_site {
    struct site site; /* without frames or holders */
    int32_t *key;     /* kind and owner, the frames' numbers, and the label's */
    size_t depth;
    double variance;
    struct rank_ranges holders;
    int32_t number;
    size_t sharers;
    struct merged_site *folded_into;
    int32_t position;
};

struct merged_rank {
    struct rank_sites sites; /* its shares are malloc'd, and may name a site more than once */
    int64_t resident;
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

/* Its number. While frames are added, a frame's `position` holds that. `twin` may be NULL, or a
 * frame of the sum that is known to have the same module and build ID. */
static int32_t intern_frame(struct stacks_merge *merge, const struct frame *frame,
                            const struct merged_frame *twin)
{
    struct frame rest = *frame;
    struct frame key;

    if (twin)
        rest.module = rest.build_id = NULL;
    copy_frame(merge, &merge->arena, &rest, &key);
    if (twin) {
        key.module = twin->frame.module;
        key.build_id = twin->frame.build_id;
    }
    struct merged_frame *known = table_get(&merge->frame_index, &key, sizeof key);
    if (known)
        return known->position;
    known = checked(merge, arena_alloc(&merge->arena, 1, sizeof *known));
    struct merged_frame **slot =
        known ? checked(merge, APPEND(merge->frames, merge->frame_count)) : NULL;
    if (!slot)
        return 0;
    *slot = known;
    memcpy(&known->frame, &key, sizeof key);
    known->position = (int32_t)merge->frame_count - 1;
    merge->failed |= table_put(&merge->frame_index, &known->frame, sizeof key, known) < 0;
    return known->position;
}

/* key[0] and key[depth + 1] are filled in here; a label is numbered as if it were a frame.
 * NULL if memory ran out. */
static struct merged_site *intern_site(struct stacks_merge *merge, const struct site *like,
                                       int32_t *key, size_t depth)
{
    size_t length = (depth + 2) * sizeof *key;

    key[0] = 2 * (int32_t)like->kind + like->of_mpi;
    key[depth + 1] = like->label
                         ? intern_frame(merge, &(struct frame){.function = like->label}, NULL)
                         : (int32_t)UNKNOWN;
    struct merged_site *site = table_get(&merge->site_index, key, length);
    if (site || merge->failed)
        return site;
    site = checked(merge, arena_alloc(&merge->arena, 1, sizeof *site + length));
    struct merged_site **slot =
        site ? checked(merge, APPEND(merge->sites, merge->site_count)) : NULL;
    if (!slot)
        return NULL;
    *site = (struct merged_site){.site = {.kind = like->kind,
                                          .of_mpi = like->of_mpi,
                                          .requested = UNKNOWN,
                                          .error = UNKNOWN,
                                          .largest_rank = UNKNOWN,
                                          .largest_resident = UNKNOWN,
                                          .label = copy_text(merge, &merge->arena, like->label)},
                                 .key = memcpy(site + 1, key, length),
                                 .depth = depth,
                                 .number = (int32_t)merge->site_count - 1};
    merge->failed |= table_put(&merge->site_index, site->key, length, site) < 0;
    return *slot = site;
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
                        const struct site *site, double variance)
{
    const char *step = copy_text(merge, &merge->arena, site->largest_step);
    bool same_rank = step == sum->site.largest_step && site->largest_rank == sum->site.largest_rank;

    sum->site.resident = add_sizes(sum->site.resident, site->resident);
    sum->site.requested = add_sizes(sum->site.requested, site->requested);
    sum->site.copied = add_sizes(sum->site.copied, site->copied);
    sum->site.error = max64(sum->site.error, site->error);
    sum->variance += variance;
    offer_largest(
        &sum->site, step, site->largest_rank,
        add_sizes(site->largest_resident, same_rank ? sum->site.largest_resident : UNKNOWN));
}

/* Returns its number. */
static int32_t add_site(struct stacks_merge *merge, const struct site *site,
                        const int32_t *frame_numbers)
{
    int32_t key[STACKS_MAX_DEPTH + 2];
    size_t depth = site->frame_count < STACKS_MAX_DEPTH ? site->frame_count : STACKS_MAX_DEPTH;
    double error = (double)max64(site->error, 0);

    for (size_t i = 0; i < depth; i++)
        key[i + 1] = frame_numbers[site->frames[i].index];
    struct merged_site *sum = intern_site(merge, site, key, depth);
    if (!sum)
        return 0;
    add_figures(merge, sum, site, error * error);
    for (size_t i = 0; i < site->holder_count; i++)
        merge->failed |=
            rank_ranges_add(&sum->holders, copy_text(merge, &merge->arena, site->holders[i].step),
                            site->holders[i].ranks) < 0;
    return sum->number;
}

/* NULL if enough larger ranks are singled out already. */
static struct merged_rank *place_rank(struct stacks_merge *merge, const char *step, int32_t number,
                                      int64_t resident)
{
    struct merged_rank *place = NULL;

    for (size_t i = 0; i < merge->singled_count; i++) {
        struct merged_rank *rank = &merge->ranks[i];

        if (rank->sites.step == step && rank->sites.rank == number)
            return rank;
        if (rank->resident < (place ? place->resident : resident))
            place = rank;
    }
    if (merge->singled_count < STACKS_MAX_SINGLED)
        place = checked(merge, APPEND(merge->ranks, merge->singled_count));
    if (place) {
        free(place->sites.shares);
        *place = (struct merged_rank){.sites = {.step = step, .rank = number}};
    }
    return place;
}

static void add_rank(struct stacks_merge *merge, const struct rank_sites *sites,
                     const int32_t *site_numbers)
{
    int64_t resident = 0;

    for (size_t i = 0; i < sites->share_count; i++)
        resident = add_sizes(resident, sites->shares[i].resident);
    struct merged_rank *rank =
        place_rank(merge, copy_text(merge, &merge->arena, sites->step), sites->rank, resident);
    if (!rank)
        return;
    rank->resident = add_sizes(rank->resident, resident);
    for (size_t i = 0; i < sites->share_count; i++) {
        struct site_share *share =
            checked(merge, APPEND(rank->sites.shares, rank->sites.share_count));

        if (!share)
            return;
        *share = sites->shares[i];
        share->site = site_numbers[share->site];
    }
}

static int add(struct stacks_merge *merge, const struct stacks *stacks)
{
    int32_t *frame_numbers =
        checked(merge, calloc(stacks->frame_count + stacks->site_count + 1, sizeof(int32_t)));

    if (!frame_numbers)
        return -1;
    int32_t *site_numbers = frame_numbers + stacks->frame_count;
    for (size_t i = 0; i < stacks->frame_count && !merge->failed; i++) {
        const struct frame *frame = &stacks->frames[i];
        bool follows = i > 0 && merge->frames && frame->module == frame[-1].module &&
                       frame->build_id == frame[-1].build_id;

        frame_numbers[i] =
            intern_frame(merge, frame, follows ? merge->frames[frame_numbers[i - 1]] : NULL);
    }
    for (size_t i = 0; i < stacks->site_count && !merge->failed; i++)
        site_numbers[i] = add_site(merge, &stacks->sites[i], frame_numbers);
    for (size_t i = 0; i < stacks->singled_count && !merge->failed; i++)
        add_rank(merge, &stacks->singled[i], site_numbers);
    free(frame_numbers);
    merge->rank_count += max64(stacks->rank_count, 0);
    merge->unsampled_count += max64(stacks->unsampled_count, 0);
    if (!merge->problem)
        merge->problem = copy_text(merge, &merge->arena, stacks->problem);
    return merge->failed ? -1 : 0;
}

/* Start again from the largest sites, so that a late large one still finds room. */
static void compact(struct stacks_merge *merge)
{
    struct stacks_bounds bounds = {STACKS_MAX_SITES, STACKS_MAX_SINGLED, SIZE_MAX};
    struct arena arena = {0};
    struct stacks largest;
    bool good = stacks_merge_finish(merge, bounds, &arena, &largest) == 0;

    stacks_merge_release(merge);
    merge->failed = !good || add(merge, &largest) < 0;
    arena_release(&arena);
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
    if (merge->site_count > 2 * STACKS_MAX_SITES)
        compact(merge);
    return add(merge, stacks);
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

    return order ? order : compare64(a->sites.rank, b->sites.rank);
}

static int compare_shares(const void *left, const void *right)
{
    return compare64(((const struct site_share *)left)->site,
                     ((const struct site_share *)right)->site);
}

/* The sites, largest first, in a malloc'd array. */
static struct merged_site **sort_sites(struct stacks_merge *merge)
{
    struct merged_site **sorted =
        checked(merge, calloc(merge->site_count + 1, sizeof(struct merged_site *)));

    for (size_t i = 0; sorted && i < merge->site_count; i++)
        sorted[i] = merge->sites[i];
    if (sorted)
        array_sort(sorted, merge->site_count, sizeof(struct merged_site *), compare_sites);
    return sorted;
}

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

static size_t cost_of(struct stacks_merge *merge, struct merged_site *site)
{
    size_t cost = SITE_COST + INDEX_COST * site->depth + SHARE_COST * site->sharers +
                  RANGE_COST * rank_ranges_join(&site->holders) +
                  2 * length_of(site->site.largest_step) + length_of(site->site.label);

    for (size_t i = 1; i <= site->depth; i++) {
        struct merged_frame *used = merge->frames[site->key[i]];

        if (!used->is_paid_for)
            cost += FRAME_COST + length_of(used->frame.function) + length_of(used->frame.file) +
                    length_of(used->frame.module) + length_of(used->frame.build_id);
        used->is_paid_for = true;
    }
    return cost;
}

/* A site without frames is no smaller as a remainder. */
static void fold(struct stacks_merge *merge, struct merged_site *site)
{
    static const struct frame remainder = {STACKS_REMAINDER, .line = UNKNOWN, .offset = UNKNOWN};

    if (site->depth == 0 && !site->site.label)
        return;
    int32_t key[] = {0, intern_frame(merge, &remainder, NULL), 0};
    const struct site like = {.kind = site->site.kind, .of_mpi = site->site.of_mpi};
    struct merged_site *rest = intern_site(merge, &like, key, 1);
    if (!rest || rest == site)
        return;
    add_figures(merge, rest, &site->site, site->variance);
    merge->failed |= rank_ranges_add_all(&rest->holders, &site->holders) < 0;
    site->folded_into = rest;
}

static void fold_smallest(struct stacks_merge *merge, struct stacks_bounds bounds, size_t singled)
{
    struct merged_site **sorted = sort_sites(merge);
    size_t count = sorted ? merge->site_count : 0;
    size_t cost = 0;

    for (size_t i = 0; i < singled; i++)
        for (size_t j = 0; j < merge->ranks[i].sites.share_count; j++) {
            struct merged_site *site = merge->sites[merge->ranks[i].sites.shares[j].site];

            site->sharers += site->sharers < singled;
        }
    for (size_t i = 0; i < count; i++)
        if (i >= bounds.sites || cost > bounds.bytes ||
            (cost += cost_of(merge, sorted[i])) > bounds.bytes)
            fold(merge, sorted[i]);
    free(sorted);
}

static void write_site(struct stacks_merge *merge, struct merged_site *sum, struct arena *arena,
                       struct stacks *out)
{
    struct site *site = &out->sites[out->site_count];

    sum->position = (int32_t)out->site_count++;
    *site = sum->site;
    site->error = site->error > 0 ? stacks_error(sum->variance) : site->error;
    site->largest_step = copy_text(merge, arena, site->largest_step);
    site->label = copy_text(merge, arena, site->label);
    merge->failed |= rank_ranges_write(&sum->holders, arena, site) < 0;
    site->frames = checked(merge, arena_alloc(arena, sum->depth, sizeof *site->frames));
    for (; site->frames && site->frame_count < sum->depth; site->frame_count++) {
        struct merged_frame *used = merge->frames[sum->key[site->frame_count + 1]];

        if (used->position == UNKNOWN)
            used->position = (int32_t)out->frame_count++;
        site->frames[site->frame_count].index = used->position;
    }
}

static void write_sites(struct stacks_merge *merge, struct arena *arena, struct stacks *out)
{
    struct merged_site **sorted = sort_sites(merge);
    size_t kept = 0;

    for (size_t i = 0; i < merge->frame_count; i++)
        merge->frames[i]->position = UNKNOWN;
    for (size_t i = 0; i < merge->site_count; i++)
        kept += !merge->sites[i]->folded_into;
    out->sites = checked(merge, arena_alloc(arena, kept, sizeof *out->sites));
    for (size_t i = 0; sorted && out->sites && i < merge->site_count; i++)
        if (!sorted[i]->folded_into)
            write_site(merge, sorted[i], arena, out);
    free(sorted);
    out->frames = checked(merge, arena_alloc(arena, out->frame_count, sizeof *out->frames));
    for (size_t i = 0; out->frames && i < merge->frame_count; i++)
        if (merge->frames[i]->position != UNKNOWN)
            copy_frame(merge, arena, &merge->frames[i]->frame,
                       &out->frames[merge->frames[i]->position]);
}

/* Turn a rank's shares into one for each site that was written. They also correct the largest rank
 * of a site that was put together from several. */
static void settle_shares(struct stacks_merge *merge, struct rank_sites *rank, struct arena *arena,
                          struct stacks *out)
{
    struct site_share *shares = rank->shares;
    size_t kept = 0;

    for (size_t i = 0; i < rank->share_count; i++) {
        const struct merged_site *site = merge->sites[shares[i].site];

        shares[i].site = site->folded_into ? site->folded_into->position : site->position;
    }
    SORT(shares, rank->share_count, compare_shares);
    for (size_t i = 0; i < rank->share_count; i++) {
        struct site_share *last = kept > 0 ? &shares[kept - 1] : NULL;

        if (last && last->site == shares[i].site) {
            last->resident = add_sizes(last->resident, shares[i].resident);
            last->requested = add_sizes(last->requested, shares[i].requested);
        } else {
            shares[kept++] = shares[i];
        }
    }
    rank->share_count = kept;
    rank->step = copy_text(merge, arena, rank->step);
    for (size_t i = 0; i < kept; i++)
        offer_largest(&out->sites[shares[i].site], rank->step, rank->rank, shares[i].resident);
}

static void write_rank(struct stacks_merge *merge, const struct rank_sites *rank,
                       struct arena *arena, struct rank_sites *out)
{
    *out = *rank;
    out->shares = checked(merge, arena_alloc(arena, rank->share_count, sizeof *out->shares));
    for (size_t i = 0; out->shares && i < rank->share_count; i++)
        out->shares[i] = rank->shares[i];
}

int stacks_merge_finish(struct stacks_merge *merge, struct stacks_bounds bounds,
                        struct arena *arena, struct stacks *out)
{
    size_t singled = merge->singled_count < bounds.singled ? merge->singled_count : bounds.singled;

    out->frame_count = out->site_count = out->singled_count = 0;
    out->rank_count = (int32_t)min64(merge->rank_count, INT32_MAX);
    out->unsampled_count = (int32_t)min64(merge->unsampled_count, INT32_MAX);
    out->problem = copy_text(merge, arena, merge->problem);
    out->singled = checked(merge, arena_alloc(arena, singled, sizeof *out->singled));
    SORT(merge->ranks, merge->singled_count, compare_ranks);
    if (!merge->failed)
        fold_smallest(merge, bounds, singled);
    if (!merge->failed)
        write_sites(merge, arena, out);
    for (size_t i = 0; i < merge->singled_count && !merge->failed; i++) {
        settle_shares(merge, &merge->ranks[i].sites, arena, out);
        if (i < singled)
            write_rank(merge, &merge->ranks[i].sites, arena, &out->singled[out->singled_count++]);
    }
    if (merge->failed)
        out->frame_count = out->site_count = out->singled_count = 0;
    return merge->failed ? -1 : 0;
}

void stacks_merge_release(struct stacks_merge *merge)
{
    for (size_t i = 0; i < merge->site_count; i++)
        rank_ranges_release(&merge->sites[i]->holders);
    for (size_t i = 0; i < merge->singled_count; i++)
        free(merge->ranks[i].sites.shares);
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
    int result = stacks_merge_add(&merge, stacks);

    *out = *stacks;
    if (result == 0)
        result = stacks_merge_finish(&merge, bounds, arena, out);
    stacks_merge_release(&merge);
    return result;
}

int64_t stacks_resident(const struct stacks *stacks)
{
    int64_t total = 0;

    for (size_t i = 0; i < stacks->site_count; i++)
        total = add_sizes(total, stacks->sites[i].resident);
    return total;
}
