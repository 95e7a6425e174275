/* Reading an accounting file, in the format that its content shows. */
#ifndef ACCOUNTING_FORMAT_H
#define ACCOUNTING_FORMAT_H

#include "accounting/job_list.h"

/* Add the file's jobs. After an error, which names the file, the list keeps what was read before.
 */
int job_list_load(struct job_list *list, struct input *input, const struct read_options *options,
                  struct error *error);

#endif
