/* Reading an accounting file of any format, which is chosen by its content. */
#ifndef ACCOUNTING_LOAD_H
#define ACCOUNTING_LOAD_H

#include "accounting/format.h"

/* Add its jobs. After an error, which names the file, the list keeps what was read before it. */
int job_list_load(struct job_list *list, struct input *input, const struct read_options *options,
                  struct error *error);

#endif
