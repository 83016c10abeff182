/* The host interface, with a table of our own and a host that is as unlike Lua's as can be. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/hosts.h>

#include "hosts/table.h"
#include "runtime/agent/mailbox.h"
#include "tests/hosts/calibrated.h"
#include "tests/hosts/paper_vm.h"

#define PAPER_VM TEST_LIB_DIR "/libpaper_vm_7.so"
#define LATER_PAPER_VM TEST_LIB_DIR "/libpaper_vm_8.so"

/* Several times what the mailbox holds, and of an odd size. The walk needs both of its ends. */
struct __attribute__((packed)) paper_build {
    uint64_t run;
    char filling[3 * RING_MAILBOX_BYTES + 3];
    char script[sizeof paper_facts.script];
};

static bool recognise(const struct swvi_binary *binary)
{
    return swvi_binary_find(binary, "paper_facts") != NULL;
}

static int calibrate(const struct swvi_binary *binary, struct swvi_learned *learned)
{
    const struct paper_facts *facts = swvi_binary_find(binary, "paper_facts");
    if (!swvi_binary_holds(binary, facts, sizeof *facts))
        return -ENOTSUP;
    snprintf(learned->name, sizeof learned->name, "Paper %u", facts->version);
    if (facts->version != PAPER_VERSION) {
        snprintf(learned->reason, sizeof learned->reason, "it is too new");
        return -ENOTSUP;
    }
    struct paper_build *build = learned->data = malloc(learned->size = sizeof *build);
    if (!build)
        return -ENOMEM;
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof build->filling; i++)
        build->filling[i] = (char)next_random(&seed);
    build->run = (uintptr_t)swvi_binary_find(binary, "paper_run") - binary->module.bias;
    memcpy(build->script, facts->script, sizeof build->script);
    return 0;
}

static int walk_paper(swv_walk *walk, void *user)
{
    const struct paper_build *build = (const void *)((struct swvi_instance *)user)->data;
    swv_vm_frame frame = {.size = sizeof frame, .name = "fold", .source = build->script};
    for (int index = 0; index < swv_walk_depth(walk); index++)
        if (swv_walk_role(walk, index))
            return swv_walk_emit(walk, index, &frame);
    return 0;
}

static bool describe(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                     swv_vm_range ranges[SWV_MAX_VM_RANGES])
{
    const struct paper_build *build = (const void *)instance->data;
    uintptr_t start;
    size_t length;
    if (size != sizeof *build || swv_function_range(instance->bias + build->run, &start, &length))
        return false;
    ranges[0] = (swv_vm_range){.start = (const void *)start, .length = length, .role = 1};
    desc->range_count = 1;
    desc->name = "Paper";
    desc->walk = walk_paper;
    return true;
}

static const struct swvi_host paper = {.name = "Paper",
                                       .landmark = "paper_run",
                                       .recognise = recognise,
                                       .calibrate = calibrate,
                                       .describe = describe};
static const struct swvi_host abacus = {.name = "Abacus", .landmark = "zlibVersion"};

/* These take the place of the library's own. */
const struct swvi_host *const swvi_hosts[] = {&paper, &abacus};
const size_t swvi_host_count = ARRAY_LENGTH(swvi_hosts);

static char script_seen[sizeof paper_facts.script];

static void look(void)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    script_seen[0] = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        if (frame->kind == SWV_KIND_INTERPRETED) {
            assert_string_equal(script_seen, "");
            snprintf(script_seen, sizeof script_seen, "%s", frame->source);
        }
    }
}

static const char *script_running_in(void *library)
{
    ((__typeof__(paper_run) *)dlsym(library, "paper_run"))(look);
    return script_seen;
}

static void *load(const char *path, uintptr_t *bias)
{
    void *library = dlopen(path, RTLD_NOW);
    struct swvi_binary binary;
    assert_non_null(library);
    assert_true(swvi_binary_of_handle(library, &binary));
    if (bias)
        *bias = binary.module.bias;
    return library;
}

static void unload(void *library)
{
    dlclose(library);
    swvi_release_unloaded();
    unlink(PAPER_LOADED);
}

/* Plays both the recorder and the handler, and returns the handler's answer. */
static int deliver(const struct swvi_calibration *calibration, uintptr_t bias)
{
    /* The counts are about to wrap around. */
    static struct swvi_mailbox mailbox = {.sent = UINT32_MAX - 4, .taken = UINT32_MAX - 4};
    static struct swvi_inbox inbox = {.taken = UINT32_MAX - 4};
    static struct swvi_outbox outbox;
    uint32_t ticket;
    struct swvi_answer answer = {.result = -ETIMEDOUT};
    assert_int_equal(swvi_outbox_post(&outbox, &mailbox, calibration, bias, &ticket), 0);
    for (int round = 0; round < 10 && !swvi_outbox_hear(&outbox, &mailbox, ticket, &answer);
         round++) {
        swvi_inbox_poll(&inbox, &mailbox);
        swvi_outbox_send(&outbox, &mailbox);
    }
    return (int)answer.result;
}

static void a_vm_is_calibrated_from_its_file_and_adopted_by_mail(void **unused)
{
    (void)unused;
    struct swvi_calibrator calibrator = examined(PAPER_VM);
    assert_int_equal(access(PAPER_LOADED, F_OK), -1);
    assert_int_equal(calibrator.count, 1);
    assert_int_equal(calibrator.vms[0].finding.result, 0);
    assert_string_equal(calibrator.vms[0].finding.name, "Paper 7");
    struct swvi_calibration *calibration = calibrator.vms[0].calibration;

    uintptr_t bias;
    void *library = load(PAPER_VM, &bias);
    assert_int_equal(access(PAPER_LOADED, F_OK), 0);
    calibration->data[1000] ^= 1;
    assert_int_equal(deliver(calibration, bias), -EINVAL);
    assert_string_equal(script_running_in(library), "");
    calibration->data[1000] ^= 1;
    assert_int_equal(deliver(calibration, bias), 0);
    assert_string_equal(script_running_in(library), "fold.paper");

    /* Attaching it in the process finds the same VM, so its frames still stand once. */
    assert_int_equal(deliver(calibration, bias), 0);
    assert_int_equal(swv_hosts_attach(NULL), 1);
    assert_string_equal(script_running_in(library), "fold.paper");
    unload(library);
    swvi_calibrator_release(&calibrator);
}

static void the_status_tells_read_refused_and_unsupported_apart(void **unused)
{
    (void)unused;
    swv_host_status status = {.size = sizeof status};
    assert_int_equal(swv_hosts_attach(&(swv_host_status){0}), -EINVAL);
    assert_int_equal(swv_hosts_attach(&status), -ENOENT);
    assert_string_equal(status.reason, "no VM is loaded");

    void *unsupported = load("libz.so.1", NULL);
    assert_int_equal(swv_hosts_attach(&status), -ENOTSUP);
    assert_string_equal(status.reason, "libz.so.1: Abacus: it is not supported");

    void *refused = load(LATER_PAPER_VM, NULL), *read = load(PAPER_VM, NULL);
    assert_int_equal(swv_hosts_attach(&status), 1);
    assert_int_equal(status.size, sizeof status);
    assert_string_equal(status.name, "Paper 7");
    assert_string_equal(status.reason, "libz.so.1: Abacus: it is not supported; "
                                       "libpaper_vm_8.so: Paper 8: it is too new");
    assert_string_equal(script_running_in(read), "fold.paper");
    assert_string_equal(script_running_in(refused), "");
    unload(unsupported);
    unload(refused);
    unload(read);
}

static void a_file_that_is_no_whole_binary_holds_no_vm(void **unused)
{
    (void)unused;
    size_t size;
    char *bytes = read_file(PAPER_VM, &size);
    const size_t lengths[] = {0, 3, 63, 64, 300, 4096};
    for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
        struct swvi_binary binary;
        write_file("cut.so", bytes, lengths[i]);
        assert_false(swvi_binary_map("cut.so", &binary));
    }
    free(bytes);
    assert_int_equal(examined("cut.so").count, 0);
    assert_int_equal(examined("/dev/zero").count, 0);
    assert_int_equal(examined("nowhere.so").count, 0);
}

static void a_damaged_mailbox_harms_neither_side(void **unused)
{
    (void)unused;
    static struct swvi_mailbox mailbox;
    static const struct swvi_calibration empty;
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        struct swvi_inbox inbox = {0};
        struct swvi_parcel parcel = {next_random(&seed) >> round % 64, next_random(&seed)};
        memcpy(mailbox.bytes, &parcel, sizeof parcel);
        mailbox.sent = (uint32_t)(next_random(&seed) >> (32 + round % 32));
        mailbox.answered = 0;
        swvi_inbox_poll(&inbox, &mailbox);
        assert_true(!mailbox.answered || mailbox.answers[0].result == -EINVAL);
        mailbox.taken = (uint32_t)next_random(&seed);
        uint32_t ticket;
        assert_int_equal(swvi_outbox_post(&(struct swvi_outbox){0}, &mailbox, &empty, 0, &ticket),
                         0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vm_is_calibrated_from_its_file_and_adopted_by_mail),
        cmocka_unit_test(the_status_tells_read_refused_and_unsupported_apart),
        cmocka_unit_test(a_file_that_is_no_whole_binary_holds_no_vm),
        cmocka_unit_test(a_damaged_mailbox_harms_neither_side),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
