#include "fuzz.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/json_reader.h"
#include "base/text.h"

static struct {
    FILE *stream;
    char *text;
    size_t size;
} view;

fuzz_target *fuzz_find(const char *name)
{
    static const struct {
        const char *name;
        fuzz_target *run;
    } targets[] = {
        {"accounting", fuzz_accounting}, {"gpu", fuzz_gpu},       {"hosts", fuzz_hosts},
        {"lines", fuzz_lines},           {"names", fuzz_names},   {"pagemap", fuzz_pagemap},
        {"parts", fuzz_parts},           {"peers", fuzz_peers},   {"proc", fuzz_proc},
        {"ranks", fuzz_ranks},           {"record", fuzz_record}, {"settings", fuzz_settings},
        {"sites", fuzz_sites},           {"squeue", fuzz_squeue}, {"wire", fuzz_wire},
    };

    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            return targets[i].run;
    fprintf(stderr, "there is no fuzz target '%s'\n", name ? name : "");
    exit(STATUS_BAD_INPUT);
}

void fuzz_run(fuzz_target *target, const void *data, size_t size)
{
    char *copy = xcalloc(size + 1, 1);

    if (size > 0)
        memcpy(copy, data, size);
    target(copy, size);
    free(copy);
}

void fuzz_fail(const char *file, int line, const char *condition)
{
    printf("%s:%d: not true: %s\n", file, line, condition);
    fflush(stdout);
    abort();
}

const char *parts_next(struct parts *parts, size_t *size)
{
    const char *part = parts->at;
    size_t gap = strlen(parts->separator);

    if (!part)
        return NULL;
    const char *end = memmem(part, (size_t)(parts->end - part), parts->separator, gap);
    *size = (size_t)((end ? end : parts->end) - part);
    parts->at = end ? end + gap : NULL;
    return part;
}

char *folder_create(void)
{
    char *folder = xasprintf("%s/machine.XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");

    REQUIRE(mkdtemp(folder));
    return folder;
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void folder_remove(char *folder)
{
    REQUIRE(nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS) == 0);
    free(folder);
}

FILE *folder_open(const char *folder, const char *path)
{
    char *full = xasprintf("%s%s", folder, path);

    for (char *slash = full + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(full, 0700);
        *slash = '/';
    }
    FILE *file = fopen(full, "we");
    free(full);
    return file;
}

FILE *view_open(void)
{
    return view.stream = must(open_memstream(&view.text, &view.size));
}

void view_check_text(void)
{
    REQUIRE(fclose(view.stream) == 0);
    REQUIRE(strcspn(view.text, "\a\b\033") == view.size);
    free(view.text);
}

static void check_keys_differ(const struct json_value *value)
{
    for (const struct json_value *child = value->first; child; child = child->next) {
        REQUIRE(value->type == JSON_ARRAY || json_member(value, child->key) == child);
        check_keys_differ(child);
    }
}

void view_check_json(void)
{
    struct arena arena = {0};
    uint32_t character;

    REQUIRE(fclose(view.stream) == 0);
    for (size_t at = 0, length; at < view.size; at += length)
        REQUIRE((length = text_decode(view.text + at, &character)) > 0);
    const struct json_value *document = json_parse(view.text, &view.size, &arena, NULL);
    REQUIRE(document);
    check_keys_differ(document);
    arena_release(&arena);
    free(view.text);
}
