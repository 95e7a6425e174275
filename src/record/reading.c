#include "record/reading.h"

#include "base/text.h"

int64_t gpu_use_of_rank(const struct gpu_use *use, const char *step, int32_t rank)
{
    int64_t total = use->problem || use->device_count == 0 ? UNKNOWN : 0;

    for (size_t i = 0; i < use->share_count && total != UNKNOWN; i++) {
        const struct gpu_share *share = &use->shares[i];

        if (share->rank == rank && text_equal(share->step, step))
            total = share->bytes == UNKNOWN ? UNKNOWN : sum_known(total, share->bytes);
    }
    return total;
}

struct member_use *reading_members(const struct reading *reading, const struct usage *rank,
                                   size_t *count)
{
    struct member_use *first = NULL;

    *count = 0;
    for (size_t i = 0; i < reading->member_count; i++) {
        struct member_use *member = &reading->members[i];

        if (member->rank == rank->rank && member->step == rank->step) {
            first = first ? first : member;
            ++*count;
        } else if (first) {
            break;
        }
    }
    return first;
}

enum process_state usage_state(const struct usage *usage)
{
    return usage->state == PROCESS_READ && usage->memory.pss < 0 ? PROCESS_UNREADABLE
                                                                 : usage->state;
}

struct memory usage_memory(const struct usage *usage)
{
    enum process_state state = usage_state(usage);
    struct memory memory = usage->memory;

    if (state == PROCESS_UNREADABLE)
        memory.pss = memory.pss_anon = memory.pss_file = memory.pss_shmem = UNKNOWN;
    return state == PROCESS_READ || state == PROCESS_UNREADABLE ? memory : MEMORY_UNKNOWN;
}

bool usage_is_lower_bound(const struct usage *usage)
{
    return usage->state == PROCESS_READ && usage->problem;
}
