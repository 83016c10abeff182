/* Registering an object: each function becomes a piece of code, so a capture needs nothing new. */
#include <errno.h>
#include <stdlib.h>

#include "base/arch.h"
#include "cfi/write.h"
#include "symbols/jit_object.h"
#include "symbols/large_stack.h"
#include "symbols/object/functions.h"
#include "symbols/object/lines.h"
#include "symbols/object/place.h"
#include ARCH_HEADER(jitreg, machine.h)

struct swv_object {
    size_t count;
    swv_code *codes[];
};

struct job {
    swv_object_desc desc;
    struct elf_bytes object; /* our copy, which `file` takes over */
    struct file file;
    struct object_functions functions;
    struct object_lines lines;
    swv_object *made;
    int error;
};

static int register_function(struct job *job, const struct object_function *function,
                             swv_code **out)
{
    swv_code_desc desc = {.size = sizeof desc,
                          .start = (const void *)function->start,
                          .length = function->end - function->start,
                          .publish = job->desc.publish,
                          .tier = job->desc.tier};
    swvi_object_describe(&job->lines, &desc);
    struct pool *pool = &job->file.resolver->pool;
    if (function->section) {
        struct swvi_byte_sink fde = {0};
        swvi_eh_write_copy(&fde, function->section, &function->fde);
        fde = (struct swvi_byte_sink){.data = swvi_pool_alloc(pool, fde.size)};
        swvi_eh_write_copy(&fde, function->section, &function->fde);
        desc.eh_frame = fde.data;
        desc.eh_frame_size = fde.size;
    }
    return pool->exhausted ? -ENOMEM : swv_code_register(&desc, out);
}

static int register_functions(struct job *job)
{
    size_t count = job->functions.list.count;
    swv_object *made = job->made = calloc(1, sizeof *made + count * sizeof(swv_code *));
    if (!made || job->file.resolver->pool.exhausted)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const struct object_function *function = &job->functions.list.items[i];
        int error = register_function(job, function, &made->codes[made->count]);
        if (!error)
            made->count++;
        else if (error != -EEXIST || !swvi_object_may_share(&job->object, function->start))
            return error;
    }
    return count ? 0 : -ENOENT;
}

static void read_and_register(void *argument)
{
    struct job *job = argument;
    swvi_object_find_unwind_data(&job->functions, &job->object);
    swvi_jit_object_link(job->object.bytes, job->object.size);
    job->error = swvi_image_from_memory(&job->file.binary, job->object.bytes, job->object.size);
    if (job->error) {
        job->object.bytes = NULL;
        return;
    }
    swvi_file_load(&job->file);
    swvi_object_lines_open(&job->lines, &job->file);
    job->error = swvi_object_list_functions(&job->functions, &job->object, &job->file);
    if (!job->error)
        job->error = register_functions(job);
    swvi_object_lines_close(&job->lines);
    free(job->functions.list.items);
    swvi_file_close(&job->file);
    job->object.bytes = NULL;
}

/* The resolver is private, so that all which was read of the object is freed with it. */
static int run(struct job *job)
{
    swv_resolver *resolver;
    int error = swv_resolver_create(NULL, &resolver);
    if (error)
        return error;
    job->file = (struct file){
        .resolver = resolver, .path = "a JIT's image", .debug_info.pool = &resolver->pool};
    error = swvi_large_stack_call(&resolver->stack, read_and_register, job);
    swv_resolver_destroy(resolver);
    return error ? error : job->error;
}

static int copy_object(struct job *job)
{
    const swv_object_desc *desc = &job->desc;
    if (!desc->bytes || !desc->length ||
        desc->publish & (SWV_PUBLISH_LIBGCC | SWV_PUBLISH_LIBUNWIND))
        return -EINVAL;
    char *bytes = malloc(desc->length);
    if (!bytes)
        return -ENOMEM;
    bool is_object =
        elf_bytes_open(&job->object, memcpy(bytes, desc->bytes, desc->length), desc->length);
    return is_object && job->object.header.e_machine == MACHINE_ELF ? 0 : -ENOEXEC;
}

int swv_object_register(const swv_object_desc *desc, swv_object **out)
{
    struct job job = {0};
    int error = swvi_copy_sized(&job.desc, sizeof job.desc, desc);
    if (!error)
        error = copy_object(&job);
    if (!error)
        error = swvi_object_place(&job.object, &job.desc);
    if (!error)
        error = run(&job);
    free(job.object.bytes);
    if (error) {
        swv_object_unregister(job.made);
        return error;
    }
    int count = (int)job.made->count;
    if (out)
        *out = job.made;
    else
        free(job.made);
    return count;
}

int swv_object_unregister(swv_object *object)
{
    for (; object && object->count; object->count--) {
        int error = swv_code_unregister(object->codes[object->count - 1]);
        if (error)
            return error;
    }
    free(object);
    return 0;
}
