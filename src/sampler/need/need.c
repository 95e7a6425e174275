#include "sampler/need/need.h"
#include "base/clock.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include <stdlib.h>
#include <string.h>

enum {
    /* At its limit a cgroup trades cache for other memory, and its usage stands still. */
    LONGEST_UNREAD_MS = 5000,
    JUST_LAUNCHED_MS = 5000
};

static void own_cgroup_release(struct own_cgroup *own)
{
    procfs_forget(&own->usage_file);
    free(own->folder);
    cgroup_mount_release(&own->mount);
}

static bool cut_to_scheduler_job(char *folder)
{
    for (const struct launcher *const *row = launcher_table; *row; row++)
        if ((*row)->cut_to_job_cgroup && (*row)->cut_to_job_cgroup(folder))
            return true;
    return false;
}

/* The deepest cgroup that holds the largest process of every running rank, or NULL. It is never
 * deeper than a scheduler's job, and `is_job` tells whether it is one. */
static char *common_folder(struct own_cgroup *own, const struct rank_list *rank_list, bool *is_job)
{
    char *common = NULL;
    size_t job_length = 0;

    for (size_t i = 0; i < rank_list->count; i++) {
        if (!rank_is_running(rank_list->ranks[i]))
            continue;
        pid_t pid = tree_largest(&rank_list->ranks[i]->tree)->identity.pid;
        char *folder = cgroup_find(rank_list->fs, &own->mount, pid);
        struct identity identity;

        /* A process that is exiting claims to be in the root cgroup. */
        if (folder && process_identify(rank_list->fs, pid, &identity) == 0 &&
            identity.wait_status == UNKNOWN) {
            if (cut_to_scheduler_job(folder))
                job_length = strlen(folder);
            if (!common)
                common = strdup(folder);
            while (common && !path_is_within(folder, common))
                *strrchr(common, '/') = '\0';
        }
        free(folder);
    }
    *is_job = common && job_length > 0 && strlen(common) == job_length;
    return common;
}

struct census {
    const struct rank_list *rank_list;
    pid_t daemon;
};

static bool is_no_stranger(void *context, pid_t pid)
{
    const struct census *census = context;

    return rank_list_kinship(census->rank_list, census->daemon, pid) != KIN_STRANGER;
}

/* A login session keeps the charge for all that was ever done in it. */
static bool is_login_session(const char *folder)
{
    return strstr(folder, "/user.slice/") && strstr(folder, "/session-");
}

static bool is_just_launched(const struct rank_list *rank_list)
{
    for (size_t i = 0; i < rank_list->count; i++) {
        const struct rank *rank = rank_list->ranks[i];

        if (rank->root.pid && process_age_ms(&rank->root) > JUST_LAUNCHED_MS)
            return false;
    }
    return true;
}

static void find(struct own_cgroup *own, const struct rank_list *rank_list, pid_t daemon)
{
    struct procfs *fs = rank_list->fs;
    bool is_own;
    char *folder = common_folder(own, rank_list, &is_own);

    /* The ranks have gone, and what they left is still charged where they were. */
    if (!folder && own->folder) {
        folder = strdup(own->folder);
        is_own = folder && own->is_job;
    }
    own->is_job = is_own;
    if (folder && !is_own)
        is_own =
            !is_login_session(folder) && cgroup_cut_to_charged(fs, &own->mount, folder) &&
            cgroup_all_processes(fs, folder, is_no_stranger, &(struct census){rank_list, daemon});
    if (!is_own) {
        free(folder);
        folder = NULL;
    }
    if (!text_equal(folder, own->folder))
        own->earlier_kernel = is_just_launched(rank_list) ? INT64_MAX : 0;
    procfs_forget(&own->usage_file);
    free(own->folder);
    own->folder = folder;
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
    int64_t usage = own->folder ? cgroup_usage(fs, &own->mount, own->folder, &own->usage_file) : 0;

    if (!own->folder || usage == UNKNOWN) {
        own->charge = CGROUP_CHARGE_UNKNOWN;
    } else if (usage != own->usage || ranks->swap != own->ranks_swap ||
               now_ms() - own->read_ms > LONGEST_UNREAD_MS) {
        own->charge = cgroup_read_charge(fs, &own->mount, own->folder, usage);
        own->read_ms = now_ms();
        own->ranks_swap = ranks->swap;
        leave_out_earlier_kernel(own, ranks->page_tables);
    }
    own->usage = usage;
}

void own_cgroup_sample(struct own_cgroup *own, const struct rank_list *rank_list, pid_t daemon)
{
    struct counters ranks = {0};

    for (size_t i = 0; i < rank_list->count; i++) {
        ranks.rss += rank_list->ranks[i]->tree.sum.rss;
        ranks.swap += rank_list->ranks[i]->tree.sum.swap;
        ranks.page_tables += rank_list->ranks[i]->tree.sum.page_tables;
    }
    read_charge(own, rank_list->fs, &ranks);
    /* A rank may move to another cgroup as it starts, and a rise may be a newcomer's. */
    if (ranks.rss > own->checked_rss + own->checked_rss / 8 ||
        own->charge.used > own->checked_charge + own->checked_charge / 16) {
        find(own, rank_list, daemon);
        read_charge(own, rank_list->fs, &ranks);
        own->checked_rss = max64(own->checked_rss, ranks.rss);
        own->checked_charge = max64(own->checked_charge, own->charge.used);
    }
}

void need_sources_release(struct need_sources *sources)
{
    own_cgroup_release(&sources->cgroup);
    unmapped_release(&sources->unmapped);
}

struct outside_pss outside_pss_counted(const struct rank_list *rank_list)
{
    struct outside_pss sum = {0};

    for (size_t i = 0; i < rank_list->count; i++) {
        sum.swap += max64(rank_list->ranks[i]->tree.sum.swap, 0);
        sum.hugetlb += max64(rank_list->ranks[i]->tree.sum.hugetlb, 0);
    }
    return sum;
}

/* No file says how many processes share a huge page, so the machine's count bounds the ranks'. */
struct outside_pss outside_pss_measure(const struct rank_list *rank_list)
{
    struct outside_pss sum = {.hugetlb = outside_pss_counted(rank_list).hugetlb};
    int64_t machine = sum.hugetlb > 0 ? hugetlb_total(rank_list->fs) : UNKNOWN;

    for (size_t i = 0; i < rank_list->count; i++)
        sum.swap += tree_swap(&rank_list->ranks[i]->tree);
    if (machine != UNKNOWN)
        sum.hugetlb = min64(sum.hugetlb, machine);
    return sum;
}

struct need need_measure(struct need_sources *sources, const struct rank_list *rank_list,
                         pid_t daemon, const struct pss_parts *ranks)
{
    const struct cgroup_charge *charge = &sources->cgroup.charge;
    struct need need = {UNKNOWN,
                        charge->used,
                        UNKNOWN,
                        charge->kernel,
                        ranks->reclaimable,
                        max64(ranks->outside.swap, charge->swap),
                        sources->cgroup.mount.charges_hugetlb ? ranks->outside.hugetlb : 0};
    int64_t in_pss = max64(ranks->shmem, 0);
    int64_t page_tables = 0;

    for (size_t i = 0; i < rank_list->count; i++)
        page_tables += rank_list->ranks[i]->tree.sum.page_tables;
    need.kernel = max64(need.kernel, page_tables);
    /* The launches of a script have samplers of their own, and PSS that this one does not see. */
    if (charge->shmem != UNKNOWN)
        need.unmapped_shared =
            max64(charge->shmem - max64(in_pss, rank_list->excluded_count ? charge->mapped : 0), 0);
    else
        need.unmapped_shared =
            unmapped_sample(&sources->unmapped, rank_list, daemon, in_pss, ranks->pss);
    if (ranks->pss != UNKNOWN)
        need.total =
            ranks->pss + max64(need.unmapped_shared, 0) + need.kernel + need.swap + need.hugetlb;
    return need;
}
