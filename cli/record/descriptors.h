/* The descriptors that the recorder inherits, which are meant for the command. */
#ifndef SWV_CLI_RECORD_DESCRIPTORS_H
#define SWV_CLI_RECORD_DESCRIPTORS_H

/*
 * Opens /dev/null on those of descriptors 0 to 2 that are closed. Otherwise an output could get
 * such a number, and a message land in it. The command still finds them closed.
 */
void swvi_descriptors_reserve(void);

/*
 * Closes our copies of the inherited descriptors, so that the command's pipes end when it closes
 * them. Keeps stderr, and any that one of the outputs leads to. The list ends with NULL.
 */
void swvi_descriptors_release(const char *const *outputs);

#endif
