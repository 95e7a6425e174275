#include "accounting/json_jobs.h"

#include <stdio.h>
#include <string.h>

#define ONLY_BEFORE "only the jobs before this were read"

struct reader {
    const struct json_jobs *jobs;
    struct json_stream stream;
    struct job_list *list;
    bool found;
};

typedef int value_reader(struct reader *reader, const char *key, struct error *error);

bool json_jobs_recognize(const char *text, const char *quoted_key)
{
    /* The command's own messages may come first, where both outputs went to one file. */
    while (*(text += strspn(text, " \t\r\n")) && *text != '{' && *text != '[')
        text += strcspn(text, "\n");
    if (*text != '{')
        return false;
    while ((text = strstr(text, quoted_key))) {
        text += strlen(quoted_key);
        if (text[strspn(text, " ")] == ':')
            return true;
    }
    return false;
}

/* What follows a '{' or '[', up to and with `closer`. */
static int read_values(struct reader *reader, char closer, value_reader *read_value,
                       struct error *error)
{
    struct json_stream *stream = &reader->stream;

    do {
        json_t *key = NULL;

        if (stream_peek(stream) == closer)
            break;
        if (closer == '}' && stream_value(stream, reader->list, &key, error) < 0)
            return -1;
        int result =
            closer == ']' || stream_take(stream, ':')
                ? read_value(reader, json_is_string(key) ? json_string_value(key) : "", error)
                : stream_expected(stream, "':'", error);
        json_decref(key);
        if (result < 0)
            return -1;
    } while (stream_take(stream, ','));
    return stream_take(stream, closer) ? 0
                                       : stream_expected(stream, "',' or a closing bracket", error);
}

static int read_job(struct reader *reader, const char *key, struct error *error)
{
    json_t *job;

    stream_peek(&reader->stream);
    size_t line = reader->stream.line;
    if (stream_value(&reader->stream, reader->list, &job, error) < 0)
        return -1;
    if (job)
        reader->jobs->visit(reader->jobs->context, key, job, line);
    json_decref(job);
    return 0;
}

static int read_member(struct reader *reader, const char *key, struct error *error)
{
    struct json_stream *stream = &reader->stream;
    bool is_array = stream_peek(stream) == '[';
    json_t *value;

    if (strcmp(key, reader->jobs->member) == 0 && stream_take(stream, is_array ? '[' : '{')) {
        reader->found = true;
        return read_values(reader, is_array ? ']' : '}', read_job, error);
    }
    int result = stream_value(stream, reader->list, &value, error);
    json_decref(value);
    return result;
}

int json_jobs_read(const struct json_jobs *jobs, struct input *input, struct job_list *list,
                   struct error *error)
{
    struct reader reader = {.jobs = jobs, .stream = {.input = input, .line = 1}, .list = list};
    struct json_stream *stream = &reader.stream;
    struct error cause;
    int result = 0;

    while (result == 0 && stream_peek(stream) != EOF) {
        if (stream_take(stream, '{')) {
            result = read_values(&reader, '}', read_member, &cause);
        } else {
            job_list_complain(list, input, stream->line, "text outside the JSON");
            stream_skip_line(stream);
        }
    }
    size_t line = stream->line;
    bool left_unread = stream_peek(stream) != EOF;
    stream_release(stream);
    if (result < 0 && left_unread)
        return fail(error, "%s:%zu: %s; " ONLY_BEFORE, input_name(input), line, cause.text);
    if (result < 0)
        job_list_complain(list, input, line, "%s; " ONLY_BEFORE, cause.text);
    else if (!reader.found)
        return fail(error, "%s:1: this JSON has no \"%s\", as %s prints when it finds a job",
                    input_name(input), jobs->member, jobs->command);
    return 0;
}
