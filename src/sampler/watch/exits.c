#include "sampler/watch/exits.h"

#include "proc/exit.h"

/* A child's maximum RSS starts at its parent's, and the launcher's children include ssh. */
#define SMALLEST_REAPED (32 * MIB)

void exits_note_peak(struct rank *rank, int64_t max_rss)
{
    const struct statistics *statistics = rank->watched ? &rank->watched->series.statistics : NULL;
    int64_t known = statistics ? max64(statistics->hwm, statistics->rss.high) : 0;
    int64_t noise = rank->watched ? rank->watched->noise : 0;

    if (max_rss > known + known / 100 + MIB + noise)
        rank->change.spike_rss = max64(rank->change.spike_rss, max_rss);
}

static int64_t highest_mark(const struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    int64_t highest = max64(watch->unseen_rss, max64(SMALLEST_REAPED, watch->daemon_tree.sum.hwm));

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct watched *watched = rank_list->ranks[i]->watched;

        if (watched)
            highest = max64(highest, max64(watched->series.statistics.hwm + watched->noise,
                                           rank_list->ranks[i]->change.spike_rss));
    }
    return highest;
}

void exits_hold(struct watch *watch, struct oom *oom)
{
    const struct local_node *local = watch->local;
    struct rank *reaped = NULL;
    size_t reaped_count = 0;

    for (size_t i = 0; i < local->rank_list.count; i++) {
        struct rank *rank = local->rank_list.ranks[i];
        struct watched *watched = rank->watched;

        if (!watched || watched->ended_ms != UNKNOWN ||
            (!rank->change.lost_rss && (watched->exit_examined || !rank_root_has_ended(rank))))
            continue;
        int32_t status = rank->change.lost_rss ? rank->change.lost_status : (int32_t)UNKNOWN;
        if (rank_root_has_ended(rank) && !watched->exit_examined && !local->setup.root) {
            struct exit_report report = exit_examine(rank->pid, watched->exit_watch);

            watched->exit_examined = true;
            /* The kernel's figure takes in every descendant, even those that we leave out. */
            if (local->rank_list.excluded_count > 0)
                report.max_rss = 0;
            if (report.max_rss == UNKNOWN) {
                reaped = rank;
                reaped_count++;
            } else if (report.max_rss > max64(watch->daemon_tree.sum.hwm,
                                              local->setup.daemon ? 0 : SMALLEST_REAPED)) {
                exits_note_peak(rank, report.max_rss);
            }
            if (status == UNKNOWN &&
                (rank->change.lost_rss == 0 || rank->change.lost_pid == rank->pid ||
                 report.wait_status != 0))
                status = report.wait_status;
        }
        oom_explain_exit(oom, watch, rank, status);
    }
    int64_t largest = reaped && local->setup.policy.reaps_ranks ? exit_largest_reaped() : 0;
    if (largest - largest / 100 > highest_mark(watch)) {
        if (reaped_count == 1)
            exits_note_peak(reaped, largest);
        else
            watch->unseen_rss = largest;
    }
}
