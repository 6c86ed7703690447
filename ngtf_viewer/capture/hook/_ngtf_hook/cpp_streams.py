"""Points a C++ standard stream at another descriptor, which leaves the process's own 1 and 2 alone.

Those are shared with every other thread and with each child process. This needs GCC's C++ library, which
the compilers' Linux builds use.
"""

import ctypes
import os
from typing import Any

_GET_OR_SET_BUFFER = "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEPSt15basic_streambufIcS1_E"
# The thread-safe buffer over a C `FILE` that the standard streams have themselves.
_MAKE_BUFFER = "_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEC1EP8_IO_FILE"
_BUFFER_SIZE = 1024
_UNBUFFERED = 2


class CppStream:
    def __init__(self, name: str, descriptor: int) -> None:
        """`name` is "cout" or "clog". Raise OSError if the process has no such library."""
        library = ctypes.CDLL("libstdc++.so.6", getattr(os, "RTLD_NOLOAD", 0))
        c = ctypes.CDLL(None)
        # An output stream's state follows its one pointer.
        symbol = ctypes.c_char.in_dll(library, f"_ZSt4{name}")
        self._state = ctypes.c_void_p(ctypes.addressof(symbol) + ctypes.sizeof(ctypes.c_void_p))
        self._swap: Any = library[_GET_OR_SET_BUFFER]
        self._swap.restype = c.fdopen.restype = c.malloc.restype = ctypes.c_void_p
        file = ctypes.c_void_p(c.fdopen(descriptor, b"w"))
        if not file:
            raise OSError(f"descriptor {descriptor} is not open for writing")
        c.setvbuf(file, None, _UNBUFFERED, ctypes.c_size_t(0))
        # It is never freed, since native code may write until the process ends.
        self._other = ctypes.c_void_p(c.malloc(ctypes.c_size_t(_BUFFER_SIZE)))
        library[_MAKE_BUFFER](self._other, file)

    def switch(self) -> None:
        """Send the stream to the descriptor, or back again."""
        self._other = ctypes.c_void_p(self._swap(self._state, self._other))
