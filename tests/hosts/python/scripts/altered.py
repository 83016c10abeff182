"""altered.py COPY SYMBOL OFFSET AMOUNT: copies this interpreter, adding to one word of its data."""
import ctypes
import os
import sys

copy, symbol, offset, amount = sys.argv[1:]
address = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, symbol)) + int(offset)
with open("/proc/self/maps") as maps:
    for span, _, in_file, *_ in map(str.split, maps):
        start, end = (int(number, 16) for number in span.split("-"))
        if start <= address < end:
            place = address - start + int(in_file, 16)
with open(sys.executable, "rb") as original:
    data = bytearray(original.read())
word = int.from_bytes(data[place : place + 8], sys.byteorder) + int(amount)
data[place : place + 8] = word.to_bytes(8, sys.byteorder)
with open(copy, "wb") as file:
    file.write(data)
os.chmod(copy, 0o755)
