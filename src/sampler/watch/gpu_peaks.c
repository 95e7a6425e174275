/* A node's GPU figures, each at its highest so far. */
#include "sampler/watch/watched.h"

#include "base/alloc.h"
#include "record/reading.h"

static void raise_to(struct gpu_watch *peaks, int64_t *highest, int64_t value)
{
    peaks->has_risen |= value > *highest;
    *highest = max64(*highest, value);
}

static void take_device(struct gpu_watch *peaks, const struct gpu_device *device,
                        struct arena *arena)
{
    struct gpu_use *highest = &peaks->highest;
    const char *id = arena_text(arena, device->id);
    struct gpu_device *own = NULL;

    for (size_t i = 0; i < highest->device_count && !own; i++)
        own = highest->devices[i].id == id ? &highest->devices[i] : NULL;
    if (!own && id && (own = ARENA_APPEND(arena, highest->devices, highest->device_count))) {
        *own = (struct gpu_device){id, arena_text(arena, device->name), UNKNOWN, UNKNOWN, 0, NULL};
        peaks->has_news = true;
    }
    if (!own)
        return;
    raise_to(peaks, &own->memory, device->memory);
    raise_to(peaks, &own->used, device->used);
    raise_to(peaks, &own->job, device->job);
    if (device->problem)
        own->problem = arena_text(arena, device->problem);
}

static void take_share(struct gpu_watch *peaks, const struct gpu_share *share, struct arena *arena)
{
    struct gpu_use *highest = &peaks->highest;
    const struct gpu_share kept = {arena_text(arena, share->step), share->rank,
                                   arena_text(arena, share->device), share->bytes};

    peaks->has_held |= share->bytes > 0;
    for (size_t i = 0; i < highest->share_count; i++) {
        struct gpu_share *own = &highest->shares[i];

        if (own->rank == kept.rank && own->step == kept.step && own->device == kept.device) {
            raise_to(peaks, &own->bytes, kept.bytes);
            return;
        }
    }
    struct gpu_share *slot = kept.device ? APPEND(highest->shares, highest->share_count) : NULL;
    if (slot)
        *slot = kept;
    peaks->has_news |= slot != NULL;
}

void gpu_peaks_take(struct gpu_watch *peaks, const struct gpu_use *use, struct arena *arena)
{
    struct gpu_use *highest = &peaks->highest;
    const char *outage = arena_text(arena, use->problem);
    size_t kept = 0;

    peaks->has_heard = true;
    peaks->has_news |= outage != peaks->outage;
    peaks->outage = outage;
    for (size_t i = 0; i < use->device_count; i++)
        take_device(peaks, &use->devices[i], arena);
    for (size_t i = 0; i < use->share_count; i++)
        if (use->shares[i].device)
            take_share(peaks, &use->shares[i], arena);
    for (size_t i = 0; i < highest->share_count; i++) {
        const struct gpu_share share = highest->shares[i];

        if (share.bytes != UNKNOWN || gpu_use_of_rank(use, share.step, share.rank) <= 0)
            highest->shares[kept++] = share;
    }
    peaks->has_news |= kept < highest->share_count;
    highest->share_count = kept;
}

/* The ranks' shares may be known at their highest though they never were together. */
static struct gpu_device describe_device(const struct gpu_use *highest, struct gpu_device device)
{
    bool is_known = true;
    int64_t largest = 0;

    for (size_t i = 0; i < highest->share_count; i++) {
        if (highest->shares[i].device == device.id) {
            is_known &= highest->shares[i].bytes != UNKNOWN;
            largest = max64(largest, highest->shares[i].bytes);
        }
    }
    if (is_known && device.job >= largest)
        device.problem = NULL;
    else
        device.job = UNKNOWN;
    return device;
}

struct gpu_use gpu_peaks_describe(struct gpu_watch *peaks, const struct rank_list *rank_list,
                                  struct arena *arena)
{
    const struct gpu_use *highest = &peaks->highest;
    struct gpu_use use = {0};

    if (!peaks->has_risen && !peaks->has_news)
        return use;
    use.devices = arena_alloc(arena, highest->device_count + 1, sizeof *use.devices);
    use.shares =
        arena_alloc(arena, highest->share_count + rank_list->count + 1, sizeof *use.shares);
    if (!use.devices || !use.shares)
        return (struct gpu_use){0};
    peaks->has_risen = peaks->has_news = false;
    if (peaks->outage && !peaks->has_held)
        return (struct gpu_use){.problem = peaks->outage};
    for (size_t i = 0; i < highest->device_count; i++) {
        struct gpu_device device = describe_device(highest, highest->devices[i]);

        if (peaks->outage && device.job == 0) {
            device.job = UNKNOWN;
            device.problem = peaks->outage;
        }
        use.devices[use.device_count++] = device;
    }
    for (size_t i = 0; i < highest->share_count; i++)
        use.shares[use.share_count++] = highest->shares[i];
    FOR_EACH_RANK (rank, rank_list)
        if (peaks->outage && gpu_use_of_rank(highest, rank->step, rank->number) == 0)
            use.shares[use.share_count++] =
                (struct gpu_share){rank->step, rank->number, NULL, UNKNOWN};
    return use;
}
