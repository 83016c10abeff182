/* The report of a crash: what struck, and where. */
#include <sys/prctl.h>

#include "base/util.h"
#include "runtime/crash/destination.h"
#include "runtime/crash/registers.h"
#include "runtime/crash/report.h"

/* A fault this near to sp lies in the frame that is being made. */
#define OVERFLOW_BELOW 1024
#define OVERFLOW_ABOVE (64 * 1024)

static const struct {
    int number, code;
    const char *text;
} causes[] = {
    {SIGSEGV, SEGV_MAPERR, "address not mapped"},
    {SIGSEGV, SEGV_ACCERR, "access not permitted"},
    {SIGSEGV, SI_KERNEL, "protection fault; the kernel gives no address"},
    {SIGBUS, BUS_ADRALN, "misaligned address"},
    {SIGBUS, BUS_ADRERR, "nothing backs the address"},
    {SIGILL, ILL_ILLOPC, "illegal instruction"},
    {SIGILL, ILL_ILLOPN, "illegal instruction"},
    {SIGFPE, FPE_INTDIV, "integer division by zero, or overflow"},
    {SIGFPE, FPE_FLTDIV, "floating-point division by zero"},
    {SIGFPE, FPE_FLTOVF, "floating-point overflow"},
    {SIGFPE, FPE_FLTINV, "invalid floating-point operation"},
};

static const char *signal_name(int number)
{
    static const char *const names[] = {[SIGSEGV] = "SIGSEGV",
                                        [SIGBUS] = "SIGBUS",
                                        [SIGILL] = "SIGILL",
                                        [SIGFPE] = "SIGFPE",
                                        [SIGABRT] = "SIGABRT"};
    return names[number];
}

static const char *find_cause(int number, const siginfo_t *info, const ucontext_t *context)
{
    uintptr_t address = (uintptr_t)info->si_addr, sp = *swvi_context_reg(context, ARCH_SP);
    if (number == SIGSEGV && info->si_code != SI_KERNEL && address != *swvi_context_pc(context) &&
        address - (sp - OVERFLOW_BELOW) < OVERFLOW_BELOW + OVERFLOW_ABOVE)
        return "probably a stack overflow";
    for (size_t i = 0; i < ARRAY_LENGTH(causes); i++)
        if (causes[i].number == number && causes[i].code == info->si_code)
            return causes[i].text;
    return NULL;
}

static void add_origin(struct swvi_line *line, int number, const siginfo_t *info,
                       const ucontext_t *context)
{
    if (info->si_code <= 0) {
        if (info->si_pid != SYSTEM(getpid)) {
            swvi_line_add(line, " from process ");
            swvi_line_decimal(line, (uint64_t)info->si_pid);
        }
        return;
    }
    if (info->si_code != SI_KERNEL) {
        swvi_line_add(line, " at address ");
        swvi_line_hex(line, (uintptr_t)info->si_addr, 1);
    }
    const char *cause = find_cause(number, info, context);
    if (cause) {
        swvi_line_add(line, " (");
        swvi_line_add(line, cause);
        swvi_line_add(line, ")");
    }
}

bool swvi_report_rescue(struct swvi_report *report, const siginfo_t *info)
{
    bool capturing = report->capturing && report->capturing == SYSTEM(gettid);
    if (capturing && info->si_code > 0)
        siglongjmp(report->rescue, 1);
    return capturing;
}

static NOINLINE bool survives_capture(struct swvi_report *report, const void *context,
                                      uint32_t flags)
{
    if (sigsetjmp(report->rescue, 0))
        return false;
    swvi_report_capture(report, context, flags);
    return true;
}

static uint64_t bit_if_ours(int number)
{
    return swvi_signal_comes_to_us(number) ? SIGNAL_BIT(number) : 0;
}

/* The damage that caused the crash may reach a VM's callbacks too. */
static bool try_capture(struct swvi_report *report, const void *context, uint32_t flags)
{
    uint64_t faults = bit_if_ours(SIGSEGV) | bit_if_ours(SIGBUS) | bit_if_ours(SIGILL);
    report->capturing = (pid_t)SYSTEM(gettid);
    swvi_set_mask(~faults);
    bool survived = survives_capture(report, context, flags);
    swvi_set_mask(UINT64_MAX);
    report->capturing = 0;
    if (!survived)
        report->captured = report->outer_end = NULL;
    return survived;
}

static bool capture_and_print(struct swvi_report *report, const void *context)
{
    bool woven = try_capture(report, context, 0);
    if (!woven) {
        swvi_line_add(&report->line, "  [weaving faulted as well: only native frames follow]");
        swvi_report_note(report);
        try_capture(report, context, SWV_CAPTURE_NATIVE_ONLY);
    }
    swvi_report_print(report);
    return woven;
}

struct crash {
    struct swvi_report *report;
    int number;
    const siginfo_t *info;
    const ucontext_t *context;
};

static void print_heading(const struct crash *crash)
{
    struct swvi_line *line = &crash->report->line;
    char name[16] = "";
    SYSTEM(prctl, PR_GET_NAME, name);
    swvi_line_add(line, "stackweave: ");
    swvi_line_add(line, signal_name(crash->number));
    add_origin(line, crash->number, crash->info, crash->context);
    swvi_line_add(line, " in ");
    swvi_report_add_thread(crash->report, (pid_t)SYSTEM(gettid), name);
    swvi_line_add(line, " of process ");
    swvi_line_decimal(line, (uint64_t)SYSTEM(getpid));
    swvi_output_line(&crash->report->output, line);
}

static int write_report(int fd, void *user)
{
    const struct crash *crash = user;
    struct swvi_report *report = crash->report;
    swvi_report_begin(report, fd);
    print_heading(crash);
    swvi_print_registers(&report->output, &report->line, crash->context);
    swvi_report_hold_raw(report);
    if (capture_and_print(report, crash->context) && swvi_report_attach_vms(report)) {
        swvi_report_forget_frames(report);
        report->quiet = true;
        capture_and_print(report, crash->context);
    }
    swvi_report_add_names(report);
    return report->output.error;
}

void swvi_report_crash(struct swvi_report *report, int number, const siginfo_t *info,
                       const ucontext_t *context)
{
    swvi_destination_try_each(write_report, &(struct crash){report, number, info, context});
}
