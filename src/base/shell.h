/* Commands written so that a shell reads back the same words. */
#ifndef BASE_SHELL_H
#define BASE_SHELL_H

#include "base/buffer.h"

/* Append one word, or a NULL-terminated list with spaces between. */
void shell_quote(struct buffer *out, const char *word);
void shell_join(struct buffer *out, char *const *words);

/* Append "NAME=VALUE ", or nothing if the value is NULL. */
void shell_assign(struct buffer *out, const char *name, const char *value);

#endif
