/* Learning what a program or a file of settings is without running anything. */
#ifndef LAUNCHERS_FILE_TEXT_H
#define LAUNCHERS_FILE_TEXT_H

#include "base/common.h"

/* Whether a regular file can be read and has `text` somewhere in it. */
bool file_holds(const char *path, const char *text);

/* Whether it is no script. One that cannot be read counts as compiled, as a script could not run.
 */
bool file_is_compiled(const char *path);

#endif
