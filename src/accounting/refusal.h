/* Why a file that no reader recognized cannot be used. */
#ifndef ACCOUNTING_REFUSAL_H
#define ACCOUNTING_REFUSAL_H

#include "accounting/input.h"

/* Returns -1. The error says what the file seems to be, and what it lacks. */
int refuse_input(struct input *input, struct error *error);

#endif
