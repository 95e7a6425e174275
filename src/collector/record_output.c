#include "collector/record_output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/writer.h"

const char *journal_text(struct journal *journal, const char *text)
{
    return text ? must((void *)arena_text(&journal->record.arena, text)) : NULL;
}

int journal_open(struct journal *journal, const char *path, const struct run *run,
                 struct error *error)
{
    struct entry entry = {ENTRY_RUN, .run = *run};
    const char **texts[] = {&entry.run.version, &entry.run.command, &entry.run.launcher,
                            &entry.run.transport, &entry.run.user};

    if (path) {
        char *kept_as;

        journal->file = record_create(path, &kept_as, error);
        if (kept_as)
            say("%s exists; it is kept as %s", path, kept_as);
        free(kept_as);
        if (!journal->file)
            return -1;
    }
    journal->path = path;
    journal->origin_ms = now_ms();
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = journal_text(journal, *texts[i]);
    journal_add(journal, &entry);
    if (journal->file && fflush(journal->file) != 0) {
        __fpurge(journal->file);
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    }
    return 0;
}

static void give_up_file(struct journal *journal)
{
    say("warning: cannot write %s: %s; the record stops here, and the job goes on", journal->path,
        strerror(errno));
    __fpurge(journal->file);
    fclose(journal->file);
    journal->file = NULL;
}

void journal_flush(struct journal *journal)
{
    if (journal->file && fflush(journal->file) != 0)
        give_up_file(journal);
}

void journal_close(struct journal *journal)
{
    journal_flush(journal);
    if (journal->file && fclose(journal->file) != 0)
        say("warning: cannot write %s: %s", journal->path, strerror(errno));
    record_release(&journal->record);
}

bool journal_add(struct journal *journal, const struct entry *entry)
{
    struct error error;

    if (record_add(&journal->record, entry, &error) < 0)
        return false;
    if (journal->file) {
        record_write(journal->file, entry);
        if (ferror(journal->file))
            give_up_file(journal);
    }
    return true;
}

void journal_note(struct journal *journal, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *kept = journal_text(journal, text);
    for (size_t i = 0; i < journal->record.incident_count; i++)
        if (journal->record.incidents[i].text == kept)
            return;
    journal_add(journal,
                &(struct entry){ENTRY_INCIDENT,
                                .incident = {INCIDENT_NOTE, UNKNOWN, journal_now(journal), NULL,
                                             UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, kept}});
}

int64_t journal_now(const struct journal *journal)
{
    return now_ms() - journal->origin_ms;
}
