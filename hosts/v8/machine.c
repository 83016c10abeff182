/* Look-ups in the tables of machine.h. */
#include "hosts/v8/machine.h"

/* How many of the records begin with a number that is at most `key`. */
static uint32_t count_up_to(const uint32_t *records, size_t record_size, uint32_t count,
                            uintptr_t key)
{
    const size_t stride = record_size / sizeof *records;
    uint32_t first = 0;
    if (!count || *records > key)
        return 0;
    for (uint32_t half; (half = count / 2); count -= half)
        first += records[(first + half) * stride] <= key ? half : 0;
    return first + 1;
}

/* The least shift that leaves this address in one of the parts. */
static uint8_t shift_for(uint32_t last, uint32_t parts)
{
    uint8_t shift = 0;
    while (last >> shift >= parts)
        shift++;
    return shift;
}

void swvi_v8_index_machine(struct v8_machine *machine)
{
    const uint32_t *offsets = machine->builtin_offsets;
    machine->blob_shift = shift_for(machine->blob_size, V8_BLOB_PARTS);
    for (uintptr_t part = 0; part < V8_BLOB_PARTS; part++) {
        uintptr_t offset = part << machine->blob_shift;
        machine->first_builtins[part] =
            (uint16_t)(count_up_to(offsets, sizeof *offsets, machine->builtin_count, offset) - 1);
    }
    const struct v8_work_range *ranges = machine->work_ranges;
    uint32_t last = 0;
    for (uint32_t i = 0; i < machine->work_range_count; i++)
        last = ranges[i].end > last ? ranges[i].end : last;
    const uint8_t shift = machine->work_shift = shift_for(last, V8_WORK_PARTS);
    for (uint32_t i = 0; i < machine->work_range_count; i++)
        for (uint32_t part = ranges[i].start >> shift; part <= ranges[i].end >> shift; part++)
            machine->has_work[part / 64] |= (uint64_t)1 << part % 64;
}

bool swvi_v8_machine_is_sound(const struct v8_machine *machine)
{
    for (size_t part = 0; part < V8_BLOB_PARTS; part++)
        if (machine->first_builtins[part] >= machine->builtin_count)
            return false;
    return machine->blob_shift < 32 && machine->work_shift < 32 && machine->builtin_count &&
           machine->builtin_count <= V8_MAX_BUILTINS && !machine->builtin_offsets[0] &&
           machine->cpp_builtin_count <= V8_MAX_CPP_BUILTINS &&
           machine->work_range_count <= V8_MAX_WORK_RANGES &&
           !machine->script_names[V8_SCRIPT_NAMES_BYTES - 1];
}

static const char *script_name(const struct v8_machine *machine, uint32_t offset)
{
    return offset && offset < V8_SCRIPT_NAMES_BYTES ? machine->script_names + offset : NULL;
}

const char *swvi_v8_builtin_name(const struct v8_machine *machine, unsigned builtin)
{
    return builtin < machine->builtin_count
               ? script_name(machine, machine->builtins[builtin].script_name)
               : NULL;
}

const char *swvi_v8_cpp_builtin_name(const struct v8_machine *machine, uintptr_t start)
{
    const struct v8_cpp_builtin *all = machine->cpp_builtins;
    uint32_t count = count_up_to(&all->start, sizeof *all, machine->cpp_builtin_count, start);
    return count && all[count - 1].start == start ? script_name(machine, all[count - 1].script_name)
                                                  : NULL;
}

unsigned swvi_v8_builtin_at(const struct v8_machine *machine, uint32_t offset)
{
    unsigned builtin = machine->first_builtins[(offset >> machine->blob_shift) % V8_BLOB_PARTS];
    __builtin_prefetch(&machine->builtins[builtin]);
    while (builtin + 1 < machine->builtin_count && machine->builtin_offsets[builtin + 1] <= offset)
        builtin++;
    return builtin;
}

enum v8_work swvi_v8_work_at(const struct v8_machine *machine, uintptr_t address)
{
    const struct v8_work_range *all = machine->work_ranges;
    uintptr_t part = address >> machine->work_shift;
    if (part >= V8_WORK_PARTS || !(machine->has_work[part / 64] >> part % 64 & 1))
        return V8_OTHER_WORK;
    uint32_t count = count_up_to(&all->start, sizeof *all, machine->work_range_count, address);
    return count && address < all[count - 1].end ? all[count - 1].work : V8_OTHER_WORK;
}
