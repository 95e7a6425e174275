/* Reading a line just as record_write writes it, straight into its entry. Jansson's tree would cost
 * many times as much. Running out of memory is fatal. */
#ifndef RECORD_QUICK_LINE_H
#define RECORD_QUICK_LINE_H

#include "base/arena.h"
#include "record/entry.h"

/* Read a line, which a NUL must follow. Fields may be absent. False for anything else that
 * record_write does not write, such as a space, an unknown field or a value out of range, and for
 * a string that is not plain ASCII: that line is for json_line_read to read, or to fault. */
bool quick_line_read(const char *line, size_t length, struct arena *arena, struct entry *entry);

#endif
