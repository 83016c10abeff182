#include "profile/live/source_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/object.h"
#include "symbols/script_file.h"

/* A program may define functions without end, so all is forgotten after this many. */
enum {
    MAX_QUESTIONS = 1 << 16
};

struct answer {
    uint32_t path, crc, is_newer;
};

void swvi_source_files_clear(struct swvi_source_files *files)
{
    swvi_rows_free(&files->questions);
    swvi_rows_free(&files->answers);
    swvi_rows_free(&files->stamps);
    swvi_rows_free(&files->crcs);
    swvi_rows_free(&files->paths);
    files->error = 0;
}

static void begin(struct swvi_source_files *files)
{
    swvi_source_files_clear(files);
    swvi_rows_init(&files->questions, sizeof(uint64_t), &files->error);
    swvi_rows_init(&files->answers, sizeof(struct answer), &files->error);
    swvi_rows_init(&files->stamps, sizeof(uint64_t), &files->error);
    swvi_rows_init(&files->crcs, sizeof(uint32_t), &files->error);
    swvi_texts_init(&files->paths, &files->error);
}

/* A file is read once for all its functions, unless it changes. */
static bool find_crc(struct swvi_source_files *files, const char *path, struct stat *status,
                     uint32_t *crc)
{
    uint64_t stamp = swvi_hash(swvi_file_stamp(status), status->st_dev);
    uint32_t number = swvi_rows_intern(&files->stamps, &stamp);
    if (number == files->crcs.count) {
        char *text = swvi_source_file_read(path, status);
        swvi_rows_append(&files->crcs, &(uint32_t){text ? swvi_source_file_crc(text, status) : 0});
        free(text);
    }
    *crc = files->error ? 0 : *ROW_AT(&files->crcs, uint32_t, number);
    return *crc != 0;
}

/* Where the running code comes from another text, its lines would be put against the wrong ones. */
static bool is_newer(const struct swvi_process *process, const swv_source_frame *frame,
                     const struct stat *status)
{
    if (frame->kind != SWV_KIND_NATIVE)
        return !swvi_predates(&process->origin, status);
    struct stat binary;
    return frame->module && stat(frame->module->path, &binary) == 0 &&
           swvi_to_ns(status->st_mtim) > swvi_to_ns(binary.st_mtim);
}

static struct answer look_for(struct swvi_source_files *files, const struct swvi_process *process,
                              const swv_source_frame *frame, char path[static PATH_MAX])
{
    /* A container's file comes before ours of the same path. */
    static const int places[SWVI_SCRIPT_PLACES] = {1, 0, 2, 3};
    struct answer answer = {0};
    for (size_t i = 0; i < SWVI_SCRIPT_PLACES && !answer.path; i++) {
        struct stat status;
        if (!swvi_script_path(process, frame->source, places[i], path) || stat(path, &status) < 0 ||
            !find_crc(files, path, &status, &answer.crc))
            continue;
        char *real = realpath(path, NULL);
        const char *kept = real ? real : frame->source;
        answer.path = swvi_texts_intern(&files->paths, kept, strlen(kept));
        answer.is_newer = is_newer(process, frame, &status);
        free(real);
    }
    return answer;
}

struct swvi_source_file swvi_source_files_find(struct swvi_source_files *files,
                                               const struct swvi_process *process,
                                               const swv_source_frame *frame)
{
    const struct swvi_source_file none = {0};
    bool is_script = frame->kind != SWV_KIND_NATIVE;
    if (!frame->source || !swvi_may_be_path(frame->source, frame->flags, is_script))
        return none;
    if (!files->questions.count || files->questions.count > MAX_QUESTIONS || files->error)
        begin(files);
    /* A script may be edited and loaded again, which gives its functions new definitions. */
    uint64_t owner = is_script ? frame->definition : frame->module ? frame->module->id : 0;
    uint64_t question = swvi_hash_bytes(owner, frame->source, strlen(frame->source));
    uint32_t number = files->error ? 0 : swvi_rows_intern(&files->questions, &question);
    if (number && number == files->answers.count) {
        char *path = swvi_zeroed(PATH_MAX, 1, &files->error);
        struct answer answer = path ? look_for(files, process, frame, path) : (struct answer){0};
        swvi_rows_append(&files->answers, &answer);
        free(path);
    }
    const struct answer *answer =
        files->error ? NULL : ROW_AT(&files->answers, struct answer, number);
    return answer && answer->path ? (struct swvi_source_file){text_at(&files->paths, answer->path),
                                                              answer->crc, answer->is_newer}
                                  : none;
}
