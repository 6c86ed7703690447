"""What the names in an ONNX model mean, and labels that group its nodes into layers."""

import re
from collections.abc import Container

from ngtf_viewer.formats.onnx.model import OnnxNode, default_of
from ngtf_viewer.loaders.common_ops import is_product_op, may_keep_values
from ngtf_viewer.model import Node, Role, Vocabulary

DEVICE_COPIES = ("MemcpyFromHost", "MemcpyToHost")
COPIES = (*DEVICE_COPIES, "ReorderInput", "ReorderOutput")
ROLES = {"Constant": Role.CONSTANT} | dict.fromkeys(["Identity", *DEVICE_COPIES], Role.PLUMBING)
_WRAPPER = re.compile(r"^/+|(?<![^/])(Stateful)?PartitionedCall(_\d+)?/")
# What the runtime adds to the name of a node that it rewrites.
ADDITION = re.compile(
    r"^fused |(/\w*(Fusion|Transformer)\w*/*|_token_\d+|(_bn|_mul)?_nchwc|_quant|/duplicated|_new_reshape)$"
)
# A node in the blocked layout is named after the tensor that it gave before.
BLOCKED_LAYOUT = re.compile(r"(.+?)(_bn|_mul)?_nchwc(_token_\d+)?")
_FUSED = re.compile(r"Attention|(Layer|RMS|Group)Norm|Gelu|^Fused|^Bias|RotaryEmbedding")
# On the CPU, float16 ops run in float32. This starts the names of those casts, and of the wider tensors.
WIDENED = "InsertedPrecisionFreeCast_"
_MODULES = "pkg.torch.onnx.name_scopes"
# The names of nodes that the quantiser or the optimiser made, and saved in a model.
_TOOL_MADE = re.compile(r"_(De)?[qQ]uantizeLinear|_quant|_scales_mul|_token_\d|^gemm_(in|out)put_reshape")


def _has_default_name(node: Node) -> bool:
    label = without_additions(node.label)
    is_numbered = re.fullmatch(rf"(node_.*|n\d+|_?{re.escape(node.op)}[_\d]*|\d+)", label, re.IGNORECASE)
    return bool(is_numbered or ("/" not in label and _TOOL_MADE.search(node.label)))


VOCABULARY = Vocabulary(
    is_product_op=is_product_op,
    is_internal_op=COPIES.__contains__,
    is_copy_op=COPIES.__contains__,
    has_own_layout=lambda node: (
        node.attrs.get("domain") == "com.microsoft.nchwc" and node.op != "ReorderOutput"
    ),
    shifting_number=re.compile(r"(_token)?_\d+(?![^\W_])|^\d+$"),
    is_fused_op=lambda op: bool(_FUSED.search(op)),
    places_constants=False,
    is_default_attr=lambda node, key: (
        node.attrs[key] == default_of(node.op, node.attrs.get("domain", ""), key)
    ),
    may_keep_values=may_keep_values,
    is_conversion_op=("QuantizeLinear", "DequantizeLinear", "Cast").__contains__,
    has_global_names=True,
    call_wrapper=_WRAPPER,
    has_default_name=_has_default_name,
)


def label_of(name: str, node: OnnxNode | None = None) -> str:
    """Return a name without the exporter's wrappers, in the module that PyTorch's exporter noted for it."""
    if node and "/" not in name and (module := _module_of(node)):
        return f"{module_path(module)}/{name}"
    return _WRAPPER.sub("", name).rstrip("/") or name


def _module_of(node: OnnxNode) -> str:
    """Return the PyTorch module that a node came from.

    A product that took in a batch norm has the norm's notes. Its weight's name tells its own module.
    """
    *scopes, torch_op = re.findall(r"'([^']*)'", node.metadata.get(_MODULES, "")) or [""]
    modules = [each for each in scopes if each and not each.startswith("_empty_nn_module_stack")]
    if "batch_norm" in torch_op and is_product_op(node.op):
        # A quantiser adds to that name.
        owners = (each.rpartition(".weight")[0] for each in node.inputs[1:2] if ".weight" in each)
        return next(owners, modules[-2] if modules[1:] else "")
    return modules[-1] if modules else ""


def without_additions(name: str, known: Container[str] = ()) -> str:
    """Strip what the runtime added to a node's name, until the rest is a known one."""
    count = 1
    while count and name not in known:
        name, count = ADDITION.subn("", name, count=1)
    return name


def states_module(node: OnnxNode) -> bool:
    """Return whether the exporter noted the node's module, which may be the whole model."""
    return "''" in node.metadata.get(_MODULES, "")


def module_path(dotted: str) -> str:
    return re.sub(r"\.(?!\d)", "/", dotted)
