#include "base/mounts.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In place. The kernel writes a space as \040. */
static char *unescape(char *text)
{
    char *out = text;

    for (const char *at = text; *at; at++) {
        bool octal = at[0] == '\\' && strspn(at + 1, "01234567") >= 3;

        *out++ = (char)(octal ? (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0') : *at);
        at += octal ? 3 : 0;
    }
    *out = '\0';
    return text;
}

int mounts_each(const char *root, void (*visit)(void *context, const struct mount *mount),
                void *context)
{
    char path[PATH_MAX];
    char *line = NULL;

    snprintf(path, sizeof path, "%s/proc/self/mountinfo", root ? root : "");
    FILE *table = fopen(path, "re");
    if (!table)
        return -1;
    for (size_t size = 0; getline(&line, &size, table) > 0;) {
        char *fields[10];
        char *rest = line;
        size_t count = 0;

        /* After the first six come any number of optional fields, and then a dash. */
        while (count < COUNT_OF(fields) && (fields[count] = strsep(&rest, " \n")))
            count += count != 6 || strcmp(fields[count], "-") == 0;
        if (count == COUNT_OF(fields))
            visit(context, &(struct mount){fields[2], unescape(fields[3]), unescape(fields[4]),
                                           fields[5], fields[7], fields[9]});
    }
    free(line);
    fclose(table);
    return 0;
}
