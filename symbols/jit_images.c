#include "symbols/jit_images.h"

#include <stdlib.h>
#include <string.h>

#include "jitreg/import/gdb_id.h"
#include "symbols/jit_object.h"
#include "symbols/process.h"

/* About what libelf and libdw hold for an image, however small it is. */
#define READER_BYTES (16U * 1024)

size_t swvi_jit_generation_bytes = 32U << 20;

struct jit_image {
    uint64_t id;
    uint64_t generation; /* in which it was last sent or used */
    uint32_t size, pieces_lacking;
    char *bytes;       /* until all have come */
    struct file *file; /* from then on, if they are sound */
    bool has_piece[];
};

static void free_image(struct jit_image *image)
{
    if (image->file)
        swvi_file_close(image->file);
    free(image->file);
    free(image->bytes);
    free(image);
}

void swvi_jit_images_free(struct swvi_jit_images *images)
{
    for (size_t i = 0; i < images->by_id.index.count; i++)
        free_image(images->by_id.entries[i].value);
    swvi_table_free(&images->by_id);
}

static void begin_generation(struct swvi_jit_images *images)
{
    struct table kept = {0};
    for (size_t i = 0; i < images->by_id.index.count; i++) {
        struct jit_image *image = images->by_id.entries[i].value;
        if (image->generation != images->generation || !swvi_table_add(&kept, image->id, 0, image))
            free_image(image);
    }
    swvi_table_free(&images->by_id);
    *images = (struct swvi_jit_images){.by_id = kept, .generation = images->generation + 1};
}

static struct jit_image *add_image(struct swvi_jit_images *images,
                                   const struct swvi_image_piece *piece)
{
    uint32_t count = swvi_piece_count(piece->image_size);
    struct jit_image *image = calloc(1, sizeof *image + count * sizeof *image->has_piece);
    char *bytes = malloc(piece->image_size);
    if (!image || !bytes || !swvi_table_add(&images->by_id, piece->id, 0, image)) {
        free(image);
        free(bytes);
        return NULL;
    }
    *image = (struct jit_image){piece->id, .size = piece->image_size, count, bytes};
    images->new_bytes += piece->image_size + READER_BYTES;
    return image;
}

/* It is not if the JIT changed it, or freed it, while it was being sent. */
static bool is_whole(const struct jit_image *image)
{
    uint64_t id = 0;
    struct swvi_image_piece piece = {.image_size = image->size};
    for (; piece.index < swvi_piece_count(image->size); piece.index++)
        id = swvi_image_id_add(id, image->bytes + (size_t)piece.index * IMAGE_PIECE_BYTES,
                               swvi_piece_size(&piece));
    return id == image->id;
}

/* The file is not among the resolver's, which are closed only all at once. */
static void set_up_file(struct file *file, swv_resolver *resolver, char *bytes, size_t size)
{
    *file = (struct file){
        .resolver = resolver, .path = "a JIT's image", .debug_info.pool = &resolver->pool};
    swvi_image_from_memory(&file->binary, bytes, size);
}

void swvi_jit_images_renew(struct swvi_jit_images *images)
{
    for (size_t i = 0; i < images->by_id.index.count; i++) {
        struct jit_image *image = images->by_id.entries[i].value;
        char *bytes = image->file ? image->file->binary.memory : NULL;
        if (!bytes)
            continue;
        image->file->binary.memory = NULL;
        swvi_file_close(image->file);
        set_up_file(image->file, image->file->resolver, bytes, image->size);
    }
}

static void open_file(swv_resolver *resolver, struct jit_image *image)
{
    struct file *file = is_whole(image) && swvi_jit_object_link(image->bytes, image->size)
                            ? malloc(sizeof *file)
                            : NULL;
    if (file)
        set_up_file(file, resolver, image->bytes, image->size);
    else
        free(image->bytes);
    image->bytes = NULL;
    image->file = file;
}

static void add_piece(struct swvi_process *process, const struct swvi_image_piece *piece,
                      const void *bytes, bool *resend)
{
    struct swvi_jit_images *images = &process->jit_images;
    struct jit_image *image = swvi_table_get(&images->by_id, piece->id, 0);
    if (!image && images->new_bytes >= swvi_jit_generation_bytes) {
        begin_generation(images);
        *resend = true;
    }
    if (!image && !(image = add_image(images, piece)))
        return;
    image->generation = images->generation;
    if (image->size != piece->image_size || image->has_piece[piece->index])
        return;
    memcpy(image->bytes + (size_t)piece->index * IMAGE_PIECE_BYTES, bytes, swvi_piece_size(piece));
    image->has_piece[piece->index] = true;
    if (--image->pieces_lacking == 0)
        open_file(process->resolver, image);
}

size_t swvi_jit_images_add(struct swvi_process *process, const void *bytes, size_t size,
                           bool *resend)
{
    struct swvi_image_piece piece;
    if (size < sizeof piece)
        return 0;
    memcpy(&piece, bytes, sizeof piece);
    if (piece.image_size > MAX_IMAGE_BYTES || piece.index >= swvi_piece_count(piece.image_size) ||
        swvi_piece_size(&piece) > size - sizeof piece)
        return 0;
    swvi_resolver_enter(process->resolver);
    add_piece(process, &piece, (const char *)bytes + sizeof piece, resend);
    swvi_resolver_leave(process->resolver);
    return sizeof piece + swvi_piece_size(&piece);
}

const struct location *swvi_jit_images_locate(struct swvi_process *process, uint64_t id,
                                              uintptr_t address)
{
    struct jit_image *image = swvi_table_get(&process->jit_images.by_id, id, 0);
    if (!image || !image->file || !image->file->binary.elf)
        return NULL;
    image->generation = process->jit_images.generation;
    return swvi_file_lookup(image->file, address);
}
