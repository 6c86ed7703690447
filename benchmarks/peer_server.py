"""Serves a model with another viewer, on 127.0.0.1 and with no way out.

It runs in the viewers' own environment. Usage: peer_server.py netron|model_explorer MODEL PORT
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

HOST = "127.0.0.1"


def _stay_local(port: int) -> None:
    """Make every look-up of a name fail, and every connection but one to this server."""

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        is_lookup = event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0] != HOST
        is_outbound = event in ("socket.connect", "socket.sendto") and arguments[1] != (HOST, port)
        if is_lookup or is_outbound:
            print(f"Blocked {event}{arguments}", file=sys.stderr)
            raise PermissionError("The benchmark allows no outbound request.")

    os.environ["no_proxy"] = "*"
    sys.addaudithook(refuse)


def main(package: str, model: str, port: int) -> None:
    _stay_local(port)
    extensions = ["model_explorer_onnx"] if package == "model_explorer" and model.endswith(".onnx") else []
    for name in (package, *extensions):
        if not find_spec(name):
            sys.exit(f"{name} is not installed")
    if package == "netron":
        netron = import_module("netron")
        netron.start(model, (HOST, port), browse=False)
        netron.wait()
    else:
        server: Any = import_module("model_explorer.server")
        server._get_latest_version_from_repo = lambda _: "0"  # Its update check has no switch.
        server.start(HOST, port, no_open_in_browser=True, extensions=extensions, skip_health_check=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
