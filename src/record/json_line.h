/* Reading a record's line in any form that JSON allows. Running out of memory is fatal. */
#ifndef RECORD_JSON_LINE_H
#define RECORD_JSON_LINE_H

#include "base/arena.h"
#include "base/error.h"
#include "record/entry.h"

/* Unknown fields are ignored, and a line of an unknown type gets the kind ENTRY_KINDS. */
int json_line_read(const char *line, size_t length, struct arena *arena, struct entry *entry,
                   struct error *error);

#endif
