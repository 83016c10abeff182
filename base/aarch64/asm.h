/*
 * Every assembly file includes this, for the note that declares its branch protection. The linker
 * turns that protection off for a whole program if one object lacks the note, and a host may link
 * our objects statically.
 */
#ifndef SWV_BASE_AARCH64_ASM_H
#define SWV_BASE_AARCH64_ASM_H

/* clang-format off */

/* A function begins with ENTER, after .cfi_startproc, and ends with LEAVE in place of ret. */
#ifdef __ARM_FEATURE_PAC_DEFAULT
#define ENTER hint #25; .cfi_negate_ra_state      /* paciasp, which is a landing pad too */
#define LEAVE hint #29; .cfi_negate_ra_state; ret /* autiasp */
#define FEATURE_PAC 2
#else
#define ENTER hint #34 /* bti c */
#define LEAVE ret
#define FEATURE_PAC 0
#endif

#define FEATURE_BTI 1
#define FEATURE_GCS 4 /* every return goes to where its call came from */

    .pushsection .note.gnu.property, "a"
    .p2align 3
    .long 4, 16, 5      /* the sizes of the name and the rest; NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long 0xc0000000, 4 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, and its size */
    .long FEATURE_BTI | FEATURE_PAC | FEATURE_GCS, 0
    .popsection

    .pushsection .note.GNU-stack, "", %progbits
    .popsection

#endif
