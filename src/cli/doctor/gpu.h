#ifndef CLI_DOCTOR_GPU_H
#define CLI_DOCTOR_GPU_H

#include "cli/doctor/verdict.h"

/* Say which of this host's GPUs can be read. Nothing is said of a host without a driver. */
void doctor_check_gpus(struct verdict *verdict);

#endif
