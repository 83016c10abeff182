/* What calibration learns of one build of PUC Lua. Addresses are those of the VM's file. */
#ifndef SWV_HOSTS_LUA_PUC_BUILD_H
#define SWV_HOSTS_LUA_PUC_BUILD_H

#include "hosts/lua/resizers.h"

#define MAX_FUNCTIONS 128
#define MAX_SITES 48

/* What one of the VM's native functions does. */
enum role {
    ROLE_NONE,
    ROLE_EXECUTE, /* the interpreter loop: each of its frames executes one run of Lua calls */
    ROLE_RESUME,
    ROLE_PLUMBING, /* only passes a call on, so views fold its frames away */
    ROLE_COLLECTOR
};

struct known_function {
    uint32_t start, length, role;
};

/*
 * A "place" is where a frame keeps a variable. Under PLACE_SLOT it is a DWARF register's number,
 * and PLACE_SLOT + n is the nth word above the frame's sp. Without the optimiser, each temporary
 * has a slot of its own, and the interpreter's frame takes several KiB.
 */
enum {
    PLACE_SLOT = 32,
    PLACE_LIMIT = PLACE_SLOT + 2048,
    PLACE_NONE = 0xffff
};

enum {
    SITE_CALLS_C = 1 << 0, /* calls a lua_CFunction */
    SITE_ENTERS = 1 << 1,  /* calls the interpreter loop */
    SITE_PROTECTS = 1 << 2 /* makes a protected call */
};

/*
 * A "site" is a return address in the VM, with what is known about the call before it. Places are
 * kept for each site, since a function may move its variables between one call and the next.
 */
struct site {
    uint32_t pc;
    uint16_t kinds; /* SITE_* */
    uint16_t state; /* the place of its lua_State */
};

/* C functions of the standard library that no table holds. */
enum {
    UNLISTED_WRAP,
    UNLISTED_GMATCH,
    UNLISTED_IPAIRS,
    UNLISTED_COUNT
};

struct build {
    struct swvi_resizers resizers;
    uint32_t layout; /* an index of swvi_puc_layouts */
    uint32_t execute_frame_size;
    uint16_t execute_call, execute_pc;   /* places of the interpreter's call record and pc */
    uint8_t table_log_size, table_nodes; /* offsets in a table, which patched Luas change */
    uint32_t registry;                   /* its offset in the global state; 0 if unknown */
    uint32_t unlisted[UNLISTED_COUNT];
    uint32_t function_count, site_count;
    struct known_function functions[MAX_FUNCTIONS]; /* by address */
    struct site sites[MAX_SITES];
    /* Walks fill this in, to spare later ones the search of those lists: see frames.c. */
    _Atomic uint64_t classes[256];
};

#endif
