"""A pseudo-terminal for the command's output, which mirrors the real terminal.

The command still reads its keys from the real one, so job control needs no help.
"""

import fcntl
import os
import termios
from contextlib import suppress

_OUTPUT_FLAGS = 1


class Terminal:
    def __init__(self, real: int) -> None:
        self._real = real
        self.our_end, self.child_end = os.openpty()
        modes = termios.tcgetattr(real)
        # The real terminal translates line ends, and must be the only one that does.
        self._post_processing = modes[_OUTPUT_FLAGS] & termios.OPOST
        modes[_OUTPUT_FLAGS] &= ~termios.OPOST
        termios.tcsetattr(self.child_end, termios.TCSANOW, modes)
        self._modes = termios.tcgetattr(self.child_end)
        self.copy_size()
        # A pager reopens its stderr to read keys. If that is refused, it turns to the real terminal.
        with suppress(OSError):
            os.fchmod(self.child_end, 0o200)

    def copy_size(self) -> bool:
        """Return whether the size changed."""
        with suppress(OSError):
            real, ours = (
                fcntl.ioctl(each, termios.TIOCGWINSZ, bytes(8)) for each in (self._real, self.our_end)
            )
            fcntl.ioctl(self.our_end, termios.TIOCSWINSZ, real)
            return real != ours
        return False

    def copy_modes(self) -> None:
        """Apply to the real terminal any mode that the command has set, as curses does through stdout."""
        with suppress(termios.error):
            modes = termios.tcgetattr(self.our_end)
            if modes != self._modes:
                self._modes = list(modes)
                modes[_OUTPUT_FLAGS] |= self._post_processing
                termios.tcsetattr(self._real, termios.TCSADRAIN, modes)
