/* The calling thread's Python frames, in CPython 3.6 to 3.14, with or without a GIL.
 * They are read from the interpreter's structures, as its functions for this allocate. No other
 * thread changes them while this one is inside a call, so the GIL is not needed. */
#ifndef RANK_ALLOCATIONS_PYTHON_H
#define RANK_ALLOCATIONS_PYTHON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct python_frame;

/* Looks for an interpreter in this library, which then stays loaded, or with NULL in the program.
 * Returns an address in it, or 0. Call it no more after that. */
uintptr_t python_start(const char *library);

/* These are for an interpreter that was found. The version is "" if its frames can be read. */
const char *python_unknown_version(void);
bool python_is_free_threaded(void);
bool python_is_running(void);

/* The innermost frame, or NULL. */
const struct python_frame *python_innermost(void);

/* Is this native function the interpreter's loop? */
bool python_is_loop(uintptr_t function);

/* The frame's caller, or NULL. `same_loop` tells whether one call of the loop runs both. */
const struct python_frame *python_caller(const struct python_frame *frame, bool *same_loop);

/* Writes "function\0file\0" and returns its length, or 0 for a frame that has no code just now. */
enum {
    PYTHON_TEXT_SIZE = 1024
};
size_t python_describe(const struct python_frame *frame, char text[static PYTHON_TEXT_SIZE],
                       int *line);

#endif
