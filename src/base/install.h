/* Where our own files are. Each is found from the running one, so the tree can be moved. */
#ifndef BASE_INSTALL_H
#define BASE_INSTALL_H

#include <limits.h>

#include "base/error.h"

/* The component has a folder to itself, as PMIx looks at every file on its search path. */
#define COMPONENT_FOLDER "pmix"
#define COMPONENT_FILE "pmix_mca_psensor_memprofile.so"

/* The name that PMIx wants up to 4.2.0. Later versions complain, in every process, of a file with
 * such a name on their path, so this link to the component has a folder to itself too. */
#define OLD_COMPONENT_FOLDER "pmix-old"
#define OLD_COMPONENT_FILE "mca_psensor_memprofile.so"

/* The component of Open MPI 4 that shows such a PMIx that folder. */
#define LOADER_FILE "mca_pstat_memprofile.so"

/* The stand-in. Each link to it, STAND_IN_FOLDER/NAME/NAME, has a folder to itself, so that PATH
 * need have only the launchers that are there. It leads to a hard link in that folder, so that
 * the resolved path still has the name. */
#define STAND_IN_FILE "memprofile-stand-in"
#define STAND_IN_FOLDER "stand-ins"

/* For a private program: the real path of `name`, starting from the folder that it is in. */
int install_find_beside_program(const char *name, char path[static PATH_MAX], struct error *error);

/* The folder for PYTHONPATH. */
#define PYTHON_FOLDER "python"

/* For the memprofile command or a component: the real path of `name` in our private library
 * folder. */
int install_find_private(const char *name, char path[static PATH_MAX], struct error *error);

/* The same for a library, which fails if LD_PRELOAD cannot name it. */
int install_find_library(const char *name, char path[static PATH_MAX], struct error *error);

/* The same for a sampler, which may also be in a private program. */
int install_find_for_sampler(const char *name, char path[static PATH_MAX], struct error *error);

/* The memprofile command, as such a name. */
#define COMMAND_FILE BIN_FROM_LIB "/memprofile"

/* The user's; "" if it is not known. */
const char *home_folder(void);

#endif
