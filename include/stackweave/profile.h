/* A finished profile: opening a recording, and saving it for a viewer. Needs `stackweave`. */
#ifndef STACKWEAVE_PROFILE_H
#define STACKWEAVE_PROFILE_H

#include <stackweave/common.h>

#include <stdio.h>

SWV_BEGIN_DECLS

/*
 * Resolved samples, which need none of the profiled program's files. A profile never changes, so
 * threads may share one. Nothing in this header is signal-safe.
 */
typedef struct swv_profile swv_profile;

enum swv_format {
    SWV_FORMAT_BY_ENDING = 0, /* the ending of the path picks one of those below */
    SWV_FORMAT_RECORDING,     /* .swv */
    SWV_FORMAT_FOLDED,        /* .folded */
    SWV_FORMAT_HTML,          /* .html: a flame graph */
    SWV_FORMAT_SPEEDSCOPE,    /* .speedscope.json */
    SWV_FORMAT_GECKO,         /* .gecko.json: for the Firefox Profiler */
    SWV_FORMAT_PPROF          /* .pb.gz */
};

/* Which frames a view shows. A recording always holds them all. */
enum {
    SWV_SHOW_VM_INTERNALS = 1 << 0, /* SWV_FRAME_VM_INTERNAL frames */
    SWV_SHOW_SCANNED = 1 << 1,      /* SWV_FRAME_SCANNED frames */
    SWV_SHOW_SCRIPTS_ONLY = 1 << 2  /* no native frames: their time goes to the calling script */
};

typedef struct swv_save_options {
    size_t size;
    uint32_t format; /* enum swv_format */
    uint32_t show;   /* SWV_SHOW_* */
} swv_save_options;

/*
 * A one-line message for a person, which names the file and the cause. Any pointer to this struct
 * may be NULL. The caller sets size, and a call writes nothing beyond that size: the text is cut to
 * fit.
 */
typedef struct swv_profile_error {
    size_t size;
    char text[1024];
} swv_profile_error;

/*
 * Reads a recording into *out, which the caller frees. Returns 0; 1 if the file was cut short, in
 * which case *out holds its whole samples and error a warning; -ENOEXEC (not a recording), -EBADMSG
 * (corrupt), -ENOTSUP (a newer version), -EFBIG (past a limit), -EINVAL, -ENOMEM, or an error of
 * open or read.
 */
SWV_API int swv_profile_open(const char *path, swv_profile **out, swv_profile_error *error);

/*
 * Writes a file. An older file of that name is replaced only once the new one is whole, and keeps
 * its links, owner and permissions. A pipe, a device or a descriptor such as /dev/stdout is written
 * to as it stands; neither SIGPIPE nor SIGXFSZ is raised. options may be NULL. Returns 0, -EINVAL
 * (an unknown ending or format), -E2BIG (options of a newer version), -EOPNOTSUPP (an unknown
 * SWV_SHOW flag), -ENOMEM, or an error of open, write or rename.
 */
SWV_API int swv_profile_save(const swv_profile *profile, const char *path,
                             const swv_save_options *options, swv_profile_error *error);

/* As swv_profile_save, but options must name a format. Flushes the stream and leaves it open. */
SWV_API int swv_profile_write(const swv_profile *profile, FILE *stream,
                              const swv_save_options *options, swv_profile_error *error);

/* The number of samples. */
SWV_API uint64_t swv_profile_sample_count(const swv_profile *profile);

/* profile may be NULL. */
SWV_API void swv_profile_destroy(swv_profile *profile);

SWV_END_DECLS

#endif
