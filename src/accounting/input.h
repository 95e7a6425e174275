/* An accounting file as lines of UTF-8, however it was saved: gzip or plain; UTF-8, or UTF-16 with
 * a byte-order mark; lines ended by LF, CRLF or CR. Schedulers pass on whatever bytes users put in
 * names, so those that are not valid UTF-8 are kept as they are. */
#ifndef ACCOUNTING_INPUT_H
#define ACCOUNTING_INPUT_H

#include "base/error.h"

enum {
    INPUT_MAX_LINE = 16 * 1024 * 1024,
    INPUT_PREVIEW = 64 * 1024,
};

struct input;

/* `path` is "-" for standard input. Long reads show progress if standard error is a terminal.
 * NULL if the file cannot be read. */
struct input *input_open(const char *path, struct error *error);

/* Returns -1 if the file could not be read to its end; the error names the file and the cause. */
int input_close(struct input *input, struct error *error);

/* Read no further: the file seems to end here. input_close fails for the cause that the caller
 * writes in the result. */
struct error *input_abandon(struct input *input);

/* For messages: the path or "standard input", and the number of the line last returned. */
const char *input_name(const struct input *input);
size_t input_line_number(const struct input *input);

/* The start of the text, at least INPUT_PREVIEW bytes if it has them and perhaps ending mid-line,
 * with a NUL after it. It consumes nothing, and is valid until the next call. */
const char *input_preview(struct input *input, size_t *length);

/* The next line, without its end and NUL-terminated. The caller may change it, and it is valid
 * until the next call. NULL at the end of the file, or after a failure such as a line past the
 * limit. */
char *input_line(struct input *input, size_t *length);

/* For formats that are not made of lines: the next bytes, valid until the next call; NULL at the
 * end. */
const char *input_chunk(struct input *input, size_t *length);

#endif
