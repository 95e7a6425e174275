#include "collector/record_output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/writer.h"

const char *record_output_text(struct record_output *output, const char *text)
{
    return text ? must((void *)arena_text(&output->record.arena, text)) : NULL;
}

int record_output_open(struct record_output *output, const char *path, const struct run *run,
                       struct error *error)
{
    struct entry entry = {ENTRY_RUN, .run = *run};
    const char **texts[] = {&entry.run.version, &entry.run.command, &entry.run.launcher,
                            &entry.run.transport, &entry.run.user};

    if (path) {
        char *kept_as;

        output->file = record_create(path, &kept_as, error);
        if (kept_as)
            say("%s exists; it is kept as %s", path, kept_as);
        free(kept_as);
        if (!output->file)
            return -1;
        setvbuf(output->file, output->file_buffer, _IOFBF, sizeof output->file_buffer);
    }
    output->path = path;
    output->launch_ms = now_ms();
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = record_output_text(output, *texts[i]);
    record_output_add(output, &entry);
    if (output->file && fflush(output->file) != 0) {
        __fpurge(output->file);
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    }
    return 0;
}

static void give_up_file(struct record_output *output)
{
    say("warning: cannot write %s: %s; the record stops here, and the job goes on", output->path,
        strerror(errno));
    __fpurge(output->file);
    fclose(output->file);
    output->file = NULL;
}

void record_output_flush(struct record_output *output)
{
    if (output->file && fflush(output->file) != 0)
        give_up_file(output);
}

void record_output_close(struct record_output *output)
{
    record_output_flush(output);
    if (output->file && fclose(output->file) != 0)
        say("warning: cannot write %s: %s", output->path, strerror(errno));
    record_release(&output->record);
}

bool record_output_add(struct record_output *output, const struct entry *entry)
{
    struct error error;

    if (record_add(&output->record, entry, &error) < 0)
        return false;
    if (output->file) {
        record_write(output->file, entry);
        if (ferror(output->file))
            give_up_file(output);
    }
    return true;
}

void record_output_note(struct record_output *output, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *kept = record_output_text(output, text);
    for (size_t i = 0; i < output->record.incident_count; i++)
        if (output->record.incidents[i].text == kept)
            return;
    record_output_add(
        output,
        &(struct entry){ENTRY_INCIDENT,
                        .incident = {INCIDENT_NOTE, UNKNOWN, record_output_now(output), NULL,
                                     UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, kept, UNKNOWN}});
}

int64_t record_output_now(const struct record_output *output)
{
    return now_ms() - output->launch_ms;
}
