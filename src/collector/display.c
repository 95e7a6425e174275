#include "collector/display.h"

#include <stdio.h>
#include <unistd.h>

#include "view/report/report.h"

/* A buffered stream, so that the job's own output does not land in the middle of our lines. */
static FILE *open_screen(const struct record *record)
{
    static char space[64 * 1024];

    if (record->run.attached)
        return stdout;
    int fd = dup(STDERR_FILENO);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

    if (!out)
        return stderr;
    setvbuf(out, space, _IOFBF, sizeof space);
    return out;
}

static void close_screen(FILE *out)
{
    if (out == stdout)
        fflush(out);
    else if (out != stderr)
        fclose(out);
}

void display_snapshot(enum live_format format, const struct record *record,
                      const struct snapshot *snapshot)
{
    FILE *out = open_screen(record);

    /* An attached job's table waits for the scheduler's answer, which bears on the request. */
    if (format == LIVE_TABLE && !record->run.attached)
        report_snapshot_table(out, record, snapshot);
    else if (format == LIVE_LEGACY)
        report_snapshot_legacy(out, record, snapshot);
    close_screen(out);
}

void display_closing(enum live_format format, const struct record *record)
{
    FILE *out = open_screen(record);

    if (format == LIVE_TABLE && record->run.attached)
        report_write(out, record, DOCUMENT_TERMINAL, NULL);
    else if (format == LIVE_TABLE)
        report_closing_table(out, record);
    else if (format == LIVE_LEGACY)
        report_closing_legacy(out, record);
    else if (format == LIVE_JSON)
        report_json(out, record);
    close_screen(out);
}
