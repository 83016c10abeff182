/* What /proc tells anybody of a process or a thread. Either kind of id will do. */
#ifndef SWV_CLI_ATTACH_STATUS_H
#define SWV_CLI_ATTACH_STATUS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

/* The value in the line "KEY: value" of /proc/ID/FILE. False, and empty, if there is none. */
bool swvi_proc_field(pid_t id, const char *file, const char *key, char *value, size_t size);

/* The last number in that line of its status, or 0. */
uint64_t swvi_status_number(pid_t id, const char *key);

/* A set of signals in its status, such as "SigBlk". */
uint64_t swvi_status_signals(pid_t id, const char *key);

/* The letter of its state, or 0 if it is gone. */
char swvi_state_of(pid_t id);

static inline bool swvi_is_alive(pid_t id)
{
    char state = swvi_state_of(id);
    return state && state != 'Z' && state != 'X';
}

/* The processor that it last ran on, or -1. */
int swvi_last_processor(pid_t tid);

/* Empty if it is gone. */
void swvi_name_of(pid_t id, char name[static 16]);

/* Whether two processes are in the same namespace of a kind, such as "net". True if unknown. */
bool swvi_share_namespace(pid_t one, pid_t other, const char *kind);

/* Zero it to begin, and free `items`. */
struct swvi_ids {
    pid_t *items;
    size_t count, capacity;
};

void swvi_ids_add(struct swvi_ids *ids, pid_t id);

/* Replaces the list by the numbers among the names in a folder. */
void swvi_ids_list(struct swvi_ids *ids, const char *folder);

void swvi_threads_of(pid_t pid, struct swvi_ids *threads);

/* The first thread, or another if that has ended; or 0. */
pid_t swvi_living_thread(pid_t pid);

#endif
