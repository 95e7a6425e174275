/* The six-column table: job, array index, user, CPUs, KiB used by the job, and KiB reserved for
 * each CPU. The columns are in that order unless a header, or the user, names them. */
#include "accounting/layout.h"

#define IN_ORDER "job,index,user,cpus,used,reserved"

static void read_row(struct source *source)
{
    struct accounted_job job = source_job(source);

    if (!job.id)
        return;
    job.used = source_size(source, ROLE_USED, KIB);
    int64_t per_cpu = source_size(source, ROLE_PER_CPU, KIB);

    job.by_default = per_cpu == 0;
    per_cpu = job.by_default ? source->options->default_per_cpu : per_cpu;
    if (job.cpus > 0)
        job.reserved = source_checked(source, ROLE_PER_CPU, number_times(per_cpu, job.cpus));
    source_add_job(source, &job);
}

static bool names_larger_unit(struct cell name)
{
    char words[64];

    for (char *rest = cell_copy(name, words, sizeof words); rest;)
        if (cell_among(cell_of(strsep(&rest, " _-.,/()[]")), "mb mib gb gib bytes"))
            return true;
    return false;
}

/* A header in words that we do not all know is passed over, unless it contradicts the order. Any
 * table of numbers may have this shape, so a note says how it was taken. */
static int check_order(struct source *source, const struct layout *layout)
{
    size_t length;
    const char *text = input_preview(source->input, &length), *place;
    struct cell names[MAX_CELLS], rest = {text, length}, line;

    for (size_t number = 1; number < layout->first_line && cell_take_line(&rest, &line); number++) {
        size_t count = layout_split(layout, line, names);

        for (size_t i = 0; count == layout->count && i <= layout->column[ROLE_PER_CPU]; i++) {
            enum role role = form_role(source->form, names[i], &place);

            if ((role < ROLES && layout->column[role] != i) ||
                (i >= layout->column[ROLE_USED] && names_larger_unit(names[i])))
                return fail(source->error,
                            "%s:%zu: column %zu is headed '%.*s', but the table should be " IN_ORDER
                            ", with memory in KiB; correct it, or name the columns with --columns",
                            input_name(source->input), number, i + 1, CELL_ARGUMENTS(names[i]));
        }
    }
    job_list_note(
        source->list,
        "%s has no header that we know, and may not be accounting. Its columns were taken "
        "as job, array index, user, CPUs, KiB used and KiB reserved per CPU; to confirm "
        "or change that, give --columns " IN_ORDER,
        input_name(source->input));
    return 0;
}

#define FIGURES (ROLE(ROLE_ID) | ROLE(ROLE_CPUS) | ROLE(ROLE_USED) | ROLE(ROLE_PER_CPU))

const struct form six_column_form = {
    .names = {[ROLE_ID] = "jobid job id",
              [ROLE_INDEX] = "indexid index array_index job_index",
              [ROLE_USER] = "user username",
              [ROLE_CPUS] = "num_CPUs CPUs ncpus",
              [ROLE_USED] = "mem_used used memusedkib usedkib memusedkb usedkb",
              [ROLE_PER_CPU] =
                  "mem_reserved reserved memreservedkib reservedkib memreservedkb reservedkb"},
    .read_row = read_row,
    .order = IN_ORDER,
    .required = FIGURES | ROLE(ROLE_USER),
    .numbers = FIGURES | ROLE(ROLE_INDEX),
    .check_order = check_order,
};
