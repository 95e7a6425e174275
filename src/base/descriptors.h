/* For a process that must not keep open what it inherited or had before. */
#ifndef BASE_DESCRIPTORS_H
#define BASE_DESCRIPTORS_H

/* Close every descriptor from `first` up but `kept`, which may be -1. Safe in a signal handler. */
void descriptors_close_from(int first, int kept);

#endif
