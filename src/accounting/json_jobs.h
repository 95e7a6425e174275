/* JSON documents that keep their jobs in one member, as those of bjobs and qstat do. */
#ifndef ACCOUNTING_JSON_JOBS_H
#define ACCOUNTING_JSON_JOBS_H

#include "accounting/json_stream.h"

struct json_jobs {
    const char *member;  /* an array of jobs, or an object of them */
    const char *command; /* that prints it, for messages */
    /* `key` is "" in an array. `job` may be of any type. */
    void (*visit)(void *context, const char *key, json_t *job, size_t line);
    void *context;
};

/* Whether a line of `text` opens an object, after which comes the key `quoted_key`. */
bool json_jobs_recognize(const char *text, const char *quoted_key);

/* Visit each job of each document, holding one at a time. Returns as a format's `read` does. */
int json_jobs_read(const struct json_jobs *jobs, struct input *input, struct job_list *list,
                   struct error *error);

#endif
