#include "rank/allocations/samples.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rank/allocations/call_tree.h"
#include "rank/allocations/history.h"
#include "rank/allocations/linkage.h"
#include "rank/allocations/next.h"
#include "rank/allocations/segment.h"
#include "rank/rank_protocol.h"

enum {
    LONGEST_UNLOCKED_SEARCH = 32,
    MOST_REFUSALS = 8,
    REFUSAL_WAIT_MS = 2000,
    DELIVERY_MS = 250, /* a launcher may end the sampler as soon as a rank has failed */
    KEPT_DEAD = 4096   /* beyond so many, they give up their slots */
};

static struct allocation_table *table;
static pid_t owner;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The index of blocks, in private memory. A slot goes by its place in the table plus one. */
uint16_t block_buckets[1 << BLOCK_BUCKET_BITS];
static struct link {
    uint16_t next; /* in its bucket, or among the vacant or the dead */
    uint16_t tag;  /* another hash of its address */
} links[TABLE_BLOCKS + 1];
static uint16_t first_vacant;
static struct queue {
    uint16_t first, last; /* in the order of death */
    uint32_t count;
} dead;
static uint32_t live_blocks[2]; /* by is_fine */
static uint32_t unlinkings;     /* odd during one */

/* The slots of the mappings in order of address, and then the vacant ones. */
static uint16_t by_address[TABLE_MAPPINGS];
static uint32_t live_mappings;

/* Signals wait while a thread is in here: a handler may allocate, stop the thread or jump away. */
struct visit {
    uint64_t signals[2];
    int error;
};

static void block_signals(struct visit *visit)
{
    static const uint64_t all[2] = {UINT64_MAX, UINT64_MAX};

    visit->error = errno;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, all, visit->signals, _NSIG / 8);
}

static void leave(const struct visit *visit)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, visit->signals, NULL, _NSIG / 8);
    errno = visit->error;
}

/* A child of vfork, _Fork or clone has run no handler of ours, and the table is not its own. */
static bool enter(struct visit *visit)
{
    if (!__atomic_load_n(&table, __ATOMIC_ACQUIRE) || syscall(SYS_getpid) != owner)
        return false;
    block_signals(visit);
    return true;
}

/* The table can move, or be lost, whenever it is not locked. */
static bool lock_table(void)
{
    pthread_mutex_lock(&lock);
    if (table)
        return true;
    pthread_mutex_unlock(&lock);
    return false;
}

static bool enter_locked(struct visit *visit)
{
    if (!enter(visit))
        return false;
    if (lock_table())
        return true;
    leave(visit);
    return false;
}

static void leave_locked(const struct visit *visit)
{
    pthread_mutex_unlock(&lock);
    leave(visit);
}

static void write_slot(struct table_sample *slot, struct table_sample sample)
{
    sample.version = slot->version + 1;
    __atomic_store_n(&slot->version, sample.version, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *slot = sample;
    __atomic_store_n(&slot->version, sample.version + 1, __ATOMIC_RELEASE);
}

static uint16_t tag_of(uintptr_t address)
{
    return (uint16_t)(address * UINT64_C(0x9e3779b97f4a7c15) >> 48);
}

static bool is_fine(const struct table_sample *block)
{
    return block->interval == FINE_INTERVAL;
}

static void link_slot(uint16_t slot)
{
    const struct table_sample *block = &table->blocks[slot - 1];
    uint16_t *list = block->kind ? block_bucket(block->address) : &first_vacant;

    links[slot] = (struct link){*list, tag_of(block->address)};
    __atomic_store_n(list, slot, __ATOMIC_RELEASE);
    live_blocks[is_fine(block)] += block->kind != 0;
}

bool samples_likely_have(uintptr_t address)
{
    uint32_t before = __atomic_load_n(&unlinkings, __ATOMIC_ACQUIRE);
    uint16_t slot = __atomic_load_n(block_bucket(address), __ATOMIC_ACQUIRE);

    for (int steps = 0; slot; steps++) {
        if (links[slot].tag == tag_of(address) || steps == LONGEST_UNLOCKED_SEARCH)
            return true;
        slot = __atomic_load_n(&links[slot].next, __ATOMIC_ACQUIRE);
    }
    return before % 2 || before != __atomic_load_n(&unlinkings, __ATOMIC_ACQUIRE);
}

static void queue_dead(uint16_t slot)
{
    links[slot].next = 0;
    *(dead.count++ ? &links[dead.last].next : &dead.first) = slot;
    dead.last = slot;
}

/* The large ones that lived at the highest level go round again. */
static uint16_t forget_oldest(void)
{
    struct table_history *history = &table->history;

    for (uint32_t spared = 0;; spared++) {
        uint16_t slot = dead.first;
        const struct table_sample *sample = &table->blocks[slot - 1];

        dead.first = links[slot].next;
        dead.count--;
        if (sample->size < HISTORY_LARGE || !table_lived_at(sample, history->high.time_us) ||
            spared >= dead.count / 2) {
            if (sample->died_us > history->forgotten_us)
                history->forgotten_us = sample->died_us;
            return slot;
        }
        queue_dead(slot);
    }
}

/* 0 if all hold live blocks. */
static uint16_t take_slot(void)
{
    uint16_t slot = first_vacant;

    if (slot) {
        first_vacant = links[slot].next;
        return slot;
    }
    if (dead.count < KEPT_DEAD && table->header.block_count < TABLE_BLOCKS)
        return (uint16_t)++table->header.block_count;
    return dead.count ? forget_oldest() : 0;
}

static uint16_t *link_to(uintptr_t address)
{
    uint16_t *link = block_bucket(address);

    while (*link && table->blocks[*link - 1].address != address)
        link = &links[*link].next;
    return link;
}

/* Unless it `dies` now, it was freed unseen, at a time unknown. */
static struct table_sample remove_block(uintptr_t address, size_t size, bool dies)
{
    uint16_t *link = link_to(address);
    uint16_t slot = *link;

    if (!slot || (size && table->blocks[slot - 1].size != size))
        return (struct table_sample){0};
    struct table_sample removed = table->blocks[slot - 1];
    bool is_kept = dies && history_note_death(table, &removed);
    write_slot(&table->blocks[slot - 1], is_kept ? removed : (struct table_sample){0});
    __atomic_add_fetch(&unlinkings, 1, __ATOMIC_SEQ_CST);
    __atomic_store_n(link, links[slot].next, __ATOMIC_RELEASE);
    (is_kept ? queue_dead : link_slot)(slot);
    __atomic_add_fetch(&unlinkings, 1, __ATOMIC_SEQ_CST);
    live_blocks[is_fine(&removed)]--;
    return removed;
}

static void add_block(struct table_sample block)
{
    uint16_t slot = take_slot();

    if (!slot) {
        table->header.dropped++;
        return;
    }
    write_slot(&table->blocks[slot - 1], block);
    link_slot(slot);
}

/* The part of a mapping that lies in [start, end) dies. */
static void keep_unmapped(struct table_sample part, uint64_t start, uint64_t end)
{
    uint64_t part_end = part.address + part.size;

    if (part.address < start || end < part_end)
        part.swept_kib = TABLE_UNMEASURED;
    part.address = start > part.address ? start : part.address;
    part.size = (end < part_end ? end : part_end) - part.address;
    uint16_t slot = history_note_death(table, &part) ? take_slot() : 0;
    if (slot) {
        write_slot(&table->blocks[slot - 1], part);
        queue_dead(slot);
    }
}

/* The place in `by_address` of the first mapping that ends above an address. */
static uint32_t first_mapping_above(uint64_t address)
{
    uint32_t low = 0;

    for (uint32_t high = live_mappings; low < high;) {
        uint32_t middle = (low + high) / 2;
        const struct table_sample *mapping = &table->mappings[by_address[middle]];

        if (mapping->address + mapping->size > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void add_mapping(struct table_sample mapping)
{
    if (live_mappings == TABLE_MAPPINGS) {
        table->header.dropped++;
        return;
    }
    uint32_t at = first_mapping_above(mapping.address);
    uint16_t slot = live_mappings < table->header.mapping_count
                        ? by_address[live_mappings]
                        : (uint16_t)table->header.mapping_count++;
    memmove(by_address + at + 1, by_address + at, (live_mappings++ - at) * sizeof *by_address);
    by_address[at] = slot;
    write_slot(&table->mappings[slot], mapping);
}

static struct table_sample remove_range(uint64_t start, uint64_t end)
{
    struct table_sample removed = {0};

    for (uint32_t at; (at = first_mapping_above(start)) < live_mappings &&
                      table->mappings[by_address[at]].address < end;) {
        uint16_t slot = by_address[at];

        removed = table->mappings[slot];
        keep_unmapped(removed, start, end);
        write_slot(&table->mappings[slot], (struct table_sample){0});
        memmove(by_address + at, by_address + at + 1, (--live_mappings - at) * sizeof *by_address);
        by_address[live_mappings] = slot;

        struct table_sample below = removed, above = removed;
        below.size = start - removed.address;
        above.address = end;
        above.size = removed.address + removed.size - end;
        below.swept_kib = above.swept_kib = TABLE_UNMEASURED;
        if (removed.address < start)
            add_mapping(below);
        if (end < removed.address + removed.size)
            add_mapping(above);
    }
    return removed;
}

/* Returns its frame. */
static uint32_t add(struct table_sample sample, const struct call_stack *stack)
{
    if (!lock_table())
        return 0;
    if (stack)
        sample.frame = call_tree_add(table, stack);
    table->header.dropped += !sample.frame && sample.kind != TABLE_ALLOCATOR;
    if (!sample.address) {
        write_slot(&table->header.refused, sample);
    } else if (sample.kind == TABLE_HEAP || sample.kind == TABLE_DEVICE) {
        remove_block(sample.address, 0, false);
        history_note_birth(table, &sample);
        add_block(sample);
    } else {
        remove_range(sample.address, sample.address + sample.size);
        history_note_birth(table, &sample);
        add_mapping(sample);
    }
    pthread_mutex_unlock(&lock);
    return sample.frame;
}

/* The process may be about to end, and its table with it. A loop that tries ever smaller sizes
 * waits only once. */
__attribute__((noinline)) static void tell_of_refusal(uint32_t frame)
{
    static uint32_t last_frame, count;
    char name[SOCKET_NAME_SIZE];
    int state;

    if (__atomic_exchange_n(&last_frame, frame, __ATOMIC_RELAXED) == frame ||
        __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) >= MOST_REFUSALS)
        return;
    rank_socket_name_of_sampler(name);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    if (*name && rank_request_send(name, &(struct rank_request){.kind = REQUEST_REFUSED},
                                   REFUSAL_WAIT_MS, NULL, 0) == 0)
        poll(NULL, 0, DELIVERY_MS);
    pthread_setcancelstate(state, NULL);
}

static void add_with_stack(void *argument)
{
    const struct table_sample *sample = argument;
    struct call_stack stack;

    /* Not under our lock, for which a thread may be waiting that has the dynamic linker's. */
    call_stack_take(&stack);
    uint32_t frame = add(*sample, &stack);
    if (!sample->address)
        tell_of_refusal(frame);
}

void samples_add(struct table_sample sample)
{
    struct visit visit;

    if (!enter(&visit))
        return;
    if (sample.frame || sample.kind == TABLE_ALLOCATOR || !side_stack_call(add_with_stack, &sample))
        add(sample, NULL);
    leave(&visit);
}

struct table_sample samples_remove_block(uintptr_t address, size_t size)
{
    struct table_sample removed = {0};
    struct visit visit;

    if (samples_likely_have(address) && enter_locked(&visit)) {
        removed = remove_block(address, size, true);
        leave_locked(&visit);
    }
    return removed;
}

struct table_sample samples_remove_range(uintptr_t start, size_t size)
{
    struct table_sample removed = {0};
    struct visit visit;

    if (enter_locked(&visit)) {
        removed = remove_range(start, start + size);
        leave_locked(&visit);
    }
    return removed;
}

void samples_note_return(uint64_t size)
{
    struct visit visit;

    if (size >= HISTORY_LARGE && history_awaits_return() && enter_locked(&visit)) {
        history_note_return(table);
        leave_locked(&visit);
    }
}

bool samples_label(uintptr_t address, uintptr_t inside, const char *label)
{
    struct visit visit;

    if (!samples_likely_have(address) || !enter_locked(&visit))
        return false;
    uint16_t slot = *link_to(address);
    bool found = slot && inside - address < table->blocks[slot - 1].size;
    uint32_t frame = found ? call_tree_add_label(table, table->blocks[slot - 1].frame, label) : 0;
    if (frame)
        __atomic_store_n(&table->blocks[slot - 1].frame, frame, __ATOMIC_RELEASE);
    leave_locked(&visit);
    return found;
}

void samples_name_unloaded(const struct module *module, const char *build_id)
{
    struct visit visit;

    if (enter_locked(&visit)) {
        call_tree_name_unloaded(table, module, build_id);
        leave_locked(&visit);
    }
}

void samples_note_unknown_python(const char version[static TABLE_VERSION_SIZE])
{
    struct visit visit;

    if (enter_locked(&visit)) {
        memcpy(table->header.unknown_python, version, TABLE_VERSION_SIZE);
        leave_locked(&visit);
    }
}

/* The kernel compares all that is mapped with RLIMIT_MEMLOCK, and then makes it resident. So the
 * table is not mapped meanwhile. */
int samples_lock_others(int flags)
{
    struct visit visit;

    if (!enter_locked(&visit))
        return next.mlockall(flags);
    side_stack_trim();
    segment_shrink(table);
    int result = next.mlockall(flags);
    if (result < 0)
        visit.error = errno;
    syscall(SYS_munlock, block_buckets, sizeof block_buckets);
    syscall(SYS_munlock, links, sizeof links);
    __atomic_store_n(&table, segment_extend(table, sizeof *table), __ATOMIC_RELEASE);
    leave_locked(&visit);
    return result;
}

uint32_t samples_block_count(bool fine)
{
    return __atomic_load_n(&live_blocks[fine], __ATOMIC_RELAXED);
}

static void open_table(const struct allocation_table *inherited, enum table_state state)
{
    struct visit visit;

    block_signals(&visit);
    owner = (pid_t)syscall(SYS_getpid);
    table = segment_create();
    if (table) {
        if (inherited)
            segment_copy(table, inherited);
        else
            table->header.state = state;
        table->header.pid = owner;
        for (uint32_t slot = 1; slot <= table->header.block_count; slot++) {
            /* A child inherits neither the past nor a device's memory. */
            if (table->blocks[slot - 1].died_us || table->blocks[slot - 1].kind == TABLE_DEVICE)
                table->blocks[slot - 1] = (struct table_sample){0};
            link_slot((uint16_t)slot);
        }
        table->header.mapping_count = 0;
        for (uint32_t i = 0; inherited && i < inherited->header.mapping_count; i++)
            if (inherited->mappings[i].kind)
                add_mapping(inherited->mappings[i]);
        history_start(table);
        call_tree_index(table);
        __atomic_store_n(&table->header.magic, TABLE_MAGIC, __ATOMIC_RELEASE);
    }
    leave(&visit);
}

bool samples_start(void)
{
    static bool started;

    if (next_is_sanitizer() || !__register_atfork)
        return false;
    if (!__atomic_load_n(&started, __ATOMIC_RELAXED) &&
        !__atomic_exchange_n(&started, true, __ATOMIC_ACQ_REL))
        open_table(NULL, TABLE_SAMPLING);
    return table != NULL;
}

/* The lock is not held across a fork: the allocator's handlers take their locks after ours has run,
 * and a thread that has one of those may be calling mmap. The child gets a copy instead. */
static PER_THREAD struct allocation_table *saved_for_child;

static void before_fork(void)
{
    struct visit visit;

    call_stack_before_fork();
    saved_for_child = NULL;
    if (!enter_locked(&visit))
        return;
    saved_for_child = segment_map(sizeof *table);
    if (saved_for_child)
        segment_copy(saved_for_child, table);
    leave_locked(&visit);
}

static void in_parent(void)
{
    call_stack_after_fork(false);
    segment_unmap(saved_for_child, sizeof *table);
}

static void in_child(void)
{
    table = NULL;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < 1 << BLOCK_BUCKET_BITS; i++)
        if (block_buckets[i])
            block_buckets[i] = 0;
    first_vacant = 0;
    dead = (struct queue){0};
    live_blocks[0] = live_blocks[1] = live_mappings = 0;
    unlinkings = 0;
    call_stack_after_fork(true);
    if (saved_for_child)
        open_table(saved_for_child, TABLE_SAMPLING);
    segment_unmap(saved_for_child, sizeof *table);
}

void samples_finish_start(enum table_state state)
{
    if (state == TABLE_SANITIZER || state == TABLE_OTHER_LIBC) {
        open_table(NULL, state);
    } else if (samples_start() && syscall(SYS_getpid) == owner) {
        table->header.state = state;
        __register_atfork(before_fork, in_parent, in_child, NULL);
    }
}
