import extension


def key(address):
    extension.crash(address)  # edges.c expects this on line 5


sorted([8], key=key)
