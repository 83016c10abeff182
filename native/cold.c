/*
 * Finding a function's cold part with no symbols. A compiler writes that part's unwind entry
 * straight after the function's. The next entry of a function with no cold part belongs to some
 * other code, so it counts only if the function jumps into it with its frame still set up.
 */
#include <errno.h>

#include "jitreg/lookup.h"
#include "native/calls.h"
#include "native/module.h"

#include ARCH_HEADER(native, jumps.h)

/* A tail call arrives with no frame, and a PLT entry's rule is an expression. */
static bool has_frame(const struct swvi_section *section, const struct swvi_fde *fde, uintptr_t pc)
{
    struct swvi_rule rule;
    return swvi_eh_rule(section, fde, pc, &rule) == 0 && rule.cfa.where == SWVI_IS_REG &&
           (rule.cfa.reg != ARCH_SP || rule.cfa.offset != ARCH_CALL_PUSH);
}

static bool continues_in(const struct swvi_section *section, const struct swvi_fde *function,
                         const struct swvi_fde *part, uintptr_t text_end)
{
    uintptr_t end = function->start + function->length;
    for (uintptr_t pc = function->start; pc < end && pc + JUMP_MAX_SIZE <= text_end;
         pc += JUMP_ALIGNMENT) {
        uintptr_t target = swvi_jump_target((const uint8_t *)pc);
        if (target - part->start < part->length && has_frame(section, function, pc) &&
            has_frame(section, part, target))
            return true;
    }
    return false;
}

static int find_cold_range(uintptr_t address, uintptr_t *start, size_t *length)
{
    struct swvi_module scratch;
    struct swvi_section section;
    struct swvi_fde function, part;
    uintptr_t text_start, text_end;
    if (!start || !length)
        return -EINVAL;
    const struct swvi_module *module = swvi_module_find(address, &scratch);
    if (!module || swvi_module_fde(module, address, &section, &function) < 0 ||
        address - function.start >= function.length ||
        !swvi_module_text(module, function.start, &text_start, &text_end))
        return -ENOENT;
    size_t next = function.program_end;
    if (swvi_eh_next_fde(&section, &next, &part) != 1 ||
        !continues_in(&section, &function, &part, text_end))
        return -ENOENT;
    *start = part.start;
    *length = part.length;
    return 0;
}

int swvi_function_cold_range(uintptr_t address, uintptr_t *start, size_t *length)
{
    struct swvi_read read;
    swvi_read_begin(&read);
    int result = find_cold_range(address, start, length);
    swvi_read_end(&read);
    return result;
}
