"""What TensorFlow's op names and node names tell. An op that is not listed computes."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ngtf_viewer.model import Node, Role

_OPS_BY_ROLE = {
    Role.CONSTANT: "Const HostConst",
    Role.VARIABLE: "Variable VariableV2 VarHandleOp NGraphVariable TemporaryVariable",
    Role.VARIABLE_ACCESS: (
        "Assign AssignVariableOp NGraphAssign ReadVariableOp _ReadVariablesOp VarIsInitializedOp "
        "IsVariableInitialized DestroyResourceOp DisableCopyOnRead Save SaveV2 Restore RestoreV2 "
        "MergeV2Checkpoints ShardedFilename"
    ),
    Role.INPUT: "Placeholder PlaceholderV2 PlaceholderWithDefault _Arg _DeviceArg _Recv _HostRecv",
    Role.OUTPUT: "_Retval _DeviceRetval _Send _HostSend",
    Role.PLUMBING: "Identity IdentityN RefIdentity NoOp StopGradient PreventGradient Snapshot _EagerConst",
    Role.SWITCH: "Switch RefSwitch _SwitchN",
    Role.MERGE: "Merge RefMerge",
    Role.LOOP: "Enter RefEnter Exit RefExit LoopCond ControlTrigger",
    Role.LOOP_BACK: "NextIteration RefNextIteration",
}
ROLES = {op: role for role, ops in _OPS_BY_ROLE.items() for op in ops.split()}

# The roles of the ops that do nothing but run functions. They have them only if the functions are there.
CALLING_ROLES = {
    **dict.fromkeys(["PartitionedCall", "StatefulPartitionedCall", "TPUPartitionedCall"], Role.CALL),
    **dict.fromkeys(["While", "StatelessWhile", "_While", "For"], Role.CONTROL_FLOW),
    **dict.fromkeys(["If", "StatelessIf", "_If", "Case", "StatelessCase"], Role.CONTROL_FLOW),
}
# Their first input chooses the branch, and is not passed to it.
BRANCHING_OPS = frozenset({"If", "StatelessIf", "_If", "Case", "StatelessCase"})

# Fusions that do not list their ops. `FusedBatchNorm` is an ordinary op, hence the underscore.
_SILENT_FUSION = re.compile(
    r"_(Mkl(Native)?)?(Fused(?!BatchNorm(Grad)?(V\d)?$)|PadWith|Swish|LayerNorm|Conv2DWithBias)"
)
_LEADING_OP = re.compile(
    r"DepthwiseConv2dNative|Conv[23]D(BackpropFilter)?|(Batch)?MatMul|FusedBatchNorm(Grad)?"
)
_FEED = re.compile(r"_arg_(.+)_\d+_\d+|_recv_(.+)_\d+")
_REWRITTEN = re.compile(r"(.*/)?ArithmeticOptimizer/[A-Za-z0-9]+_(?:Mul_)?(.+)")
# The nGraph bridge renames a variable that a graph only reads.
_FETCHED = re.compile(r"(.+)_openvino/_\d+")
_TRACKED = re.compile(r"(.+)/peek/_\d+")
_LEGACY_DEVICE = re.compile(r"(?:^|/)(?:device:)?(cpu|gpu|tpu):", re.IGNORECASE)
_COMPOSITION = "/unary_ops_composition"


@lru_cache(maxsize=256)
def canonical_device(device: str) -> str:
    """Spell /gpu:0 and GPU:0 as TensorFlow does after placement: /device:GPU:0."""
    spelled = _LEGACY_DEVICE.sub(lambda found: f"/device:{found[1].upper()}:", device)
    return spelled.removesuffix(":*")


@lru_cache(maxsize=1024)
def is_silent_fusion(op: str) -> bool:
    return bool(_SILENT_FUSION.match(op))


def leading_ops(fused_op: str) -> tuple[str, ...]:
    """The ops that a fusion starts with, which its name tells and its list omits."""
    named = _LEADING_OP.search(fused_op)
    return (("Pad",) if "PadWith" in fused_op else ()) + ((named[0],) if named else ())


def add_named_after(nodes: Iterable[Node]) -> None:
    """Set `named_after` on the few nodes whose roles or names allow one."""
    roles = (Role.INPUT, Role.VARIABLE)
    for node in nodes:
        name = node.name
        if (
            node.role in roles
            or "ArithmeticOptimizer/" in name
            or _COMPOSITION in name
            or "_openvino/_" in name
        ):
            node.named_after = named_after(name, node.role)


def named_after(name: str, role: Role) -> str | None:
    """The user's node that Session.run or an optimiser named this one after."""
    if role is Role.INPUT and (feed := _FEED.fullmatch(name)):
        return feed[1] or feed[2]
    if name.endswith(_COMPOSITION):
        last_member = name.removesuffix(_COMPOSITION)
        return named_after(last_member, role) or last_member
    if role is Role.VARIABLE and (tracked := _TRACKED.fullmatch(name)):
        return tracked[1]
    if "_openvino/_" in name and (fetched := _FETCHED.fullmatch(name)):
        return fetched[1]
    if "ArithmeticOptimizer/" in name and role is Role.COMPUTE and (rewritten := _REWRITTEN.fullmatch(name)):
        return (rewritten[1] or "") + rewritten[2]
    return None
