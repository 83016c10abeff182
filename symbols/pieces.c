#include "symbols/pieces.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/branch.h"
#include "symbols/file_data.h"

#define MAX_CODE_BYTES (64 << 20)
#define CHUNK_BYTES 0x10000

typedef void branch_fn(uint64_t address, const struct branch *branch, void *user);

/* Bytes that only look like a branch are passed on too. Returns false if some cannot be read. */
static bool each_branch(struct file *file, uint64_t start, uint64_t end, branch_fn *each,
                        void *user)
{
    uint8_t *code = malloc(CHUNK_BYTES + LONGEST_BRANCH);
    for (; code && start < end; start += CHUNK_BYTES) {
        size_t size = end - start;
        size = size < CHUNK_BYTES + LONGEST_BRANCH ? size : CHUNK_BYTES + LONGEST_BRANCH;
        if (!swvi_image_read(&file->binary, start, code, size))
            break;
        struct branch branch;
        for (size_t at = 0; (at = swvi_branch_find(code, at, size, start, &branch)) < size; at++)
            each(start + at, &branch, user);
    }
    free(code);
    return start >= end;
}

/* The number of the last piece that begins at or before the address, from 1; or 0. */
static size_t piece_at(const struct file *file, uint64_t address)
{
    return swvi_count_below(file->starts.items, file->starts.count, sizeof address, address + 1);
}

/* Where the piece whose entry of .eh_frame stands just before this one's begins, or 0. */
static uint64_t written_before(struct file *file, uint64_t start)
{
    enum {
        HEADER_BYTES = 12
    };
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(swvi_image_section(&file->binary, ".eh_frame_hdr", &header), NULL);
    struct {
        int32_t code, entry;
    } row, own = {0, INT32_MIN}, best = own;
    for (int pass = 0; data && pass < 2; pass++) {
        for (size_t at = HEADER_BYTES; at + sizeof row <= data->d_size; at += sizeof row) {
            memcpy(&row, (const char *)data->d_buf + at, sizeof row);
            if (!pass && header.sh_addr + (uint64_t)row.code == start)
                own = row;
            if (pass && row.entry < own.entry && row.entry > best.entry)
                best = row;
        }
    }
    return best.entry == INT32_MIN ? 0 : header.sh_addr + (uint64_t)best.code;
}

struct search {
    const struct file *file;
    size_t piece;
    bool found;
};

static void note_jump_into(uint64_t address, const struct branch *branch, void *user)
{
    struct search *search = user;
    (void)address;
    search->found |= !branch->is_call && piece_at(search->file, branch->target) == search->piece;
}

/* A compiler writes a cold part's unwind entry straight after its function's. */
static uint64_t owner_of_fragment(struct file *file, size_t piece)
{
    uint64_t start = written_before(file, file->starts.items[piece - 1]);
    const struct span *code = swvi_spans_next(&file->code, start, NULL);
    size_t next = piece_at(file, start);
    struct search search = {file, piece, false};
    if (!code || swvi_file_starts_fragment(file, start))
        return 0;
    bool is_last = next == file->starts.count || file->starts.items[next] > code->end;
    each_branch(file, start, is_last ? code->end : file->starts.items[next], note_jump_into,
                &search);
    return search.found ? start : 0;
}

uint64_t swvi_function_entry(struct file *file, uint64_t address)
{
    const struct location *location = swvi_file_lookup(file, address);
    size_t piece = piece_at(file, address);
    Dwarf_Frame *frame;
    if (location && (location->entry || location->in_plt))
        return location->in_plt ? 0 : location->entry;
    if (!piece || dwarf_cfi_addrframe(file->cfi, address, &frame) != 0)
        return 0;
    free(frame);
    uint64_t start = file->starts.items[piece - 1];
    return swvi_file_starts_fragment(file, start) ? owner_of_fragment(file, piece) : start;
}

struct survey {
    struct file *file;
    struct jumpers *jumpers; /* by piece */
    /* Branches are so many that they are first tried on these, which have a bit for each byte. */
    uint64_t low, size;
    uint8_t *is_start, *is_called;
};

static void set_bit(const struct survey *survey, uint8_t *bits, uint64_t address)
{
    uint64_t offset = address - survey->low;
    if (offset < survey->size)
        bits[offset / 8] |= (uint8_t)(1U << offset % 8);
}

static bool has_bit(const struct survey *survey, const uint8_t *bits, uint64_t address)
{
    uint64_t offset = address - survey->low;
    return offset < survey->size && bits[offset / 8] >> offset % 8 & 1;
}

/* The jumpers of the piece that begins exactly there, or NULL. */
static struct jumpers *jumpers_at(const struct survey *survey, uint64_t address)
{
    return has_bit(survey, survey->is_start, address)
               ? &survey->jumpers[piece_at(survey->file, address)]
               : NULL;
}

static void rule_out(uint64_t address, void *user)
{
    struct jumpers *jumpers = jumpers_at(user, address);
    if (jumpers)
        jumpers->count = MAX_JUMPERS + 1;
}

static void add_jumper(const struct file *file, struct jumpers *jumpers, uint64_t address,
                       uint64_t target)
{
    size_t piece = piece_at(file, address);
    uint64_t from = piece ? file->starts.items[piece - 1] : 0;
    if (from == target || jumpers->count > MAX_JUMPERS)
        return;
    for (unsigned i = 0; i < jumpers->count; i++)
        if (jumpers->from[i] == from)
            return;
    if (jumpers->count < MAX_JUMPERS)
        jumpers->from[jumpers->count] = from;
    jumpers->count++;
}

static void note_way_in(uint64_t address, const struct branch *branch, void *user)
{
    struct survey *survey = user;
    if (branch->is_call) {
        set_bit(survey, survey->is_called, branch->target);
        return;
    }
    struct jumpers *jumpers = jumpers_at(survey, branch->target);
    if (jumpers)
        add_jumper(survey->file, jumpers, address, branch->target);
}

static bool survey_code(struct survey *survey)
{
    struct file *file = survey->file;
    for (size_t i = 0; i < file->starts.count; i++)
        set_bit(survey, survey->is_start, file->starts.items[i]);
    for (size_t i = 0; i < file->linkage.exports.count; i++)
        rule_out(file->linkage.exports.items[i].address, survey);
    bool whole = swvi_file_list_pointers(file, rule_out, survey) == 0;
    for (size_t i = 0; whole && i < file->code.count; i++)
        whole = each_branch(file, file->code.items[i].start, file->code.items[i].end, note_way_in,
                            survey);
    for (size_t i = 0; i < file->starts.count; i++)
        survey->jumpers[i + 1].is_called =
            has_bit(survey, survey->is_called, file->starts.items[i]);
    return whole;
}

static struct jumpers *find_jumpers(struct file *file)
{
    size_t count = file->starts.count;
    struct survey survey = {.file = file, .low = count ? file->starts.items[0] : 0};
    if (!count || file->starts.items[count - 1] - survey.low >= MAX_CODE_BYTES)
        return NULL;
    survey.size = file->starts.items[count - 1] - survey.low + 1;
    survey.jumpers = swvi_pool_alloc(&file->resolver->pool, (count + 1) * sizeof *survey.jumpers);
    survey.is_start = calloc(survey.size / 8 + 1, 1);
    survey.is_called = calloc(survey.size / 8 + 1, 1);
    bool whole = survey.jumpers && survey.is_start && survey.is_called && survey_code(&survey);
    free(survey.is_start);
    free(survey.is_called);
    return whole ? survey.jumpers : NULL;
}

/* A neighbour needs only a short jump. So much looks like one that these are sought last. */
static void add_short_jumps(struct file *file, uint64_t entry, struct jumpers *jumpers)
{
    enum {
        REACH = 130
    };
    uint8_t code[2 * REACH];
    uint64_t start = entry - REACH;
    swvi_file_read_range(file, start, memset(code, 0, sizeof code), sizeof code);
    for (size_t at = 0; at < sizeof code; at++) {
        struct branch branch;
        if (swvi_branch_decode(code + at, sizeof code - at, start + at, &branch) &&
            branch.is_short && branch.target == entry)
            add_jumper(file, jumpers, start + at, entry);
    }
}

struct jumpers swvi_jumpers_to(struct file *file, uint64_t entry)
{
    if (!file->jumpers_sought)
        file->jumpers = find_jumpers(file);
    file->jumpers_sought = true;
    size_t piece = piece_at(file, entry);
    if (!file->jumpers || !piece || file->starts.items[piece - 1] != entry)
        return (struct jumpers){0};
    struct jumpers jumpers = file->jumpers[piece];
    if (jumpers.count <= MAX_JUMPERS)
        add_short_jumps(file, entry, &jumpers);
    return jumpers.count <= MAX_JUMPERS ? jumpers : (struct jumpers){0};
}
