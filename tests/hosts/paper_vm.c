#include "tests/hosts/paper_vm.h"

#include <fcntl.h>
#include <unistd.h>

const struct paper_facts paper_facts = {VERSION, "fold.paper"};

void paper_run(void (*callee)(void))
{
    callee();
    __asm__ volatile(""); /* so that the call is not a jump */
}

__attribute__((constructor)) static void on_load(void)
{
    close(open(PAPER_LOADED, O_WRONLY | O_CREAT, 0600));
}
