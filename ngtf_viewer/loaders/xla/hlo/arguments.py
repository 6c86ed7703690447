"""A module's inputs: their names and types, and which of them are variables rather than data."""

import re
from collections.abc import Iterable, Sequence

from ngtf_viewer.formats.hlo.instruction import arrays_in
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.loaders.xla.hlo import names
from ngtf_viewer.model import Shape, TensorSpec
from ngtf_viewer.words import UniqueNames

_MOST = 0.75
# Equinox's name for all arguments but the first, which is the model.
_AFTER_THE_MODEL = re.compile(r"dynamic_\w+\['rest'\]")
# An argument of a function without names for them. It is one array, and no tree.
_NAMELESS = re.compile(r"args\[\d+\]|kwargs\['\w+'\]")
# What people call an argument that holds a batch, as in batch["image"].
_TREE_OF_DATA = re.compile(
    r"(?:\w*batch|data|inputs?|examples?|samples?|features|labels|targets|[xy]s?)[\[.]"
)


def read_inputs(module: Module, given: Sequence[str]) -> tuple[TensorSpec, ...]:
    """`given` are the user's names for the parameters, where the module has none."""
    parameters, unique, found = module.parameters(module.entry), UniqueNames(), []
    for index, parameter in enumerate(parameters):
        own = module.metadata.of_text(parameter.tail).op_name
        own = f"input {index}" if own in names.NOT_OPS else own
        name = given[index] if len(given) == len(parameters) else own
        dtype, dims = next(iter(arrays_in(parameter.shape)), (None, None))
        found.append(TensorSpec(unique.claim(name), dtype, Shape(dims)))
    return tuple(found)


def plain_names(data: Iterable[str]) -> dict[str, str]:
    """Number the inputs that have only a wrapper's name, such as dynamic_nodonate['rest'][27]."""
    wrapped = filter(_AFTER_THE_MODEL.match, data)
    return {name: f"input {number}" for number, name in enumerate(wrapped)}


def variable_positions(module: Module, inputs: Sequence[TensorSpec]) -> set[int]:
    """Return the positions of the inputs that are weights or other state."""
    parameters = module.parameters(module.entry)
    if not any("XLA_Args" in each.tail for each in parameters):
        # A path into a tree of arrays, such as params['dense'], is how JAX names a weight.
        in_trees = (n for n, each in enumerate(inputs) if "[" in each.name or "." in each.name)
        found = {n for n in in_trees if not _TREE_OF_DATA.match(inputs[n].name)}
        found = {n for n in found if not _NAMELESS.fullmatch(inputs[n].name)} or found
        if len(found) < len(inputs):
            return found
        models = {n for n, each in enumerate(inputs) if not _AFTER_THE_MODEL.match(each.name)}
        return _updated(module, inputs) or (models if len(models) > _MOST * len(inputs) else found)
    # TensorFlow first reshapes each argument that is not a variable. Optimising removes that.
    reshapes = (e for e in module.instructions(module.entry) if e.opcode == "reshape" and not e.tail)
    data = {name for each in reshapes for name in each.operands} & {each.name for each in parameters}
    is_marked = data and not module.is_scheduled
    return {
        n
        for n, each in enumerate(parameters)
        if (each.name not in data if is_marked else n in module.aliased)
    }


def _updated(module: Module, inputs: Sequence[TensorSpec]) -> set[int]:
    """Return the inputs that have a result of their shape, if most have.

    A wrapper such as Equinox's puts weights and data in one nameless tree. A step returns only the former.
    """
    results = set(arrays_in(module.root(module.entry).shape))
    found = {n for n, each in enumerate(inputs) if (each.dtype, each.shape.dims) in results}
    return found if len(found) > _MOST * len(inputs) else set()
