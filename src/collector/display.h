/* What a live run prints on standard error, in the format that the user chose. */
#ifndef COLLECTOR_DISPLAY_H
#define COLLECTOR_DISPLAY_H

#include "record/record.h"

void display_snapshot(enum live_format format, const struct record *record,
                      const struct snapshot *snapshot);
void display_closing(enum live_format format, const struct record *record);

#endif
