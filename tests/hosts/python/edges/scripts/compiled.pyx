# cython: language_level=3
def call(function):
    return [function()]


cdef class Holder:
    def call(self, function):
        return (function(),)
