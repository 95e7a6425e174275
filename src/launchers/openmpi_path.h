/* PMIx's search path for components, and how one of our folders gets onto it. */
#ifndef LAUNCHERS_OPENMPI_PATH_H
#define LAUNCHERS_OPENMPI_PATH_H

#define COMPONENT_PATH_VARIABLE "PMIX_MCA_mca_base_component_path"

/* Set beside the path by `run`, for the component to pass both on to the daemons. */
#define INJECTED_VARIABLE "MEMPROFILE_LENT"

enum pmix_age {
    PMIX_AGE_UNSUPPORTED,
    PMIX_AGE_OLD, /* 3.2 to 4.2.0, which only Open MPI 4 uses */
    PMIX_AGE_CURRENT
};

/* From the text of PMIx_Get_version. */
enum pmix_age openmpi_pmix_age(const char *version);

/* The path with our folder first, then `users` (or NULL). To be freed; NULL without memory. */
char *openmpi_path_with(const char *folder, enum pmix_age age, const char *users);

/* What the user had: a part of `path`, all of it if our folder is not first, or NULL for none. */
const char *openmpi_path_without(const char *path);

#endif
