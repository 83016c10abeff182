/*
 * Resolving the frames of any process. Make the resolver with swv_resolver_create. Every function
 * here takes the resolver's lock, so threads may share it. The names are hidden: link
 * stackweave-static.
 */
#ifndef SWV_SYMBOLS_RESOLVE_H
#define SWV_SYMBOLS_RESOLVE_H

#include <stdio.h>
#include <sys/types.h>
#include <time.h>

#include <stackweave/symbols.h>

/* One process image: make a new one after exec. Files and their caches are shared by all. */
struct swvi_process;

struct swvi_process_desc {
    pid_t pid; /* for /proc/PID/{root,exe,map_files,cwd}; it may be dead, or 0 */
    /* Where and when the image began, on CLOCK_REALTIME. With no time, both are asked of /proc. */
    const char *directory; /* absolute, or NULL; copied */
    struct timespec started;

    /*
     * These come from a recorder that watches the process, and so knows them even after the process
     * has gone. They are borrowed until swvi_process_close.
     */
    const swv_module *first_modules; /* every module loaded at the start, or none */
    size_t first_module_count;

    /* If not NULL, it gets the functions that their scripts have named. It is borrowed likewise. */
    struct swvi_named *named;

    /* Where to look for a binary that cannot be opened, or NULL. It is borrowed likewise. */
    struct swvi_spare_files *spare_files;
};

/* NULL if memory ran out. Closing is optional, and leaves the frames already given valid. */
struct swvi_process *swvi_process_open(swv_resolver *resolver,
                                       const struct swvi_process_desc *desc);
void swvi_process_close(struct swvi_process *process);

/*
 * Says which file, by its swvi_file_stamp or 0, the module with this id comes from in samples from
 * this time on. Builds that have no build ID may share an id. Tell of loads in their order.
 */
void swvi_process_note_load(struct swvi_process *process, uint64_t id, uint64_t time_ns,
                            uint64_t file_stamp);

/*
 * Call it between two recordings, to keep the resolver's memory flat. If it has grown much, it
 * forgets what it can learn again, and returns true. All frames given so far are then invalid.
 */
bool swvi_resolver_tidy(swv_resolver *resolver);

/* How much growth is not much. With 0 every call forgets; it is a variable for the tests. */
extern size_t swvi_resolver_spare_bytes;

/* Zero it before the first use; reuse it; free(frames) after the last. */
struct swvi_source_stack {
    swv_source_frame *frames;
    size_t count, capacity;
};

/*
 * Replaces out's frames with the source-level form of `frames`; both are innermost first. Nothing
 * of the input is kept. Strings and modules in the result live as long as the resolver, and equal
 * strings have equal pointers. Each address is looked up once. Returns 0 or -ENOMEM.
 *
 * A gap has SWV_FRAME_TAIL_GAP and the name "[tail calls]". A frame that is native has a name
 * unless only a VM knows it (pcall in LuaJIT): then name is NULL and vm_name is set.
 */
int swvi_resolve(struct swvi_process *process, const swv_frame *frames, size_t count,
                 struct swvi_source_stack *out);

/*
 * The same for a sample, which was taken at this time on CLOCK_MONOTONIC. A sample's code was
 * running, so any that lies in no module was generated. swvi_resolve asks /proc instead, since a
 * crash may have jumped to where there is no code.
 */
int swvi_resolve_sample(struct swvi_process *process, uint64_t time_ns, const swv_frame *frames,
                        size_t count, struct swvi_source_stack *out);

/* Whether a frame is of generated code that nothing has named. Its name is then its address. */
static inline bool swvi_is_unnamed_code(const swv_source_frame *frame)
{
    return frame->kind == SWV_KIND_JIT && frame->flags & SWV_FRAME_NO_SYMBOL;
}

/* Writes one line, with no number. */
void swvi_source_frame_print(FILE *file, const swv_source_frame *frame);

/* Writes numbered lines, and then why the stack ended, unless it reached its root. */
void swvi_source_stack_print(FILE *file, const struct swvi_source_stack *stack, int end);

struct swvi_file_report {
    bool build_id;
    bool symbols;           /* more than the exported ones: .symtab or MiniDebugInfo */
    bool debug_info;        /* DWARF: lines, inlined frames and tail calls */
    const char *debug_path; /* the separate debug file, or NULL; the resolver owns the text */
};

/* Returns 0, open's error, -ENOEXEC (not ELF) or -ENOMEM. */
int swvi_file_inspect(swv_resolver *resolver, const char *path, struct swvi_file_report *report);

#endif
