#include "collector/record_output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "record/spool.h"
#include "record/writer.h"

enum {
    SPOOL_PATIENCE_MS = 10000
};

static void drop_file(struct record_file *file)
{
    __fpurge(file->stream);
    fclose(file->stream);
    file->stream = NULL;
}

/* Write the first line, if the stream could be opened. Only a file that `is_needed` can fail. */
static int begin_file(struct record_file *file, const struct entry *run, bool is_needed,
                      struct error *error)
{
    if (file->stream) {
        setvbuf(file->stream, file->buffer, _IOFBF, sizeof file->buffer);
        record_write(file->stream, run);
        if (fflush(file->stream) == 0)
            return 0;
        error_set(error, "cannot write %s%s: %s", file->prefix, file->path, strerror(errno));
        drop_file(file);
    }
    if (!is_needed)
        say("%s; the profile goes on without it", error->text);
    return is_needed ? -1 : 0;
}

/* A scheduler's step is called JOB.STEP. Any other launch goes by its launcher. */
static struct spool_name name_in_spool(const struct record_output *output, const struct step *step)
{
    const struct run *run = &output->record.run;
    const char *job = step ? step->scheduler_job : run->scheduler_job;
    bool is_element = run->array_element && text_equal(job, run->scheduler_job);
    struct spool_name name = {run->user ? run->user : "unknown",
                              is_element ? run->array_element : job,
                              run->launcher ? run->launcher : STEP_COMMAND, NULL};

    if (output->part)
        return (struct spool_name){name.user, job, output->part,
                                   output->record.scheduler.array_element};
    if (step && text_starts_with(step->name, job) && step->name[strlen(job)] == '.')
        name.step = step->name + strlen(job) + 1;
    return name;
}

int record_output_open(struct record_output *output, const struct settings *settings,
                       const struct run *run, struct error *error)
{
    struct record_file *spool = &output->files[FILE_SPOOL], *own = &output->files[FILE_OWN];
    struct entry entry = {ENTRY_RUN, .run = *run};
    char *kept_as;

    output->record.timelines.room =
        settings->format == LIVE_JSON ? ROOM_FOR_REPORT : ROOM_FOR_SUMMARY;
    record_output_add(output, &entry);
    if ((spool->path = settings->spool)) {
        spool->prefix = "in the spool ";
        spool->stream =
            spool_create(spool->path, name_in_spool(output, NULL),
                         min64(settings->sampling.timeout_ms, SPOOL_PATIENCE_MS), error);
        if (begin_file(spool, &entry, settings_serve_only_spool(settings), error) < 0)
            return -1;
    }
    if ((own->path = settings->output)) {
        own->prefix = "";
        own->stream = record_create(own->path, &kept_as, error);
        if (kept_as)
            say("%s exists; it is kept as %s", own->path, kept_as);
        free(kept_as);
        if (begin_file(own, &entry, !settings->quiet, error) < 0)
            return -1;
    }
    output->launch_ms = now_ms();
    return 0;
}

static void give_up_file(struct record_file *file)
{
    say("warning: cannot write %s%s: %s; the record stops here, and the job goes on", file->prefix,
        file->path, strerror(errno));
    drop_file(file);
}

void record_output_flush(struct record_output *output)
{
    for (struct record_file *file = output->files; file < output->files + FILE_COUNT; file++)
        if (file->stream && fflush(file->stream) != 0)
            give_up_file(file);
}

void record_output_close(struct record_output *output)
{
    record_output_flush(output);
    for (struct record_file *file = output->files; file < output->files + FILE_COUNT; file++)
        if (file->stream && fclose(file->stream) != 0)
            say("warning: cannot write %s%s: %s", file->prefix, file->path, strerror(errno));
    record_release(&output->record);
}

/* A step tells its number, and the job's if the launcher asked for its own hosts. A prolog is not
 * told of arrays, and so a part learns of its element from the scheduler. */
static void rename_in_spool(struct record_output *output, const struct step *step)
{
    FILE *spool = output->files[FILE_SPOOL].stream;

    if (!spool || output->is_named ||
        !(step ? step->scheduler_job : output->record.scheduler.array_element))
        return;
    struct spool_name before = name_in_spool(output, NULL), name = name_in_spool(output, step);

    output->is_named = true;
    if (!step || !text_equal(name.job, before.job) || !text_equal(name.step, before.step))
        spool_rename(spool, name);
}

bool record_output_add(struct record_output *output, const struct entry *entry)
{
    if (record_add(&output->record, entry, NULL) < 0)
        return false;
    if (output->part || entry->kind == ENTRY_STEP)
        rename_in_spool(output, output->part ? NULL : &entry->step);
    for (struct record_file *file = output->files; file < output->files + FILE_COUNT; file++) {
        if (file->stream)
            record_write(file->stream, entry);
        if (file->stream && ferror(file->stream))
            give_up_file(file);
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
    const char *kept = record_text(&output->record, text);
    for (size_t i = 0; i < output->record.incident_count; i++)
        if (output->record.incidents[i].text == kept)
            return;
    record_output_add(
        output, &(struct entry){ENTRY_INCIDENT,
                                .incident = INCIDENT_OF_NOTE(record_output_now(output), kept)});
}

int64_t record_output_now(const struct record_output *output)
{
    return now_ms() - output->launch_ms;
}
