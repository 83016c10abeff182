/*
 * The agent as a guest in a process that was already running. The command starts a thread there,
 * which loads the agent and jumps to GUEST_ENTRY with a connection to the command. The thread sends
 * a greeting, answers each request, and ends when the connection does.
 */
#ifndef SWV_RUNTIME_AGENT_GUEST_H
#define SWV_RUNTIME_AGENT_GUEST_H

#include "runtime/agent/protocol.h"

#define GUEST_ENTRY "stackweave_agent_guest"
#define GUEST_REHOUSE "stackweave_agent_rehouse"

/* The guest has this name, as all threads of ours do. */
#define OWN_THREAD_NAME "stackweave"

/* It begins with a NUL, which tells a greeting from the message of a loader that has failed. */
#define GUEST_MAGIC UINT64_C(0x7473657567777300)

/* Change it with any struct here. */
#define GUEST_VERSION 1

/* The records of a dump are sent in messages of at most this size. */
#define GUEST_PIECE_BYTES 2048

/* An agent is never unloaded, so it may be of another version. The first three fields never move.
 */
struct swvi_guest_greeting {
    uint64_t magic;
    uint32_t version, protocol_version;
    pid_t tid; /* all ids in this file are those of the process's own namespace */
};

enum swvi_guest_task {
    GUEST_RECORD, /* the answer's value is where a thread keeps the signals that it holds open */
    GUEST_ADOPT,  /* the thread's SIGURG has been opened */
    GUEST_ADOPT_READER, /* it keeps SIGURG blocked, but not the spare signal */
    GUEST_CAPTURE,   /* adds a thread to the dump; the descriptor of its `syscall` file comes too */
    GUEST_NOTE,      /* adds a thread with no stack, for the reason in `text` */
    GUEST_SEND_DUMP, /* the value is the size of the records of runtime/crash/wire.h that follow */
};

struct swvi_guest_request {
    uint32_t task;
    pid_t tid, shown_tid;
    uint32_t timeout_ms;
    char name[16]; /* of the process, or of the thread */
    char text[96];
    uint64_t awaited; /* the signals that it has named to signalfd */
    struct swvi_invitation invitation;
    struct swvi_lineage lineage; /* only the command can work it out afterwards */
};

struct swvi_guest_answer {
    int64_t error, value;
};

/* Unmaps the code that it was called from, and serves the connection. */
__attribute__((visibility("default"))) void *stackweave_agent_guest(void *stub, size_t stub_size,
                                                                    int connection);

/*
 * The routine of a second thread, which has the host's descriptors. The guest has none of them, and
 * nor have the wall clock's threads that it has started. But one of those runs the host's exit
 * handlers if it is the last, so they are started anew from here.
 */
__attribute__((visibility("default"))) void *stackweave_agent_rehouse(void *unused);

/* For the agent. If the caller is the guest: corrects the hello, and returns its id. Otherwise 0.
 */
pid_t swvi_guest_amend(struct swvi_hello *hello);

/* guest_dump.c. Zero it to begin. */
struct swvi_guest_dump {
    struct swvi_report *report;
    void *buffer;
};

/* These return 0 or a negative errno value. */
int swvi_guest_dump_begin(struct swvi_guest_dump *dump);
int swvi_guest_dump_capture(struct swvi_guest_dump *dump, const struct swvi_guest_request *request,
                            int call_file);
void swvi_guest_dump_note(struct swvi_guest_dump *dump, const struct swvi_guest_request *request);
void swvi_guest_dump_send(const struct swvi_guest_dump *dump, int connection);
void swvi_guest_dump_end(struct swvi_guest_dump *dump);

#endif
