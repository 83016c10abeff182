#include <stackweave/common.h>

#define TEXT(major, minor, patch) #major "." #minor "." #patch
#define EXPANDED_TEXT(...) TEXT(__VA_ARGS__)

const char *swv_version(void)
{
    return EXPANDED_TEXT(SWV_VERSION_MAJOR, SWV_VERSION_MINOR, SWV_VERSION_PATCH);
}
