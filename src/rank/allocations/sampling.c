#include "rank/allocations/sampling.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "rank/allocations/call_stack.h"
#include "rank/allocations/samples.h"

/* These have the library only with --daemon-stacks. A name may go on after a dot. */
#define DAEMONS "mpirun mpiexec orterun orted prterun prte prted hydra_pmi_proxy"

enum {
    FINE_SAMPLES = 4096, /* so many come first, for the small blocks that set a program up */
    FINE_PER_LIVE = 16,  /* but no more than so many for each sample that lives */
    SHORTEST_INTERVAL = 64 << 10, /* the mean number of bytes between samples */
    BLOCKS_PER_DOUBLING = 2048,   /* so the table stays small, however large the heap */
    MOST_DOUBLINGS = 15,
    LARGE = 1 << 20, /* such a block is sure to be seen, unless the interval has grown beyond it */
    MEDIUM = 128 << 10,    /* so is this, once in a CHURN_PERIOD_NS, */
    MEDIUM_SAVINGS = 1024, /* of which so many can be saved up */
    /* A thread that frees as fast as it allocates is sampled only so often. */
    CHURN_PERIOD_NS = 500000,
    LONGEST_CHURN_INTERVAL = 8 << 20,
    SLIGHT_GROWTH = 256, /* one part in so many */
};

PER_THREAD size_t sampling_countdown;
static uint32_t fine_count;

static PER_THREAD struct {
    uint64_t random;
    uint32_t interval;   /* with which the countdown was drawn; 0 before the first */
    size_t counted_from; /* at most MEDIUM, so that no such block is skipped */
    size_t beyond;       /* the rest of what was drawn */
    int64_t drawn_ns;
    uint64_t bytes;       /* counted since then */
    uintptr_t last_small; /* the last sample that was not sure */
    bool churns;          /* the one before that was freed by the time that it was taken */
    int64_t medium_ns;    /* the time up to which medium blocks have spent */
    uintptr_t last_large;
    size_t last_large_size;
    bool is_daemon;
} thread;

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* SplitMix64. */
static uint64_t random_bits(void)
{
    uint64_t bits = thread.random += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* -ln of a uniform number, times `mean`. In integers: the job may trap floating-point exceptions or
 * report their flags, as Fortran's STOP does. The binary logarithm comes a bit at a time. */
static uint64_t random_exponential(uint32_t mean)
{
    enum {
        FRACTION_BITS = 16,
        LN_2 = 45426 /* with as many */
    };
    uint64_t uniform = random_bits() | 1;
    int zeros = __builtin_clzll(uniform);
    uint64_t mantissa = uniform << zeros >> 32; /* from 1 to 2, with 31 bits of fraction */
    uint64_t fraction = 0;

    for (int i = 0; i < FRACTION_BITS; i++) {
        mantissa = mantissa * mantissa >> 31;
        uint64_t bit = mantissa >> 32;
        fraction = fraction << 1 | bit;
        mantissa >>= bit;
    }
    uint64_t minus_log2 = ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
    return (minus_log2 * LN_2 >> FRACTION_BITS) * mean >> FRACTION_BITS;
}

static uint32_t usual_interval(void)
{
    uint32_t doublings = samples_block_count(false) / BLOCKS_PER_DOUBLING;

    return (uint32_t)SHORTEST_INTERVAL << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

static bool is_daemon(void)
{
    const char *name = program_invocation_short_name;

    return text_has_word(DAEMONS, name, strcspn(name, "."));
}

static bool affords_medium(void)
{
    int64_t now = now_ns();
    int64_t spent = max64(thread.medium_ns, now - (int64_t)MEDIUM_SAVINGS * CHURN_PERIOD_NS);

    thread.medium_ns = spent < now ? spent + CHURN_PERIOD_NS : spent;
    return spent < now;
}

/* A daemon's heap is all small blocks. Elsewhere, fine samples must also be worth their time. */
static bool samples_finely(void)
{
    uint32_t live = samples_block_count(true);
    uint32_t taken = __atomic_load_n(&fine_count, __ATOMIC_RELAXED);

    return thread.is_daemon ? live < FINE_SAMPLES
                            : taken < FINE_SAMPLES &&
                                  taken / FINE_PER_LIVE <= 1 + live + samples_block_count(false);
}

static void count_down(uint64_t distance)
{
    sampling_countdown = thread.counted_from = distance < MEDIUM ? distance : MEDIUM;
    thread.beyond = distance - thread.counted_from;
}

/* The distribution has no memory, so drawing anew, with any interval that depends only on the past,
 * biases nothing. */
static void draw(void)
{
    int64_t now = now_ns();
    uint64_t paced = 0;

    if (thread.churns && now > thread.drawn_ns)
        paced = thread.bytes * CHURN_PERIOD_NS / (uint64_t)(now - thread.drawn_ns);
    paced = paced < LONGEST_CHURN_INTERVAL ? paced : LONGEST_CHURN_INTERVAL;
    thread.interval =
        samples_finely() ? FINE_INTERVAL : (uint32_t)max64((int64_t)paced, usual_interval());
    thread.drawn_ns = now;
    thread.bytes = 0;
    /* The clock also parts ranks, threads and children that started alike. */
    thread.random ^= (uint64_t)now << 20 ^ (uintptr_t)&thread;
    count_down(random_exponential(thread.interval) + 1);
}

static void consider(enum table_kind kind, uintptr_t address, size_t size)
{
    struct table_sample sample = {.kind = kind, .address = address, .size = size};

    if (thread.interval == 0) {
        call_stack_note_thread();
        thread.is_daemon = is_daemon();
        draw();
        if (sampling_skips(size))
            return;
    }
    if (size >= MEDIUM && size >= usual_interval() && (size >= LARGE || affords_medium())) {
        samples_add(sample);
        thread.last_large = address;
        thread.last_large_size = size;
        return;
    }
    uint64_t distance = sampling_countdown + thread.beyond;

    thread.bytes += thread.counted_from - sampling_countdown + size;
    if (size >= distance) {
        thread.churns = thread.last_small &&
                        (thread.last_small == address || !samples_likely_have(thread.last_small));
        if (thread.interval == FINE_INTERVAL)
            __atomic_add_fetch(&fine_count, 1, __ATOMIC_RELAXED);
        thread.last_small = address;
        sample.interval = thread.interval;
        samples_add(sample);
    }
    if (size >= distance || thread.bytes >= LARGE)
        draw();
    else
        count_down(distance - size);
}

void *sampling_consider_as(enum table_kind kind, void *block, size_t size)
{
    static PER_THREAD volatile bool busy; /* a preloaded clock_gettime may allocate */

    if (!block && size > 0 && kind == TABLE_HEAP && errno == ENOMEM && !busy)
        samples_note_refusal(kind, size);
    /* Without an environment, the C library may not have started yet. */
    if (!block || busy || (!environ && thread.interval == 0))
        return block;
    busy = true;
    if (samples_start())
        consider(kind, (uintptr_t)block, size);
    else
        sampling_countdown = SIZE_MAX;
    busy = false;
    return block;
}

void *sampling_consider(void *block, size_t size)
{
    return sampling_consider_as(TABLE_HEAP, block, size);
}

size_t sampling_recent_size(const void *block)
{
    return (uintptr_t)block == thread.last_large ? thread.last_large_size : 0;
}

struct table_sample sampling_forget(const void *block)
{
    if ((uintptr_t)block == thread.last_large)
        thread.last_large_size = 0;
    return samples_remove_block((uintptr_t)block, 0);
}

void *sampling_reallocate(void *(*resize)(void *, void *, size_t), void *context, void *old,
                          size_t size)
{
    size_t recent = sampling_recent_size(old);
    uintptr_t address = (uintptr_t)old;

    /* A large buffer that grows by a few bytes at a time is not sampled anew each time. */
    if (recent && size >= recent && size - recent < recent / SLIGHT_GROWTH) {
        void *block = resize(context, old, size);

        if (!block || (uintptr_t)block == address)
            return block;
        samples_remove_block(address, recent);
        return sampling_consider(block, size);
    }
    struct table_sample sample = sampling_forget(old);
    void *block = resize(context, old, size);
    if (!sampling_skips(size))
        sampling_consider(block, size);
    if (!block && size > 0 && sample.kind)
        samples_add(sample);
    return block;
}

bool sampling_sees(void *(*allocate)(size_t), void (*release)(void *))
{
    volatile size_t *countdown = &sampling_countdown;
    size_t saved = *countdown;

    *countdown = LARGE;
    void *block = allocate(1);
    bool seen = *countdown != LARGE;
    *countdown = saved;
    release(block);
    return seen;
}
