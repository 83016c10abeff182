/*
 * The call tree that every report and export shows. It leaves out what was not asked for, and adds
 * marker frames wherever a stack is not whole or not in its true order.
 */
#ifndef SWV_PROFILE_VIEW_H
#define SWV_PROFILE_VIEW_H

#include "profile/names.h"
#include "profile/tree.h"

/* The markers at the roots of time off the CPU. */
#define WAITING_TITLE "[waiting]"
#define QUEUED_TITLE "[queued for a CPU]"

/* What tells two frames apart. Each level of detail includes those before it. */
enum detail {
    BY_FUNCTION, /* and whether it is a restored tail caller, or was found by scanning */
    BY_MODE,     /* interpreted, compiled or inlined */
    BY_LINE,
    BY_ADDRESS
};

/*
 * A place is a frame as the view shows it, with zeros for what the view's detail leaves out. Frames
 * with equal places share a node.
 */
struct place {
    uint64_t pc;
    uint32_t routine;
    uint32_t source, line; /* source is a text */
    uint32_t line_end;     /* the last line of a span, or 0 */
    uint32_t module;
    uint32_t flags; /* SWV_FRAME_* */
    uint32_t kind, unused;
};

struct view {
    const swv_profile *profile;
    struct names names;
    struct rows places;
    struct tree nodes;
    uint32_t *node_of; /* by stack; never 0 for a stack that a sample has */
    /* The routines of the markers at the root that stand for VM frames anywhere, or 0. */
    uint32_t vm_lost, vm_unread;
    int error;
};

enum {
    ANY_ACTIVITY = ACTIVITY_COUNT
};

/*
 * Keeps the unnamed functions of a VM, which a view otherwise folds. Formats that other programs
 * read have them, and so has any view by address or with SWV_SHOW_VM_INTERNALS.
 */
#define SHOW_UNNAMED (UINT32_C(1) << 31)

/* show is a set of SWV_SHOW_* and SHOW_UNNAMED. Returns view->error. The view must be freed either
 * way. */
int swvi_view_init(struct view *view, const swv_profile *profile, enum detail detail,
                   uint32_t show);

/* Returns view->error. */
int swvi_view_free(struct view *view);

/* The marks that follow the title of a restored tail caller, a scanned frame or a doubtful name. */
const char *swvi_place_marks(uint32_t flags);

/* The text of a place's title and marks. */
uint32_t swvi_view_title(struct view *view, uint32_t place);

/* A place's text in a .folded file: its title, and a suffix if it is compiled or inlined. */
uint32_t swvi_view_label(struct view *view, uint32_t place);

/* Sets weights, by node, to the periods spent in the node itself. */
void swvi_view_self(const struct view *view, unsigned activity, uint64_t *weights);

static inline const struct place *place_at(const struct view *view, uint32_t number)
{
    return ROW_AT(&view->places, struct place, number);
}

static inline const struct routine *routine_of(const struct view *view, uint32_t place)
{
    return routine_at(&view->names, place_at(view, place)->routine);
}

/* Markers add a few frames to the deepest stack. */
enum {
    MAX_VIEW_DEPTH = 2 * MAX_DEPTH + 8
};

#endif
