/* An addon that calls back into JavaScript, or crashes. It knows nothing of stackweave. */

#include "tests/hosts/v8/node_api.h"

static int *volatile nowhere;

static napi_value call_back(napi_env env, napi_callback_info info)
{
    napi_value volatile result = call_argument(env, info);
    return result;
}

static napi_value crash_in_addon(napi_env env, napi_callback_info info)
{
    (void)env, (void)info;
    *nowhere = 1;
    return NULL;
}

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
    export_function(env, exports, "callBack", call_back);
    export_function(env, exports, "crash", crash_in_addon);
    return exports;
}
