/* The runs of many records: what they need, as a whole, for each program and in each job; and what
 * could not be read. Running out of memory is fatal. */
#ifndef ANALYSIS_RUNS_LIST_H
#define ANALYSIS_RUNS_LIST_H

#include <sys/types.h>

#include "analysis/outliers.h"
#include "analysis/runs/summary.h"
#include "base/keyed_list.h"
#include "base/words.h"

/* One user's runs of one program, or else all runs. */
struct run_group {
    const struct run_summary *first;
    const struct run_summary *largest; /* by its need, which may be UNKNOWN */
    size_t count;
    size_t states[RUN_STATES];
    size_t parts_of_jobs; /* whole runs that were not all of their job */
    struct spread spread; /* of a program's needs: its whole runs', or without any its snapshots' */
    int64_t *needs;       /* for finding that */
    size_t need_count;
    int64_t least_request; /* for each node, enough for all that was seen; UNKNOWN if nothing was */
    int64_t request;       /* the same if every run was seen whole, and was all of its job */
};

/* The launches of one scheduler job, taken together. Of those that ran one after another, the
 * largest counts. Those that ran side by side are added. A site's record holds them all, so only
 * that of the last attempt counts. Figures may be UNKNOWN. */
struct job_runs {
    struct run_summary *const *runs; /* by their start, without copies of one record */
    size_t count;
    const struct run_summary *largest; /* by its peak */
    const char *name;                  /* as `job_label`, which some launches may not know */
    int64_t used;
    int64_t need;     /* on the fullest host */
    int64_t reserved; /* on the hosts that were in use together */
    int32_t reserved_hosts;
    bool needs_added; /* `need` is a sum of peaks, and above that of any one launch */
};

/* A zeroed struct is empty. */
struct run_list {
    struct arena arena;
    struct run_summary *runs; /* in the order given, and those of a folder by name */
    size_t count;
    struct words unread;  /* in the same order; each names a file or folder, and the cause */
    struct words files;   /* those of the runs, to which a caller may add */
    size_t passed_over;   /* files in folders that are not named as records are */
    const char *misnamed; /* the first file whose record names another user than its owner */

    /* From run_list_total. */
    struct run_group all;
    struct keyed_list programs; /* their groups, the largest need first */
    size_t name_count;          /* of programs, whoever ran them */
    size_t outlier_count;
    size_t needing_more_rss;
    size_t shared_count;           /* jobs whose launches ran side by side on a host */
    const struct job_runs *shared; /* the one of them that needs most, or NULL */
};

/* Anyone can write any name, so the run is that of the file's owner. The name stands only in a file
 * of root's or of our own, which may be a copy. */
void run_list_add(struct run_list *list, const char *file, uid_t owner,
                  const struct record *record);

/* What cannot be read below the folder is no error, and is kept in `unread`. */
int run_list_add_folder(struct run_list *list, const char *path, struct error *error);

/* Once, after the last of at least one run. */
void run_list_total(struct run_list *list);

/* The jobs, by id, in the list's arena. A run outside any job is one of its own. */
struct job_runs *run_list_jobs(struct run_list *list, size_t *count);

void run_list_release(struct run_list *list);

#endif
