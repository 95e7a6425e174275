#include "accounting/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/libc_iconv.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/units.h"

enum {
    CHUNK = 128 * 1024
};

struct input {
    const char *name;
    gzFile file;
    int64_t size; /* UNKNOWN for a pipe */
    bool is_utf16;
    iconv_t converter; /* of UTF-16 */
    struct buffer raw; /* what it has not yet converted */
    struct buffer text;
    size_t at; /* what comes before this has been returned */
    size_t line;
    char line_end; /* 0 until the first bytes are read */
    bool ended;
    struct error failure; /* empty if there was none */
    struct progress progress;
};

int input_close(struct input *input, struct error *error)
{
    bool failed = *input->failure.text;

    progress_end(&input->progress);
    if (failed)
        error_set(error, "%s: %s", input->name, input->failure.text);
    gzclose(input->file);
    if (input->is_utf16)
        iconv_close(input->converter);
    buffer_release(&input->raw);
    buffer_release(&input->text);
    free(input);
    return failed ? -1 : 0;
}

struct error *input_abandon(struct input *input)
{
    input->ended = true;
    input->at = input->text.length;
    return &input->failure;
}

const char *input_name(const struct input *input)
{
    return input->name;
}

size_t input_line_number(const struct input *input)
{
    return input->line;
}

static void show_progress(struct input *input)
{
    if (!progress_is_due(&input->progress))
        return;
    int64_t done = gzoffset(input->file);
    if (input->size != UNKNOWN && done >= 0)
        progress_show(&input->progress, input->name, "%d%%", (int)(100 * done / input->size));
    else
        progress_show(&input->progress, input->name, "%s", format_size(gztell(input->file)).text);
}

static bool read_raw(struct input *input, struct buffer *into)
{
    int code;

    if (!buffer_reserve(into, CHUNK))
        out_of_memory();
    int got = gzread(input->file, into->data + into->length, CHUNK);
    if (got <= 0) {
        gzerror(input->file, &code);
        if (code == Z_ERRNO)
            error_set(&input->failure, "%s", strerror(errno));
        else if (code != Z_OK)
            error_set(&input->failure, "the gzip data is %s after line %zu",
                      code == Z_BUF_ERROR ? "cut short" : "damaged", input->line);
        else if (input->raw.length > 0)
            error_set(&input->failure, "the UTF-16 text is cut short after line %zu", input->line);
        input->ended = true;
        return false;
    }
    into->length += (size_t)got;
    into->data[into->length] = '\0';
    show_progress(input);
    return true;
}

/* Part of a character may be left for the next call. */
static void convert_utf16(struct input *input)
{
    struct buffer *text = &input->text;
    size_t left = input->raw.length, room = 2 * left;

    if (!buffer_reserve(text, room))
        out_of_memory();
    char *in = input->raw.data, *out = text->data + text->length;
    if (iconv(input->converter, &in, &left, &out, &room) == (size_t)-1 && errno == EILSEQ) {
        error_set(&input->failure, "it is marked as UTF-16, but byte %lld is not; save it as UTF-8",
                  (long long)gztell(input->file) - (long long)left + 1);
        input->ended = true;
    }
    *out = '\0';
    text->length = (size_t)(out - text->data);
    buffer_drop(&input->raw, input->raw.length - left);
}

static void begin_text(struct input *input)
{
    struct buffer *text = &input->text;

    if (text_starts_with(text->data, "\xff\xfe") || text_starts_with(text->data, "\xfe\xff")) {
        input->converter = iconv_open("UTF-8", "UTF-16");
        input->is_utf16 = (intptr_t)input->converter != -1;
        if (!input->is_utf16) {
            error_set(input_abandon(input),
                      "this system's iconv cannot read UTF-16; save it as UTF-8");
            return;
        }
        input->raw = *text;
        *text = (struct buffer){0};
        convert_utf16(input);
    }
    buffer_drop(text, text_utf8_mark_length(text->data));
    input->line_end =
        !memchr(text->data, '\n', text->length) && memchr(text->data, '\r', text->length) ? '\r'
                                                                                          : '\n';
}

/* Add to the text, dropping what has been returned. False at the end. */
static bool fill(struct input *input)
{
    if (input->ended)
        return false;
    buffer_drop(&input->text, input->at);
    input->at = 0;
    size_t kept = input->text.length;

    if (!read_raw(input, input->is_utf16 ? &input->raw : &input->text))
        return false;
    if (input->is_utf16)
        convert_utf16(input);
    else if (!input->line_end)
        begin_text(input);
    for (size_t i = kept; input->line_end == '\r' && i < input->text.length; i++)
        if (input->text.data[i] == '\r')
            input->text.data[i] = '\n';
    return true;
}

struct input *input_open(const char *path, struct error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0) {
        error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    struct input *input = xcalloc(1, sizeof *input);
    input->name = is_stdin ? "standard input" : path;
    input->file = must(gzdopen(fd, "r"));
    input->size = fstat(fd, &status) == 0 && status.st_size > 0 ? status.st_size : UNKNOWN;
    input->progress = progress_start();
    gzbuffer(input->file, CHUNK / 2);
    fill(input);
    if (*input->failure.text && input->at == input->text.length) {
        input_close(input, error);
        return NULL;
    }
    return input;
}

const char *input_preview(struct input *input, size_t *length)
{
    while (input->text.length - input->at < INPUT_PREVIEW && fill(input))
        continue;
    *length = input->text.length - input->at;
    return buffer_text(&input->text) + input->at;
}

char *input_line(struct input *input, size_t *length)
{
    struct buffer *text = &input->text;
    char *end = NULL;

    for (size_t scanned = 0; !(end = memchr(buffer_text(text) + input->at + scanned, '\n',
                                            text->length - input->at - scanned));) {
        scanned = text->length - input->at;
        if (scanned > INPUT_MAX_LINE)
            error_set(input_abandon(input), "line %zu is longer than the limit of 16 MiB",
                      input->line + 1);
        if (!fill(input))
            break;
    }
    /* What is left of a damaged file may end in the middle of a number. */
    if (!end && (input->at == text->length || *input->failure.text))
        return NULL;
    char *line = text->data + input->at;
    input->at = end ? (size_t)(end - text->data) + 1 : text->length;
    for (end = end ? end : text->data + text->length; end > line && end[-1] == '\r';)
        end--;
    *end = '\0';
    input->line++;
    /* Files that were joined each bring their own mark. */
    line += text_utf8_mark_length(line);
    *length = (size_t)(end - line);
    return line;
}

const char *input_chunk(struct input *input, size_t *length)
{
    while (input->at == input->text.length)
        if (!fill(input))
            return NULL;
    const char *chunk = input->text.data + input->at;
    *length = input->text.length - input->at;
    input->at = input->text.length;
    return chunk;
}
