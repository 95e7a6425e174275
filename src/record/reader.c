#include "record/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "record/schema.h"
#include "record/writer.h"

enum {
    MAX_DAMAGED_LINES = 20,
    /* Where no lock shows its writer, a file that grew this lately is taken to have one. */
    LATELY_MS = 60000
};

static int read_struct(struct arena *arena, const struct json_value *value,
                       const struct schema *schema, char *base, struct error *error);

static int read_array(struct arena *arena, const struct json_value *array,
                      const struct field *field, char *base, struct error *error)
{
    size_t count = 0, size = field->schema()->size;

    for (const struct json_value *item = json_first_item(array); item; item = item->next)
        count++;
    char *items = count ? must(arena_alloc(arena, count, size)) : NULL;
    field_set_items(field, base, items, count);
    for (const struct json_value *item = json_first_item(array); item;
         item = item->next, items += size)
        if (read_struct(arena, item, field->schema(), items, error) < 0)
            return -1;
    return 0;
}

static bool read_number(const struct json_value *value, const struct field *field, char *base)
{
    char *end;

    if (!value)
        return field_set_number(field, base, UNKNOWN) || field_set_number(field, base, 0);
    if (field->type == FIELD_BOOL)
        return (value->type == JSON_TRUE || value->type == JSON_FALSE) &&
               field_set_number(field, base, value->type == JSON_TRUE);
    if (field->type != FIELD_ENUM)
        return value->type == JSON_NUMBER &&
               field_set_number(field, base, strtoll(value->text, &end, 10)) && !*end;
    for (int64_t i = 0; i <= field->largest; i++)
        if (text_equal(json_string(value), field->names[i]))
            return field_set_number(field, base, i);
    return false;
}

/* `value` is NULL for a field that is absent or null. */
static int read_field(struct arena *arena, const struct json_value *value,
                      const struct field *field, char *base, struct error *error)
{
    switch (field->type) {
    case FIELD_STRUCT:
        return read_struct(arena, value, field->schema(), base + field->offset, error);
    case FIELD_ARRAY:
        if (value && value->type != JSON_ARRAY)
            break;
        return read_array(arena, value, field, base, error);
    case FIELD_TEXT:
        if (value && value->type != JSON_STRING)
            break;
        if (value)
            field_set_text(field, base, must((void *)arena_text(arena, value->text)));
        return 0;
    default:
        if (read_number(value, field, base))
            return 0;
    }
    return fail(error, "\"%s\" has a value of the wrong type or out of range", field->name);
}

static int read_struct(struct arena *arena, const struct json_value *value,
                       const struct schema *schema, char *base, struct error *error)
{
    const struct json_value *item = json_first_item(value);

    if (value && value->type != (schema->is_row ? JSON_ARRAY : JSON_OBJECT))
        return fail(error, "a %s must be an %s", schema->name, schema->is_row ? "array" : "object");
    for (size_t i = 0; i < schema->field_count; i++, item = item ? item->next : NULL) {
        const struct field *field = &schema->fields[i];
        const struct json_value *member = schema->is_row ? item : json_member(value, field->name);

        if (read_field(arena, json_is(member, JSON_NULL) ? NULL : member, field, base, error) < 0)
            return -1;
    }
    return 0;
}

static int add_line(struct record_reader *reader, const char *line, size_t length,
                    struct error *error)
{
    struct record *record = reader->record;
    struct arena *scratch = &reader->scratch;
    struct entry entry;

    scratch->string_home = &record->arena;
    arena_clear(scratch);
    const struct json_value *object = json_parse(line, &length, scratch, error);
    const char *type = json_string(json_member(object, "type"));
    if (!type)
        return object ? fail(error, "the line has no \"type\"") : -1;
    memset(&entry, 0, sizeof entry);
    while (entry.kind < ENTRY_SAMPLING && strcmp(type, entry_fields[entry.kind].name) != 0)
        entry.kind++;
    if (entry.kind == ENTRY_SAMPLING)
        return record->run.format_version ? 0 : fail(error, "it does not start with a run");
    if (read_struct(scratch, object, entry_fields[entry.kind].schema(), (char *)&entry.run, error) <
        0)
        return -1;
    if (reader->adapt && !reader->adapt(reader->context, &entry))
        return 0;
    return record_add(record, &entry, error);
}

void record_lose_host(struct record *record, const char *host, int64_t time_ms, const char *cause)
{
    record_add(record, &(struct entry){ENTRY_GAP, .gap = {UNKNOWN, time_ms, host, .cause = cause}},
               NULL);
}

struct host_check {
    struct record *record;
    struct table present;
};

static bool check_host(void *context, const char *host)
{
    struct host_check *check = context;

    if (!table_get(&check->present, host, strlen(host)))
        record_lose_host(check->record, host, 0, "its part of the record was not found");
    return check->record->gap_count < RECORD_MAX_ABSENT_HOSTS;
}

void record_close_parts(struct record *record)
{
    struct host_check check = {.record = record};

    if (!record->run.hosts)
        return;
    for (size_t i = 0; i < record->node_count; i++) {
        const char *host = record->nodes[i] ? node_scheduler_host(record->nodes[i]) : "";

        xtable_put(&check.present, host, strlen(host), record);
    }
    if (hostlist_each(record->run.hosts, check_host, &check) < 0)
        record_lose_host(record, record->run.hosts, 0, "this list of hosts cannot be read");
    table_release(&check.present);
    /* The prolog is not told what the job runs, or which element it is. */
    record->run.array_element = record->scheduler.array_element;
    if (!record->scheduler.job_name)
        return;
    record->run.command = record->scheduler.job_name;
    /* Every job runs a copy of its script that has one and the same name. */
    for (size_t i = 0; i < record->step_count; i++)
        if (text_equal(record->steps[i].name, STEP_COMMAND))
            record->steps[i].command = record->scheduler.job_name;
}

static int take_line(struct record_reader *reader, bool last, struct error *error)
{
    struct record *record = reader->record;
    const char *text = buffer_text(&reader->line);
    size_t length = reader->line.length;
    size_t skip = text_utf8_mark_length(text);
    size_t number = ++reader->lines;
    bool first = !record->run.format_version;

    if (length > RECORD_MAX_LINE)
        return fail(error, "line %zu is longer than the limit of 32 MiB", number);
    skip += strspn(text + skip, " \t\r");
    if (skip < length && add_line(reader, text + skip, length - skip, error) < 0) {
        if (first)
            return fail(error,
                        "not a memprofile record, as MEMPROFILE_OUTPUT or 'run -o' writes "
                        "(line %zu: %.300s)",
                        number, error->text);
        if (++reader->damaged > MAX_DAMAGED_LINES)
            return fail(error, "more than %d damaged lines (line %zu: %.300s)", MAX_DAMAGED_LINES,
                        number, error->text);
        if (last)
            error_set(error, "the record is cut short in line %zu", number);
        else
            error_set(error, "line %zu of the record was skipped: %s", number, error->text);
        record_note(record, error->text);
        record->damaged = true;
    }
    if (record->run.format_version > RECORD_FORMAT_VERSION)
        return fail(error,
                    "its format is version %d, and this memprofile reads up to %d; upgrade it",
                    record->run.format_version, RECORD_FORMAT_VERSION);
    buffer_clear(&reader->line);
    return 0;
}

int record_reader_feed(struct record_reader *reader, const char *bytes, size_t length,
                       struct error *error)
{
    for (const char *end = bytes + length; bytes < end;) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));

        buffer_add(&reader->line, bytes, (size_t)((newline ? newline : end) - bytes));
        if (reader->line.failed)
            out_of_memory();
        if ((newline || reader->line.length > RECORD_MAX_LINE) &&
            take_line(reader, false, error) < 0)
            return -1;
        bytes = newline ? newline + 1 : end;
    }
    return 0;
}

int record_reader_finish(struct record_reader *reader, struct error *error)
{
    reader->closed = true;
    if (reader->line.length > 0 && take_line(reader, true, error) < 0)
        return -1;
    if (!reader->adapt)
        record_close_parts(reader->record);
    return reader->record->run.format_version ? 0 : fail(error, "the file is empty");
}

void record_reader_release(struct record_reader *reader)
{
    buffer_release(&reader->line);
    arena_release(&reader->scratch);
}

static int read_chunks(struct record_reader *reader, int64_t deadline_ms, struct error *error)
{
    char bytes[32 * KIB];

    while (!reader->closed && !reader->behind &&
           (deadline_ms == NEVER || poll(&(struct pollfd){reader->fd, POLLIN, 0}, 1, 0) > 0)) {
        ssize_t length = TEMP_FAILURE_RETRY(read(reader->fd, bytes, sizeof bytes));

        if (length < 0)
            return fail(error, "%s", strerror(errno));
        if (length == 0) {
            reader->has_rested = true;
            return reader->is_file ? 0 : record_reader_finish(reader, error);
        }
        if (record_reader_feed(reader, bytes, (size_t)length, error) < 0)
            return -1;
        reader->read_ms = now_ms();
        reader->has_grown = reader->has_rested;
        reader->behind = reader->read_ms >= deadline_ms;
    }
    return 0;
}

static bool is_unfinished(const struct record_reader *reader)
{
    const struct record *record = reader->record;

    return !record->run.format_version ||
           (reader->awaits_outcome ? record->end.outcome == OUTCOME_UNKNOWN
                                   : !record_has_end(record));
}

int record_reader_follow(struct record_reader *reader, int64_t deadline_ms, struct error *error)
{
    struct stat status;

    reader->is_file = fstat(reader->fd, &status) == 0 && S_ISREG(status.st_mode);
    /* NFS asks the server for a file's size when it is opened, and otherwise up to a minute later.
     */
    if (reader->is_file && reader->path && !reader->behind)
        close(open(reader->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    reader->behind = false;
    if (read_chunks(reader, deadline_ms, error) < 0)
        return -1;
    bool has_writer = !reader->is_file && !reader->closed;

    /* Asking for a writer costs more than reading a small record, so a whole one is spared that. */
    if (reader->is_file && is_unfinished(reader)) {
        has_writer = record_has_writer(reader->fd);
        reader->has_locked |= has_writer;
        /* One that has just left has written its end since. */
        if (read_chunks(reader, deadline_ms, error) < 0)
            return -1;
        has_writer |=
            !reader->has_locked && reader->has_grown && now_ms() - reader->read_ms < LATELY_MS;
    }
    reader->record->running = has_writer && is_unfinished(reader);
    /* A file may yet get the rest of a line, but not of its first if nobody is writing. */
    if (!has_writer && !reader->behind && !reader->record->run.format_version)
        return record_reader_finish(reader, error);
    return 0;
}

int record_reader_read(struct record_reader *reader, struct error *error)
{
    struct record *record = reader->record;

    if (record_reader_follow(reader, NEVER, error) < 0)
        return -1;
    record->running &= reader->has_locked && record->run.format_version;
    if (record->running && !reader->adapt)
        record_close_parts(record);
    return record->running || reader->closed ? 0 : record_reader_finish(reader, error);
}

int record_read(struct record *record, int fd, const char *name, struct error *error)
{
    SCOPED(record_reader) reader = {.record = record, .fd = fd};
    struct error cause;

    if (record_reader_read(&reader, &cause) < 0)
        return fail(error, "%.400s: %.600s", name, cause.text);
    return 0;
}

int record_open(const char *path, struct error *error)
{
    int fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                   : open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? fail(error, "cannot read %s: %s", path, strerror(errno)) : fd;
}

int record_load(struct record *record, const char *path, struct error *error)
{
    int fd = record_open(path, error);

    if (fd < 0)
        return -1;
    int result = record_read(record, fd, text_equal(path, "-") ? "standard input" : path, error);

    close(fd);
    return result;
}
