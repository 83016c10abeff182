/* Every capture, on any thread, reads from a page that one worker keeps taking away. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stackweave/vm.h>

#include "native/cursor.h"
#include "tests/soak/soak.h"

#define MARK UINT64_C(0x5eed5eed5eed5eed)

static uint64_t *page;
static _Atomic uint64_t
    reads[2][2]; /* by whether loads recovered, and whether the read succeeded */
static atomic_bool misread;

static int read_page(swv_walk *walk, void *user)
{
    (void)user;
    uint64_t word = 0;
    bool succeeded = swv_walk_read_wild(walk, &word, (uintptr_t)page, sizeof word);
    reads[walk->cursor->memory.recovers >= ANSWER_KEPT][succeeded]++;
    if (succeeded && word != MARK)
        misread = true;
    return 0;
}

void wild_prepare(void)
{
    page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    *page = MARK;
    swv_vm *vm;
    swv_vm_desc desc = {.size = sizeof desc, .name = "wild", .walk = read_page};
    REQUIRE(swv_vm_register(&desc, &vm) == 0);
}

void wild_round(void)
{
    for (int turn = 0; turn < 2; turn++) {
        REQUIRE(mprotect(page, sizeof *page, turn ? PROT_READ : PROT_NONE) == 0);
        usleep(1000);
    }
}

void wild_conclude(void)
{
    puts("\n| Wild reads | Succeeded | Failed |\n|---|---|---|");
    for (int loads = 0; loads < 2; loads++)
        printf("| %s | %" PRIu64 " | %" PRIu64 " |\n", loads ? "by loads" : "by the kernel",
               reads[loads][true], reads[loads][false]);
    fflush(stdout);
    REQUIRE(!misread);
    REQUIRE(reads[true][true] && reads[true][false] && reads[false][false]);
}
