/*
 * Binaries that a process has handed over as descriptors, because their paths may lead nowhere by
 * the time that a frame is named. Nothing says which module each is; its contents do.
 */
#ifndef SWV_SYMBOLS_SPARE_FILES_H
#define SWV_SYMBOLS_SPARE_FILES_H

#include <sys/stat.h>
#include <sys/types.h>

/* Zero it first. It has no lock, so it is for a resolver that only one thread uses. */
struct swvi_spare_files {
    void (*collect)(void *user); /* adds any that are on their way; may be NULL */
    void *user;
    size_t count;
    struct swvi_spare_file {
        int fd;
        pid_t from;
        dev_t device;
        ino_t inode;
    } items[128]; /* oldest first */
};

/* Takes over the descriptor, which may be of any kind. An older file may have to make room. */
void swvi_spare_files_add(struct swvi_spare_files *files, int fd, pid_t from);

/* For a process that has ended: closes those of its files that still have a name. */
void swvi_spare_files_release(struct swvi_spare_files *files, pid_t from);

void swvi_spare_files_close(struct swvi_spare_files *files);

#endif
