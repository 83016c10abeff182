/* Copying the file behind a mapping leaves that mapping as it was, also where the copy fails. */
#include "base/mapped_file.h"

#include <elf.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/probe.h"
#include "tests/support/test.h"

static void the_loader_keeps_its_first_page(void **state)
{
    (void)state;
    uintptr_t start = getauxval(AT_BASE);
    int fd = swvi_mapped_file_copy(start);
    if (fd >= 0)
        close(fd);
    assert_true(swvi_probe(start));
    assert_memory_equal((const void *)start, ELFMAG, SELFMAG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_loader_keeps_its_first_page)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
