/* The definitions that the job would have called without us. */
#ifndef RANK_ALLOCATIONS_NEXT_H
#define RANK_ALLOCATIONS_NEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "rank/allocations/linkage.h"

struct next_functions {
    void *(*malloc)(size_t);
    void (*free)(void *); /* may be called before next_find */
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    int (*munmap)(void *, size_t);
    void *(*shmat)(int, const void *, int);
    int (*shmdt)(const void *);
    int (*mlockall)(int);
    int (*dlclose)(void *);
    char *(*getenv)(const char *); /* may be called before next_find */
};

INTERNAL extern struct next_functions next;

/* Fills `next`, once. False, with ENOMEM, only for a call that dlsym makes meanwhile: it copes with
 * an allocation that fails. */
bool next_find(void);

/* dlsym, but leaving nothing for the job's dlerror to find. */
void *next_symbol(void *handle, const char *name);

/* A symbol of a library that is loaded already, even if privately, and that then stays loaded; or
 * NULL. A library of NULL or "" is the program, with all that it sees. */
void *next_symbol_in(const char *library, const char *name);

bool next_is_sanitizer(void);

/* What pthread_atfork calls in glibc. In another C library it is NULL, and yet this one loads. */
EXPORTED __attribute__((weak)) extern int __register_atfork(void (*before)(void),
                                                            void (*in_parent)(void),
                                                            void (*in_child)(void), void *library);

#endif
