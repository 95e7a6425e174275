/* Adding stacks together. */
#include "unit.h"

#include "base/alloc.h"
#include "record/schema.h"
#include "record/stacks_merge.h"
#include "record/wire.h"

static struct arena arena;

static void *items(size_t count, size_t size)
{
    return must(arena_alloc(&arena, count, size));
}

/* One rank with a site of one frame for each size. The frames' offsets count up from `first`. */
static struct stacks rank_with(const char *step, int32_t rank, int64_t first, const int64_t *sizes,
                               size_t count)
{
    struct stacks stacks = {.rank_count = 1,
                            .frames = items(count, sizeof(struct frame)),
                            .frame_count = count,
                            .sites = items(count, sizeof(struct site)),
                            .site_count = count,
                            .singled = items(1, sizeof(struct rank_sites)),
                            .singled_count = 1};
    struct rank_set *holder = items(1, sizeof *holder);
    struct frame_index *indexes = items(count, sizeof *indexes);
    char text[16];

    snprintf(text, sizeof text, "%d", rank);
    *holder = (struct rank_set){step, arena_text(&arena, text)};
    *stacks.singled =
        (struct rank_sites){step, rank, items(count, sizeof(struct site_share)), count};
    for (size_t i = 0; i < count; i++) {
        indexes[i].index = (int32_t)i;
        stacks.frames[i] = (struct frame){.module = "/bin/app", .offset = first + (int64_t)i};
        stacks.sites[i] = (struct site){.kind = SITE_HEAP,
                                        .frames = &indexes[i],
                                        .frame_count = 1,
                                        .resident = sizes[i],
                                        .requested = 2 * sizes[i],
                                        .error = 30,
                                        .holders = holder,
                                        .holder_count = 1,
                                        .largest_step = step,
                                        .largest_rank = rank,
                                        .largest_resident = sizes[i]};
        stacks.singled->shares[i] = (struct site_share){(int32_t)i, sizes[i], 2 * sizes[i]};
    }
    return stacks;
}

#define RANK(step, rank, first, ...)                                                               \
    rank_with(step, rank, first, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static void add(struct stacks_merge *merge, struct stacks stacks)
{
    assert_int_equal(stacks_merge_add(merge, &stacks), 0);
}

static struct stacks finish(struct stacks_merge *merge, struct stacks_bounds bounds)
{
    struct stacks sum = {0};

    assert_int_equal(stacks_merge_finish(merge, bounds, &arena, &sum), 0);
    assert_true(stacks_are_sound(&sum));
    return sum;
}

static const struct frame *frame_of(const struct stacks *stacks, size_t site)
{
    return &stacks->frames[stacks->sites[site].frames[0].index];
}

static void equal_sites_add_up_across_ranks_and_steps(void **state UNUSED)
{
    struct stacks_merge merge = {0};

    add(&merge, RANK("a", 5, 0, 100, 7));
    add(&merge, RANK("b", 0, 0, 100));
    add(&merge, RANK("a", 1, 0, 400));
    add(&merge, RANK("a", 4, 0, 100));
    struct stacks sum = finish(&merge, STACKS_BOUNDS_WIDEST);
    assert_int_equal(sum.rank_count, 4);
    assert_int_equal(sum.site_count, 2);
    assert_int_equal(sum.frame_count, 2);
    assert_int_equal(sum.sites[0].resident, 700);
    assert_int_equal(sum.sites[0].requested, 1400);
    assert_int_equal(sum.sites[0].error, 60);
    assert_int_equal(sum.sites[0].largest_rank, 1);
    assert_int_equal(sum.sites[0].largest_resident, 400);
    assert_int_equal(sum.sites[0].holder_count, 2);
    assert_string_equal(sum.sites[0].holders[0].ranks, "1,4-5");
    assert_string_equal(sum.sites[0].holders[1].step, "b");
    assert_string_equal(sum.sites[1].holders[0].ranks, "5");
    assert_int_equal(sum.singled_count, 4);
    assert_int_equal(sum.singled[1].rank, 5);
    assert_int_equal(sum.singled[1].shares[1].resident, 7);
}

static void
errors_add_as_independent_in_a_process_and_in_full_between_processes(void **state UNUSED)
{
    struct stacks_merge merge = {0};

    for (int process = 0; process < 2; process++) {
        struct frame_index frame = {stacks_merge_frame(&merge, &(struct frame){.function = "f"})};

        for (int64_t error = 3; error <= 4; error++)
            stacks_merge_site(&merge, &(struct site){SITE_HEAP, .frames = &frame, .frame_count = 1,
                                                     .resident = 100, .error = error});
        stacks_merge_end_process(&merge);
    }
    struct stacks sum = finish(&merge, STACKS_BOUNDS_WIDEST);
    assert_int_equal(stacks_give_to_rank(&sum, "a", 7, &arena), 0);
    assert_int_equal(sum.site_count, 1);
    assert_int_equal(sum.sites[0].error, 10);
    assert_string_equal(sum.sites[0].holders[0].ranks, "7");
    assert_int_equal(rank_sites_resident(sum.singled), 400);
}

static void kinds_and_owners_stay_apart(void **state UNUSED)
{
    struct stacks stacks = RANK("a", 0, 0, 1, 2, 3);

    stacks.frames[1] = stacks.frames[2] = stacks.frames[0];
    stacks.sites[1].of_mpi = true;
    stacks.sites[2].kind = SITE_MMAP;
    assert_int_equal(stacks_reduce(&stacks, STACKS_BOUNDS_WIDEST, &arena, &stacks), 0);
    assert_int_equal(stacks.site_count, 3);
    assert_int_equal(stacks.frame_count, 1);
}

static void sites_that_become_equal_find_their_largest_rank_again(void **state UNUSED)
{
    struct stacks_merge merge = {0};

    add(&merge, RANK("a", 0, 0, 50, 1));
    add(&merge, RANK("a", 1, 0, 1, 50));
    add(&merge, RANK("a", 2, 0, 40, 40));
    struct stacks sum = finish(&merge, STACKS_BOUNDS_WIDEST);
    sum.frames[1] = sum.frames[0];
    assert_int_equal(stacks_reduce(&sum, STACKS_BOUNDS_WIDEST, &arena, &sum), 0);
    assert_int_equal(sum.site_count, 1);
    assert_int_equal(sum.sites[0].largest_rank, 2);
    assert_int_equal(sum.sites[0].largest_resident, 80);
    assert_string_equal(sum.sites[0].holders[0].ranks, "0-2");
}

static void what_does_not_fit_folds_and_sums_stay_exact(void **state UNUSED)
{
    struct stacks_merge merge = {0};

    add(&merge, RANK("a", 0, 0, 1, 2, 500, 3));
    add(&merge, RANK("a", 1, 0, 4, 5, 600));
    struct stacks sum = finish(&merge, (struct stacks_bounds){1, 1, SIZE_MAX});
    assert_int_equal(sum.site_count, 2);
    assert_int_equal(sum.frame_count, 2);
    assert_string_equal(frame_of(&sum, 1)->function, STACKS_REMAINDER);
    assert_int_equal(sum.sites[1].resident, 15);
    assert_int_equal(sum.sites[1].largest_resident, 9);
    assert_int_equal(sum.singled_count, 1);
    assert_int_equal(sum.singled[0].rank, 1);
    assert_int_equal(sum.singled[0].share_count, 2);
    assert_int_equal(sum.singled[0].shares[0].site, 1);
    assert_int_equal(sum.singled[0].shares[0].resident, 9);
}

static void a_flood_of_sites_fits_a_message_and_keeps_the_largest(void **state UNUSED)
{
    static int64_t sizes[1000];
    struct stacks_merge merge = {0};
    struct buffer message = {0};

    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = 1;
    for (int32_t rank = 0; rank < 80; rank++)
        add(&merge, rank_with("a", rank, 1000 * (int64_t)rank, sizes, COUNT_OF(sizes)));
    add(&merge, RANK("a", 80, 999999, GIB));
    assert_true(merge.site_count < 3 * (size_t)STACKS_MAX_SITES);
    struct entry entry = {ENTRY_STACKS, .stacks = finish(&merge, STACKS_BOUNDS_WIDEST)};
    assert_int_equal(stacks_resident(&entry.stacks), GIB + 80000);
    assert_int_equal(frame_of(&entry.stacks, 0)->offset, 999999);
    assert_int_equal(entry.stacks.rank_count, 81);
    assert_int_equal(entry.stacks.singled_count, STACKS_MAX_SINGLED);
    assert_int_equal(entry.stacks.singled[0].rank, 80);
    wire_encode(&entry, &message);
    assert_true(message.length < WIRE_MAX_MESSAGE);
    buffer_release(&message);
}

static void hostile_stacks_are_refused_or_made_harmless(void **state UNUSED)
{
    static const char *const lists[][2] = {
        {"3,9-2,5", "3"},
        {"1-999999999", "1-999999999"},
        {"7,99999999999999999999", "7"},
        {"4-6,0-5,,8", "0-6"},
        {"2,-1", "2"},
    };
    struct stacks_merge merge = {0};
    struct stacks stacks = RANK("a", 0, 0, 5);

    stacks.sites[0].frames[0].index = UNKNOWN;
    assert_int_equal(stacks_merge_add(&merge, &stacks), -1);
    stacks = RANK("a", 0, 0, 5);
    stacks.singled[0].shares[0].site = 1;
    assert_int_equal(stacks_merge_add(&merge, &stacks), -1);
    stacks = RANK(NULL, UNKNOWN, 0, MAX_FIGURE, UNKNOWN);
    stacks.rank_count = INT32_MAX;
    stacks.sites[0].error = MAX_FIGURE;
    for (int i = 0; i < 200; i++)
        add(&merge, stacks);
    struct stacks sum = finish(&merge, STACKS_BOUNDS_WIDEST);
    assert_int_equal(sum.rank_count, INT32_MAX);
    assert_int_equal(sum.sites[0].resident, MAX_FIGURE);
    assert_int_equal(sum.sites[0].error, MAX_FIGURE);
    assert_int_equal(sum.sites[0].holder_count, 0);
    assert_int_equal(sum.sites[1].resident, 0);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        stacks = RANK("a", 0, 0, 5);
        stacks.sites[0].holders[0].ranks = lists[i][0];
        assert_int_equal(stacks_reduce(&stacks, STACKS_BOUNDS_WIDEST, &arena, &stacks), 0);
        assert_string_equal(stacks.sites[0].holders[0].ranks, lists[i][1]);
    }
}

static void labels_stay_apart_and_device_memory_keeps_its_place(void **state UNUSED)
{
    struct stacks_bounds bounds = STACKS_BOUNDS_WIDEST;
    struct stacks stacks = RANK("a", 0, 0, 50, 40, 30, 2, 0);
    const char *labels[] = {"u", "v", "u", "small", "matrix"};

    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        stacks.sites[i].frames[0].index = 0;
        stacks.sites[i].label = labels[i];
    }
    stacks.sites[4].kind = SITE_DEVICE;
    stacks.sites[4].requested = 1000;
    bounds.sites = 3;
    assert_int_equal(stacks_reduce(&stacks, bounds, &arena, &stacks), 0);
    assert_int_equal(stacks.site_count, 4);
    assert_string_equal(stacks.sites[0].label, "matrix");
    assert_string_equal(stacks.sites[1].label, "u");
    assert_int_equal(stacks.sites[1].resident, 80);
    assert_string_equal(stacks.sites[2].label, "v");
    assert_null(stacks.sites[3].label);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_sites_add_up_across_ranks_and_steps),
        cmocka_unit_test(errors_add_as_independent_in_a_process_and_in_full_between_processes),
        cmocka_unit_test(kinds_and_owners_stay_apart),
        cmocka_unit_test(sites_that_become_equal_find_their_largest_rank_again),
        cmocka_unit_test(what_does_not_fit_folds_and_sums_stay_exact),
        cmocka_unit_test(a_flood_of_sites_fits_a_message_and_keeps_the_largest),
        cmocka_unit_test(labels_stay_apart_and_device_memory_keeps_its_place),
        cmocka_unit_test(hostile_stacks_are_refused_or_made_harmless),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    arena_release(&arena);
    return failed;
}
