#include "collector/record_output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "record/spool.h"
#include "record/writer.h"

enum {
    SPOOL_PATIENCE_MS = 10000
};

const char *record_output_text(struct record_output *output, const char *text)
{
    return text ? must((void *)arena_text(&output->record.arena, text)) : NULL;
}

static void drop_file(struct record_file *file)
{
    __fpurge(file->stream);
    fclose(file->stream);
    file->stream = NULL;
}

/* Write the first line, if the stream could be opened. */
static int begin_file(struct record_file *file, const struct entry *run, struct error *error)
{
    if (!file->stream)
        return -1;
    setvbuf(file->stream, file->buffer, _IOFBF, sizeof file->buffer);
    record_write(file->stream, run);
    if (fflush(file->stream) == 0)
        return 0;
    error_set(error, "cannot write %s%s: %s", file->prefix, file->path, strerror(errno));
    drop_file(file);
    return -1;
}

static int open_own(struct record_file *file, const char *path, const struct entry *run,
                    struct error *error)
{
    char *kept_as;

    file->prefix = "";
    file->path = path;
    file->stream = record_create(path, &kept_as, error);
    if (kept_as)
        say("%s exists; it is kept as %s", path, kept_as);
    free(kept_as);
    return begin_file(file, run, error);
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

static int open_spool(struct record_output *output, const struct settings *settings,
                      const struct entry *run, struct error *error)
{
    struct record_file *file = &output->files[FILE_SPOOL];

    file->prefix = "in the spool ";
    file->path = settings->spool;
    file->stream = spool_create(settings->spool, name_in_spool(output, NULL),
                                min64(settings->sampling.timeout_ms, SPOOL_PATIENCE_MS), error);
    return begin_file(file, run, error);
}

int record_output_open(struct record_output *output, const struct settings *settings,
                       const struct run *run, struct error *error)
{
    struct entry entry = {ENTRY_RUN, .run = *run};
    const char **texts[] = {&entry.run.version,       &entry.run.command, &entry.run.launcher,
                            &entry.run.transport,     &entry.run.user,    &entry.run.scheduler_job,
                            &entry.run.array_element, &entry.run.hosts};

    output->record.timelines.room =
        settings->format == LIVE_JSON ? ROOM_FOR_REPORT : ROOM_FOR_SUMMARY;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = record_output_text(output, *texts[i]);
    record_output_add(output, &entry);
    if (settings->spool && open_spool(output, settings, &entry, error) < 0) {
        if (settings_serve_only_spool(settings))
            return -1;
        say("%s; the profile goes on without it", error->text);
    }
    if (settings->output &&
        open_own(&output->files[FILE_OWN], settings->output, &entry, error) < 0) {
        if (!settings->quiet)
            return -1;
        say("%s; the profile goes on without it", error->text);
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

/* Only now is the step's number known, and the job's if the launcher asked for its own hosts. */
static void name_by_step(struct record_output *output, const struct step *step)
{
    FILE *spool = output->files[FILE_SPOOL].stream;

    if (!spool || output->is_named || !step->scheduler_job)
        return;
    struct spool_name before = name_in_spool(output, NULL);
    struct spool_name name = name_in_spool(output, step);

    output->is_named = true;
    if (!text_equal(name.job, before.job) || !text_equal(name.step, before.step))
        spool_rename(spool, name);
}

/* A prolog is not told of arrays. */
static void name_by_element(struct record_output *output)
{
    FILE *spool = output->files[FILE_SPOOL].stream;

    if (spool && !output->is_named && output->record.scheduler.array_element) {
        output->is_named = true;
        spool_rename(spool, name_in_spool(output, NULL));
    }
}

bool record_output_add(struct record_output *output, const struct entry *entry)
{
    struct error error;

    if (record_add(&output->record, entry, &error) < 0)
        return false;
    if (output->part)
        name_by_element(output);
    else if (entry->kind == ENTRY_STEP)
        name_by_step(output, &entry->step);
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
