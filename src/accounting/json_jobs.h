/* The jobs in a scheduler's JSON, which may be too large to hold. Each job's text is found by
 * matching brackets and parsed alone, so an invalid job does not cost the others. */
#ifndef ACCOUNTING_JSON_JOBS_H
#define ACCOUNTING_JSON_JOBS_H

#include "accounting/source.h"
#include "base/json_reader.h"

/* A member of the document that is an array or an object, and whose values are visited in turn. A
 * value may be of any type, and lasts only for the call. */
struct json_section {
    const char *key;
    void (*visit)(struct source *source, const struct json_value *value, size_t line); /* or NULL */
};

struct json_jobs {
    const char *command;             /* that prints the document, for messages */
    struct json_section sections[5]; /* the jobs first; the list ends at a NULL key */
    bool may_be_bare; /* a document with none of the sections is a job, or an array of jobs */
};

/* Read every document of the input. Returns -1 only if the file as a whole is unusable. */
int json_jobs_read(const struct json_jobs *jobs, struct source *source);

#endif
