#include "record/gpu_use.h"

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
