#include "sampler/need/need.h"

#include <string.h>

#include "base/clock.h"
#include "launchers/launcher.h"

enum {
    /* At its limit a cgroup trades cache for other memory, and its usage stands still. */
    LONGEST_UNREAD_MS = 5000,
    JUST_LAUNCHED_MS = 5000
};

static bool cut_to_scheduler_job(char *folder)
{
    for (const struct launcher *const *row = launcher_table; *row; row++)
        if ((*row)->cut_to_job_cgroup && (*row)->cut_to_job_cgroup(folder))
            return true;
    return false;
}

/* The deepest cgroup that holds the largest process of every running rank, or "". It is never
 * deeper than a scheduler's job. Returns whether it is one. */
static bool find_common_folder(const struct rank_list *rank_list, char common[static PATH_MAX])
{
    char folder[PATH_MAX];
    size_t job_length = 0;
    bool is_first = true;

    *common = '\0';
    FOR_EACH_RANK (rank, rank_list) {
        if (!rank_is_running(rank) ||
            !cgroup_find(rank_list->fs, tree_largest(&rank->tree)->identity.pid, folder) ||
            !*folder)
            continue;
        if (cut_to_scheduler_job(folder))
            job_length = strlen(folder);
        if (is_first)
            memcpy(common, folder, strlen(folder) + 1);
        is_first = false;
        while (!path_is_within(folder, common))
            *strrchr(common, '/') = '\0';
    }
    return job_length > 0 && strlen(common) == job_length;
}

static bool is_no_stranger(void *rank_list, pid_t pid)
{
    return !rank_list_is_stranger(rank_list, pid);
}

/* A login session keeps the charge for all that was ever done in it. */
static bool is_login_session(const char *folder)
{
    return strstr(folder, "/user.slice/") && strstr(folder, "/session-");
}

static void find(struct own_cgroup *own, struct rank_list *rank_list)
{
    char folder[PATH_MAX];
    bool is_job = find_common_folder(rank_list, folder);

    /* The ranks have gone, and what they left is still charged where they were. */
    if (!*folder && own->folder)
        memcpy(folder, own->folder, strlen(own->folder) + 1);
    else
        own->is_job = is_job;
    bool is_own =
        own->is_job || (!is_login_session(folder) && cgroup_cut_to_charged(rank_list->fs, folder) &&
                        cgroup_all_processes(rank_list->fs, folder, is_no_stranger, rank_list));
    const char *found = is_own ? arena_text(&rank_list->arena, folder) : NULL;
    if (found != own->folder)
        own->earlier_kernel = rank_list_age_ms(rank_list) <= JUST_LAUNCHED_MS ? INT64_MAX : 0;
    procfs_forget(&own->usage_file);
    own->folder = found;
    own->usage = UNKNOWN;
}

/* The least kernel memory that the cgroup has had since the launch was there before it. */
static void leave_out_earlier_kernel(struct own_cgroup *own, int64_t page_tables)
{
    if (own->charge.kernel == UNKNOWN)
        return;
    own->earlier_kernel = clamp64(own->charge.kernel - page_tables, 0, own->earlier_kernel);
    own->charge.kernel -= own->earlier_kernel;
    own->charge.used = max64(own->charge.used - own->earlier_kernel, 0);
}

static void read_charge(struct own_cgroup *own, struct procfs *fs, const struct counters *ranks)
{
    int64_t usage = own->folder ? cgroup_usage(fs, own->folder, &own->usage_file) : 0;

    if (!own->folder || usage == UNKNOWN) {
        own->charge = CGROUP_CHARGE_UNKNOWN;
    } else if (usage != own->usage || ranks->swap != own->ranks_swap ||
               now_ms() - own->read_ms > LONGEST_UNREAD_MS) {
        own->charge = cgroup_read_charge(fs, own->folder, usage);
        own->read_ms = now_ms();
        own->ranks_swap = ranks->swap;
        leave_out_earlier_kernel(own, ranks->page_tables);
    }
    own->usage = usage;
}

void own_cgroup_sample(struct own_cgroup *own, struct rank_list *rank_list)
{
    const struct counters ranks = rank_list_sum(rank_list);

    read_charge(own, rank_list->fs, &ranks);
    /* A rank may move to another cgroup as it starts, and a rise may be a newcomer's. */
    if (ranks.rss > own->checked_rss + own->checked_rss / 8 ||
        own->charge.used > own->checked_charge + own->checked_charge / 16) {
        find(own, rank_list);
        read_charge(own, rank_list->fs, &ranks);
        own->checked_rss = max64(own->checked_rss, ranks.rss);
        own->checked_charge = max64(own->checked_charge, own->charge.used);
    }
}

struct need need_measure(const struct own_cgroup *own, struct unmapped *unmapped,
                         struct rank_list *rank_list, struct pss_parts *ranks)
{
    const struct cgroup_charge *charge = &own->charge;
    const struct counters counted = rank_list_sum(rank_list);
    /* No file says how many processes share a huge page, so the machine's count bounds the ranks'.
     */
    int64_t machine = counted.hugetlb > 0 ? hugetlb_total(rank_list->fs) : UNKNOWN;
    int64_t in_pss = max64(ranks->shmem, 0);

    ranks->hugetlb = machine == UNKNOWN ? counted.hugetlb : min64(counted.hugetlb, machine);
    FOR_EACH_RANK (rank, rank_list)
        ranks->swap += tree_swap(&rank->tree);
    struct need need = {.total = UNKNOWN,
                        .charge = charge->used,
                        .kernel = max64(charge->kernel, counted.page_tables),
                        .reclaimable = ranks->reclaimable,
                        .swap = max64(ranks->swap, charge->swap),
                        .hugetlb = rank_list->fs->cgroups.charges_hugetlb ? ranks->hugetlb : 0};
    /* The launches of a script have samplers of their own, and PSS that this one does not see. */
    if (charge->shmem != UNKNOWN)
        need.unmapped_shared =
            max64(charge->shmem - max64(in_pss, rank_list->excluded_count ? charge->mapped : 0), 0);
    else
        need.unmapped_shared = unmapped_sample(unmapped, rank_list, in_pss, ranks->pss);
    if (ranks->pss != UNKNOWN)
        need.total =
            ranks->pss + max64(need.unmapped_shared, 0) + need.kernel + need.swap + need.hugetlb;
    return need;
}
