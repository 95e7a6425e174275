#include "view/prose.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    HANGING_INDENT = 2
};

static void wrap(FILE *out, const char *text, size_t column, int indent)
{
    for (bool first = true; *text; first = false) {
        size_t length = strcspn(text, " ");

        if (!first && column + 1 + length > SCREEN_WIDTH) {
            fprintf(out, "\n%*s", indent, "");
            column = (size_t)indent;
        } else if (!first) {
            putc(' ', out);
            column++;
        }
        column += fwrite(text, 1, length, out);
        text += length + (text[length] == ' ');
    }
    putc('\n', out);
}

void prose_print(FILE *out, const char *label, const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    size_t size = 4 * (size_t)length + 1; /* a byte can become \xNN */
    char *clean = text_clean(text, xcalloc(size, 1), size);

    if (label)
        fprintf(out, "%-*s", LABEL_WIDTH, label);
    wrap(out, clean, label ? LABEL_WIDTH : 0, label ? LABEL_WIDTH : HANGING_INDENT);
    free(clean);
    free(text);
}
