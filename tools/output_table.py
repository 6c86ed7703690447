"""Writes the table of multi-output ops from the installed TensorFlow: python tools/output_table.py"""

import textwrap
from pathlib import Path
from typing import Any

TABLE = Path(__file__).parent.parent / "ngtf_viewer/formats/graphdef/output_table.py"
TEMPLATE = '''"""The outputs of each op that has several. From tools/output_table.py, TensorFlow {version}.

An entry is `ops: outputs;`. `name*attr` is a list whose length that attribute gives, and `=n` its default.
"""

OUTPUTS = """
{entries}
"""
'''


def registered_outputs() -> dict[str, list[str]]:
    """Return the outputs of each registered op that has several, spelled as in the table."""
    from tensorflow.core.framework.op_def_pb2 import OpList
    from tensorflow.python.client import pywrap_tf_session as session

    ops = OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList())).op
    return {op.name: [_spell(op, output) for output in op.output_arg] for op in ops if len(op.output_arg) > 1}


def _spell(op: Any, output: Any) -> str:
    length_attr = output.number_attr or output.type_list_attr
    if not length_attr:
        return str(output.name)
    (attr,) = (each for each in op.attr if each.name == length_attr)
    default = attr.default_value.i if output.number_attr else len(attr.default_value.list.type)
    return f"{output.name}*{length_attr}" + (f"={default}" if attr.HasField("default_value") else "")


def main() -> None:
    import tensorflow

    ops_by_outputs: dict[str, list[str]] = {}
    for op, outputs in sorted(registered_outputs().items()):
        ops_by_outputs.setdefault(" ".join(outputs), []).append(op)
    entries = (
        textwrap.fill(f"{' '.join(ops)}: {outputs};", 110, subsequent_indent="  ")
        for outputs, ops in ops_by_outputs.items()
    )
    version = ".".join(tensorflow.__version__.split(".")[:2])
    TABLE.write_text(TEMPLATE.format(version=version, entries="\n".join(entries)), encoding="utf-8")


if __name__ == "__main__":
    main()
