/* The calling thread's Python frames, in CPython 3.6 to 3.13 if the program is linked with it.
 * They are read from the interpreter's structures, as its functions for this allocate. No other
 * thread changes them while this one is inside a call, so the GIL is not needed. */
#ifndef RANK_ALLOCATIONS_PYTHON_H
#define RANK_ALLOCATIONS_PYTHON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct python_frame;

void python_start(void);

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
