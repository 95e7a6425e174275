#include "collector/peers.h"

#include <stdlib.h>

#include "base/alloc.h"

/* Two quartz clocks drift apart by no more than 1 ms in this many. */
enum {
    DRIFT_PERIOD_MS = 5000
};

void peers_release(struct peers *peers)
{
    for (size_t id = 0; id < peers->count; id++) {
        buffer_release(&peers->all[id].stacks);
        buffer_release(&peers->all[id].daemon_latest);
        buffer_release(&peers->all[id].daemon_largest);
    }
    free(peers->all);
}

struct peer *peers_at(struct peers *peers, int64_t id)
{
    if (id < 0 || id >= MAX_NODES)
        return NULL;
    while (peers->count <= (size_t)id)
        XAPPEND(peers->all, peers->count);
    return &peers->all[id];
}

void peers_set_state(struct peers *peers, struct peer *peer, enum peer_state state)
{
    peers->awaited -= peer_is_awaited(peer);
    peers->live -= peer->state == PEER_LIVE;
    peer->state = state;
    peers->live += peer->state == PEER_LIVE;
    peers->awaited += peer_is_awaited(peer);
}

/* A message can only arrive after it was sent, so the smallest difference between the two clocks
 * is the truest. An old estimate is trusted less as the clocks drift. */
static void learn_offset(struct peer *peer, int64_t sent_ms, int64_t now)
{
    int64_t drift = (now - peer->offset_taken_ms) / DRIFT_PERIOD_MS;

    if (!peer->clock_known || now - sent_ms < peer->offset_ms + drift) {
        peer->clock_known = true;
        peer->offset_ms = now - sent_ms;
        peer->offset_taken_ms = now;
    } else {
        peer->offset_ms += drift;
        peer->offset_taken_ms += drift * DRIFT_PERIOD_MS;
    }
}

static void convert(const struct peer *peer, int64_t *time_ms, int64_t earliest)
{
    if (*time_ms != UNKNOWN)
        *time_ms = max64(*time_ms + peer->offset_ms, earliest);
}

void peer_align(struct peer *peer, struct entry *entry, int64_t now)
{
    learn_offset(peer, entry->sent_ms, now);
    if (entry->kind == ENTRY_READING)
        convert(peer, &entry->reading.time_ms, 0);
    if (entry->kind == ENTRY_STACKS)
        convert(peer, &entry->stacks.time_ms, 0);
    if (entry->kind == ENTRY_INCIDENT)
        convert(peer, &entry->incident.time_ms, 0);
    if (entry->kind != ENTRY_UPDATE)
        return;
    for (size_t i = 0; i < entry->update.track_count; i++) {
        struct track *track = &entry->update.tracks[i];
        /* A better offset must not make the node's total run backwards. */
        int64_t earliest = track->kind == TRACK_NODE ? peer->latest_ms : 0;

        convert(peer, &track->ended_ms, 0);
        convert(peer, &track->statistics.peak_time_ms, 0);
        for (size_t j = 0; j < track->point_count; j++)
            convert(peer, &track->points[j].time_ms, earliest);
    }
    for (size_t i = 0; i < entry->update.series_count; i++)
        for (size_t j = 0; j < entry->update.series[i].point_count; j++)
            convert(peer, &entry->update.series[i].points[j].time_ms, peer->latest_ms);
    convert(peer, &entry->update.time_ms, peer->latest_ms);
    peer->latest_ms = max64(peer->latest_ms, entry->update.time_ms);
}
