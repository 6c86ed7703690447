import subprocess
import sys

CAPTURE = [sys.executable, "-m", "ngtf_viewer", "capture", "-o", "dump"]


def capture(folder, *arguments):
    return subprocess.run(
        [*CAPTURE, *arguments], cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )


def capture_script(folder, script, *options, python=sys.executable):
    (folder / "script.py").write_text(script.lstrip("\n"))
    return capture(folder, *options, "--", python, "script.py")
