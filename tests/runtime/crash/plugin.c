/* A host's plugin with a copy of the core, linked with no thought of unloading. */
#include <stackweave/stackweave.h>

int plugin_start(void);

int plugin_start(void)
{
    static swv_sampler *sampler;
    swv_sampler_options options = {.size = sizeof options, .hz = 10000};
    int error = swv_crash_install(NULL);
    if (!error)
        error = swv_ffi_attach();
    return error ? error : swv_sampler_start(&options, &sampler);
}
