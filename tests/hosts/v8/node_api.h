/* The few calls of Node-API that the tests' addons use. Its ABI is fixed, so no header is needed.
 */
#ifndef SWV_TESTS_HOSTS_V8_NODE_API_H
#define SWV_TESTS_HOSTS_V8_NODE_API_H

#include <stddef.h>

typedef struct napi_env *napi_env;
typedef struct napi_value *napi_value;
typedef struct napi_callback_info *napi_callback_info;
typedef napi_value napi_callback(napi_env env, napi_callback_info info);

int napi_get_cb_info(napi_env env, napi_callback_info info, size_t *count, napi_value *arguments,
                     napi_value *receiver, void **data);
int napi_call_function(napi_env env, napi_value receiver, napi_value function, size_t count,
                       const napi_value *arguments, napi_value *result);
int napi_create_function(napi_env env, const char *name, size_t length, napi_callback *callback,
                         void *data, napi_value *result);
int napi_create_string_utf8(napi_env env, const char *text, size_t length, napi_value *result);
int napi_set_named_property(napi_env env, napi_value object, const char *name, napi_value value);
int napi_throw_error(napi_env env, const char *code, const char *message);

/* Each addon defines this. */
napi_value napi_register_module_v1(napi_env env, napi_value exports);

static inline void export_function(napi_env env, napi_value exports, const char *name,
                                   napi_callback *callback)
{
    napi_value function;
    napi_create_function(env, name, (size_t)-1, callback, NULL, &function);
    napi_set_named_property(env, exports, name, function);
}

/* Calls the function that the script has passed as the first argument. */
static inline napi_value call_argument(napi_env env, napi_callback_info info)
{
    size_t count = 1;
    napi_value function, receiver, result = NULL;
    napi_get_cb_info(env, info, &count, &function, &receiver, NULL);
    napi_call_function(env, receiver, function, 0, NULL, &result);
    return result;
}

#endif
