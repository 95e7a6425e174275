#include "rank/allocations/history.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"

enum {
    /* Measuring may take one part in so many of the time, and what has been saved up. Costs are
     * reckoned, not timed, or a thread that lost its CPU would spend the savings. */
    TIME_SHARE = 200,
    SAVINGS_NS = 40000000,
    HIGH_DEBT_NS = 2 * SAVINGS_NS, /* a new high may borrow more than other measuring may */
    LEVEL_NS = 8000,
    CALL_NS = 1000,
    PAGE_NS = 2,
    SLOT_NS = 4,
    MOST_PAGES = 1 << 22, /* of a sample that is measured */
    SMALL_GAP_US = 2000,  /* between the levels that small samples call for */
    HIGH_STEP = 400,      /* a new high is above the last by one part in so many */
};

static int64_t credit_ns;
static int64_t credited_us;
static int64_t seen_max_rss;
static bool awaits_return; /* the last level was taken before a large sample's death */
static bool clock_is_plain;

/* The C library's clock_gettime needs no system call. A preloaded one may allocate, or tell another
 * time than the reader's. */
void history_check_clock(void)
{
    struct module library = module_at((uintptr_t)__register_atfork);

    clock_is_plain = module_has(&library, (uintptr_t)clock_gettime);
}

static int64_t now_us(void)
{
    struct timespec now = {0};

    if (clock_is_plain)
        clock_gettime(CLOCK_MONOTONIC, &now);
    else
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

static int64_t earn(void)
{
    int64_t now = now_us();

    credit_ns = min64(credit_ns + (now - credited_us) * 1000 / TIME_SHARE, SAVINGS_NS);
    credited_us = now;
    return now;
}

void history_start(struct allocation_table *table)
{
    table->header.started_us = credited_us = now_us();
    credit_ns = SAVINGS_NS;
    seen_max_rss = 0;
}

static int64_t last_level_us(const struct table_history *history)
{
    return history->level_count ? history->levels[(history->level_count - 1) % TABLE_LEVELS].time_us
                                : 0;
}

/* The file is not kept open: the job may close any descriptor, and use its number again. */
static const struct table_level *take_level(struct table_history *history, int64_t now)
{
    static char text[128];
    int64_t pages[3] = {0}; /* mapped, resident, and resident but not anonymous */
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC);

    credit_ns -= LEVEL_NS;
    awaits_return = false;
    if (fd < 0)
        return NULL;
    long length = syscall(SYS_read, fd, text, sizeof text);
    syscall(SYS_close, fd);
    for (long i = 0, field = 0; i < length && field < 3; i++) {
        if (text[i] == ' ')
            field++;
        else
            pages[field] = pages[field] * 10 + text[i] - '0';
    }
    if (pages[1] == 0)
        return NULL;
    struct table_level *level = &history->levels[history->level_count % TABLE_LEVELS];
    *level =
        (struct table_level){now, (pages[1] - pages[2]) * getpagesize(), pages[2] * getpagesize()};
    __atomic_store_n(&history->level_count, history->level_count + 1, __ATOMIC_RELEASE);
    return level;
}

/* Small samples leave half of the savings to large ones. */
static bool affords_level(const struct table_history *history, uint64_t size, int64_t now)
{
    if (size >= HISTORY_LARGE)
        return credit_ns > 0;
    return credit_ns > SAVINGS_NS / 2 && now - last_level_us(history) >= SMALL_GAP_US;
}

static bool is_higher(int64_t rss, int64_t high)
{
    return rss > high + high / HIGH_STEP;
}

/* This is cheap, and seldom true, so no budget keeps us from a peak. */
static bool high_water_has_risen(void)
{
    static struct rusage usage;

    if (syscall(SYS_getrusage, RUSAGE_THREAD, &usage) < 0 ||
        !is_higher(usage.ru_maxrss, seen_max_rss))
        return false;
    seen_max_rss = usage.ru_maxrss;
    return true;
}

static uint32_t whole_kib(const struct table_sample *sample)
{
    return (uint32_t)min64((int64_t)((sample->size + 1023) / 1024), TABLE_UNMEASURED);
}

static uint32_t measure_kib(const struct table_sample *sample, int64_t debt_ns)
{
    static unsigned char states[4096];
    uint64_t page = (uint64_t)getpagesize();
    uint64_t at = sample->address / page;
    uint64_t end = (sample->address + sample->size + page - 1) / page;
    int64_t resident = 0;

    if (sample->size <= page)
        return whole_kib(sample);
    if (sample->kind == TABLE_DEVICE || end - at > MOST_PAGES || credit_ns < -debt_ns)
        return TABLE_UNMEASURED;
    for (uint64_t count; at < end; at += count) {
        count = end - at < sizeof states ? end - at : sizeof states;
        credit_ns -= CALL_NS + PAGE_NS * (int64_t)count;
        if (syscall(SYS_mincore, at * page, count * page, states) < 0)
            return TABLE_UNMEASURED;
        for (uint64_t i = 0; i < count; i++)
            resident += states[i] & 1;
    }
    return (uint32_t)min64(resident * (int64_t)(page / 1024), whole_kib(sample));
}

/* A block may be filled only after the peak, and must not be blamed for it. A full one stays
 * full, but a pool may give back part of a mapping. */
static void sweep(struct table_sample *slots, uint32_t count)
{
    credit_ns -= SLOT_NS * (int64_t)count;
    for (struct table_sample *slot = slots; slot < slots + count; slot++)
        if (table_keeps_past(slot) && slot->kind != TABLE_SHARED && !slot->died_us &&
            slot->size >= HISTORY_LARGE &&
            (slot->kind != TABLE_HEAP || slot->swept_kib != whole_kib(slot)))
            __atomic_store_n(&slot->swept_kib, measure_kib(slot, HIGH_DEBT_NS), __ATOMIC_RELAXED);
}

void history_note_birth(struct allocation_table *table, struct table_sample *sample)
{
    int64_t now = earn();

    /* No level may have the time of a birth that came after it. */
    sample->born_us = max64(now, last_level_us(&table->history) + 1);
    sample->died_us = 0;
    sample->resident_kib = sample->swept_kib = TABLE_UNMEASURED;
    table_count_freed(table->freed, sample, -1);
    if (affords_level(&table->history, sample->size, now))
        take_level(&table->history, sample->born_us);
}

bool history_note_death(struct allocation_table *table, struct table_sample *sample)
{
    struct table_history *history = &table->history;
    int64_t now = earn();
    const struct table_level *level = NULL;

    table_count_freed(table->freed, sample, 1);
    if (high_water_has_risen() || affords_level(history, sample->size, now))
        level = take_level(history, now);
    awaits_return |= level && sample->size >= HISTORY_LARGE;
    sample->died_us = now;
    if (!table_keeps_past(sample) ||
        (sample->born_us > last_level_us(history) && now - sample->born_us < SMALL_GAP_US))
        return false;
    bool is_high =
        level && is_higher(level->anon + level->other, history->high.anon + history->high.other);
    sample->resident_kib = measure_kib(sample, is_high ? HIGH_DEBT_NS : SAVINGS_NS);
    if (is_high) {
        history->high = *level;
        if (credit_ns > -HIGH_DEBT_NS) {
            sweep(table->blocks, table->header.block_count);
            sweep(table->mappings, table->header.mapping_count);
            history->swept_us = now;
            sample->swept_kib = sample->resident_kib;
        }
    }
    return true;
}

bool history_awaits_return(void)
{
    return __atomic_load_n(&awaits_return, __ATOMIC_RELAXED);
}

void history_note_return(struct allocation_table *table)
{
    if (awaits_return)
        take_level(&table->history, earn());
}
