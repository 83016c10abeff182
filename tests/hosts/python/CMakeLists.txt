# Tests of the CPython host.
