/* Samples a family of programs, compiled and interpreted, and says where their time is put. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <stackweave/lua.h>

#include "tests/hosts/lua/jit/family.h"

#define MAX_KINDS 16
#define ROUNDS 1000
#define SAMPLES 300

static struct program program;
static struct score score;
static timer_t timer;
static volatile sig_atomic_t ticks;

static void arm_timer(void)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 50000}}, NULL);
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    family_judge(&program, context, &score);
    if (++ticks < SAMPLES)
        arm_timer();
}

static struct score sample(int seed, bool compile)
{
    family_open(&program, seed, ROUNDS, compile);
    score = (struct score){0};
    ticks = 0;
    arm_timer();
    while (ticks < SAMPLES)
        family_run(&program);
    lua_close(program.state);
    return score;
}

static double percent(long part, long whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

struct row {
    char kind[sizeof program.kind];
    struct score compiled, interpreted;
    double worst;
};

static void add_to_row(struct row *row, const struct score *compiled,
                       const struct score *interpreted)
{
    double within = percent(compiled->within, compiled->samples);
    if (!row->compiled.samples || within < row->worst)
        row->worst = within;
    family_add(&row->compiled, compiled);
    family_add(&row->interpreted, interpreted);
}

static void print_row(const struct row *row)
{
    const struct score *on = &row->compiled, *off = &row->interpreted;
    printf("| %s | %.1f%% | %.1f%% | %.1f%% | ", row->kind, percent(off->within, off->samples),
           percent(on->within, on->samples), row->worst);
    if (on->hot_held)
        printf("%.0f%% | %.0f%% | %.1f", percent(on->hot_held, on->hot),
               percent(on->hot_alone, on->hot), (double)on->hot_lines / (double)on->hot_held);
    else
        printf("| |");
    printf(" | %.0f%% | %ld |\n", percent(on->marked, on->samples), on->untrue);
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 500;
    if (count < MAX_KINDS) {
        fprintf(stderr, "usage: %s [PROGRAMS]\n", argv[0]);
        return 2;
    }
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO}, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    if (swv_lua_attach(NULL) < 1 || timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) {
        fputs("cannot attach LuaJIT, or make a timer\n", stderr);
        return 1;
    }
    static struct row rows[MAX_KINDS], all = {.kind = "All"};
    for (int seed = 1; seed <= count; seed++) {
        struct score compiled = sample(seed, true), interpreted = sample(seed, false);
        struct row *row = &rows[seed % program.kind_count];
        snprintf(row->kind, sizeof row->kind, "%s", program.kind);
        add_to_row(row, &compiled, &interpreted);
        add_to_row(&all, &compiled, &interpreted);
        if (compiled.within * 10 < compiled.samples * 9)
            fprintf(stderr, "seed %d: %.0f%% within the loop\n", seed,
                    percent(compiled.within, compiled.samples));
    }
    puts("| Hot statement | Within, `-joff` | Within | Worst | Held | Alone | Lines | Marked | "
         "Untrue |\n"
         "|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (int i = 0; i < program.kind_count; i++)
        print_row(&rows[i]);
    print_row(&all);
    return all.compiled.untrue || all.worst < 90;
}
