#include "runtime/crash/registers.h"

#include "base/arch.h"
#include "base/util.h"

#define PER_LINE 4
#define COLUMN_WIDTH 19 /* enough for an address of user space */

void swvi_print_registers(struct swvi_output *output, struct swvi_line *line,
                          const ucontext_t *context)
{
    static const char names[][4] = {ARCH_REG_NAMES};
    for (unsigned i = 0; i < ARRAY_LENGTH(names); i++) {
        bool is_pc = i + 1 == ARRAY_LENGTH(names);
        size_t column = 2 + i % PER_LINE * COLUMN_WIDTH;
        swvi_line_pad(line, column);
        swvi_line_add(line, names[i]);
        swvi_line_pad(line, column + sizeof *names);
        swvi_line_hex(line, is_pc ? *swvi_context_pc(context) : *swvi_context_reg(context, i), 1);
        if (is_pc || (i + 1) % PER_LINE == 0)
            swvi_output_line(output, line);
    }
}
