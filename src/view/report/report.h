/* Views of a job. The collector and `memprofile report` both print through here. The caller checks
 * the stream for errors. */
#ifndef VIEW_REPORT_REPORT_H
#define VIEW_REPORT_REPORT_H

#include "analysis/job.h"
#include "analysis/stacks/sites.h"
#include "base/buffer.h"
#include "view/writer.h"

/* What the flags of `memprofile report` ask to see. */
struct report_options {
    bool every_section; /* and not only a summary; the next five go with it */
    bool every_host;    /* and not only a summary and the outliers, when there are many */
    bool every_rank;
    bool every_process;
    bool every_mapping;
    bool every_mark;
    const char *mark;      /* if not NULL, show only the marks that match it, each in full */
    bool every_site;       /* show only sites, each in full */
    enum site_grouping by; /* unless BY_STACK, show only sites, summed in this way */
    bool has_time;         /* show only the ranks and sites at `time_ms` */
    int64_t time_ms;

    /* If not NULL, these take the place of the run's stacks, and of all their ranks. */
    const struct stacks *stacks;
    const struct rank_sites *rank;

    /* A live run shows each timer's `snapshot` as soon as it is in, and the rest at its end. */
    bool is_live;
    const struct snapshot *snapshot;
};

/* The first or the last mark that the user means by `name`: "step" is each of that name, and
 * "step #2" or "step#2" is one. NULL if there is none. */
const struct snapshot *mark_find(const struct record *record, const char *name, bool last,
                                 struct error *error);

void report_write(FILE *out, const struct job *job, enum document_format format,
                  const struct report_options *options);
void report_legacy(FILE *out, const struct job *job, const struct report_options *options);
void report_json(FILE *file, const struct job *job, const struct report_options *options);
void report_csv(FILE *file, const struct job *job);
void report_trace(FILE *out, const struct job *job);

/* `path`, which may be NULL, is that of the record's file; it helps to tell this run's series from
 * another's. */
void report_prometheus(FILE *out, const struct job *job, const char *path);

/* If the job ran out of memory, add the cause to `text` as one line, without its newline. */
bool report_memory_kill(struct buffer *text, const struct record *record);

#endif
