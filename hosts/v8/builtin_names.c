#include "hosts/v8/builtin_names.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

/* The patterns are those of fnmatch, with its extensions. Most fail at their first letter. */
static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* The first row that matches decides. */
static const struct {
    const char *pattern;
    enum v8_role role;
} roles[] = {
    {"RecordWrite*", V8_BARRIER},
    {"EphemeronKeyBarrier*", V8_BARRIER},
    {"IndirectPointerBarrier*", V8_BARRIER},
    {"DoubleToI", V8_BARRIER},
    {"InterpreterEntryTrampoline*", V8_INTERPRETER},
    {"JS?(Construct|RunMicrotasks)Entry", V8_ENTRY},
    {"CEntry_*", V8_EXIT},
    {"BaselineOutOfLinePrologue", V8_PROLOGUE},
    {"DeoptimizationEntry*", V8_DEOPTIMIZER},
    {"Baseline@(OrInterpreterEnter*|OnStackReplacement|OutOfLinePrologueDeopt)", V8_TRANSFER},
    {"Interpreter@(EnterAt|OnStackReplacement)*", V8_TRANSFER},
    {"ContinueTo*", V8_TRANSFER},
    {"NotifyDeoptimized", V8_TRANSFER},
    {"RestartFrameTrampoline", V8_TRANSFER},
    {"Call@(Site|AsyncModule|Iterator|RefIC|IndirectIC)*", V8_ROUTINE},
    {"Call*", V8_PLUMBING},
    {"Construct*", V8_PLUMBING},
    {"Adaptor*", V8_PLUMBING},
    {"Baseline*", V8_PLUMBING},
    {"CompileLazy*", V8_PLUMBING},
    {"FunctionPrototype@(Apply|Call)", V8_PLUMBING},
    {"GenericJSToWasmWrapper", V8_PLUMBING},
    {"HandleApi*", V8_PLUMBING},
    {"Interpreter*", V8_PLUMBING},
    {"JSToWasmStressSwitchStacksAsm", V8_SWITCH},
    {"Wasm@(ReturnPromiseOnSuspend?(Asm)|Suspend|Resume|Reject)", V8_SWITCH},
    {"JS@(*ConstructStub|To*Wrapper|ToWasm)*", V8_PLUMBING},
    {"Maglev*", V8_PLUMBING},
    {"Reflect@(Apply|Construct)", V8_PLUMBING},
    {"ResumeGenerator*", V8_PLUMBING},
    {"Wasm@(ToJsWrapper*|CompileLazy)", V8_PLUMBING},
    {"WasmLiftoffFrameSetup", V8_WASM_PROLOGUE},
    {"PromiseResolveTrampoline", V8_ROUTINE},
};

enum v8_role swvi_v8_role_of(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(roles); i++)
        if (roles[i].pattern[0] == name[0] && matches(roles[i].pattern, name))
            return roles[i].role;
    return strstr(name, "Trampoline") ? V8_PLUMBING : V8_ROUTINE;
}

/* Names that follow no rule. */
static const char *const irregular[][2] = {
    {"ConsoleDirXml", "console.dirxml"},
    {"DatePrototypeToJson", "Date.prototype.toJSON"},
    {"DatePrototypeToPrimitive", "Date.prototype[Symbol.toPrimitive]"},
    {"DateUTC", "Date.UTC"},
    {"FastFunctionPrototypeBind", "Function.prototype.bind"},
    {"FunctionPrototypeHasInstance", "Function.prototype[Symbol.hasInstance]"},
    {"IteratorPrototypeDispose", "Iterator.prototype[Symbol.dispose]"},
    {"JsonRawJson", "JSON.rawJSON"},
    {"JsonIsRawJson", "JSON.isRawJSON"},
    {"NumberFormatPrototypeFormatNumber", "Intl.NumberFormat.prototype.format"},
    {"ObjectDefineGetter", "Object.prototype.__defineGetter__"},
    {"ObjectDefineSetter", "Object.prototype.__defineSetter__"},
    {"ObjectLookupGetter", "Object.prototype.__lookupGetter__"},
    {"ObjectLookupSetter", "Object.prototype.__lookupSetter__"},
    {"ObjectPrototypeGetProto", "Object.prototype.__proto__"},
    {"ObjectPrototypeSetProto", "Object.prototype.__proto__"},
    {"PromiseResolveTrampoline", "Promise.resolve"},
    {"RegExpPrototypeMatch", "RegExp.prototype[Symbol.match]"},
    {"RegExpPrototypeMatchAll", "RegExp.prototype[Symbol.matchAll]"},
    {"RegExpPrototypeReplace", "RegExp.prototype[Symbol.replace]"},
    {"RegExpPrototypeSearch", "RegExp.prototype[Symbol.search]"},
    {"RegExpPrototypeSplit", "RegExp.prototype[Symbol.split]"},
    {"StringPrototypeIterator", "String.prototype[Symbol.iterator]"},
    {"SymbolPrototypeToPrimitive", "Symbol.prototype[Symbol.toPrimitive]"},
    {"TypedArrayBaseConstructor", "TypedArray"},
    {"TypedArrayPrototypeSubArray", "TypedArray.prototype.subarray"},
    {"TypedArrayPrototypeToStringTag", "TypedArray.prototype[Symbol.toStringTag]"},
};

/* Scripts cannot reach these by a name of this form. */
static const char unreachable[] =
    "@(*Continuation|*Closure|*Legacy*|*Prototype[GS]etToStringTag|*Prototype[GS]etConstructor|"
    "*PrototypeFill?*|*Unimplemented*|Temporal*|CallSite*|V8Break*)";

/* The objects whose members the builtins are. A name comes before any that it begins with. */
static const struct holder {
    const char *own_name, *script_name;
    const char *functions; /* members of the object itself; NULL for none */
    const char *methods;   /* members of its prototype whose names do not say so; likewise */
} holders[] = {
    {"ArrayBuffer", "ArrayBuffer", "IsView", NULL},
    {"ArrayIterator", "ArrayIterator", NULL, NULL},
    {"Array", "Array", "@(From|FromAsync|IsArray|Of)",
     "@(Concat|Every|Filter|ForEach|Includes|IndexOf|Map|Pop|Push|Reduce|ReduceRight|Shift|Some|"
     "Unshift)"},
    {"AsyncDisposableStack", "AsyncDisposableStack", NULL, NULL},
    {"AsyncGenerator", "AsyncGenerator", NULL, NULL},
    {"Atomics", "Atomics", "!(Mutex*|Condition*)", NULL},
    {"BigInt", "BigInt", "As*", NULL},
    {"Boolean", "Boolean", NULL, NULL},
    {"Collator", "Intl.Collator", "Supported*", NULL},
    {"Console", "console", "*", NULL},
    {"DataView", "DataView", NULL, NULL},
    {"DateTimeFormat", "Intl.DateTimeFormat", "Supported*", NULL},
    {"Date", "Date", "@(Now|Parse)", NULL},
    {"DisplayNames", "Intl.DisplayNames", "Supported*", NULL},
    {"DisposableStack", "DisposableStack", NULL, NULL},
    {"DurationFormat", "Intl.DurationFormat", "Supported*", NULL},
    {"Error", "Error", "@(CaptureStackTrace|IsError)", NULL},
    {"FinalizationRegistry", "FinalizationRegistry", NULL, "@(Register|Unregister)"},
    {"Function", "Function", NULL, NULL},
    {"Generator", "Generator", NULL, NULL},
    {"Global", "", "*", NULL},
    {"Intl", "Intl", "*", NULL},
    {"Iterator", "Iterator", "@(From|Concat)", NULL},
    {"Json", "JSON", "@(Parse|Stringify)", NULL},
    {"ListFormat", "Intl.ListFormat", "Supported*", NULL},
    {"Locale", "Intl.Locale", NULL, NULL},
    {"MapIterator", "MapIterator", NULL, NULL},
    {"Map", "Map", "GroupBy", NULL},
    {"Math", "Math", "*", NULL},
    {"NumberFormat", "Intl.NumberFormat", "Supported*", NULL},
    {"Number", "Number", "@(Is|Parse)*", NULL},
    {"Object", "Object", "*", NULL},
    {"PluralRules", "Intl.PluralRules", "Supported*", NULL},
    {"Promise", "Promise", "@(All|AllSettled|Any|Race|Reject|Try|WithResolvers)", NULL},
    {"Proxy", "Proxy", "Revocable", NULL},
    {"Reflect", "Reflect", "*", NULL},
    {"RegExp", "RegExp", "Escape", NULL},
    {"RelativeTimeFormat", "Intl.RelativeTimeFormat", "Supported*", NULL},
    {"Segmenter", "Intl.Segmenter", "Supported*", NULL},
    {"SetIterator", "SetIterator", NULL, NULL},
    {"Set", "Set", NULL, NULL},
    {"SharedArrayBuffer", "SharedArrayBuffer", NULL, NULL},
    {"StringIterator", "StringIterator", NULL, NULL},
    {"String", "String", "@(FromCharCode|FromCodePoint|Raw)", NULL},
    {"Symbol", "Symbol", "@(For|KeyFor)", NULL},
    {"TypedArray", "TypedArray", "@(From|Of)", NULL},
    {"Uint8Array", "Uint8Array", "From*", NULL},
    {"WeakMap", "WeakMap", NULL, "Get"},
    {"WeakRef", "WeakRef", NULL, "Deref"},
    {"WeakSet", "WeakSet", NULL, NULL},
};

static const char *after(const char *prefix, const char *text)
{
    return strncmp(prefix, text, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Leaves out what only V8's name has: the "Get" or "Getter" of a property, and an "Intl". */
static int member_length(const char **member)
{
    if (matches("Get@(Buffer|ByteLength|ByteOffset|Detached|Disposed|Growable|MaxByteLength|"
                "Resizable|Size)",
                *member))
        *member += strlen("Get");
    size_t length = strlen(*member);
    if (matches("*Getter", *member))
        length -= strlen("Getter");
    else if (matches("*Intl", *member))
        length -= strlen("Intl");
    return (int)length;
}

static bool name_member(const struct holder *holder, const char *rest, char *script_name)
{
    const char *member = after("Prototype", rest), *link = ".prototype.";
    if (strcmp(rest, "Constructor") == 0)
        return snprintf(script_name, V8_MAX_SCRIPT_NAME, "%s", holder->script_name) > 0;
    if (!member && holder->methods && matches(holder->methods, rest))
        member = rest;
    if (!member && holder->functions && matches(holder->functions, rest)) {
        member = rest;
        link = *holder->script_name ? "." : "";
    }
    if (!member || *member < 'A' || *member > 'Z')
        return false;
    int length = member_length(&member);
    return length > 0 &&
           snprintf(script_name, V8_MAX_SCRIPT_NAME, "%s%s%c%.*s", holder->script_name, link,
                    *member - 'A' + 'a', length - 1, member + 1) < V8_MAX_SCRIPT_NAME;
}

bool swvi_v8_script_name_of(const char *name, char script_name[V8_MAX_SCRIPT_NAME])
{
    for (size_t i = 0; i < ARRAY_LENGTH(irregular); i++)
        if (strcmp(irregular[i][0], name) == 0)
            return snprintf(script_name, V8_MAX_SCRIPT_NAME, "%s", irregular[i][1]) > 0;
    for (const struct holder *holder = holders; holder < holders + ARRAY_LENGTH(holders);
         holder++) {
        const char *rest = after(holder->own_name, name);
        if (rest)
            return !matches(unreachable, name) && name_member(holder, rest, script_name);
    }
    return false;
}
