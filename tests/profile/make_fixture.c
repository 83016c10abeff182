/* Writes the fixture's recording, for tests that are not in C and as a seed for the fuzzer. */
#include "tests/profile/fixture.h"

int main(int argc, char **argv)
{
    return argc != 2 || write_fixture(argv[1]) < 0;
}
