/* stackweave dump: prints the stack of each thread of a running process, once. */
#include <errno.h>
#include <fcntl.h>

#include "base/handed_descriptor.h"
#include "cli/attach/inject.h"
#include "cli/attach/status.h"
#include "cli/attach/visit.h"
#include "cli/catch/catch.h"
#include "cli/cli.h"
#include "cli/preload.h"

#define MOST_DUMP_BYTES (1 << 30)
#define THREAD_MS 2000
#define HELD_MS 50

enum {
    OPTION_DEBUG_DIR = 256,
    OPTION_UNFOLD
};

static const struct swvi_command command = {
    .name = "dump",
    .usage = "[OPTION]... PID",
    .about = "Prints the woven stack of each thread of a running process, which then goes on.\n"
             "It takes the right to debug the process.",
    .options =
        (const struct swvi_option[]){
            {"vm-internals", OPTION_UNFOLD, NULL, "show a VM's own calls between its frames too"},
            {"debug-dir", OPTION_DEBUG_DIR, "DIR",
             "look for debug files in DIR too; may be repeated"},
            {NULL, 0, NULL, NULL},
        },
    .examples = "  stackweave dump 4321\n"
                "  stackweave dump \"$(pgrep -o gunicorn)\" > stacks.txt\n",
};

struct question {
    struct swvi_visit *visit;
    struct swvi_guest_request request;
    int call_file;
};

/* The thread is let go in time even if the guest is slow, which it is if the thread has its lock.
 */
static void ask_while_held(void *argument)
{
    struct question *question = argument;
    swvi_send_with(question->visit->connection, &question->request, sizeof question->request,
                   question->call_file);
    swvi_visit_await(question->visit, HELD_MS);
}

/* A thread that runs with SIGURG blocked is stopped, and can then be walked as one that waits. */
static bool capture(struct question *question, struct swvi_guest_answer *answer)
{
    struct swvi_visit *visit = question->visit;
    if (!swvi_visit_ask(visit, &question->request, question->call_file, answer))
        return false;
    if (answer->error != -EPERM)
        return true;
    strcpy(question->request.text, ", running:");
    return !swvi_hold_still(visit->target, question->request.shown_tid, ask_while_held, question) ||
           swvi_visit_ask(visit, NULL, -1, answer);
}

static bool add_thread(struct swvi_visit *visit, pid_t tid)
{
    struct question question = {.visit = visit,
                                .request = {.task = GUEST_CAPTURE,
                                            .tid = (pid_t)swvi_status_number(tid, "NSpid"),
                                            .shown_tid = tid,
                                            .timeout_ms = THREAD_MS}};
    struct swvi_guest_request *request = &question.request;
    swvi_name_of(tid, request->name);
    if (request->tid == visit->guest_tid || !swvi_is_alive(tid))
        return true;
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", visit->target->pid, tid);
    question.call_file = open(path, O_RDONLY | O_CLOEXEC);
    struct swvi_guest_answer answer;
    bool is_heard = capture(&question, &answer);
    if (question.call_file >= 0)
        close(question.call_file);
    if (!is_heard || !answer.error || answer.error == -ESRCH)
        return is_heard;
    request->task = GUEST_NOTE;
    snprintf(request->text, sizeof request->text, ": no stack: %s",
             answer.error == -EPERM       ? "it runs with SIGURG blocked"
             : answer.error == -ENOTSUP   ? "a raw clone made it"
             : answer.error == -ETIMEDOUT ? "it did not answer"
                                          : strerror((int)-answer.error));
    return swvi_visit_ask(visit, request, -1, &answer);
}

static bool add_threads(struct swvi_visit *visit)
{
    struct swvi_ids threads = {0};
    swvi_threads_of(visit->target->pid, &threads);
    bool is_heard = true;
    for (size_t i = 0; is_heard && i < threads.count; i++)
        is_heard = add_thread(visit, threads.items[i]);
    free(threads.items);
    return is_heard;
}

/* Free *records even after a failure. */
static bool fetch_records(struct swvi_visit *visit, char **records, size_t *size)
{
    struct swvi_guest_answer answer;
    if (!swvi_visit_ask(visit, &(struct swvi_guest_request){.task = GUEST_SEND_DUMP}, -1, &answer))
        return false;
    if (answer.error == -E2BIG)
        swvi_warn("the stacks are too long, so the last ones are missing");
    else if (answer.error)
        return swvi_target_fail(visit->target, "it could not make a dump: %s",
                                strerror((int)-answer.error));
    *size = (size_t)answer.value;
    if (*size > MOST_DUMP_BYTES || !(*records = malloc(*size + 1)))
        return swvi_target_fail(visit->target, "its dump is too large");
    for (size_t at = 0, piece; at < *size; at += piece) {
        piece = *size - at;
        if (!swvi_visit_hear(visit, *records + at, &piece))
            return false;
    }
    return true;
}

static int print(const struct swvi_target *target, const char *records, size_t size, bool unfolded)
{
    printf("all threads of process %d\n", target->pid);
    struct swvi_process_desc process = {.pid = target->pid};
    if (swvi_catch_print_names(stdout, &process, records, size, NULL, unfolded))
        return swvi_finish_stdout();
    swvi_error("the dump is damaged, or memory ran out");
    return SWVI_EXIT_FAILURE;
}

int swvi_dump_main(int argc, char **argv)
{
    struct swvi_list debug_dirs = {0};
    bool unfolded = false;
    for (int key; (key = swvi_next_option(&command, argc, argv)) != -1;) {
        if (key == OPTION_UNFOLD)
            unfolded = true;
        else
            swvi_list_add_folder(&debug_dirs, "--debug-dir", optarg);
    }
    if (argc - optind != 1)
        swvi_usage_error("dump needs the ID of one process");
    swvi_export_debug_dirs(debug_dirs.items);
    struct swvi_target target;
    char agent[PATH_MAX];
    int status = swvi_target_choose(&target, "dump", argv[optind]);
    if (status || (status = swvi_private_file(AGENT_FILE, agent)))
        return status;
    struct swvi_visit visit;
    char *records = NULL;
    size_t size = 0;
    bool is_whole = swvi_visit_begin(&visit, &target, agent) && add_threads(&visit) &&
                    fetch_records(&visit, &records, &size);
    swvi_visit_end(&visit);
    status = is_whole ? print(&target, records, size, unfolded) : swvi_target_complain(&target);
    free(records);
    return status;
}
