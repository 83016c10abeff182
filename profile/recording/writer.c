#include "profile/recording/writer.h"

#include "profile/output.h"
#include "profile/recording/instances.h"
#include "profile/recording/known_frames.h"
#include "profile/recording/recording.h"
#include "profile/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FLUSH_SIZE = 1 << 16,
    MAX_BUILD_ID = 64
};

/* The recording is the file's first `flushed` bytes, followed by the encoder's buffer. */
struct swvi_writer {
    swv_profile *defined; /* all that has a number; it holds no samples */
    struct instances instances;
    struct known_frames known;
    struct encoder encoder;
    uint64_t sample_count, frames_read;
    uint32_t last_stack;
    bool finished;

    char *path; /* or NULL */
    struct output output;
    struct stat identity; /* of the file; a pipe or a device is not opened until the end */
    uint64_t flushed;
    bool flush_failed;
};

static uint32_t intern(struct swvi_writer *writer, enum table_name table, const void *item)
{
    return swvi_rows_intern(&writer->defined->tables[table], item);
}

/* A string that is cut ends in a hash of the whole, so that two which begin alike stay apart. */
static uint32_t intern_cut(struct rows *strings, const char *text, size_t length)
{
    char *cut = swvi_zeroed(MAX_STRING + 1, 1, strings->error);
    if (!cut)
        return 0;
    size_t kept = MAX_STRING - strlen("...#0123456789abcdef");
    sprintf(mempcpy(cut, text, kept), "...#%016" PRIx64, swvi_hash_bytes(0, text, length));
    uint32_t number = swvi_texts_intern(strings, cut, MAX_STRING);
    free(cut);
    return number;
}

static uint32_t intern_string(struct swvi_writer *writer, const char *text)
{
    if (!text)
        return 0;
    size_t length = strlen(text);
    struct rows *strings = &writer->defined->tables[STRINGS];
    return length > MAX_STRING ? intern_cut(strings, text, length)
                               : swvi_texts_intern(strings, text, length);
}

static uint32_t intern_module(struct swvi_writer *writer, const swv_module *module)
{
    if (!module)
        return 0;
    char build_id[2 * MAX_BUILD_ID + 1] = "";
    for (size_t i = 0; i < module->build_id_size && i < MAX_BUILD_ID; i++) {
        build_id[2 * i] = "0123456789abcdef"[module->build_id[i] >> 4];
        build_id[2 * i + 1] = "0123456789abcdef"[module->build_id[i] & 15];
    }
    struct module item = {.start = module->start, .end = module->end, .bias = module->bias};
    item.path = intern_string(writer, module->path);
    item.build_id = intern_string(writer, build_id);
    return intern(writer, MODULES, &item);
}

/*
 * A VM's frame carries the pc of the physical frame that runs it, which would make each of its
 * callers differ from sample to sample. Only the innermost frame of JIT code keeps it.
 */
static uintptr_t own_pc(const swv_source_frame *frame, const swv_source_frame *callee)
{
    if (frame->kind == SWV_KIND_JIT)
        return callee && callee->kind == SWV_KIND_JIT && callee->pc == frame->pc &&
                       !(callee->flags & SWV_FRAME_PHYSICAL)
                   ? 0
                   : frame->pc;
    bool is_code = frame->module || frame->flags & SWV_FRAME_PHYSICAL;
    return frame->kind == SWV_KIND_NATIVE && is_code ? frame->pc : 0;
}

static bool has_instance(const swv_source_frame *frame)
{
    return frame->flags & SWV_FRAME_NAME_HINT && frame->definition && frame->instance;
}

/* `sample` is the one that has the frame, or NULL. */
static uint32_t intern_frame(struct swvi_writer *writer, const swv_source_frame *frame,
                             const struct swvi_sample *sample)
{
    writer->frames_read++;
    struct function function = {.first_line = frame->first_line > 0 ? frame->first_line : 0,
                                .module = intern_module(writer, frame->module),
                                .flags = frame->flags & FUNCTION_FLAGS,
                                .definition = frame->definition};
    function.name = intern_string(writer, frame->name);
    function.source = intern_string(writer, frame->source);
    function.vm_name = intern_string(writer, frame->vm_name);
    if (sample && sample->find_source) {
        struct swvi_source_file file = sample->find_source(frame, sample->user);
        function.path = intern_string(writer, file.path);
        function.text_crc = file.crc;
        function.is_text_newer = file.is_newer;
    }
    if (has_instance(frame))
        function.instance = swvi_instances_group(&writer->instances, frame->definition,
                                                 frame->instance, function.name);
    else if (frame->flags & SWV_FRAME_NO_SYMBOL && frame->kind == SWV_KIND_JIT)
        function.instance = frame->instance;
    bool has_span = frame->line > 0 && frame->line_end > frame->line;
    struct frame item = {.pc = frame->pc,
                         .function = intern(writer, FUNCTIONS, &function),
                         .line = frame->line > 0 ? frame->line : 0,
                         .flags = frame->flags & ~FUNCTION_FLAGS,
                         .line_end = has_span ? frame->line_end : 0,
                         .kind = frame->kind,
                         .trust = frame->trust,
                         .tier = frame->tier};
    return intern(writer, FRAMES, &item);
}

/* An instance's group depends on the frames that came before it, so its number may change. */
static uint32_t number_frame(struct swvi_writer *writer, const swv_source_frame *frame,
                             const struct swvi_sample *sample)
{
    struct known_frame *known = sample->frames_last && !has_instance(frame)
                                    ? swvi_known_frame(&writer->known, frame)
                                    : NULL;
    if (!known)
        return intern_frame(writer, frame, sample);
    if (!known->number)
        known->number = intern_frame(writer, frame, sample);
    return known->number;
}

static uint32_t intern_stack(struct swvi_writer *writer, const struct swvi_sample *sample)
{
    const swv_source_frame *frames = sample->frames;
    size_t count = sample->frame_count < MAX_DEPTH ? sample->frame_count : MAX_DEPTH;
    struct stack stack = {.end = count < sample->frame_count ? SWV_END_DEPTH : sample->end,
                          .flags = (uint8_t)sample->stack_flags};
    for (size_t i = 0; i < count; i++)
        stack.flags |= (frames[i].flags & SWV_FRAME_SCANNED ? SWV_STACK_SCANNED : 0) |
                       (frames[i].flags & SWV_FRAME_GAP ? SWV_STACK_GAP : 0) |
                       (frames[i].flags & SWV_FRAME_UNPLACED ? SWV_STACK_UNPLACED : 0);

    uint32_t number = intern(writer, STACKS, &stack);
    for (size_t i = count; i-- > 0;) {
        swv_source_frame frame = frames[i];
        frame.pc = own_pc(&frames[i], i ? &frames[i - 1] : NULL);
        stack.parent = number;
        stack.frame = number_frame(writer, &frame, sample);
        stack.depth++;
        number = intern(writer, STACKS, &stack);
    }
    return number;
}

static uint32_t intern_labels(struct swvi_writer *writer, const struct swvi_sample *sample)
{
    uint32_t number = 0;
    for (size_t i = sample->label_count < MAX_LABELS ? sample->label_count : MAX_LABELS; i-- > 0;) {
        struct label label = {.rest = number, .key = intern_string(writer, sample->labels[i].key)};
        label.value = intern_string(writer, sample->labels[i].value);
        number = intern(writer, LABELS, &label);
    }
    return number;
}

/* Encodes what has just been interned, unless some of that failed. */
static int define(struct swvi_writer *writer)
{
    if (writer->finished)
        return -EINVAL;
    if (!writer->defined->error)
        swvi_encode_definitions(&writer->encoder, writer->defined);
    return writer->defined->error ? writer->defined->error : writer->encoder.error;
}

/* Leaves room for the largest sample and its definitions, so that the reader takes the file. */
static bool is_full(const struct swvi_writer *writer)
{
    return writer->flushed + writer->encoder.size > RECORDING_MAX_SIZE / 2 ||
           writer->sample_count + 1 == MAX_ROWS ||
           count_of(writer->defined, THREADS) == MAX_THREADS;
}

int swvi_writer_add(struct swvi_writer *writer, const struct swvi_sample *sample)
{
    if (is_full(writer))
        return -EFBIG;
    struct thread thread = {.pid = sample->pid, .tid = sample->tid};
    thread.name = intern_string(writer, sample->thread_name);
    thread.process_name = intern_string(writer, sample->process_name);
    struct sample item = {.time_ns = sample->time_ns,
                          .weight = sample->weight ? sample->weight : 1,
                          .thread = intern(writer, THREADS, &thread),
                          .activity = sample->activity};
    item.stack = writer->last_stack = intern_stack(writer, sample);
    item.labels = intern_labels(writer, sample);
    int result = define(writer);
    if (result < 0)
        return result;
    swvi_encode_sample(&writer->encoder, &item);
    if (writer->encoder.error)
        return writer->encoder.error;
    writer->sample_count++;
    if (writer->encoder.size >= FLUSH_SIZE && !writer->flush_failed)
        swvi_writer_flush(writer, NULL); /* the caller's next flush meets the same error */
    return 0;
}

uint32_t swvi_writer_last_stack(const struct swvi_writer *writer)
{
    return writer->last_stack;
}

void swvi_writer_mark_live(struct swvi_writer *writer, uint32_t first, uint32_t count)
{
    if (!writer->finished)
        swvi_encode_live(&writer->encoder, first, count);
}

void swvi_writer_name_late(struct swvi_writer *writer, const swv_source_frame *frame,
                           uint64_t from_ns, const struct swvi_named_time *times, size_t count)
{
    struct stretch *stretches = is_full(writer) ? NULL : calloc(count + 1, sizeof *stretches);
    if (!stretches)
        return;
    uint32_t number = intern_frame(writer, frame, NULL);
    size_t used = 0;
    for (size_t i = 0; i < count && used < MAX_STRETCHES; i++) {
        uint32_t named = intern_frame(writer, &times[i].frame, NULL);
        named = named == number ? 0 : named;
        used -= used && stretches[used - 1].frame == named;
        stretches[used++] = (struct stretch){.until_ns = times[i].until_ns, .frame = named};
    }
    if (define(writer) == 0)
        swvi_encode_naming(&writer->encoder, number, from_ns, stretches, used);
    free(stretches);
}

void swvi_writer_set_run(struct swvi_writer *writer, const struct swvi_run *run)
{
    struct run_facts facts = {.wall = run->wall,
                              .filtered = run->filtered,
                              .period_ns = run->period_ns ? run->period_ns : 1,
                              .start_ns = run->start_ns,
                              .start_unix_ns = run->start_unix_ns,
                              .duration_ns = run->duration_ns,
                              .lost = run->lost,
                              .unseen_ns = run->unseen_ns,
                              .interval = run->interval};
    facts.command = intern_string(writer, run->command);
    facts.clock = intern_string(writer, run->clock);
    if (define(writer) == 0)
        swvi_encode_run(&writer->encoder, &facts);
}

void swvi_writer_note(struct swvi_writer *writer, const char *text)
{
    struct note note = {intern_string(writer, text)};
    if (note.text)
        intern(writer, NOTES, &note);
    define(writer);
}

/* A host may close every descriptor, and the number may then be that of a file of its own. */
static bool owns_descriptor(const struct swvi_writer *writer)
{
    struct stat now;
    return writer->output.fd >= 0 && fstat(writer->output.fd, &now) == 0 &&
           now.st_dev == writer->identity.st_dev && now.st_ino == writer->identity.st_ino;
}

/* The descriptor of the file, opened anew if it was lost; or a negative errno value. */
static int descriptor(struct swvi_writer *writer)
{
    struct output *output = &writer->output;
    if (owns_descriptor(writer))
        return output->fd;
    const char *name = output->partial ? output->partial : output->target;
    if (!name)
        return -EBADF;
    output->fd = open(name, O_RDWR | O_CLOEXEC);
    if (output->fd < 0)
        return -errno;
    if (owns_descriptor(writer))
        return output->fd;
    close(output->fd);
    output->fd = -1;
    return -ESTALE;
}

static int write_buffer(struct swvi_writer *writer)
{
    struct encoder *encoder = &writer->encoder;
    int fd = descriptor(writer);
    if (fd < 0)
        return fd;
    for (size_t done = 0; done < encoder->size;) {
        ssize_t count = TEMP_FAILURE_RETRY(pwrite(fd, encoder->bytes + done, encoder->size - done,
                                                  (off_t)(writer->flushed + done)));
        if (count <= 0)
            return count < 0 ? -errno : -EIO;
        done += (size_t)count;
    }
    writer->flushed += encoder->size;
    swvi_encoder_empty(encoder);
    return 0;
}

int swvi_writer_flush(struct swvi_writer *writer, swv_profile_error *error)
{
    if (!writer->output.target)
        return 0;
    swvi_encode_check(&writer->encoder);
    int result = write_buffer(writer);
    writer->flush_failed = result < 0;
    return result < 0 ? swvi_fail_on(error, result, "write", writer->path) : 0;
}

static int save_copy(struct swvi_writer *writer, const char *path, char *kept,
                     swv_profile_error *error)
{
    swv_profile *profile = NULL;
    int result = swvi_writer_snapshot(writer, &profile, error);
    swv_save_options options = {.size = sizeof options, .format = SWV_FORMAT_RECORDING};
    if (result == 0)
        result = swvi_profile_save_keeping(profile, path, &options, kept, error);
    swv_profile_destroy(profile);
    return result;
}

static bool was_removed(const struct swvi_writer *writer)
{
    struct stat now;
    if (!writer->output.partial)
        return false;
    if (stat(writer->output.partial, &now) < 0)
        return errno == ENOENT || errno == ENOTDIR;
    return now.st_dev != writer->identity.st_dev || now.st_ino != writer->identity.st_ino;
}

/* The profiled command may be a `make clean`. The descriptor still leads to the samples. */
static int save_removed(struct swvi_writer *writer, char *kept, swv_profile_error *error)
{
    free(writer->output.partial);
    writer->output.partial = NULL;
    int result = save_copy(writer, writer->output.target, kept, error);
    if (result != -ENOENT && result != -ENOTDIR)
        return result;
    char spare[64];
    snprintf(spare, sizeof spare, "stackweave-%d.swv", getpid());
    if (access(spare, F_OK) == 0 || save_copy(writer, spare, NULL, NULL) < 0)
        return result;
    return swvi_fail(error, result,
                     "cannot write %s: its folder was removed; the recording is in %s",
                     writer->path, spare);
}

int swvi_writer_finish_keeping(struct swvi_writer *writer, char *kept, swv_profile_error *error)
{
    if (!writer->finished)
        swvi_encode_end(&writer->encoder);
    writer->finished = true;
    /* A pipe or a device cannot be read back, so it gets the whole recording now. */
    if (!writer->output.target)
        return writer->path ? save_copy(writer, writer->path, NULL, error) : 0;
    if (was_removed(writer))
        return save_removed(writer, kept, error);

    int result = write_buffer(writer);
    if (result == 0)
        result = swvi_output_commit(&writer->output, kept);
    if (result == 0)
        return 0;
    if (!writer->sample_count || !writer->output.partial)
        return swvi_fail_on(error, result, "write", writer->path);
    return swvi_fail(error, result, "cannot write %s: %s; what was written is in %s", writer->path,
                     strerror(-result), writer->output.partial);
}

int swvi_writer_finish(struct swvi_writer *writer, swv_profile_error *error)
{
    return swvi_writer_finish_keeping(writer, NULL, error);
}

static int read_back(struct swvi_writer *writer, uint8_t *bytes)
{
    int fd = descriptor(writer);
    if (fd < 0)
        return fd;
    for (size_t done = 0; done < writer->flushed;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, bytes + done, writer->flushed - done, (off_t)done));
        if (count <= 0)
            return count < 0 ? -errno : -EIO;
        done += (size_t)count;
    }
    memcpy(bytes + writer->flushed, writer->encoder.bytes, writer->encoder.size);
    return 0;
}

int swvi_writer_snapshot(struct swvi_writer *writer, swv_profile **out, swv_profile_error *error)
{
    const char *name = writer->path ? writer->path : "the recording";
    size_t size = writer->flushed + writer->encoder.size;
    uint8_t *copy = NULL;
    int result = 0;
    if (writer->flushed) {
        copy = malloc(size);
        result = copy ? read_back(writer, copy) : -ENOMEM;
    }
    if (result < 0)
        swvi_fail_on(error, result, "read", name);
    else
        result = swvi_recording_parse(copy ? copy : writer->encoder.bytes, size, name, out, error);
    free(copy);
    return result < 0 ? result : 0;
}

static int open_file(struct swvi_writer *writer, const char *path)
{
    writer->path = strdup(path);
    if (!writer->path)
        return -ENOMEM;
    if (swvi_output_is_stream(path))
        return 0;
    int result = swvi_output_open(&writer->output, path, true);
    if (result == 0 && fstat(writer->output.fd, &writer->identity) < 0)
        result = -errno;
    return result < 0 ? result : write_buffer(writer);
}

int swvi_writer_open(const char *path, const struct swvi_run *run, struct swvi_writer **out,
                     swv_profile_error *error)
{
    struct swvi_writer *writer = calloc(1, sizeof *writer);
    int result = -ENOMEM;
    if (writer) {
        writer->output.fd = -1;
        writer->defined = swvi_profile_create();
    }
    if (writer && writer->defined) {
        swvi_instances_init(&writer->instances, &writer->defined->error);
        swvi_encode_header(&writer->encoder, writer->defined);
        swvi_writer_set_run(writer, run);
        swvi_encode_check(&writer->encoder);
        result = define(writer);
    }
    if (result == 0 && path)
        result = open_file(writer, path);
    *out = result < 0 ? NULL : writer;
    if (result == 0)
        return 0;
    swvi_writer_free(writer);
    return swvi_fail_on(error, result, "write", path ? path : "the recording");
}

uint64_t swvi_writer_frames_read(const struct swvi_writer *writer)
{
    return writer->frames_read;
}

uint64_t swvi_writer_sample_count(const struct swvi_writer *writer)
{
    return writer->sample_count;
}

void swvi_writer_free(struct swvi_writer *writer)
{
    if (!writer)
        return;
    if (owns_descriptor(writer))
        close(writer->output.fd);
    swvi_output_free(&writer->output, writer->sample_count > 0);
    swvi_instances_free(&writer->instances);
    free(writer->known.entries);
    swv_profile_destroy(writer->defined);
    free(writer->encoder.bytes);
    free(writer->path);
    free(writer);
}
