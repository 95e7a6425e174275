/* What PBS's `qstat -f` prints, as text or with -F json: the attributes of each job. */
#include <stdio.h>

#include "accounting/source.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

#define JOB_START "Job Id:"

/* The attribute that is being read, as it may go on over several lines. */
struct attribute {
    enum role role; /* ROLES if it is not one that we keep */
    struct buffer value;
};

static void add_job(struct source *source)
{
    char *const *values = source->values;

    if (!*values[ROLE_ID])
        source_complain(source, source->line, "this job has no id");
    else if (!*values[ROLE_STATE] || !*values[ROLE_OWNER])
        source_complain(source, source->line, "job %.80s has no %s; give all that qstat -f prints",
                        values[ROLE_ID], *values[ROLE_STATE] ? "Job_Owner" : "job_state");
    else
        source->form->read_row(source);
}

static void append(struct source *source, struct attribute *attribute, const char *text)
{
    if (attribute->role == ROLES)
        return;
    buffer_add_text(&attribute->value, text);
    if (attribute->value.failed)
        out_of_memory();
    if (attribute->value.length > INPUT_MAX_LINE) {
        source_complain(source, source->line,
                        "an attribute of this job is longer than the limit of 16 MiB");
        source->is_bad = true;
        attribute->role = ROLES;
    }
}

/* Put the attribute in the row, and start one of this role. */
static void next_attribute(struct source *source, struct attribute *attribute, const char *name)
{
    source_printf(source, attribute->role, "%s", buffer_text(&attribute->value));
    buffer_clear(&attribute->value);
    /* The first counts: the job's variables come later, and may hold any lines. */
    attribute->role = source_claim(source, name, false);
}

/* Cut "    NAME = VALUE" after its name, and return its value; NULL for another kind of line. */
static char *split_attribute(char *name)
{
    char *end = name + strcspn(name, " ");

    if (end == name || !text_starts_with(end, " =") || (end[2] && end[2] != ' '))
        return NULL;
    *end = '\0';
    return end + 2 + (end[2] == ' ');
}

int qstat_read(struct source *source)
{
    struct attribute attribute = {.role = ROLES};
    size_t length;

    for (char *line; (line = source_line(source, &length));) {
        char *name = line + strspn(line, " "), *value;

        if (text_starts_with(line, JOB_START)) {
            next_attribute(source, &attribute, "");
            if (source->line > 0)
                add_job(source);
            source_start_row(source, input_line_number(source->input));
            line += strlen(JOB_START);
            line += strspn(line, " ");
            source_printf(source, ROLE_ID, "%.*s", (int)strcspn(line, " \t"), line);
        } else if (!*name) {
            next_attribute(source, &attribute, "");
        } else if (source->line == 0) {
            source_complain(source, 0, "not part of a job, which starts at '" JOB_START "'");
        } else if (*line == ' ' && (value = split_attribute(name))) {
            next_attribute(source, &attribute, name);
            append(source, &attribute, value);
        } else if (*line == '\t' || *line == ' ') {
            /* A long value is folded anywhere, with a tab that a terminal turns into spaces. */
            append(source, &attribute, *line == '\t' ? line + 1 : name);
        } else if (attribute.role < ROLES || text_starts_with(line, "qstat: ")) {
            source_complain(source, 0, "not an attribute, NAME = VALUE: %.100s", line);
        }
    }
    enum role last = attribute.role;

    next_attribute(source, &attribute, "");
    buffer_release(&attribute.value);
    if (last == ROLE_RESERVED || last == ROLE_PER_CPU || last == ROLE_USED)
        pbs_check_unit(source, last);
    if (source->line > 0)
        add_job(source);
    return 0;
}

/* qstat leaves the quotes off whatever looks like a number, so a value of any type is its text. */
static void read_object(struct source *source, const struct json_value *job, size_t line)
{
    char dotted[64];

    source_start_row(source, line);
    source_printf(source, ROLE_ID, "%s", job->key);
    for (struct json_value *value = job->first; value; value = value->next) {
        source_set(source, source_claim(source, value->key, true), value->text);
        for (struct json_value *amount = value->first;
             amount && strcmp(value->key, "Variable_List") != 0; amount = amount->next) {
            snprintf(dotted, sizeof dotted, "%.30s.%.30s", value->key, amount->key);
            source_set(source, source_claim(source, dotted, true), amount->text);
        }
    }
    add_job(source);
}

int qstat_json_read(struct source *source)
{
    static const struct json_jobs jobs = {"qstat -fx -F json", .sections = {{"Jobs", read_object}}};

    return json_jobs_read(&jobs, source);
}
