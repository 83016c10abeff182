#include "symbols/cxx_names.h"

#include <ctype.h>
#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Types refer to each other, so a name may be exponentially long, or endless if it is corrupt. */
enum {
    MAX_DEPTH = 200,
    MAX_STEPS = 100000,
    MAX_LENGTH = 1 << 20,
    MAX_QUALIFIERS = 64
};

enum {
    CONST = 1,
    VOLATILE = 2,
    RESTRICT = 4
};

struct writer {
    struct die_tree *tree;
    VECTOR(char) text;
    int depth, steps;
    bool failed;
};

/* A type without its typedefs and qualifiers. */
struct type {
    Dwarf_Die die;
    int tag; /* 0 for void */
    unsigned qualifiers;
};

static void put_type(struct writer *out, struct type type);
static void put_qualified(struct writer *out, Dwarf_Die die);

static bool step(struct writer *out)
{
    out->failed |= ++out->steps > MAX_STEPS || out->depth > MAX_DEPTH;
    return !out->failed;
}

static void put_bytes(struct writer *out, const char *bytes, size_t length)
{
    size_t total = out->text.count + length;
    out->failed |= total > MAX_LENGTH || !swvi_reserve(out->tree->pool, &out->text.items,
                                                       &out->text.capacity, total + 1, 1);
    if (out->failed)
        return;
    memcpy(out->text.items + out->text.count, bytes, length);
    out->text.items[out->text.count = total] = 0;
}

static void put(struct writer *out, const char *text)
{
    put_bytes(out, text, strlen(text));
}

static bool ends_in(const struct writer *out, const char *characters)
{
    return out->text.count && strchr(characters, out->text.items[out->text.count - 1]);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Copies gcc's own text, but for the words that the demangler spells otherwise. */
static void put_respelled(struct writer *out, const char *text, size_t length)
{
    static const char *const spellings[][2] = {{"long long unsigned int", "unsigned long long"},
                                               {"long long int", "long long"},
                                               {"long unsigned int", "unsigned long"},
                                               {"long int", "long"},
                                               {"short unsigned int", "unsigned short"},
                                               {"short int", "short"},
                                               {"__int128 unsigned", "unsigned __int128"},
                                               {"{anonymous}", "(anonymous namespace)"},
                                               {"new []", "new[]"},
                                               {"delete []", "delete[]"}};
    for (const char *at = text; at < text + length && !out->failed;) {
        size_t i = at > text && is_word_character(at[-1]) ? ARRAY_LENGTH(spellings) : 0;
        while (i < ARRAY_LENGTH(spellings) && !starts_with(at, spellings[i][0]))
            i++;
        if (i < ARRAY_LENGTH(spellings)) {
            put(out, spellings[i][1]);
            at += strlen(spellings[i][0]);
        } else {
            put_bytes(out, at++, 1);
        }
    }
}

/* The type of a parameter, the result of a function, or what a pointer points to. */
static struct type type_of(Dwarf_Die *die)
{
    struct type type = {.die = *die};
    Dwarf_Attribute attribute;
    for (int i = 0; i < MAX_QUALIFIERS; i++) {
        if (!dwarf_formref_die(dwarf_attr_integrate(&type.die, DW_AT_type, &attribute), &type.die))
            break;
        swvi_die_follow(&type.die, DW_AT_signature, &type.die);
        int tag = dwarf_tag(&type.die);
        if (tag == DW_TAG_const_type)
            type.qualifiers |= CONST;
        else if (tag == DW_TAG_volatile_type)
            type.qualifiers |= VOLATILE;
        else if (tag == DW_TAG_restrict_type)
            type.qualifiers |= RESTRICT;
        else if (tag != DW_TAG_typedef)
            return (struct type){type.die, tag, type.qualifiers};
    }
    return type;
}

static void put_qualifiers(struct writer *out, unsigned qualifiers)
{
    put(out, qualifiers & CONST ? " const" : "");
    put(out, qualifiers & VOLATILE ? " volatile" : "");
    put(out, qualifiers & RESTRICT ? " restrict" : "");
}

static void put_comma(struct writer *out)
{
    put(out, ends_in(out, "(<") ? "" : ", ");
}

static void put_parameter_types(struct writer *out, Dwarf_Die *list, bool is_pack)
{
    FOR_CHILDREN(child, list)
    {
        int tag = step(out) ? dwarf_tag(&child) : 0;
        if (tag == DW_TAG_GNU_formal_parameter_pack && !is_pack) {
            put_parameter_types(out, &child, true);
        } else if (tag == DW_TAG_unspecified_parameters) {
            put_comma(out);
            put(out, "...");
        } else if (tag == DW_TAG_formal_parameter && !swvi_die_flag(&child, DW_AT_artificial)) {
            struct type type = type_of(&child);
            type.qualifiers = 0;
            put_comma(out);
            put_type(out, type);
        }
    }
}

static void put_parameters(struct writer *out, Dwarf_Die *function)
{
    put(out, "(");
    put_parameter_types(out, function, false);
    put(out, ")");
}

/* A method's qualifiers are those of the object that its hidden first parameter points to. */
static void put_signature(struct writer *out, Dwarf_Die *function)
{
    put_parameters(out, function);
    FOR_CHILDREN(child, function)
    {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        struct type pointer = type_of(&child);
        if (swvi_die_flag(&child, DW_AT_artificial) && pointer.tag == DW_TAG_pointer_type)
            put_qualifiers(out, type_of(&pointer.die).qualifiers);
        break;
    }
    put(out, dwarf_hasattr_integrate(function, DW_AT_reference) ? " &" : "");
    put(out, dwarf_hasattr_integrate(function, DW_AT_rvalue_reference) ? " &&" : "");
}

/* Where a class is in a type unit, its methods' declarations in other units lack parameters. */
static Dwarf_Die with_parameters(Dwarf_Die function, Dwarf_Die declaration)
{
    if (dwarf_haschildren(&declaration) > 0)
        return declaration;
    return swvi_die_origin(function);
}

static const char *pointer_sign(int tag)
{
    return tag == DW_TAG_pointer_type            ? "*"
           : tag == DW_TAG_reference_type        ? "&"
           : tag == DW_TAG_rvalue_reference_type ? "&&"
           : tag == DW_TAG_ptr_to_member_type    ? "::*"
                                                 : NULL;
}

static bool has_suffix(struct type type)
{
    return type.tag == DW_TAG_array_type || type.tag == DW_TAG_subroutine_type;
}

/* A type is written in two halves, around where a name would stand: "int (*" and ")(char)". */
static void put_left(struct writer *out, struct type type)
{
    if (!step(out))
        return;
    out->depth++;
    const char *sign = pointer_sign(type.tag);
    Dwarf_Die owner;
    if (sign) {
        struct type target = type_of(&type.die);
        put_left(out, target);
        put(out, !has_suffix(target) ? "" : target.tag == DW_TAG_array_type ? " (" : "(");
        if (swvi_die_follow(&type.die, DW_AT_containing_type, &owner)) {
            put(out, has_suffix(target) ? "" : " ");
            put_qualified(out, owner);
        }
        put(out, sign);
    } else if (type.tag == DW_TAG_array_type) {
        struct type element = type_of(&type.die);
        element.qualifiers |= type.qualifiers;
        put_left(out, element);
    } else if (type.tag == DW_TAG_subroutine_type) {
        put_left(out, type_of(&type.die));
        put(out, " ");
    } else if (type.tag) {
        put_qualified(out, type.die);
    } else {
        put(out, "void");
    }
    put_qualifiers(out, has_suffix(type) ? 0 : type.qualifiers);
    out->depth--;
}

static void put_bounds(struct writer *out, Dwarf_Die *array)
{
    put(out, ends_in(out, "]") ? "" : " ");
    FOR_CHILDREN(range, array)
    {
        Dwarf_Attribute attribute;
        Dwarf_Word last;
        char text[32] = "[]";
        if (dwarf_formudata(dwarf_attr(&range, DW_AT_upper_bound, &attribute), &last) == 0)
            snprintf(text, sizeof text, "[%" PRIu64 "]", last + 1);
        put(out, text);
    }
}

static void put_right(struct writer *out, struct type type)
{
    out->depth++;
    while ((pointer_sign(type.tag) || has_suffix(type)) && step(out)) {
        struct type inner = type_of(&type.die);
        if (type.tag == DW_TAG_array_type)
            put_bounds(out, &type.die);
        else if (type.tag == DW_TAG_subroutine_type)
            put_signature(out, &type.die);
        else if (has_suffix(inner))
            put(out, ")");
        type = inner;
    }
    out->depth--;
}

static void put_type(struct writer *out, struct type type)
{
    put_left(out, type);
    put_right(out, type);
}

/* A template's argument that is a number. Returns false if it is some other value. */
static bool put_number(struct writer *out, Dwarf_Die *argument)
{
    static const char *const suffixes[][2] = {{"int", ""},
                                              {"unsigned int", "u"},
                                              {"long int", "l"},
                                              {"long unsigned int", "ul"},
                                              {"long long int", "ll"},
                                              {"long long unsigned int", "ull"}};
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    struct type type = type_of(argument);
    if (!type.tag || dwarf_formudata(dwarf_attr(argument, DW_AT_const_value, &attribute), &value))
        return false;
    const char *name = dwarf_diename(&type.die), *suffix = NULL;
    if (name && strcmp(name, "bool") == 0) {
        put(out, value ? "true" : "false");
        return true;
    }
    for (size_t i = 0; name && i < ARRAY_LENGTH(suffixes); i++)
        if (strcmp(name, suffixes[i][0]) == 0)
            suffix = suffixes[i][1];
    if (!suffix) {
        put(out, "(");
        put_type(out, (struct type){type.die, type.tag, 0});
        put(out, ")");
    }
    bool is_negative = (int64_t)value < 0 && !(suffix && *suffix == 'u');
    char text[32];
    snprintf(text, sizeof text, "%s%" PRIu64 "%s", is_negative ? "-" : "",
             is_negative ? -value : value, suffix ? suffix : "");
    put(out, text);
    return true;
}

/* Returns how many it wrote. */
static size_t put_arguments(struct writer *out, Dwarf_Die *list, bool is_pack)
{
    size_t count = 0;
    FOR_CHILDREN(child, list)
    {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_GNU_template_parameter_pack && !is_pack) {
            count += put_arguments(out, &child, true);
        } else if (tag == DW_TAG_template_type_parameter) {
            put_comma(out);
            put_type(out, type_of(&child));
            count++;
        } else if (tag == DW_TAG_template_value_parameter) {
            put_comma(out);
            count += put_number(out, &child);
        }
    }
    return count;
}

/* Where a template's arguments begin in its name, and how many there are. NULL for no template. */
static const char *find_arguments(const char *name, size_t *count)
{
    const char *end = name + strlen(name);
    int depth = 0;
    *count = 1;
    for (const char *c = end - 1; c > name && end[-1] == '>'; c--) {
        depth += (*c == '>' || *c == ')') - (*c == '<' || *c == '(');
        *count += *c == ',' && depth == 1;
        if (depth)
            continue;
        *count -= c[1] == '>';
        return strcmp(name, "operator<=>") == 0 ? NULL : c;
    }
    return NULL;
}

/*
 * A template's arguments are written from their types, since gcc spells them its own way in the
 * name. But it describes only some of them at times, and then the name's text is all that we have.
 */
static void put_name(struct writer *out, Dwarf_Die *die, const char *name)
{
    size_t count;
    const char *arguments = find_arguments(name, &count);
    put_respelled(out, name, arguments ? (size_t)(arguments - name) : strlen(name));
    if (!arguments)
        return;
    size_t start = out->text.count;
    put(out, "<");
    if (put_arguments(out, die, false) == count) {
        put(out, ends_in(out, ">") ? " >" : ">");
    } else {
        out->text.count = start;
        put_respelled(out, arguments, strlen(arguments));
    }
}

/*
 * The demangler also numbers lambdas and unnamed types. That is left out, as DWARF lacks those that
 * were never used. A lambda with `auto` parameters has its types in its operator alone.
 */
static void put_unnamed_type(struct writer *out, Dwarf_Die *type, Dwarf_Die *parent)
{
    FOR_CHILDREN(member, type)
    {
        const char *name = dwarf_diename(&member);
        if (!name || !starts_with(name, "operator()") || !swvi_die_flag(&member, DW_AT_artificial))
            continue;
        put(out, "{lambda");
        if (!strchr(name, '<'))
            put_parameters(out, &member);
        put(out, "}");
        return;
    }
    FOR_CHILDREN(sibling, parent)
    {
        Dwarf_Die target;
        if (dwarf_tag(&sibling) == DW_TAG_typedef && dwarf_diename(&sibling) &&
            swvi_die_follow(&sibling, DW_AT_type, &target) && target.addr == type->addr) {
            put(out, dwarf_diename(&sibling));
            return;
        }
    }
    put(out, "{unnamed type}");
}

static bool is_unit(int tag)
{
    return tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit || tag == DW_TAG_type_unit;
}

/* `main` and extern "C" functions are the only ones that other units know by their plain names. */
static bool has_c_name(Dwarf_Die *function, Dwarf_Die *parent)
{
    return (is_unit(dwarf_tag(parent)) || dwarf_tag(parent) == DW_TAG_namespace) &&
           swvi_die_flag(function, DW_AT_external) &&
           !dwarf_hasattr(function, DW_AT_linkage_name) &&
           !dwarf_hasattr(function, DW_AT_MIPS_linkage_name) && dwarf_diename(function) &&
           !strchr(dwarf_diename(function), '<');
}

static bool is_conversion(const char *name)
{
    static const char *const words[] = {"new", "delete", "co_await"};
    if (!starts_with(name, "operator "))
        return false;
    name += strlen("operator ");
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (starts_with(name, words[i]) && !is_word_character(name[strlen(words[i])]))
            return false;
    return true;
}

/* The demangler has short names for the streams. */
static void abbreviate(struct writer *out, size_t start)
{
    static const char *const streams[] = {"istream", "ostream", "iostream"};
    for (size_t i = 0; i < ARRAY_LENGTH(streams) && out->text.count > start; i++) {
        char name[64];
        snprintf(name, sizeof name, "std::basic_%s<char, std::char_traits<char> >", streams[i]);
        if (strcmp(out->text.items + start, name) == 0) {
            out->text.count = start + strlen("std::");
            put(out, streams[i]);
        }
    }
}

static bool find_scope(struct writer *out, Dwarf_Die *die, Dwarf_Die *scope)
{
    *scope = *die;
    do
        out->failed |= !swvi_die_parent(out->tree, scope, scope);
    while (step(out) && dwarf_tag(scope) == DW_TAG_lexical_block);
    return !out->failed;
}

/* A namespace, a type or a function, after the scopes that hold it. */
static void put_qualified(struct writer *out, Dwarf_Die die)
{
    swvi_die_follow(&die, DW_AT_signature, &die);
    Dwarf_Die declaration = swvi_die_declaration(die), scope;
    if (!find_scope(out, &declaration, &scope))
        return;
    const char *name = dwarf_diename(&declaration);
    int tag = dwarf_tag(&declaration);
    if (tag == DW_TAG_subprogram && has_c_name(&declaration, &scope)) {
        put(out, name);
        return;
    }
    size_t start = out->text.count;
    out->depth++;
    if (!is_unit(dwarf_tag(&scope)) && tag != DW_TAG_base_type) {
        put_qualified(out, scope);
        put(out, "::");
    }
    if (tag == DW_TAG_subprogram && name) {
        put(out, is_conversion(name) ? "operator " : "");
        Dwarf_Die full = with_parameters(die, declaration);
        if (is_conversion(name))
            put_type(out, type_of(&full));
        else
            put_name(out, &full, name);
        put_signature(out, &full);
    } else if (name) {
        put_name(out, &die, name);
        abbreviate(out, start);
    } else if (tag == DW_TAG_namespace) {
        put(out, "(anonymous namespace)");
    } else {
        put_unnamed_type(out, &die, &scope);
    }
    out->depth--;
}

/* Only a template's symbol holds its result, and a constructor or a conversion has none. */
static bool shows_result(const char *name, Dwarf_Die *scope)
{
    size_t count, length = strcspn(name, "<");
    const char *owner = dwarf_tag(scope) == DW_TAG_namespace ? NULL : dwarf_diename(scope);
    bool is_constructor = owner && strcspn(owner, "<") == length && !strncmp(owner, name, length);
    return find_arguments(name, &count) && !is_conversion(name) && !is_constructor;
}

static bool is_cxx(Dwarf_Die *function)
{
    Dwarf_Die declaration = swvi_die_declaration(*function), unit;
    /* A unit that dwz has made for shared entries states no language. */
    if (!dwarf_diecu(&declaration, &unit, NULL, NULL) ||
        (!dwarf_hasattr(&unit, DW_AT_language) && !dwarf_diecu(function, &unit, NULL, NULL)))
        return false;
    int language = dwarf_srclang(&unit);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* With -g1 or -gline-tables-only, every function seems to be global and to take no parameters. */
static bool describes_types(struct writer *out, Dwarf_Die *unit)
{
    FOR_CHILDREN(child, unit)
    {
        if (dwarf_tag(&child) != DW_TAG_subprogram || !step(out))
            return true;
    }
    return false;
}

const char *swvi_cxx_name(struct die_tree *tree, Dwarf_Die *function)
{
    struct writer out = {.tree = tree};
    Dwarf_Die declaration = swvi_die_declaration(*function), unit, scope;
    const char *name = dwarf_diename(&declaration);
    if (!name || !is_cxx(function) || !dwarf_diecu(&declaration, &unit, NULL, NULL) ||
        !describes_types(&out, &unit) || !find_scope(&out, &declaration, &scope))
        return NULL;
    if (shows_result(name, &scope)) {
        put_type(&out, type_of(&declaration));
        put(&out, " ");
    }
    put_qualified(&out, *function);
    name = out.failed ? NULL : swvi_intern_bytes(tree->pool, out.text.items, out.text.count);
    free(out.text.items);
    return name;
}
