/* Where our own files are. Each is found from the running one, so the tree can be moved. */
#ifndef BASE_INSTALL_H
#define BASE_INSTALL_H

#include <limits.h>

#include "base/error.h"

/* The component has a folder to itself, as PMIx looks at every file on its search path. */
#define COMPONENT_FOLDER "pmix"
#define COMPONENT_FILE "pmix_mca_psensor_memprofile.so"

/* For the memprofile command: the real path of `name` in our private library folder. */
int install_find_private(const char *name, char path[static PATH_MAX], struct error *error);

/* For the component: the real path of the memprofile command. */
int install_find_command(char path[static PATH_MAX], struct error *error);

#endif
