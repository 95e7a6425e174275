#include "view/prose.h"

#include <stdlib.h>
#include <string.h>

#include "view/plain.h"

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

    FORMAT_ARGUMENTS(text, format);
    char *clean = plain_clean(text), *name = plain_clean(label);
    int column = label ? fprintf(out, "%-*s ", LABEL_WIDTH - 1, name) : 0;

    wrap(out, clean, (size_t)max64(column, 0), label ? LABEL_WIDTH : HANGING_INDENT);
    free(name);
    free(clean);
    free(text);
}
