/*
 * Calibration makes no isolate. V8 publishes most of its layout for debuggers, as
 * variables named v8dbg_*. The rest is known for each release, and is right only for objects that
 * have the shape they had there. So a build is refused if it contradicts its release in anything.
 * The walk then checks the type of every object that an offset leads to.
 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "hosts/table.h"
#include "hosts/v8/heap.h"
#include "hosts/v8/recognise.h"
#include "hosts/v8/walk.h"

/* Those of Node 18, 20, 22, 24, 25 and 26. */
static const uint16_t releases[] = {1002, 1103, 1204, 1306, 1401, 1406};

#define RELEASES ARRAY_LENGTH(releases)
#define ALWAYS(value)                            \
    {                                            \
        value, value, value, value, value, value \
    }
#define KEPT_IN(field) offsetof(struct v8_build, field)
#define NOT_KEPT 0

/* A number, with the symbols that may publish it. A symbol's name changes with its C++ type. */
static const struct fact {
    size_t kept_in;
    int16_t values[RELEASES];
    const char *symbols[3];
} facts[] = {
    {NOT_KEPT, ALWAYS(8), {"TaggedSize"}},
    {NOT_KEPT, ALWAYS(31), {"SmiShiftSize"}},
    {NOT_KEPT, ALWAYS(1), {"HeapObjectTag"}},
    {NOT_KEPT, ALWAYS(V8_MAP_TYPE), {"class_Map__instance_type__uint16_t"}},
    {NOT_KEPT, ALWAYS(V8_ARRAY_LENGTH), {"class_FixedArrayBase__length__SMI"}},
    {NOT_KEPT, ALWAYS(V8_ARRAY_DATA), {"class_FixedArray__data__uintptr_t"}},
    {NOT_KEPT, ALWAYS(V8_FP_CONTEXT), {"off_fp_context"}},
    {NOT_KEPT, ALWAYS(V8_FP_FUNCTION), {"off_fp_function"}},
    {NOT_KEPT, ALWAYS(V8_FP_BYTECODE), {"off_fp_bytecode_array"}},
    {NOT_KEPT, ALWAYS(V8_FP_BYTECODE_OFFSET), {"off_fp_bytecode_offset"}},
    {NOT_KEPT, ALWAYS(V8_CODE_KIND_MASK), {"CodeKindFieldMask"}},
    {NOT_KEPT, ALWAYS(0), {"CodeKindFieldShift"}},

    {NOT_KEPT, ALWAYS(V8_FIRST_NON_STRING), {"FirstNonstringType"}},
    {NOT_KEPT, ALWAYS(V8_STRING_FORM_MASK), {"StringRepresentationMask"}},
    {NOT_KEPT, ALWAYS(V8_STRING_CONS), {"ConsStringTag"}},
    {NOT_KEPT, ALWAYS(V8_STRING_EXTERNAL), {"ExternalStringTag"}},
    {NOT_KEPT, ALWAYS(V8_STRING_SLICED), {"SlicedStringTag"}},
    {NOT_KEPT, ALWAYS(V8_STRING_THIN), {"ThinStringTag"}},
    {NOT_KEPT, ALWAYS(V8_STRING_ONE_BYTE), {"OneByteStringTag"}},
    {NOT_KEPT, ALWAYS(V8_STRING_LENGTH), {"class_String__length__int32_t"}},
    {NOT_KEPT, ALWAYS(V8_STRING_FIRST), {"class_SeqOneByteString__chars__char"}},
    {NOT_KEPT, ALWAYS(V8_STRING_FIRST), {"class_ConsString__first__String"}},
    {NOT_KEPT, ALWAYS(V8_STRING_SECOND), {"class_ConsString__second__String"}},
    {NOT_KEPT, ALWAYS(V8_STRING_FIRST), {"class_SlicedString__parent__String"}},
    {NOT_KEPT, ALWAYS(V8_STRING_SECOND), {"class_SlicedString__offset__SMI"}},
    {NOT_KEPT, ALWAYS(V8_STRING_FIRST), {"class_ThinString__actual__String"}},
    {NOT_KEPT, ALWAYS(V8_STRING_FIRST), {"class_ExternalString__resource__Object"}},

    {NOT_KEPT, ALWAYS(V8_SCRIPT_SOURCE), {"class_Script__source__Object"}},
    {NOT_KEPT, ALWAYS(V8_SCRIPT_NAME), {"class_Script__name__Object"}},
    {NOT_KEPT, ALWAYS(V8_SCRIPT_ID - 8), {"class_Script__line_ends__Object"}},
    {NOT_KEPT, ALWAYS(V8_SCRIPT_ID + 16), {"class_Script__eval_from_position__SMI"}},
    {KEPT_IN(at.script_url), {104, 112, 112, 112, 112, 112}, {NULL}},
    {KEPT_IN(at.debug_info_script), {24, 24}, {NULL}},

    {KEPT_IN(at.function_shared),
     {24, 24, 32, 32, 32, 32},
     {"class_JSFunction__shared__SharedFunctionInfo"}},
    {KEPT_IN(at.shared_data), ALWAYS(8), {"class_SharedFunctionInfo__function_data__Object"}},
    {KEPT_IN(at.shared_builtin), {8, 8, 8, 16, 16, 16}, {NULL}},
    {KEPT_IN(at.shared_name),
     {16, 16, 16, 24, 24, 24},
     {"class_SharedFunctionInfo__name_or_scope_info__Object",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {KEPT_IN(at.shared_script),
     {32, 32, 32, 40, 40, 40},
     {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
      "class_SharedFunctionInfo__script__Tagged_HeapObject_"}},
    {KEPT_IN(at.shared_flags), {48, 48, 48, 56, 56, 56}, {"class_SharedFunctionInfo__flags__int"}},
    {NOT_KEPT, ALWAYS(2), {"scopeinfo_idx_ncontextlocals"}},
    {KEPT_IN(at.scope_variables), {3, 3, 3, 5, 5, 5}, {"scopeinfo_idx_first_vars"}},
    {KEPT_IN(at.scope_positions), {0, 0, 0, 3, 3, 3}, {NULL}},

    {KEPT_IN(at.bytecode_data), {56, 54, 64, 64, 64, 64}, {"class_BytecodeArray__data__uintptr_t"}},
    {KEPT_IN(at.bytecode_positions), {32, 32, 24, 24, 24, 24}, {NULL}},
    {KEPT_IN(baseline_kind), {11, 11, 10, 10, 10, 11}, {"CodeKindBaseline"}},
    {KEPT_IN(at.code_header),
     {128, 16, 32, 32, 32, 32},
     {"class_InstructionStream__instruction_start__uintptr_t",
      "class_Code__instruction_start__uintptr_t"}},
    {KEPT_IN(at.code_data), {16, 16, 8, 8, 8, 8}, {"class_Code__deoptimization_data__FixedArray"}},
    {KEPT_IN(at.code_positions),
     {24, 24, 16, 16, 16, 16},
     {"class_Code__source_position_table__ByteArray"}},
    {KEPT_IN(at.code_start), {0, 40, 40, 40, 40, 40}, {"class_Code__instruction_start__Address"}},
    {KEPT_IN(at.code_flags), {48, 48, 48, 52, 52, 52}, {"class_Code__flags__uint32_t"}},
    {KEPT_IN(at.code_size), {40, 56, 52, 56, 56, 56}, {"class_Code__instruction_size__int"}},

    {KEPT_IN(at.deopt_literals), {2, 2, 2, 3, 3, 3}, {"DeoptimizationDataLiteralArrayIndex"}},
    {KEPT_IN(at.deopt_id), {5, 5, 5, 6, 6, 6}, {"DeoptimizationDataOptimizationIdIndex"}},
    {KEPT_IN(at.deopt_shared),
     {6, 6, 6, 7, 7, 7},
     {"DeoptimizationDataSharedFunctionInfoIndex",
      "DeoptimizationDataWrappedSharedFunctionInfoIndex"}},
    {KEPT_IN(at.deopt_inlinings), {7, 7, 7, 8, 8, 8}, {"DeoptimizationDataInliningPositionsIndex"}},
};

/* The numbers of types depend on how V8 was configured, so they come from the symbols alone. */
static const struct type {
    size_t kept_in;
    uint16_t since; /* the first release that has it */
    const char *symbol;
} types[] = {
    {KEPT_IN(types.map), 0, "type_Map__MAP_TYPE"},
    {KEPT_IN(types.function), 0, "type_JSFunction__JS_FUNCTION_TYPE"},
    {KEPT_IN(types.shared), 0, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"},
    {KEPT_IN(types.shared_wrapper), 1306,
     "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"},
    {KEPT_IN(types.scope_info), 0, "type_ScopeInfo__SCOPE_INFO_TYPE"},
    {KEPT_IN(types.script), 0, "type_Script__SCRIPT_TYPE"},
    {KEPT_IN(types.debug_info), 0, "type_DebugInfo__DEBUG_INFO_TYPE"},
    {KEPT_IN(types.bytecode), 0, "type_BytecodeArray__BYTECODE_ARRAY_TYPE"},
    {KEPT_IN(types.interpreter_data), 0, "type_InterpreterData__INTERPRETER_DATA_TYPE"},
    {KEPT_IN(types.code), 0, "type_Code__CODE_TYPE"},
    {KEPT_IN(types.instructions), 1103, "type_InstructionStream__INSTRUCTION_STREAM_TYPE"},
    {KEPT_IN(types.fixed_array), 0, "type_FixedArray__FIXED_ARRAY_TYPE"},
    {KEPT_IN(types.weak_array), 0, "type_WeakFixedArray__WEAK_FIXED_ARRAY_TYPE"},
    {KEPT_IN(types.byte_array), 0, "type_ByteArray__BYTE_ARRAY_TYPE"},
    {KEPT_IN(types.protected_array), 1204, "type_ProtectedFixedArray__PROTECTED_FIXED_ARRAY_TYPE"},
    {KEPT_IN(types.trusted_array), 1204, "type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE"},
    {KEPT_IN(types.trusted_weak_array), 1306,
     "type_TrustedWeakFixedArray__TRUSTED_WEAK_FIXED_ARRAY_TYPE"},
    {KEPT_IN(types.trusted_byte_array), 1204, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"},
};

__attribute__((format(printf, 2, 3))) static bool refuse(struct swvi_learned *learned,
                                                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(learned->reason, sizeof learned->reason, format, arguments);
    va_end(arguments);
    return false;
}

/* A variable that is 0 takes no room in the file. */
static bool read_variable(const struct swvi_binary *binary, const char *name, int32_t *value)
{
    const void *address = swvi_binary_find_exported(binary, name);
    *value = 0;
    if (address && swvi_binary_holds(binary, address, sizeof *value))
        memcpy(value, address, sizeof *value);
    return address != NULL;
}

bool swvi_v8_published(const struct swvi_binary *binary, const char *name, int32_t *value)
{
    char symbol[128] = "v8dbg_";
    strncat(symbol, name, sizeof symbol - sizeof "v8dbg_");
    return read_variable(binary, symbol, value);
}

static bool find_release(const struct swvi_binary *binary, struct swvi_learned *learned,
                         size_t *release)
{
    int32_t major, minor;
    if (!read_variable(binary, "_ZN2v88internal7Version6major_E", &major) ||
        !read_variable(binary, "_ZN2v88internal7Version6minor_E", &minor))
        return refuse(learned, "it does not export its version");
    snprintf(learned->name, sizeof learned->name, "JavaScript (V8 %d.%d)", major, minor);
    for (*release = 0; *release < RELEASES; ++*release)
        if (releases[*release] / 100 == major && releases[*release] % 100 == minor)
            return true;
    return refuse(learned, "it is not the V8 of Node 18, 20, 22, 24, 25 or 26");
}

static bool learn_offsets(const struct swvi_binary *binary, size_t release, struct v8_build *build,
                          struct swvi_learned *learned)
{
    for (const struct fact *fact = facts; fact < facts + ARRAY_LENGTH(facts); fact++) {
        int32_t value = fact->values[release];
        for (size_t i = 0; i < ARRAY_LENGTH(fact->symbols) && fact->symbols[i]; i++) {
            int32_t published;
            if (swvi_v8_published(binary, fact->symbols[i], &published) && published != value)
                return refuse(learned, "its v8dbg_%s is %d, where that release has %d",
                              fact->symbols[i], published, value);
        }
        if (fact->kept_in != NOT_KEPT)
            ((uint8_t *)build)[fact->kept_in] = (uint8_t)value;
    }
    return true;
}

static bool learn_types(const struct swvi_binary *binary, struct v8_build *build,
                        struct swvi_learned *learned)
{
    uint16_t numbers[ARRAY_LENGTH(types)];
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++) {
        int32_t number = V8_NO_TYPE;
        if (build->version >= types[i].since) {
            if (!swvi_v8_published(binary, types[i].symbol, &number))
                return refuse(learned, "it has no v8dbg_%s", types[i].symbol);
            bool is_possible = number >= V8_FIRST_NON_STRING && number < V8_NO_TYPE;
            for (size_t other = 0; other < i; other++)
                is_possible &= numbers[other] != number;
            if (!is_possible)
                return refuse(learned, "its v8dbg_%s is %d, which it cannot be", types[i].symbol,
                              number);
        }
        numbers[i] = (uint16_t)number;
        memcpy((char *)build + types[i].kept_in, &numbers[i], sizeof numbers[i]);
    }
    if (build->types.instructions == V8_NO_TYPE)
        build->types.instructions = build->types.code;
    return true;
}

/*
 * The table has a row for each width of operands, and does not say how long its rows are. But each
 * begins with the four prefixes, which take one byte, and no instruction shrinks from one row to
 * the next. Without the table, Sparkplug's frames have no lines.
 */
static void learn_bytecode_sizes(const struct swvi_binary *binary, struct v8_build *build)
{
    const uint8_t *table =
        swvi_binary_find(binary, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
    if (!table || !swvi_binary_holds(binary, table, sizeof build->bytecode_sizes))
        return;
    for (size_t count = 128; count <= sizeof build->bytecode_sizes[0]; count++) {
        const uint8_t *wide = table + count, *widest = wide + count;
        size_t i = 0;
        while (i < count && table[i] && table[i] <= wide[i] &&
               widest[i] - wide[i] == 2 * (wide[i] - table[i]))
            i++;
        if (i < count)
            continue;
        for (size_t scale = 0; scale < V8_OPERAND_SCALES; scale++)
            memcpy(build->bytecode_sizes[scale], table + scale * count, count);
        return;
    }
}

static int calibrate(const struct swvi_binary *binary, struct swvi_learned *learned)
{
    size_t release = 0;
    if (!find_release(binary, learned, &release))
        return -ENOTSUP;
    struct v8_build *build = calloc(1, sizeof *build);
    if (!build)
        return -ENOMEM;
    learned->data = build;
    learned->size = sizeof *build;
    build->version = releases[release];
    build->module_start = binary->module.start - binary->module.bias;
    build->module_size = binary->module.end - binary->module.start;
    if (!learn_types(binary, build, learned) || !learn_offsets(binary, release, build, learned))
        return -ENOTSUP;
    learn_bytecode_sizes(binary, build);
    const char *reason = swvi_v8_learn_machine(binary, build->version / 100, &build->machine);
    return !reason || refuse(learned, "%s", reason) ? 0 : -ENOTSUP;
}

const struct swvi_host swvi_v8_host = {
    .name = V8_HOST_NAME,
    .landmark = V8_LANDMARK,
    .runs_vm = true,
    .calibrate = calibrate,
    .describe = swvi_v8_describe,
    .if_refused = "Use a stock Node 18, 20, 22, 24, 25 or 26. Or run node with --perf-basic-prof "
                  "--interpreted-frames-native-stack, and its code is named from the perf map."};
