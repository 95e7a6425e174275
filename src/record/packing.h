/* Copies of entries, for the model to keep. A large job is mostly ranks' rows, so the usual kind of
 * row is packed into less than half its size. Nothing is lost. Running out of memory is fatal. */
#ifndef RECORD_PACKING_H
#define RECORD_PACKING_H

#include "base/arena.h"
#include "record/entry.h"

/* A rank that was read without a problem, and has no NUMA rows. */
struct packed_rank {
    const char *binding;
    int32_t rank;
    int32_t pid;
    int32_t processes;
    int32_t pss, pss_anon, pss_file, pss_shmem, rss, hwm, vsize, swap, hugetlb; /* KiB or UNKNOWN */
};

struct packed_ranks {
    const char *step;
    struct packed_rank rows[];
};

/* Replace the arrays of an entry with copies in `arena`. */
void entry_copy_arrays(struct entry *entry, struct arena *arena);

/* A copy in `arena`, with all its arrays. If every rank can be packed, `ranks` is NULL. */
struct reading *reading_pack(const struct reading *reading, struct arena *arena);

/* Give it its `ranks` back. */
void reading_unpack(struct reading *reading, struct arena *arena);

static inline int64_t unpacked_size(int32_t kib)
{
    return kib < 0 ? UNKNOWN : kib * KIB;
}

/* One of the `rank_count` ranks of any reading. */
__attribute__((always_inline)) static inline struct usage
reading_rank(const struct reading *reading, size_t index)
{
    if (!reading->packed)
        return reading->ranks[index];
    const struct packed_rank *row = &reading->packed->rows[index];

    return (struct usage){
        reading->packed->step,
        row->rank,
        row->pid,
        row->processes,
        PROCESS_READ,
        {unpacked_size(row->pss), unpacked_size(row->pss_anon), unpacked_size(row->pss_file),
         unpacked_size(row->pss_shmem), unpacked_size(row->rss), unpacked_size(row->hwm),
         unpacked_size(row->vsize), unpacked_size(row->swap), unpacked_size(row->hugetlb)},
        .binding = row->binding};
}

#endif
