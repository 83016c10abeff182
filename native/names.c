/* Words for the public enums. */
#include <stackweave/unwind.h>

#include "base/util.h"

const char *swv_end_name(int end)
{
    static const char *const names[] = {
        [SWV_END_NONE] = "not ended",
        [SWV_END_ROOT] = "root",
        [SWV_END_DEPTH] = "too deep",
        [SWV_END_NO_UNWIND_DATA] = "no unwind data",
        [SWV_END_BAD_UNWIND_DATA] = "bad unwind data",
        [SWV_END_UNREADABLE] = "unreadable memory",
        [SWV_END_BAD_RETURN] = "bad return address",
        [SWV_END_CYCLE] = "cycle",
        [SWV_END_SWITCHING] = "switching stacks",
        [SWV_END_UNKNOWN] = "unknown",
    };
    return names[(size_t)end < ARRAY_LENGTH(names) ? end : SWV_END_UNKNOWN];
}

const char *swv_trust_name(int trust)
{
    static const char *const names[] = {
        "unknown",
        [SWV_TRUST_CONTEXT] = "context",
        [SWV_TRUST_UNWIND_DATA] = "unwind data",
        [SWV_TRUST_REGISTERED] = "registered layout",
        [SWV_TRUST_CALL_SITE] = "call-site check",
        [SWV_TRUST_FRAME_POINTER] = "frame pointer",
        [SWV_TRUST_SCAN] = "scan",
        [SWV_TRUST_VM] = "VM",
        [SWV_TRUST_DERIVED] = "derived",
    };
    return names[(size_t)trust < ARRAY_LENGTH(names) ? trust : 0];
}
