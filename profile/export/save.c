/* Picks a format, and sends it to a file or a stream. */
#include "base/util.h"
#include "profile/export/formats.h"
#include "profile/output.h"
#include "profile/recording/writer.h"
#include "profile/text.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name, *ending;
    format_writer *write;
} formats[] = {
    [SWV_FORMAT_RECORDING] = {"swv", ".swv", swvi_write_recording},
    [SWV_FORMAT_FOLDED] = {"folded", ".folded", swvi_write_folded},
    [SWV_FORMAT_HTML] = {"html", ".html", swvi_write_html},
    [SWV_FORMAT_SPEEDSCOPE] = {"speedscope", ".speedscope.json", swvi_write_speedscope},
    [SWV_FORMAT_GECKO] = {"gecko", ".gecko.json", swvi_write_gecko},
    [SWV_FORMAT_PPROF] = {"pprof", ".pb.gz", swvi_write_pprof},
};

enum {
    FORMAT_END = ARRAY_LENGTH(formats)
};

static const char *list_formats(char list[static 128], bool endings)
{
    char *end = list;
    for (int i = 1; i < FORMAT_END; i++)
        end = stpcpy(stpcpy(end, i > 1 ? ", " : ""), endings ? formats[i].ending : formats[i].name);
    return list;
}

int swvi_format_by_name(const char *name, swv_profile_error *error)
{
    for (int i = 1; i < FORMAT_END; i++)
        if (strcmp(name, formats[i].name) == 0)
            return i;
    char list[128];
    return swvi_fail(error, -EINVAL, "unknown format '%s'; the formats are %s", name,
                     list_formats(list, false));
}

static int format_by_ending(const char *path, swv_profile_error *error)
{
    size_t length = strlen(path);
    for (int i = 1; i < FORMAT_END; i++) {
        size_t tail = strlen(formats[i].ending);
        if (length >= tail && strcasecmp(path + length - tail, formats[i].ending) == 0)
            return i;
    }
    char list[128];
    return swvi_fail(error, -EINVAL, "cannot tell the format of '%s'; the endings are %s", path,
                     list_formats(list, true));
}

int swvi_output_check(const char *path, swv_profile_error *error)
{
    int format = format_by_ending(path, error);
    if (format < 0)
        return format;
    int result = swvi_output_probe(path);
    return result < 0 ? swvi_fail_on(error, result, "write", path) : format;
}

/* path is NULL for a stream. */
static int take_options(swv_save_options *options, const swv_save_options *given, const char *path,
                        swv_profile_error *error)
{
    int result = swvi_copy_sized(options, sizeof *options, given);
    if (result < 0)
        return swvi_fail(error, result, "the options have no size, or are from a newer version");
    if (options->show &
        ~(uint32_t)(SWV_SHOW_VM_INTERNALS | SWV_SHOW_SCANNED | SWV_SHOW_SCRIPTS_ONLY))
        return swvi_fail(error, -EOPNOTSUPP, "the options have an unknown SWV_SHOW flag");
    if (options->format == SWV_FORMAT_BY_ENDING && path) {
        result = format_by_ending(path, error);
        if (result < 0)
            return result;
        options->format = (uint32_t)result;
    }
    if (options->format == SWV_FORMAT_BY_ENDING || options->format >= FORMAT_END)
        return swvi_fail(error, -EINVAL, "the options name no format");
    return 0;
}

static int write_stream(const swv_profile *profile, FILE *stream, const swv_save_options *options)
{
    struct sink sink = {.stream = stream};
    int result = formats[options->format].write(profile, options->show, &sink);
    errno = 0;
    if (!sink.error && fflush(stream) != 0)
        sink.error = errno ? -errno : -EIO;
    return result < 0 ? result : sink.error;
}

int swv_profile_write(const swv_profile *profile, FILE *stream, const swv_save_options *options,
                      swv_profile_error *error)
{
    if (!profile || !stream)
        return swvi_fail(error, -EINVAL, "a profile and a stream are needed");
    swv_save_options taken;
    int result = take_options(&taken, options, NULL, error);
    if (result < 0)
        return result;
    result = write_stream(profile, stream, &taken);
    return result < 0 ? swvi_fail_on(error, result, "write", "the profile") : 0;
}

static ssize_t write_to_descriptor(void *fd, const char *bytes, size_t size)
{
    int result = swvi_output_write(*(int *)fd, bytes, size);
    errno = -result;
    return result < 0 ? 0 : (ssize_t)size;
}

static int write_output(const swv_profile *profile, const char *path,
                        const swv_save_options *options, char *kept)
{
    struct output output;
    int result = swvi_output_open(&output, path, false);
    if (result < 0)
        return result;
    FILE *stream =
        fopencookie(&output.fd, "w", (cookie_io_functions_t){.write = write_to_descriptor});
    result = stream ? write_stream(profile, stream, options) : -ENOMEM;
    if (stream)
        fclose(stream);
    if (result == 0)
        result = swvi_output_commit(&output, kept);
    close(output.fd);
    swvi_output_free(&output, false);
    return result;
}

/* A pipe without a reader, and the limit on file sizes, raise signals that would end the host. */
static int write_without_signals(const swv_profile *profile, const char *path,
                                 const swv_save_options *options, char *kept)
{
    sigset_t raised, mask, pending;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &mask);
    sigpending(&pending);
    int result = write_output(profile, path, options, kept);
    int number = result == -EPIPE ? SIGPIPE : result == -EFBIG ? SIGXFSZ : 0;
    if (number && !sigismember(&pending, number)) {
        sigemptyset(&raised);
        sigaddset(&raised, number);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return result;
}

int swvi_profile_save_keeping(const swv_profile *profile, const char *path,
                              const swv_save_options *options, char *kept, swv_profile_error *error)
{
    if (!profile || !path)
        return swvi_fail(error, -EINVAL, "a profile and a path are needed");
    swv_save_options taken;
    int result = take_options(&taken, options, path, error);
    if (result < 0)
        return result;
    result = write_without_signals(profile, path, &taken, kept);
    return result < 0 ? swvi_fail_on(error, result, "write", path) : 0;
}

int swv_profile_save(const swv_profile *profile, const char *path, const swv_save_options *options,
                     swv_profile_error *error)
{
    return swvi_profile_save_keeping(profile, path, options, NULL, error);
}
