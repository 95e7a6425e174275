/* A growing list of strings, such as a command. A zeroed struct is empty. For our own processes
 * only: it ends the process when memory runs out. */
#ifndef BASE_WORDS_H
#define BASE_WORDS_H

#include "base/common.h"

struct words {
    char **list; /* NULL while empty; then NULL-terminated */
    size_t count;
};

/* Returns the new word. */
char *words_add(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);

/* Add a NULL-terminated list, which may be NULL. */
void words_extend(struct words *words, char *const *list);

/* Add each word of a text with spaces between, which may be NULL. */
void words_split(struct words *words, const char *text);
void words_release(struct words *words);

/* A text, as from printf, that lasts until the process ends. It is for what a command makes once.
 */
#define lasting(...) words_add(&lasting_texts, __VA_ARGS__)
extern struct words lasting_texts;

/* The words as one such text. */
char *words_join(const struct words *words, const char *between);

#endif
