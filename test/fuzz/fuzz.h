/* The fuzz targets. Each takes any bytes, which a NUL follows, and aborts if the product is wrong.
 * libfuzzer.c drives them for scripts/fuzz, and replay.c for the ordinary tests. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <stdio.h>

#include "base/common.h"

typedef void fuzz_target(const char *data, size_t size);
fuzz_target fuzz_accounting, fuzz_gpu, fuzz_hosts, fuzz_lines, fuzz_names, fuzz_pagemap, fuzz_parts,
    fuzz_peers, fuzz_proc, fuzz_ranks, fuzz_record, fuzz_settings, fuzz_sites, fuzz_squeue,
    fuzz_wire;

/* Exits if there is no target of this name. */
fuzz_target *fuzz_find(const char *name);

/* Run a target on a copy of the bytes that has the NUL and no more. */
void fuzz_run(fuzz_target *target, const void *data, size_t size);

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

/* An input as parts with a separator between them. */
struct parts {
    const char *at; /* NULL after the last */
    const char *end;
    const char *separator;
};

#define WIRE_SEPARATOR "\n--\n"

/* The next part, or NULL. */
const char *parts_next(struct parts *parts, size_t *size);

/* A new, empty folder. Removing it takes what is in it too, and frees the name. */
char *folder_create(void);
void folder_remove(char *folder);

/* Open `path`, which starts with '/', under that folder for writing; or NULL. */
FILE *folder_open(const char *folder, const char *path);

/* A stream for one view. Checking it, which closes it, requires text that is safe on a terminal,
 * or valid JSON. */
FILE *view_open(void);
void view_check_text(void);
void view_check_json(void);

#endif
