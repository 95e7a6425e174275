/* Why a file that no reader recognized cannot be used. */
#ifndef ACCOUNTING_REFUSAL_H
#define ACCOUNTING_REFUSAL_H

#include "accounting/input.h"

/* Whether text whose lines may pass for the six-column table is known to be something else. */
bool seems_to_be_from_scheduler(const char *text);

/* Returns -1. The error says what the file seems to be, and what it lacks. */
int refuse_input(struct input *input, struct error *error);

#endif
