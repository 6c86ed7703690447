"""Reads the runtime's profile of a session."""

from collections import Counter

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.onnxruntime.account import CONTROL_FLOW, Placed


def read_profile(source: Source) -> list[Placed]:
    """Return the nodes that ran. A loop's or a branch's time leaves out that of the nodes inside it."""
    events = read_json(source)
    times: dict[Placed, float] = {}
    positions: dict[Placed, int] = {}
    with well_formed(source, "an ONNX Runtime profile"):
        runs = Counter(event["name"] for event in events)["model_run"] or 1
        kernels = [each for each in events if each["name"].endswith("_kernel_time") and each["cat"] == "Node"]
        around: dict[object, list[tuple[float, Placed]]] = {}
        for event in sorted(kernels, key=lambda each: (each["ts"], -each["dur"])):
            name, args = event["name"].removesuffix("_kernel_time"), event["args"]
            node, time = Placed(name, str(args["op_name"]), str(args["provider"])), float(event["dur"]) / runs
            if not 0 <= time < float("inf"):
                raise ValueError(f"{name} has an impossible duration")
            stack = around.setdefault(event.get("tid"), [])
            while stack and stack[-1][0] <= event["ts"]:
                stack.pop()
            if stack:
                times[stack[-1][1]] -= time
            elif str(args.get("node_index")).isdecimal():
                positions[node] = int(args["node_index"])
            times[node] = times.get(node, 0) + time
            if node.op in CONTROL_FLOW:
                stack.append((event["ts"] + event["dur"], node))
    return [node._replace(time_us=max(0, time), position=positions.get(node)) for node, time in times.items()]
