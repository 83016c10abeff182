/* The rules of PLT entries. GNU ld and gold mostly write unwind data for them; lld and mold do not.
 */
#include <string.h>

#include "native/isa.h"

#define ENTRY_ALIGNMENT 8
#define LONGEST_ENTRY 24

/* In a pattern, a dot stands for any byte. */
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define JMP_SLOT "\xff\x25...."
#define JMP "\xe9...."
#define BND "\xf2"
#define PUSH_SLOT "\xff\x35...."
#define PUSH_INDEX "\x68...."
#define MOV_INDEX_R11 "\x41\xbb...."
#define PUSH_R11 "\x41\x53"

#define ENTRY(pattern, ...)           \
    {                                 \
        pattern, sizeof(pattern) - 1, \
        {                             \
            __VA_ARGS__               \
        }                             \
    }

static const struct entry {
    const char *pattern;
    uint8_t size;
    uint8_t
        pushed[2]; /* the offsets from which on one and two words lie under the return address */
} entries[] = {
    /* The ABI's entry, and the header to which it jumps the first time. */
    ENTRY(JMP_SLOT PUSH_INDEX JMP, 11, UINT8_MAX),
    ENTRY(PUSH_SLOT JMP_SLOT, 0, 6),
    ENTRY(PUSH_SLOT BND JMP_SLOT, 0, 6),
    /* With indirect branch tracking, an entry is in two parts. */
    ENTRY(ENDBR64 JMP_SLOT "\x66\x0f\x1f\x44", UINT8_MAX, UINT8_MAX),
    ENTRY(ENDBR64 BND JMP_SLOT "\x0f\x1f\x44", UINT8_MAX, UINT8_MAX),
    ENTRY(ENDBR64 PUSH_INDEX JMP "\x66\x90", 9, UINT8_MAX),
    ENTRY(ENDBR64 PUSH_INDEX BND JMP "\x90", 9, UINT8_MAX),
    /* An entry that is never bound lazily. */
    ENTRY(JMP_SLOT "\x66\x90", UINT8_MAX, UINT8_MAX),
    ENTRY(JMP_SLOT "\xcc\xcc", UINT8_MAX, UINT8_MAX),
    ENTRY(ENDBR64 JMP_SLOT "\xcc\xcc", UINT8_MAX, UINT8_MAX),
    /* mold's entries leave the pushing to its header. */
    ENTRY(ENDBR64 MOV_INDEX_R11 JMP_SLOT, UINT8_MAX, UINT8_MAX),
    ENTRY(MOV_INDEX_R11 JMP_SLOT "\xcc\xcc", UINT8_MAX, UINT8_MAX),
    ENTRY(ENDBR64 PUSH_R11 PUSH_SLOT JMP_SLOT, 6, 12),
};

static bool matches(const struct entry *entry, const uint8_t *code)
{
    for (size_t i = 0; i < entry->size; i++)
        if (entry->pattern[i] != '.' && (uint8_t)entry->pattern[i] != code[i])
            return false;
    return true;
}

bool swvi_isa_stub_rule(struct swvi_code_view code, struct swvi_rule *rule)
{
    for (size_t offset = code.pc % ENTRY_ALIGNMENT; offset < LONGEST_ENTRY && offset <= code.before;
         offset += ENTRY_ALIGNMENT) {
        for (const struct entry *each = entries; each < entries + ARRAY_LENGTH(entries); each++) {
            if (offset >= each->size || each->size > offset + code.after ||
                !matches(each, code.at - offset))
                continue;
            int words = 1 + (offset >= each->pushed[0]) + (offset >= each->pushed[1]);
            *rule = (struct swvi_rule){
                .cfa = {.where = SWVI_IS_REG, .reg = ARCH_SP, .offset = 8 * words},
                .regs[ARCH_RA] = {.where = SWVI_AT_CFA, .offset = -8}};
            return true;
        }
    }
    return false;
}
