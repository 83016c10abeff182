#include "hosts/table.h"

#include "base/util.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of an initialiser */
#define HOST(host, naming) &host,
#define UNSUPPORTED(runtime, symbol) &(const struct swvi_host){.name = runtime, .landmark = symbol},
/* NOLINTEND(bugprone-macro-parentheses) */

const struct swvi_host *const swvi_hosts[] = {SWVI_HOST_TABLE(HOST, UNSUPPORTED)};
const size_t swvi_host_count = ARRAY_LENGTH(swvi_hosts);
