/*
 * V8 keeps this code in C++ objects whose layouts no symbol gives. But their containers are known
 * by their shapes, and what is found in them is checked against the pc. Other threads change them
 * under a lock that a handler cannot take, which at worst makes a search fail.
 *
 *     WasmCodeManager: std::map<start, std::pair<end, NativeModule *>>
 *     NativeModule:    std::map<start, WasmCode *>, then a std::vector of those not yet in the map;
 *                      and a std::shared_ptr to the module's bytes
 */
#include "hosts/v8/wasm.h"

#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "hosts/v8/wasm_names.h"
#include "hosts/v8/wasm_nest.h"

#define MANAGER_WORDS 24
#define MODULE_BYTES 1024
#define MAX_TREE_HEIGHT 48
#define MAX_NEW_CODE 65536
#define CODE_ALIGNMENT 32
#define KIND_MASK 3 /* a function's kind is 0 */
#define NO_FUNCTION (-1)

/* These are libstdc++'s. */
struct map {
    uintptr_t colour, root, leftmost, rightmost, count;
};

struct node {
    uintptr_t colour, parent, left, right, key, value, more;
};

struct vector {
    uintptr_t begin, end;
};

/* How a WasmCode begins. */
struct code {
    uintptr_t module, start;
};

static bool is_address(uintptr_t word)
{
    return word >> 16 && !(word & 0xffff800000000007U);
}

static bool is_map(const struct v8_heap *heap, const struct map *map, uintptr_t address)
{
    if ((uint32_t)map->colour || map->count >> 32)
        return false;
    if (!map->count)
        return !map->root && map->leftmost == address && map->rightmost == address;
    return is_address(map->root) && is_address(map->leftmost) && is_address(map->rightmost) &&
           v8_word(heap, map->root + offsetof(struct node, parent)) == address;
}

/* The last node whose key is at most `key`, or 0. */
static uintptr_t find_node(const struct v8_heap *heap, uintptr_t root, uintptr_t key)
{
    uintptr_t found = 0;
    struct node node;
    for (int height = 0; root && height < MAX_TREE_HEIGHT; height++) {
        if (!v8_read(heap, &node, root, offsetof(struct node, value)))
            return 0;
        found = node.key <= key ? root : found;
        root = node.key <= key ? node.right : node.left;
    }
    return found;
}

uintptr_t swvi_v8_wasm_module(const struct v8_scene *scene, uintptr_t address)
{
    const struct v8_heap *heap = &scene->heap;
    uintptr_t variable = scene->machine->wasm_manager, words[MANAGER_WORDS];
    uintptr_t manager = variable ? v8_word(heap, scene->bias + variable) : 0;
    if (!is_address(manager) || !v8_read(heap, words, manager, sizeof words))
        return 0;
    struct map map;
    for (size_t at = 0; at + sizeof map <= sizeof words; at += sizeof *words) {
        memcpy(&map, (char *)words + at, sizeof map);
        if (!is_map(heap, &map, manager + at))
            continue;
        uintptr_t node = find_node(heap, map.root, address);
        return node && address < v8_word(heap, node + offsetof(struct node, value))
                   ? v8_word(heap, node + offsetof(struct node, more))
                   : 0;
    }
    return 0;
}

static bool code_holds(const struct v8_scene *scene, uintptr_t address, uintptr_t module,
                       uintptr_t pc)
{
    struct code code;
    uint32_t size;
    return is_address(address) && v8_read(&scene->heap, &code, address, sizeof code) &&
           code.module == module && pc >= code.start &&
           v8_read(&scene->heap, &size, address + scene->machine->wasm_code.size, sizeof size) &&
           pc - code.start < size;
}

static uintptr_t find_new_code(const struct v8_scene *scene, uintptr_t address, uintptr_t module,
                               uintptr_t pc)
{
    struct vector all;
    if (!v8_read(&scene->heap, &all, address, sizeof all) || !is_address(all.begin) ||
        all.end - all.begin > MAX_NEW_CODE * sizeof pc)
        return 0;
    for (uintptr_t at = all.end; at > all.begin; at -= sizeof at) {
        uintptr_t code = v8_word(&scene->heap, at - sizeof at);
        if (code_holds(scene, code, module, pc))
            return code;
    }
    return 0;
}

static NOINLINE uintptr_t find_code(const struct v8_scene *scene, uintptr_t module, uintptr_t pc)
{
    const struct v8_heap *heap = &scene->heap;
    struct map map;
    for (uintptr_t at = module; at < module + MODULE_BYTES; at += sizeof at) {
        if (!v8_read(heap, &map, at, sizeof map))
            break;
        if (!is_map(heap, &map, at))
            continue;
        uintptr_t node = find_node(heap, map.root, pc);
        uintptr_t code = node ? v8_word(heap, node + offsetof(struct node, value)) : 0;
        if (code_holds(scene, code, module, pc) ||
            (code = find_new_code(scene, at + sizeof map, module, pc)))
            return code;
    }
    return 0;
}

/* std::make_shared puts its object just after the two words that count references. */
static NOINLINE bool find_bytes(const struct v8_heap *heap, uintptr_t module, struct v8_span *bytes)
{
    uintptr_t shared[2];
    char magic[4];
    for (uintptr_t at = module; at < module + MODULE_BYTES; at += sizeof at) {
        if (!v8_read(heap, shared, at, sizeof shared))
            break;
        if (is_address(shared[0]) && shared[0] == shared[1] + sizeof shared &&
            v8_read(heap, bytes, shared[0], sizeof *bytes) && is_address(bytes->start) &&
            v8_read(heap, magic, bytes->start, sizeof magic) && memcmp(magic, "\0asm", 4) == 0)
            return true;
    }
    return false;
}

static int32_t code_field(const struct v8_heap *heap, uintptr_t code, uint8_t offset)
{
    int32_t value = 0;
    return offset && v8_read(heap, &value, code + offset, sizeof value) ? value : 0;
}

/* Wrappers and tables of jumps are no function's, though a wrapper may have its import's index. */
static int32_t function_of(const struct v8_scene *scene, uintptr_t code)
{
    const struct v8_wasm_code *at = &scene->machine->wasm_code;
    uint8_t flags = 0;
    if (at->kind && (!v8_read(&scene->heap, &flags, code + at->kind, 1) || flags & KIND_MASK))
        return NO_FUNCTION;
    return code_field(&scene->heap, code, at->index);
}

/* A physical frame. */
struct subject {
    const struct v8_scene *scene;
    int index;
    uintptr_t pc;
    bool is_calling;
};

/* What it is running. */
struct finding {
    uintptr_t module, code;
    int32_t function;
    struct v8_span bytes;
    struct v8_wasm_nest nest;
};

/* Levels count from the innermost. Where no call is under way, nearby places read the same. */
static bool recall(const struct subject *subject, uint32_t level, swv_vm_frame *frame)
{
    *frame = (swv_vm_frame){.size = sizeof *frame};
    return swv_walk_recall(subject->scene->heap.walk,
                           subject->is_calling ? subject->pc : subject->pc / CODE_ALIGNMENT,
                           V8_WASM_MEMO - 1 - (level << 1 | subject->is_calling), frame);
}

static int report(const struct subject *subject, swv_vm_frame *frame)
{
    if (frame->name)
        return v8_report(subject->scene->heap.walk, subject->index, true, frame);
    swv_walk_fold(subject->scene->heap.walk, subject->index);
    return 0;
}

/*
 * The search for a name may read the whole section, so it is made once for each function. Where the
 * name was found is kept as the function_start.
 */
static NOINLINE bool describe_function(const struct v8_heap *heap, struct v8_span bytes,
                                       int32_t function, swv_vm_frame *frame)
{
    const uintptr_t key = swvi_hash(swvi_hash(bytes.start, bytes.size), (uint32_t)function);
    struct v8_span name;
    char number[V8_WASM_NUMBER_BYTES];
    if (swv_walk_recall(heap->walk, key, V8_WASM_MEMO, frame))
        return true;
    swv_walk_recall(heap->walk, 0, 0, NULL);
    bool has_name = swvi_v8_wasm_name(heap, bytes, (uint32_t)function, &name);
    if (swv_walk_recall(heap->walk, key, V8_WASM_MEMO, frame))
        return true;
    const char *text = has_name ? (const char *)name.start : swvi_v8_wasm_number(function, number);
    *frame = (swv_vm_frame){.size = sizeof *frame,
                            .name = text,
                            .name_length = has_name ? name.size : 0,
                            .source = "wasm",
                            .function_start = has_name ? name.start : 0,
                            .kind = SWV_KIND_JIT,
                            .definition = swvi_v8_wasm_definition(heap, bytes, (uint32_t)function)};
    swv_walk_remember(heap->walk, frame);
    return frame->name != text;
}

static NOINLINE bool find(const struct subject *subject, struct finding *found)
{
    const struct v8_scene *scene = subject->scene;
    found->code = find_code(scene, found->module, subject->pc);
    if (!found->code || !find_bytes(&scene->heap, found->module, &found->bytes))
        return false;
    found->function = function_of(scene, found->code);
    found->nest = (struct v8_wasm_nest){.count = 1};
    uintptr_t start = v8_word(&scene->heap, found->code + offsetof(struct code, start));
    return found->function == NO_FUNCTION ||
           swvi_v8_find_wasm_nest(scene, found->code, found->function,
                                  (uint32_t)(subject->pc - start), subject->is_calling,
                                  &found->nest);
}

/* The searches are over, so the memo rests on their results alone. */
static int describe_level(const struct subject *subject, const struct finding *found,
                          uint32_t level, swv_vm_frame *frame)
{
    const struct v8_scene *scene = subject->scene;
    const struct v8_wasm_nest *nest = &found->nest;
    *frame = (swv_vm_frame){.size = sizeof *frame};
    if (found->function != NO_FUNCTION &&
        !describe_function(&scene->heap, found->bytes, nest->functions[level], frame))
        return -ENOENT;
    frame->flags = (level + 1 < nest->count ? SWV_FRAME_INLINED : 0) |
                   (nest->is_approximate ? SWV_FRAME_APPROXIMATE : 0) |
                   (nest->is_trimmed ? V8_FRAME_TRIMMED : 0);
    uintptr_t name = frame->function_start;
    frame->function_start = 0;
    swv_vm_frame known;
    if (recall(subject, level, &known))
        return 0;
    if (!code_holds(scene, found->code, found->module, subject->pc) ||
        function_of(scene, found->code) != found->function)
        return -ENOENT;
    swvi_v8_wasm_definition(&scene->heap, found->bytes, 0);
    /* Another module may differ in this name alone, so the memo takes it from the module. */
    if (name) {
        frame->name_length = strlen(frame->name);
        frame->name = (const char *)name;
    }
    swv_walk_remember(scene->heap.walk, frame);
    return 0;
}

/* Reports the levels from `level` outward. */
static NOINLINE int work_out(const struct subject *subject, uint32_t level, swv_vm_frame *frame)
{
    swv_walk_recall(subject->scene->heap.walk, 0, 0, NULL);
    struct finding found = {.module = swvi_v8_wasm_module(subject->scene, subject->pc)};
    if (!found.module && !level)
        return report(subject, frame);
    int error = found.module && find(subject, &found) && level < found.nest.count ? 0 : -ENOENT;
    for (; !error && level < found.nest.count; level++) {
        error = describe_level(subject, &found, level, frame);
        if (!error)
            error = report(subject, frame);
    }
    return error;
}

int swvi_v8_emit_wasm(const struct v8_scene *scene, int index)
{
    const swv_frame *physical = swv_walk_frame(scene->heap.walk, index);
    const bool is_calling = !(physical->flags & SWV_FRAME_EXACT_PC);
    const struct subject subject = {scene, index, physical->pc - is_calling, is_calling};
    for (uint32_t level = 0; level < V8_DEEPEST_NEST; level++) {
        swv_vm_frame frame;
        if (!recall(&subject, level, &frame))
            return work_out(&subject, level, &frame);
        int error = report(&subject, &frame);
        if (error || !(frame.flags & SWV_FRAME_INLINED))
            return error;
    }
    return -ENOENT;
}
