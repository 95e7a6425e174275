/* An accounting file of any format, and every view of its report. */
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/efficiency/own_record.h"
#include "fuzz.h"
#include "view/efficiency/efficiency.h"

static void show(const struct job_list *list, bool every_job)
{
    struct filters filters = FILTERS_DEFAULT;
    struct efficiency_options options = {.every_job = every_job};
    struct user_totals totals = user_totals_create(list, &filters);
    FILE *out = view_open();

    efficiency_write(out, DOCUMENT_TERMINAL, &totals, &options);
    efficiency_write(out, DOCUMENT_MARKDOWN, &totals, &options);
    efficiency_csv(out, &totals, &options);
    efficiency_write(out, DOCUMENT_HTML, &totals, &options);
    view_check_text();
    efficiency_json(view_open(), &totals, &options);
    view_check_json();
    user_totals_release(&totals);
}

void fuzz_accounting(const char *data, size_t size)
{
    struct read_options options = READ_OPTIONS_DEFAULT;
    struct job_list list = {0};
    struct run_list runs = {0};
    struct error error;
    char path[32];
    int file = memfd_create("accounting", MFD_CLOEXEC);

    REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    options.lsf_scope = (enum request_scope)(size % 3);
    list.label = (enum job_label)(size % (LABEL_MONTH + 1));
    own_records_load(&runs, &list, path, &options, &error);
    own_records_join(&runs, &list);
    run_list_release(&runs);
    if (list.count > 0)
        show(&list, size % 2);
    job_list_release(&list);
    close(file);
}
