#include "collector/peers.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "record/parts.h"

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

void peer_align(struct peer *peer, struct entry *entry, int64_t now)
{
    learn_offset(peer, entry->sent_ms, now);
    /* A better offset must not make the node's total run backwards. */
    entry_shift_times(entry, peer->offset_ms, peer->latest_ms);
    if (entry->kind == ENTRY_UPDATE)
        peer->latest_ms = max64(peer->latest_ms, entry->update.time_ms);
}
