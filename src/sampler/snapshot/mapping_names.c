#include "sampler/snapshot/mapping_names.h"

#include <stdio.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "rank/allocations/table.h"

#define SEPARATORS "._-@: "
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static bool has_any(const char *word, size_t length, const char *set)
{
    return strcspn(word, set) < length;
}

/* Kept are words, and short ones with a version such as "ds21" or "psm2". */
static bool looks_random(const char *word, size_t length)
{
    size_t letters = strspn(word, LOWER);

    if (strspn(word, "abcdef" DIGITS) >= length && (length >= 4 || has_any(word, length, DIGITS)))
        return true;
    if (has_any(word, length, DIGITS))
        return letters < 2 || length > 5 || length - letters > 2 ||
               strspn(word + letters, DIGITS) != length - letters;
    return length >= 6 && has_any(word, length, UPPER);
}

static size_t host_at(const char *at, const char *host)
{
    size_t lengths[] = {strlen(host), host_short_length(host)};

    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        if (lengths[i] > 0 && strncmp(at, host, lengths[i]) == 0 &&
            (!at[lengths[i]] || strchr(SEPARATORS, at[lengths[i]])))
            return lengths[i];
    return 0;
}

/* One draw of mkstemp() in 184 is all lower case, and passes for a word. So the templates of common
 * libraries are known by their start. Returns its length, or 0. */
static size_t template_start(const char *name)
{
    static const char *const starts[] = {
        "mpich_shar_", /* MPICH */
        "Intel_MPI_",  /* Intel MPI */
        "nccl-",       /* NCCL */
        "sem.",        /* glibc's sem_open() */
        "pym-",        /* Python's multiprocessing */
    };
    size_t length = strlen(name);

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(name, starts[i]) && length > strlen(starts[i]))
            return strlen(starts[i]);
    /* Many programs use this start, with six characters from mkstemp() or eight from Python. */
    if (text_starts_with(name, "tmp") && (length == 3 + 6 || length == 3 + 8) && !strchr(name, '.'))
        return 3;
    return 0;
}

/* In place, as the result is never longer. Neighbouring stars merge, since their number varies. */
static void blank_random_parts(char *name, const char *host)
{
    size_t start = template_start(name);
    char *out = name;

    if (start > 0) {
        memcpy(name + start, "*", sizeof "*");
        return;
    }
    for (const char *at = name; *at;) {
        size_t length =
            text_starts_with(at, JOB_NAME_PREFIX) ? strcspn(at, "@.") : host_at(at, host);
        bool random = length > 0;

        if (!random) {
            length = strcspn(at, SEPARATORS);
            random = length > 0 && looks_random(at, length);
        }
        if (!random) {
            length += length == 0;
            memmove(out, at, length);
            out += length;
        } else if (out - name >= 2 && out[-2] == '*') {
            out--;
        } else {
            *out++ = '*';
        }
        at += length;
    }
    *out = '\0';
}

static enum mapping_kind named(enum mapping_kind kind, const char *text,
                               char name[static MAPPING_NAME_SIZE])
{
    snprintf(name, MAPPING_NAME_SIZE, "%s", text);
    return kind;
}

enum mapping_kind name_region(const struct region *region, const char *host,
                              char name[static MAPPING_NAME_SIZE])
{
    const char *path = region->path;

    if (strcmp(path, "[heap]") == 0)
        return named(MAPPING_HEAP, path, name);
    if (text_starts_with(path, "[stack"))
        return named(MAPPING_STACK, "[stack]", name);
    if (text_starts_with(path, TABLE_PATH_PREFIX))
        return named(MAPPING_PROFILER, "[memprofile's samples]", name);
    if (text_starts_with(path, "/SYSV"))
        return named(MAPPING_SHARED, "[System V segments]", name);
    if (region_is_anonymous(region)) {
        if (region->shared)
            return named(MAPPING_SHARED, "[shared anonymous]", name);
        return region->guarded ? named(MAPPING_STACK, "[thread stacks]", name)
                               : named(MAPPING_ANONYMOUS, "[anonymous]", name);
    }
    if (*path == '[')
        return named(MAPPING_FILE, "[kernel]", name);

    named(MAPPING_FILE, text_basename(path), name);
    char *deleted = strstr(name, " (deleted)");
    char *library = strstr(name, ".so.");
    bool is_segment =
        region->shared && (region->writable || deleted || text_starts_with(path, "/dev/shm/") ||
                           strstr(path, "pmix"));
    if (deleted)
        *deleted = '\0';
    if (library)
        library[3] = '\0';
    if (is_segment || (deleted && !strstr(name, ".so")))
        blank_random_parts(name, host);
    if (is_segment)
        return MAPPING_SHARED;
    return text_starts_with(name, "libmemprofile") || strstr(name, "psensor_memprofile")
               ? MAPPING_PROFILER
               : MAPPING_FILE;
}
