/*
 * The table behind libiberty's ISDIGIT and its kind, which Rust's demangler uses. libiberty's own
 * is under the plain LGPL, which would bind whoever links us statically.
 * cmake/Demanglers.cmake gives it this one.
 */
#include <safe-ctype.h>

enum {
    CONTROL = _sch_iscntrl,
    SPACING = _sch_isspace | _sch_iscntrl,
    MARK = _sch_isprint | _sch_ispunct,
    LETTER = _sch_isprint | _sch_isidst
};

const unsigned short swvi_character_classes[256] = {
    [0] = CONTROL | _sch_isnvsp,
    [1 ... '\b'] = CONTROL,
    ['\t'] = SPACING | _sch_isnvsp | _sch_isblank,
    ['\n'] = SPACING | _sch_isvsp,
    ['\v' ... '\f'] = SPACING | _sch_isnvsp,
    ['\r'] = SPACING | _sch_isvsp,
    ['\r' + 1 ... ' ' - 1] = CONTROL,
    [' '] = _sch_isprint | _sch_isspace | _sch_isnvsp | _sch_isblank,
    ['!' ... '/'] = MARK,
    ['0' ... '9'] = _sch_isprint | _sch_isdigit | _sch_isxdigit,
    [':' ... '@'] = MARK,
    ['A' ... 'F'] = LETTER | _sch_isupper | _sch_isxdigit,
    ['G' ... 'Z'] = LETTER | _sch_isupper,
    ['[' ... '^'] = MARK,
    ['_'] = MARK | _sch_isidst,
    ['`'] = MARK,
    ['a' ... 'f'] = LETTER | _sch_islower | _sch_isxdigit,
    ['g' ... 'z'] = LETTER | _sch_islower,
    ['{' ... '~'] = MARK,
    [127] = CONTROL,
};
