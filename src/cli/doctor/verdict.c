#include "cli/doctor/verdict.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"

PRINTF_LIKE(3, 0)
static void put_line(FILE *out, const char *lead, const char *format, va_list arguments)
{
    char *text;
    int length = vasprintf(&text, format, arguments);

    if (length < 0)
        out_of_memory();
    size_t size = 4 * (size_t)length + 8;
    char *clean = xcalloc(size, 1);
    fprintf(out, "%s%s\n", lead, text_clean(text, clean, size));
    /* The next check may take a while. */
    fflush(out);
    free(clean);
    free(text);
}

void verdict_heading(struct verdict *verdict, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    put_line(verdict->out, "", format, arguments);
    va_end(arguments);
}

void verdict_add(struct verdict *verdict, enum grade grade, const char *format, ...)
{
    static const char *const leads[] = {"  ok    ", "  note  ", "  FAIL  "};
    va_list arguments;

    verdict->failures += grade == GRADE_FAIL;
    va_start(arguments, format);
    put_line(verdict->out, leads[grade], format, arguments);
    va_end(arguments);
}

void verdict_detail(struct verdict *verdict, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    put_line(verdict->out, "          ", format, arguments);
    va_end(arguments);
}
