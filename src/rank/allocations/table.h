/* The table in which libmemprofile-stacks.so keeps a process's samples, for another to read.
 *
 * Finding it. Each process has its own, in a System V segment that is marked for removal at once:
 * it takes no descriptor and goes with the process, yet its user can still attach it. In
 * /proc/PID/maps its path starts with TABLE_PATH_PREFIX, and its inode is the id to give shmat with
 * SHM_RDONLY. Check first that IPC_STAT gives sizeof(struct allocation_table), and in another IPC
 * namespace do not attach at all. A child of fork has a new table that starts as a copy, and exec
 * starts an empty one. A process that has the library but no table could not get a segment.
 *
 * The past. A sample has the time of its birth, and stays for a while after its death. With the
 * levels of RSS, a reader can rebuild a moment that has gone, such as a peak of a millisecond.
 * Times are microseconds of CLOCK_MONOTONIC.
 *
 * Reading it. The job can write anything here, so check every count, index and string. Read no
 * further than the counts, as a page costs memory once anyone touches it. Copy the samples first,
 * with table_copy_sample, and load frame_count and text_size afterwards: frames and text are only
 * ever appended, but a frame gains a text when its library is unloaded. Nothing here waits, so a
 * stopped process can be read. */
#ifndef RANK_ALLOCATIONS_TABLE_H
#define RANK_ALLOCATIONS_TABLE_H

#include "base/common.h"

#define TABLE_PATH_PREFIX "/SYSV6d70"
#define TABLE_MAGIC UINT64_C(0x336b617473706d) /* changes with the layout */

enum {
    TABLE_KEY = 0x6d700000, /* the low 16 bits vary */
    TABLE_BLOCKS = 32768,
    TABLE_MAPPINGS = 8192,
    TABLE_FRAMES = 262144,
    TABLE_TEXT = 524288,
    TABLE_LEVELS = 1024,
    TABLE_ZONES = 4096,
    TABLE_ZONE_BITS = 22,
    TABLE_FRAME_BUCKET_BITS = 14,
    TABLE_TEXT_SLOTS = 16384,
    TABLE_VERSION_SIZE = 16,
    TABLE_DEPTH = 192, /* of a deeper stack, the innermost frames are kept */
};

#define TABLE_UNMEASURED UINT32_MAX

enum table_state {
    TABLE_SAMPLING = 1,
    TABLE_SANITIZER,    /* nothing is sampled */
    TABLE_OTHER_MALLOC, /* the program's own, or one preloaded before ours: only mmap is seen */
    TABLE_OTHER_LIBC,   /* such as musl: nothing is sampled */
};

enum table_kind {
    TABLE_HEAP = 1,
    TABLE_MMAP, /* anonymous, private or shared; whole pages */
    /* Mapped by an allocator such as jemalloc; it has no stack, and blocks lie inside it. glibc's
     * malloc maps unseen: its memory is [heap] and the threads' arenas, aligned to 64 MiB. */
    TABLE_ALLOCATOR,
    TABLE_DEVICE, /* a block that Kokkos has on a GPU */
    TABLE_SHARED, /* a System V segment, or a file that is mapped to be shared and written */
};

/* A block may lie inside a mapping of either kind, and then has the first claim on its pages. */
struct table_sample {
    uint32_t version; /* odd while it is written */
    uint32_t kind;    /* enum table_kind; 0 in a vacant slot */
    uint64_t address;
    uint64_t size;
    /* 0: it was sure to be seen, and stands for itself. Otherwise it was seen with the probability
     * p = 1 - exp(-size / interval): it stands for 1 / p blocks, and adds (1 - p) (size / p)^2 to
     * the variance. */
    uint32_t interval;
    uint32_t frame; /* the innermost; 0 if the stack could not be kept */
    int64_t born_us;
    int64_t died_us; /* 0 while it lives. The dead of every kind are among the `blocks`. */
    /* What was resident at its death, and at the history's `swept_us`; or TABLE_UNMEASURED. */
    uint32_t resident_kib;
    uint32_t swept_kib;
};

/* The process's RSS, in bytes. */
struct table_level {
    int64_t time_us;
    int64_t anon;
    int64_t other;
};

/* RSS falls when memory is returned, so a level is taken just before that, and around other events
 * as far as a budget of time allows. */
struct table_history {
    uint64_t level_count;    /* ever taken; the latest is at (level_count - 1) % TABLE_LEVELS */
    int64_t swept_us;        /* when the large live samples were last measured, at a new high */
    int64_t forgotten_us;    /* some that died up to then have lost their slots */
    struct table_level high; /* the highest, which outlasts the ring */
    struct table_level levels[TABLE_LEVELS];
};

/* A frame's text is one of these bytes, and then two strings. */
enum table_text {
    TEXT_PYTHON = 1, /* function and file; the frame's address is the line */
    TEXT_UNLOADED,   /* a library's path and build ID; the address is that in its file */
    TEXT_LABEL,      /* Kokkos's label and ""; this is no call, and is innermost */
};

/* A node in the tree of calls. frames[0] is not used. The library's own frames are left out. */
struct table_frame {
    uint64_t address; /* inside the call: the return address less one */
    uint32_t caller;  /* below this frame's own index; 0 for the outermost */
    uint32_t text;    /* where its text starts in `text`; 0 for native code that is loaded */
};

struct table_header {
    uint64_t magic; /* written last */
    uint32_t state; /* enum table_state */
    int32_t pid;    /* in the process's own namespace */
    /* How much of each array has ever been used. */
    uint32_t block_count;
    uint32_t mapping_count;
    uint32_t frame_count;
    uint32_t text_size;
    uint64_t dropped; /* samples, live or not by now, for which or whose stack there was no room */
    int64_t started_us;                      /* for a child, that is its fork */
    char unknown_python[TABLE_VERSION_SIZE]; /* a version whose frames cannot be read, or "" */
    struct table_sample refused;             /* the last allocation that failed; its address is 0 */
};

/* How the writer finds a frame or a text again. Readers have no use for it. */
struct table_index {
    uint32_t frame_buckets[1 << TABLE_FRAME_BUCKET_BITS];
    uint32_t next_in_bucket[TABLE_FRAMES];
    uint32_t text_slots[TABLE_TEXT_SLOTS];
};

struct allocation_table {
    struct table_header header;
    struct table_history history;
    /* For each zone of addresses, the bytes that were seen freed, and not seen allocated again. */
    uint32_t freed[TABLE_ZONES];
    struct table_sample blocks[TABLE_BLOCKS];
    struct table_sample mappings[TABLE_MAPPINGS];
    struct table_frame frames[TABLE_FRAMES];
    char text[TABLE_TEXT];
    struct table_index index;
};

static inline bool table_keeps_past(const struct table_sample *sample)
{
    return sample->kind && sample->kind != TABLE_ALLOCATOR;
}

static inline uint64_t table_zone(uint64_t address)
{
    return address >> TABLE_ZONE_BITS;
}

/* What glibc's malloc takes for a block, with its header and padding. */
static inline uint64_t table_chunk_size(uint64_t size)
{
    return size <= 24 ? 32 : (size + 8 + 15) / 16 * 16;
}

/* Is it probably a mapping of its own, which glibc's free returns at once? */
static inline bool table_is_mapped_chunk(const struct table_sample *block)
{
    return block->size >= 128 * KIB && block->address % (4 * KIB) == 16;
}

/* Adds, with this sign, about the bytes that a block stands for to the zones that it lies in. */
static inline void table_count_freed(uint32_t *freed, const struct table_sample *block, int sign)
{
    int64_t size = (int64_t)block->size;
    uint64_t first = table_zone(block->address);
    uint64_t count = table_zone(block->address + block->size) - first + 1;

    if (block->kind != TABLE_HEAP || size <= 0 || count > TABLE_ZONES ||
        table_is_mapped_chunk(block))
        return;
    int64_t bytes = max64(size, block->interval + size / 2);
    if (size < KIB)
        bytes = bytes * (int64_t)table_chunk_size(block->size) / size;
    for (uint64_t zone = first; zone < first + count; zone++) {
        uint32_t *at = &freed[zone % TABLE_ZONES];

        *at = (uint32_t)clamp64(*at + sign * bytes / (int64_t)count, 0, UINT32_MAX);
    }
}

static inline bool table_lived_at(const struct table_sample *sample, int64_t time_us)
{
    return sample->born_us <= time_us && (!sample->died_us || time_us <= sample->died_us);
}

/* False for a slot that is vacant, or that is being filled or vacated just now. */
static inline bool table_copy_sample(const struct table_sample *slot, struct table_sample *copy)
{
    uint32_t version = __atomic_load_n(&slot->version, __ATOMIC_ACQUIRE);

    *copy = *slot;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return version % 2 == 0 && version == __atomic_load_n(&slot->version, __ATOMIC_RELAXED) &&
           copy->kind != 0;
}

#endif
