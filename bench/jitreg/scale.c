/* The registry beside a balanced tree, a sorted array and libgcc's list, as the ranges multiply. */
#include <malloc.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "bench/timing.h"
#include "cfi/write.h"
#include "jitreg/lookup.h"

#define ROUNDS 5
#define LOOKUPS 200000
#define LIBGCC_RANGES 10000
#define LIBGCC_LOOKUPS 2000
#define BASE ((uintptr_t)1 << 44)
#define LENGTH 200
#define STRIDE 256

void __register_frame(void *eh_frame), __deregister_frame(void *eh_frame);
const void *_Unwind_Find_FDE(void *pc, void *bases);

struct range {
    uintptr_t start, end;
};

/* Nanoseconds an operation, and bytes a range. */
enum {
    LOOK_UP,
    ADD,
    REMOVE,
    TFIND,
    TSEARCH,
    TDELETE,
    BSEARCH,
    BYTES,
    FIGURES
};

static const swv_layout_row row = {.cfa_reg = SWV_REG_SP, .cfa_offset = 8};
static const char name[] = "range";

static size_t count;
static struct range *sorted;
static size_t *add_order, *remove_order;
static uintptr_t probes[LOOKUPS];
static uint64_t seed;

static void require(bool condition)
{
    if (!condition) {
        fputs("an operation failed\n", stderr);
        exit(1);
    }
}

static void *allocate(size_t size)
{
    void *array = calloc(count, size);
    require(array);
    return array;
}

static size_t *shuffled(void)
{
    size_t *order = allocate(sizeof *order);
    for (size_t i = 0; i < count; i++) {
        size_t other = swvi_hash(0, ++seed) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static void set_up(size_t ranges)
{
    free(sorted), free(add_order), free(remove_order);
    count = ranges;
    sorted = allocate(sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct range){BASE + STRIDE * i, BASE + STRIDE * i + LENGTH};
    add_order = shuffled();
    remove_order = shuffled();
    for (size_t i = 0; i < LOOKUPS; i++)
        probes[i] = sorted[swvi_hash(0, ++seed) % count].start + i % LENGTH;
}

/* CPU time since the last call, for each of so many operations. */
static double lap(size_t operations)
{
    static double last;
    double before = last;
    last = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return (last - before) / (double)operations;
}

static int compare(const void *a, const void *b)
{
    const struct range *x = a, *y = b;
    return x->end <= y->start ? -1 : x->start >= y->end;
}

static void time_registry(double *figures)
{
    swv_code **codes = allocate(sizeof(swv_code *));
    size_t heap = mallinfo2().uordblks;
    lap(1);
    for (size_t i = 0; i < count; i++) {
        swv_code_desc desc = {.size = sizeof desc,
                              .start = (const void *)sorted[add_order[i]].start,
                              .length = LENGTH,
                              .name = name,
                              .rows = &row,
                              .row_count = 1};
        require(swv_code_register(&desc, &codes[add_order[i]]) == 0);
    }
    figures[ADD] = lap(count);
    for (size_t i = 0; i < LOOKUPS; i++) {
        struct swvi_read read;
        swvi_read_begin(&read);
        require(swvi_code_find(probes[i]));
        swvi_read_end(&read);
    }
    figures[LOOK_UP] = lap(LOOKUPS);
    figures[BYTES] =
        (double)(mallinfo2().uordblks - heap) / (double)count - sizeof row - sizeof name;
    lap(1);
    for (size_t i = 0; i < count; i++)
        require(swv_code_unregister(codes[remove_order[i]]) == 0);
    figures[REMOVE] = lap(count);
    free(codes);
}

static void time_libc(double *figures)
{
    void *root = NULL;
    lap(1);
    for (size_t i = 0; i < count; i++)
        require(tsearch(&sorted[add_order[i]], &root, compare));
    figures[TSEARCH] = lap(count);
    for (size_t i = 0; i < LOOKUPS; i++)
        require(tfind(&(struct range){probes[i], probes[i] + 1}, &root, compare));
    figures[TFIND] = lap(LOOKUPS);
    for (size_t i = 0; i < count; i++)
        require(tdelete(&sorted[remove_order[i]], &root, compare));
    figures[TDELETE] = lap(count);
    for (size_t i = 0; i < LOOKUPS; i++)
        require(bsearch(&(struct range){probes[i], probes[i] + 1}, sorted, count, sizeof *sorted,
                        compare));
    figures[BSEARCH] = lap(LOOKUPS);
}

static void print_row(size_t ranges)
{
    double rounds[FIGURES][ROUNDS], f[FIGURES];
    size_t round_count = ranges > 100000 ? 1 : ROUNDS;
    set_up(ranges);
    for (size_t round = 0; round < round_count; round++) {
        /* Neither side inherits the other's scattered free blocks. */
        malloc_trim(0);
        time_registry(f);
        malloc_trim(0);
        time_libc(f);
        for (int i = 0; i < FIGURES; i++)
            rounds[i][round] = f[i];
    }
    for (int i = 0; i < FIGURES; i++)
        f[i] = median(rounds[i], round_count);
    printf("| %zu | %.0f / %.0f | %.0f / %.0f | %.0f / %.0f | %.2f | %.2f | %.0f |\n", ranges,
           f[LOOK_UP], f[TFIND], f[ADD], f[TSEARCH], f[REMOVE], f[TDELETE], f[LOOK_UP] / f[BSEARCH],
           (f[ADD] + f[REMOVE]) / (f[TSEARCH] + f[TDELETE]), f[BYTES]);
}

static void print_libgcc(void)
{
    set_up(LIBGCC_RANGES);
    uint8_t(*sections)[96] = allocate(sizeof *sections);
    for (size_t i = 0; i < count; i++)
        swvi_eh_write_rows(&(struct swvi_byte_sink){.data = sections[i]}, sorted[i].start, LENGTH,
                           &row, 1);
    void *bases[3];
    lap(1);
    for (size_t i = 0; i < count; i++)
        __register_frame(sections[add_order[i]]);
    double add = lap(count);
    _Unwind_Find_FDE((void *)1, bases); /* a miss, which makes it sort what was registered */
    double first = lap(1);
    for (size_t i = 0; i < LIBGCC_LOOKUPS; i++)
        require(_Unwind_Find_FDE((void *)probes[i], bases));
    double find = lap(LIBGCC_LOOKUPS);
    for (size_t i = 0; i < count; i++)
        __deregister_frame(sections[remove_order[i]]);
    printf("\n| __register_frame, %zu ranges | First look-up | Look-up | Register | Unregister |\n"
           "|---|---|---|---|---|\n| ns | %.0f | %.0f | %.0f | %.0f |\n",
           count, first, find, add, lap(count));
    free(sections);
}

int main(void)
{
    puts("| Ranges | Look-up / tfind, ns | Register / tsearch, ns | Unregister / tdelete, ns "
         "| Look-up ÷ bsearch | Both writes ÷ tree's | Bytes a range |\n"
         "|---|---|---|---|---|---|---|");
    for (size_t ranges = 1000; ranges <= 1000000; ranges *= 10)
        print_row(ranges);
    print_libgcc();
    return 0;
}
