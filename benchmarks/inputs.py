"""Makes the benchmarks' inputs."""

import random
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from benchmarks.measure import ROOT

SAMPLES = ROOT / "sample_graphs/ngraph"
TOWER_NODES = 2643
_FOOTER = "versions {\n  producer: 38\n}\n"
_NAME = re.compile(r'^(  (?:name|input): "\^?(?:_arg_|_retval_)?| +s: "loc:@)', re.MULTILINE)
_CLUSTER = re.compile(r'(key: "_ngraph_cluster"\n    value \{\n      i: )(\d+)')


def write_graph(path: Path, pieces: Iterable[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(pieces)
        file.write(_FOOTER)
    return path


def unpacked(archive: Path, folder: Path) -> Path:
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    return folder / archive.name.partition(".")[0]


def towers(folder: Path, nodes: int) -> Path:
    """The real dump of ResNet-50 without Add, repeated until the user's graph has this many nodes."""
    single = unpacked(SAMPLES / "resnet50_without_add.tar.xz", folder)
    dump = folder / f"towers{nodes}"

    def copies(text: str) -> Iterator[str]:
        for tower in range(round(nodes / TOWER_NODES)):
            renamed = _NAME.sub(rf"\1tower{tower}/", text)
            yield _CLUSTER.sub(rf"\g<1>{tower + 1}\g<2>", renamed)

    for file in [single / "network.pbtxt", *single.glob("*ed_0002.pbtxt")]:
        if not file.name.startswith(("encapsulated", "tracked")):
            text = file.read_text()
            write_graph(dump / file.name, copies(re.split(r"(?m)^(?:library|versions) \{", text)[0]))
    return dump


def node_text(name: str, op: str, inputs: Iterable[str] = (), attrs: Mapping[str, str] | None = None) -> str:
    """`attrs` has the text of each attribute's value, such as "b: true"."""
    lines = [f'node {{\n  name: "{name}"\n  op: "{op}"\n', *(f'  input: "{each}"\n' for each in inputs)]
    attr = '  attr {{\n    key: "{}"\n    value {{\n      {}\n    }}\n  }}\n'.format
    return "".join([*lines, *(attr(*each) for each in (attrs or {}).items()), "}\n"])


def bridge_attrs(cluster: int | None, prefix: str = "ngraph") -> dict[str, str]:
    attrs = {f"_{prefix}_cluster": f"i: {cluster}", f"_{prefix}_marked_for_clustering": "b: true"}
    return {} if cluster is None else attrs


def frozen(path: Path, megabytes: int, printable: bool = False) -> Path:
    """Nearly all weights. Printable ones take a byte of text each, and so give the most weights."""
    escapes = [chr(n) if 32 <= n < 127 and chr(n) not in "\"'\\" else f"\\{n:03o}" for n in range(256)]
    weights = random.Random(0).randbytes(1 << 20)
    content = "".join(escapes[65 + byte % 26 if printable else byte] for byte in weights)
    tensor = f'tensor {{\n        dtype: DT_FLOAT\n        tensor_content: "{content}"\n      }}'

    def layers() -> Iterator[str]:
        yield node_text("layer0", "Placeholder")
        for n in range(1, round(megabytes * 1e6 / len(content)) + 1):
            yield node_text(f"weights{n}", "Const", attrs={"value": tensor})
            yield node_text(f"layer{n}", "MatMul", [f"layer{n - 1}", f"weights{n}"])

    return write_graph(path, layers())


def _dump(folder: Path, rows: Iterable[tuple[str, str, list[str], int | None]]) -> Path:
    listed = list(rows)
    write_graph(folder / "unmarked_0001.pbtxt", (node_text(*row[:3]) for row in listed))
    write_graph(
        folder / "declustered_0001.pbtxt", (node_text(*row[:3], bridge_attrs(row[3])) for row in listed)
    )
    return folder


def chain(folder: Path, size: int) -> Path:
    return _dump(folder, ((f"n{n}", "Relu", [f"n{n - 1}"] * bool(n), 0) for n in range(size)))


def hub(folder: Path, size: int) -> Path:
    names = [f"n{n}" for n in range(size)]
    return _dump(folder, [*((name, "Placeholder", [], None) for name in names), ("sum", "AddN", names, None)])


def clusters(folder: Path, size: int) -> Path:
    """A chain in which an unsupported op follows every cluster of two."""
    ops = ["Relu", "Tanh", "Erf"]
    rows = (
        (f"n{n}", ops[n % 3], [f"n{n - 1}"] * bool(n), None if n % 3 == 2 else n // 3)
        for n in range(3 * size)
    )
    return _dump(folder, rows)


def op_types(folder: Path, size: int) -> Path:
    """A chain in which every third node is unsupported, with one op type for each 30 nodes."""
    rows = (
        (
            f"n{n}",
            f"Op{n // 3 % (size // 30)}" if n % 3 == 2 else "Relu",
            [f"n{n - 1}"] * bool(n),
            None if n % 3 == 2 else n // 3,
        )
        for n in range(size)
    )
    return _dump(folder, rows)


def long_log(folder: Path, megabytes: int) -> Path:
    """The `cnn` sample, as if its step had run again and again."""
    folder.mkdir()
    for file in (SAMPLES / "cnn").iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    log = (folder / "log.txt").read_bytes()
    steps = log[log.rindex(b"\n", 0, log.index(b"Compute starting for")) :]
    with (folder / "log.txt").open("ab") as grown:
        grown.writelines(steps for _ in range(megabytes * 10**6 // len(steps)))
    return folder
