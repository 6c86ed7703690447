"""Prints the attributes of an instruction in an `HloProto` as XLA does, and in XLA's order."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from ngtf_viewer.formats.hlo.proto_schema import classes
from ngtf_viewer.formats.hlo.proto_values import braced, commas, quoted

_FFT_TYPES = dict(enumerate(["FFT", "IFFT", "RFFT", "IRFFT"]))
_PRECISIONS = dict(enumerate(["default", "high", "highest"]))
_ALGORITHMS = dict(
    enumerate(
        "any_f8_any_f8_f32 any_f8_any_f8_f32_fast_accum f16_f16_f16 f16_f16_f32 bf16_bf16_bf16 "  # noqa: SIM905
        "bf16_bf16_f32 bf16_bf16_f32_x3 bf16_bf16_f32_x6 tf32_tf32_f32 tf32_tf32_f32_x3 f32_f32_f32 "
        "f64_f64_f64 bf16_bf16_f32_x9".split(),
        1,
    )
)
# These print their dimensions even if there are none.
_HAS_DIMENSIONS = frozenset({"broadcast", "reduce", "transpose", "reverse"})
_METADATA_ORDER = (
    *("op_type", "op_name", "source_file", "source_line", "source_end_line", "source_column"),
    *("source_end_column", "deduplicated_name", "scheduling_name", "stack_frame_id"),
)


def _lists(numbers: Any, *names: str) -> Iterator[str]:
    """Print those of a message's lists that are not empty."""
    return (f"{name}={braced(values)}" for name in names if (values := getattr(numbers, name)))


def _dot(numbers: Any) -> Iterator[str]:
    for side in ("lhs", "rhs"):
        yield from _lists(numbers, f"{side}_batch_dims")
        yield f"{side}_contracting_dims={braced(getattr(numbers, f'{side}_contracting_dims'))}"


def _indexing(numbers: Any) -> Iterator[str]:
    """Print a gather's or a scatter's numbers: three lists, two more unless empty, and the index vector."""
    names = [field.name for field in numbers.DESCRIPTOR.fields]
    yield from (f"{name}={braced(getattr(numbers, name))}" for name in names[:3])
    yield from _lists(numbers, *names[4:])
    yield f"index_vector_dim={numbers.index_vector_dim}"


def _window(window: Any) -> Iterator[str]:
    usual = {"size": None, "stride": "1", "pad": "0_0", "lhs_dilate": "1", "rhs_dilate": "1"}
    parts = []
    for name, default in (*usual.items(), ("rhs_reversal", "0")):
        values = [f"{a.low}_{a.high}" if name == "pad" else str(getattr(a, name)) for a in window.axes]
        if any(value != default for value in values):
            parts.append(f"{name}={'x'.join(values)}")
    if parts:
        yield f"window={{{' '.join(parts)}}}"


def _labels(labels: Any) -> Iterator[str]:
    def of(space: Sequence[int], **letters: int) -> str:
        named = {axis: str(label) for label, axis in (*letters.items(), *enumerate(space))}
        return "".join(named.get(axis, "?") for axis in range(len(space) + 2))

    lhs = of(labels.input_space, b=labels.input_batch, f=labels.input_feature)
    rhs = of(labels.kernel_space, i=labels.kernel_in, o=labels.kernel_out)
    yield f"dim_labels={lhs}_{rhs}->{of(labels.output_space, b=labels.output_batch, f=labels.output_feature)}"


def _slices(slices: Any) -> Iterator[str]:
    has_stride = any(each.stride != 1 for each in slices)
    ranges = (f"[{each.start}:{each.limit}{f':{each.stride}' * has_stride}]" for each in slices)
    yield f"slice={{{', '.join(ranges)}}}"


def _padding(padding: Any) -> Iterator[str]:
    has_interior = any(each.interior for each in padding.axes)
    yield "padding=" + "x".join(f"{a.low}_{a.high}{f'_{a.interior}' * has_interior}" for a in padding.axes)


def _precision(precision: Any) -> Iterator[str]:
    if any(precision.operands):
        yield f"operand_precision={braced(_PRECISIONS.get(each, each) for each in precision.operands)}"
    if precision.algorithm in _ALGORITHMS:
        yield f"algorithm=dot_{_ALGORITHMS[precision.algorithm]}"


def _iota(devices: Any) -> str:
    return f"<=[{commas(devices.sizes)}]" + (f"T({commas(devices.order)})" if len(devices.sizes) > 1 else "")


def _groups(groups: Any) -> Iterator[str]:
    yield f"replica_groups={braced(braced(each.values) for each in groups)}"


def _iota_groups(groups: Any) -> Iterator[str]:
    yield f"replica_groups=[{groups.count},{groups.size}]{_iota(groups)}"


def _mesh_groups(groups: Any) -> Iterator[str]:
    names = {n: f"'{quoted(axis.name[:100])[1:-1]}'" for n, axis in enumerate(groups.mesh.axes)}
    mesh = commas(f"{names[n]}={axis.size}" for n, axis in enumerate(groups.mesh.axes))
    axes = (
        names.get(each.axis, "?") + (f":({each.part.before}){each.part.size}" if each.part.size else "")
        for each in groups.axes
    )
    yield f"replica_groups=mesh[{mesh}] {braced(axes)}"


def _overwrites(pairs: Any) -> Iterator[str]:
    texts = (f"{braced(each.output)}: ({each.operand}, {braced(each.index)})" for each in pairs)
    yield f"output_to_operand_aliasing={{{', '.join(texts)}}}"


def _plain(name: str, text: Callable[[Any], str] = str) -> Callable[[Any], list[str]]:
    return lambda value: [f"{name}={text(value)}"]


def _flag(name: str) -> Callable[[Any], list[str]]:
    return lambda _: [f"{name}=true"]


def _count(name: str) -> Callable[[Any], list[str]]:
    return lambda count: [f"{name}={count}"] if count > 1 else []


def _word(text: str) -> str:
    if not (text.isascii() and text.isalnum()):
        raise ValueError("an instruction's kind is not a word")
    return text


# What each field that is set prints.
_PRINTERS: dict[str, Callable[[Any], Any]] = {
    "fusion_kind": _plain("kind", _word),
    "channel": _plain("channel_id"),
    "groups": _groups,
    "group_list": lambda each: _iota_groups(each.iota) if each.iota.count else _groups(each.groups),
    "iota_groups": _iota_groups,
    "mesh_groups": _mesh_groups,
    "routes": _plain(
        "source_target_pairs", lambda routes: braced(braced((r.source, r.target)) for r in routes)
    ),
    "is_host_transfer": _flag("is_host_transfer"),
    "dimensions": _plain("dimensions", braced),
    "has_global_ids": _flag("use_global_device_ids"),
    "is_stable": _flag("is_stable"),
    "direction": _plain("direction", _word),
    "window": _window,
    "labels": _labels,
    "feature_groups": _count("feature_group_count"),
    "batch_groups": _count("batch_group_count"),
    "dot": _dot,
    "ragged": lambda each: [*_dot(each.dot), *_lists(each, "lhs_ragged_dims", "rhs_group_dims")],
    "precision": _precision,
    "slices": _slices,
    "slice_sizes": _plain("dynamic_slice_sizes", braced),
    "padding": _padding,
    "gather": _indexing,
    "gather_sizes": _plain("slice_sizes", braced),
    "scatter": _indexing,
    "are_sorted": _flag("indices_are_sorted"),
    "are_unique": _flag("unique_indices"),
    "fft_length": _plain("fft_length", braced),
    "target": _plain("custom_call_target", quoted),
    "has_side_effect": _flag("custom_call_has_side_effect"),
    "overwrites": _overwrites,
}
_RANKS = {name: rank for rank, name in enumerate(_PRINTERS)}


def own_attributes(instruction: Any) -> Iterator[str]:
    """Yield the attributes that depend on the opcode, apart from the computations that it calls."""
    opcode = instruction.opcode
    # A field that is zero or empty is not stored, so for these the opcode says that it is there.
    if opcode == "get-tuple-element":
        yield f"index={instruction.index}"
    elif opcode == "iota":
        yield f"iota_dimension={commas(instruction.dimensions[:1]) or 0}"
        return
    elif opcode == "fft":
        yield f"fft_type={_FFT_TYPES.get(instruction.fft_type, 'unknown')}"
    elif opcode == "topk":
        yield f"k={instruction.k}, largest={'true' if instruction.is_largest else 'false'}"
    elif opcode == "reduce-precision":
        yield f"exponent_bits={instruction.exponent_bits}, mantissa_bits={instruction.mantissa_bits}"
    elif opcode in _HAS_DIMENSIONS and not instruction.dimensions:
        yield "dimensions={}"
    stored = {field.name: value for field, value in instruction.ListFields() if field.name in _RANKS}
    for name in sorted(stored, key=_RANKS.__getitem__):
        yield from _PRINTERS[name](stored[name])


def called(opcode: str, names: Sequence[str]) -> str:
    """Print the computations that an instruction calls. In an async pair, only the start names one."""
    if opcode in ("fusion", "async-start"):
        return f"calls={names[0]}"
    if opcode == "while" and len(names) == 2:
        return f"condition={names[1]}, body={names[0]}"
    if opcode == "select-and-scatter" and len(names) == 2:
        return f"select={names[0]}, scatter={names[1]}"
    if opcode == "conditional":
        return f"branch_computations={{{', '.join(names)}}}"
    if opcode == "custom-call" or len(names) > 1:
        return f"called_computations={{{', '.join(names)}}}"
    return "" if opcode.startswith("async-") else f"to_apply={names[0]}"


def sharding_text(sharding: Any) -> str:
    """Print the usual shardings. Any other is `{unknown}`."""
    if sharding.type == 2:
        return f"{{{', '.join(map(sharding_text, sharding.elements))}}}"
    if sharding.type == 3:
        devices = _iota(sharding) if sharding.sizes else commas(sharding.devices)
        last = " last_tile_dim_replicate" if sharding.replicates_last else ""
        return f"{{devices=[{commas(sharding.tiles)}]{devices}{last}}}"
    kinds = {0: "replicated", 1: f"maximal device={commas(sharding.devices)}", 4: "manual"}
    return f"{{{kinds.get(sharding.type, 'unknown')}}}"


def frontend_text(frontend: Any) -> str:
    pairs = sorted((each.key, each.value) for each in frontend.settings)
    return braced(f"{quoted(key)[1:-1]}={json_or_quoted(value)}" for key, value in pairs)


@lru_cache(maxsize=1024)
def json_or_quoted(data: bytes) -> str:
    """Print a JSON object as it is, on one line, and anything else as a string."""
    try:
        text = data.decode()
        if text.startswith("{") and isinstance(json.loads(text), dict):
            return text.replace("\n", " ").replace("\r", " ")
    except (RecursionError, ValueError):
        pass
    return quoted(data)


@lru_cache(maxsize=1 << 16)
def metadata_text(stored: bytes) -> str:
    metadata = classes()["Metadata"].FromString(stored)
    values = ((name, getattr(metadata, name)) for name in _METADATA_ORDER)
    return " ".join(
        f"{name}={quoted(value) if isinstance(value, bytes) else value}" for name, value in values if value
    )
