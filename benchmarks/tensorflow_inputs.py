"""Dumps of any size for the producers that write TensorFlow graphs. Each block of ten ops is a layer."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.inputs import bridge_attrs, node_text, write_graph

_BLOCK = 10


def _name(at: int) -> str:
    return f"layer_{at // _BLOCK}/op{at % _BLOCK}" if at >= 0 else "x"


def _chain(size: int, attrs_of: Callable[[int], dict[str, str]] = lambda block: {}) -> Iterator[str]:
    """The last op of each block is one that no compiler takes."""
    yield node_text("x", "Placeholder")
    for at in range(size):
        is_last = at % _BLOCK == _BLOCK - 1
        attrs = {} if is_last else attrs_of(at // _BLOCK)
        yield node_text(_name(at), "Lgamma" if is_last else "Tanh", [_name(at - 1)], attrs)


def openvino(folder: Path, size: int) -> Path:
    write_graph(folder / "unmarked_0000.pbtxt", _chain(size))
    write_graph(folder / "declustered_0000.pbtxt", _chain(size, lambda block: bridge_attrs(block, "ovtf")))
    return folder


def auto_clustered(folder: Path, size: int) -> Path:
    write_graph(folder / "before_mark_for_compilation.pbtxt", _chain(size))
    marked = _chain(size, lambda block: {"_XlaCluster": f's: "cluster_{block}"'})
    write_graph(folder / "mark_for_compilation.pbtxt", marked)
    return folder


def grappler(folder: Path, size: int) -> Path:
    plain, fused = [node_text("x", "Placeholder")], [node_text("x", "Placeholder")]
    for at in range(0, size, 2):
        plain += (
            node_text(_name(at), "MatMul", [_name(at - 1)] * 2),
            node_text(_name(at + 1), "BiasAdd", [_name(at), "x"]),
        )
        attrs = {"fused_ops": 'list {\n        s: "BiasAdd"\n      }'}
        fused.append(node_text(_name(at + 1), "_FusedMatMul", [_name(at - 1), _name(at - 1), "x"], attrs))
    write_graph(folder / "0_original.pbtxt", plain)
    write_graph(folder / "1_remapped.pbtxt", fused)
    return folder


def _with_functions(folder: Path, size: int, call: Callable[[str, str, str], str]) -> Path:
    """Each block is a function. `call` makes its node from a name, an input and the function's name."""
    nodes, functions = [node_text("x", "Placeholder")], []
    for block in range(size // _BLOCK):
        nodes.append(call(f"call_{block}", f"call_{block - 1}" if block else "x", f"block_{block}"))
        names = [_name(block * _BLOCK + at) for at in range(_BLOCK)]
        sources = ["x", *(f"{name}:y:0" for name in names)]
        body = "".join(
            f'    node_def {{\n      name: "{name}"\n      op: "Tanh"\n      input: "{source}"\n    }}\n'
            for name, source in zip(names, sources, strict=False)
        )
        functions.append(
            f'  function {{\n    signature {{\n      name: "block_{block}"\n'
            '      input_arg {\n        name: "x"\n      }\n'
            '      output_arg {\n        name: "y"\n      }\n    }\n'
            f'{body}    ret {{\n      key: "y"\n      value: "{sources[-1]}"\n    }}\n  }}\n'
        )
    return write_graph(folder / "graph.pbtxt", [*nodes, "library {\n", *functions, "}\n"])


def _calling(op: str, attr: str) -> Callable[[str, str, str], str]:
    return lambda name, source, to: node_text(
        name, op, [source], {attr: f'func {{\n        name: "{to}"\n      }}'}
    )


def functions(folder: Path, size: int) -> Path:
    return _with_functions(folder, size, _calling("PartitionedCall", "f"))


def tensorrt(folder: Path, size: int) -> Path:
    return _with_functions(folder, size, _calling("TRTEngineOp", "segment_func"))


def keras(folder: Path, size: int) -> Path:
    layers = [{"class_name": "InputLayer", "name": "layer_0", "config": {}, "inbound_nodes": []}] + [
        {
            "class_name": "Dense",
            "name": f"layer_{n + 1}",
            "config": {},
            "inbound_nodes": [[[f"layer_{n}", 0, 0, {}]]],
        }
        for n in range(size)
    ]
    ends = {"input_layers": [["layer_0", 0, 0]], "output_layers": [[f"layer_{size}", 0, 0]]}
    folder.mkdir()
    model = {"class_name": "Functional", "config": {"name": "chain", "layers": layers, **ends}}
    (folder / "model.json").write_text(json.dumps(model))
    return folder / "model.json"


def tensors(folder: Path, size: int) -> Path:
    """An OpenVINO dump, and beside it two runs that differ from the middle on."""
    import numpy

    for run, fault in (("a", size), ("b", size // 2)):
        values = {_name(at): numpy.full(4, at + (at >= fault) * size, "float32") for at in range(size)}
        numpy.savez(f"{folder}.{run}.npz", allow_pickle=False, **values)
    return openvino(folder, size)
