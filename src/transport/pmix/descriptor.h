/* Version 2.1 of the descriptor by which PMIx and Open MPI know a component. Their headers for it
 * are private. */
#ifndef TRANSPORT_PMIX_DESCRIPTOR_H
#define TRANSPORT_PMIX_DESCRIPTOR_H

struct descriptor {
    int mca_version[3];
    char project[16];
    int project_version[3];
    char framework[32];
    int framework_version[3];
    char name[64];
    int version[3];
    int (*open)(void);
    int (*close)(void);
    int (*query)(void **module, int *priority);
    int (*register_parameters)(void);
    char reserved[32];
    char framework_data[128]; /* Open MPI, and PMIx up to 4.2, read flags here */
};

#endif
