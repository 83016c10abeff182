/* The descriptors that the recorder inherits, which are meant for the command. */
#ifndef SWV_CLI_RECORD_DESCRIPTORS_H
#define SWV_CLI_RECORD_DESCRIPTORS_H

/* Fills those of 0 to 2 that are closed, for us alone: a message must never land in an output. */
void swvi_descriptors_reserve(void);

/*
 * Lets go of them, so that the command's pipes end when it closes them. Keeps stderr, and any that
 * one of the outputs leads to. The list ends with NULL.
 */
void swvi_descriptors_release(const char *const *outputs);

#endif
