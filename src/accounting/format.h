/* The formats of accounting files, and reading a file by the one that its content shows. */
#ifndef ACCOUNTING_FORMAT_H
#define ACCOUNTING_FORMAT_H

#include "accounting/job_list.h"

enum lsf_scope {
    LSF_PER_HOST,
    LSF_PER_TASK,
    LSF_PER_JOB
};

/* What the files do not say. */
struct read_options {
    const char *columns;      /* names, with commas between, for a file without a header; or NULL */
    int64_t default_per_cpu;  /* the six-column table's default reservation */
    enum lsf_scope lsf_scope; /* of a reservation that names none */
    int64_t lsf_unit;         /* bytes in a bare number */
    bool lsf_scope_given;
    bool lsf_unit_given;
};

#define READ_OPTIONS_DEFAULT ((struct read_options){.default_per_cpu = 2 * GIB, .lsf_unit = MIB})

/* A file that is being read. */
struct source {
    struct input *input;
    const struct read_options *options;
    struct job_list *list;
    struct error *error; /* names the file, the line and the cause */
};

/* As job_list_complain, from its line on. */
#define source_complain(source, ...) job_list_complain((source)->list, (source)->input, __VA_ARGS__)

/* One of the first three members says how the start of a file shows this format. */
struct format {
    const char *line_pattern; /* an extended regular expression that some line matches */
    const struct form *form;  /* a table, with these columns */
    const char *json_keys[5]; /* JSON that has one of these keys, given with their quotes */
    /* Bad lines go to the list, and reading goes on. Returns -1 only if the file as a whole is
     * unusable or ambiguous. */
    int (*read)(const struct source *source);
    /* Or, where each line stands alone: read one, which it may change. */
    int (*read_line)(const struct source *source, char *line, struct error *cause);
};

extern const struct format format_sacct_json;
extern const struct format format_pbs;
extern const struct format format_qstat;
extern const struct format format_qstat_json;
extern const struct format format_lsb_acct;
extern const struct format format_sacct;
extern const struct format format_bjobs;
extern const struct format format_bjobs_json;
extern const struct format format_six_column;

/* Add the file's jobs. After an error, which names the file, the list keeps what was read before.
 */
int job_list_load(struct job_list *list, struct input *input, const struct read_options *options,
                  struct error *error);

#endif
