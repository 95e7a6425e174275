/* Records, with form feeds between them: each is read and shown in every view, the first is
 * compared with the last, and all are fitted by `scale` and listed as several runs. Or they
 * are the parts of a job in a spool. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/runs/spool_job.h"
#include "analysis/stacks/moment.h"
#include "base/alloc.h"
#include "fuzz.h"
#include "record/reader.h"
#include "view/compare/compare.h"
#include "view/report/report.h"
#include "view/runs/runs.h"
#include "view/scale/scale.h"
#include "view/stacks/export.h"
#include "view/top/top.h"

enum {
    MAX_RECORDS = 8
};

static void show_sites(const struct job *job, const struct stacks *stacks, bool of_rank)
{
    struct report_options options = {
        .every_site = true, .stacks = stacks, .rank = of_rank ? stacks_find_rank(stacks, 0) : NULL};
    struct site_list list;
    FILE *out = view_open();

    site_list_build(&list, stacks, options.rank, BY_STACK);
    report_write(out, job, DOCUMENT_TERMINAL, &options);
    report_write(out, job, DOCUMENT_HTML, &options);
    for (options.by = BY_LINE; options.by <= BY_LIBRARY; options.by++)
        report_write(out, job, DOCUMENT_TERMINAL, &options);
    options.has_time = true;
    options.time_ms = max64(stacks->time_ms, 0);
    report_write(out, job, DOCUMENT_TERMINAL, &options);
    export_folded(out, &list);
    view_check_text();
    site_list_release(&list);
}

static void show(const struct record *record, bool everything)
{
    struct report_options options = {.every_host = everything,
                                     .every_rank = everything,
                                     .every_mapping = everything,
                                     .every_mark = everything};
    struct top_view view = {.job.record = record};
    SCOPED(job) job;
    FILE *out = view_open();

    top_update(&view, 0);
    top_print(out, &view, false);
    free(view.hosts);
    job_release(&view.job);
    job_build(&job, record);
    report_write(out, &job, DOCUMENT_TERMINAL, &options);
    report_write(out, &job, DOCUMENT_MARKDOWN, &options);
    report_write(out, &job, DOCUMENT_HTML, &options);
    report_legacy(out, &job, &options);
    report_csv(out, &job);
    report_prometheus(out, &job, NULL);
    view_check_text();
    report_trace(view_open(), &job);
    view_check_json();
    report_json(view_open(), &job, &options);
    view_check_json();
    if (stacks_of_run(record))
        show_sites(&job, stacks_of_run(record), everything);
}

static void compare(const struct record *old, const struct record *new, bool everything)
{
    struct gate gate = gate_default;
    struct comparison comparison;
    FILE *out = view_open();

    REQUIRE(gate_parse_threshold(&gate, everything ? "5%" : "1M", NULL) == 0);
    comparison_build(&comparison, (const struct record *const[]){old, new},
                     everything ? BY_FUNCTION : BY_LINE, NULL);
    gate_judge(&gate, &comparison);
    struct compare_view view = {&comparison, {"old", "new"}, everything, everything};
    compare_write(out, DOCUMENT_TERMINAL, &view);
    compare_write(out, DOCUMENT_MARKDOWN, &view);
    compare_write(out, DOCUMENT_HTML, &view);
    view_check_text();
    compare_json(view_open(), &view);
    view_check_json();
    comparison_release(&comparison);
}

static void scale(const struct record *records, size_t count)
{
    struct study study = {.question = {.ranks = 64}};

    /* Some inputs ask for nodes. */
    if (count % 2)
        study.question = (struct question){.size = 1000, .node_memory = 64 * GIB, .cores = 8};

    for (size_t i = 0; i < count; i++)
        study_add(&study, &records[i], (char[]){(char)('a' + i), 0}, NULL);
    if (study.skipped_count < count) {
        FILE *out = view_open();

        study_solve(&study);
        scale_write(out, DOCUMENT_TERMINAL, &study);
        scale_write(out, DOCUMENT_HTML, &study);
        view_check_text();
        scale_json(view_open(), &study);
        view_check_json();
    }
    study_release(&study);
}

static void list_runs(const struct record *records, size_t count)
{
    struct run_list list = {0};
    FILE *out = view_open();

    for (size_t i = 0; i < count; i++)
        run_list_add(&list, "run", 0, &records[i]);
    run_list_total(&list);
    runs_write(out, DOCUMENT_TERMINAL, &list);
    runs_write(out, DOCUMENT_MARKDOWN, &list);
    runs_write(out, DOCUMENT_HTML, &list);
    runs_csv(out, &list);
    view_check_text();
    runs_json(view_open(), &list);
    view_check_json();
    run_list_release(&list);
}

void fuzz_record(const char *data, size_t size)
{
    struct parts parts = {data, data + size, "\f"};
    struct record records[MAX_RECORDS];
    size_t count = 0;
    size_t length;

    for (const char *part; count < MAX_RECORDS && (part = parts_next(&parts, &length));) {
        if (length == 0)
            continue;
        int in = memfd_create("input", MFD_CLOEXEC);
        struct error error;

        REQUIRE(pwrite(in, part, length, 0) == (ssize_t)length);
        records[count] = (struct record){0};
        if (record_read(&records[count], in, "input", &error) == 0)
            show(&records[count++], size % 2);
        else
            record_release(&records[count]);
        close(in);
    }
    if (count > 0) {
        compare(&records[0], &records[count - 1], size % 2);
        list_runs(records, count);
    }
    scale(records, count);
    while (count > 0)
        record_release(&records[--count]);
}

void fuzz_parts(const char *data, size_t size)
{
    struct parts parts = {data, data + size, "\f"};
    char *spool = folder_create();
    struct record record = {0};
    struct run_list list = {0};
    struct buffer cause = {0};
    struct error error;
    size_t length, count = 0;

    for (const char *part; count < MAX_RECORDS && (part = parts_next(&parts, &length));) {
        char *name = xasprintf("/ida.7.part-n%zu.0.jsonl", count++);
        FILE *file = must(folder_open(spool, name));

        REQUIRE(fwrite(part, 1, length, file) == length && fclose(file) == 0);
        free(name);
    }
    if (spool_job_load(&record, &(struct job_choice){.spool = spool, .id = "7"}, &error) == 0) {
        show(&record, size % 2);
        REQUIRE(report_memory_kill(&cause, &record) == (cause.length > 0));
    }
    REQUIRE(run_list_add_folder(&list, spool, &error) == 0);
    REQUIRE(list.count + list.unread.count >= 1 && list.count + list.unread.count <= count);
    run_list_release(&list);
    buffer_release(&cause);
    record_release(&record);
    folder_remove(spool);
}
