/* An accounting file of any format, and every view of its report. */
#include <sys/mman.h>
#include <unistd.h>

#include "accounting/load.h"
#include "analysis/efficiency/own_record.h"
#include "fuzz.h"
#include "view/efficiency/efficiency.h"

static void show(const struct ledger *ledger, bool every_job)
{
    struct filters filters = FILTERS_DEFAULT;
    struct efficiency_options options = {.every_job = every_job};
    struct audit audit = audit_create(ledger, &filters);
    FILE *out = view_open();

    efficiency_write(out, DOCUMENT_TERMINAL, &audit, &options);
    efficiency_write(out, DOCUMENT_MARKDOWN, &audit, &options);
    efficiency_csv(out, &audit, &options);
    efficiency_write(out, DOCUMENT_HTML, &audit, &options);
    view_check_text();
    efficiency_json(view_open(), &audit, &options);
    view_check_json();
    audit_release(&audit);
}

void fuzz_accounting(const char *data, size_t size)
{
    struct read_options options = READ_OPTIONS_DEFAULT;
    struct ledger ledger = {0};
    struct error error;
    char path[32];
    int file = memfd_create("accounting", MFD_CLOEXEC);

    REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    options.lsf_scope = (enum lsf_scope)(size % 3);
    ledger_load(&ledger, path, &format_own_record, &options, &error);
    if (ledger.count > 0)
        show(&ledger, size % 2);
    ledger_release(&ledger);
    close(file);
}
