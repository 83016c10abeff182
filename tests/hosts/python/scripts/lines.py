"""Lines agree with f_lineno at every instruction of bytecode, and texts come out whole."""
import difflib
import json.decoder
import sys
import textwrap

from harness import *


def agree_throughout(function):
    def trace(frame, event, argument):
        frame.f_trace_opcodes = True
        log = probe.stack(48)
        code = frame.f_code
        expected = name_of(code), code.co_filename, code.co_firstlineno, frame.f_lineno or 0
        if (code, frame.f_lasti) not in seen:
            seen.add((code, frame.f_lasti))
            same(parse(log)[0].places()[1], expected)
        return trace

    seen = set()
    sys._getframe().f_trace_opcodes = True  # 3.12 looks at this when tracing begins
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(None)
    return len(seen)


def test_real_code():
    def work():
        textwrap.fill("a few words to be wrapped", 10, max_lines=2)
        list(difflib.unified_diff(["a", "b"], ["a", "c"]))
        json.decoder.py_scanstring(r'"a\n\u00e9"', 1)

    assert agree_throughout(work) > 1000


def test_large_steps_between_lines():
    far, wide = "\n" * 5000, " " * 300
    source = f"""
def function():
    for i in range(2):{far}
        x = (i,{wide}len({far}
            "text"))
        try:
            {"x = i + 1; " * 80}1 / 0
        except ZeroDivisionError:
            continue
function()
"""
    assert agree_throughout(lambda: exec(compile(source, "far.py", "exec"), {})) > 200


def made_with(**fields):
    def function():
        return probe.stack(0)

    if "name" in fields:
        name = fields.pop("name")
        fields.update(co_name=name, **({"co_qualname": name} if sys.version_info >= (3, 11) else {}))
    function.__code__ = function.__code__.replace(**fields)
    first, recalled = (parse(function())[0].python()[0] for _ in range(2))
    same(first, recalled)
    return first


class Subclass(str):
    """Its instances keep their characters apart from their heads."""


def test_every_kind_of_string():
    for text in "plain", "größe", "计算", "𠮷x", "x" * 200, "é" * 100, "":
        for kind in str, Subclass:
            frame = made_with(name=kind(text), co_filename=kind(f"/{text}.py"))
            same((frame.name, frame.source), (text, f"/{text}.py"))


def test_characters_that_utf8_lacks():
    same(made_with(co_filename="/caf\udce9.py").source, "/caf\udce9.py")
    same(made_with(name="a\ud800b\0c").name, "a\ufffdb\ufffdc")


def test_long_texts_are_cut_between_characters():
    for character in "x", "é", "计", "𠮷":
        size = len(character.encode())
        frame = made_with(name=character * 5000, co_filename=character * 5000)
        same((frame.name, frame.source), (character * (255 // size), character * (1023 // size)))


def test_code_without_a_table_of_lines():
    same(made_with(co_linetable=b"").line, 0)


run(globals())
