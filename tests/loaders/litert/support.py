"""Small LiteRT models, written with the runtime's schema."""

import pytest

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
flatbuffers = pytest.importorskip("flatbuffers")


def _filled(table, **fields):
    vars(table).update(fields)
    return table


def _subgraph(ops, kinds):
    tensors, operators = [_filled(schema.TensorT(), shape=[1, 8]) for _ in range(len(ops) + 1)], []
    for at, (op, inputs) in enumerate(ops):
        if inputs == ["half"]:
            inputs = [len(tensors)]
            tensors.append(_filled(schema.TensorT(), shape=[1, 8], type=schema.TensorType.FLOAT16, buffer=1))
        made = _filled(schema.OperatorT(), opcodeIndex=kinds.index(op), inputs=inputs, outputs=[at + 1])
        if op == "STABLEHLO_COMPOSITE":
            made.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
            options = {"name": "odml.mine", "decompositionSubgraphIndex": 1, "compositeAttributes": []}
            made.builtinOptions2 = _filled(schema.StableHLOCompositeOptionsT(), **options)
        if op in ("ADD", "MUL"):
            made.builtinOptionsType = getattr(schema.BuiltinOptions, f"{op.title()}Options")
            made.builtinOptions = getattr(schema, f"{op.title()}OptionsT")()
        operators.append(made)
    return _filled(schema.SubGraphT(), tensors=tensors, operators=operators, inputs=[0], outputs=[len(ops)])


def _code(op):
    number = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
    custom = None if op.isupper() else op
    fields = {"builtinCode": number, "deprecatedBuiltinCode": min(number, 127), "customCode": custom}
    return _filled(schema.OperatorCodeT(), **fields)


def _signature(name, index, subgraph):
    inputs, outputs = (
        [_filled(schema.TensorMapT(), name=key, tensorIndex=ends[0])]
        for key, ends in (("x", subgraph.inputs), ("y", subgraph.outputs))
    )
    fields = {"signatureKey": name, "subgraphIndex": index, "inputs": inputs, "outputs": outputs}
    return _filled(schema.SignatureDefT(), **fields)


def write_model(path, *subgraphs, signatures=()):
    """A subgraph is a list of ops with their inputs. Tensor 0 is its input, and op N writes tensor N + 1.

    The input "half" is a float16 constant. A composite's body is the second subgraph.
    """
    kinds = sorted({op for ops in subgraphs for op, _ in ops})
    model = _filled(schema.ModelT(), version=3, operatorCodes=list(map(_code, kinds)))
    model.subgraphs = [_subgraph(ops, kinds) for ops in subgraphs]
    model.signatureDefs = [_signature(name, at, model.subgraphs[at]) for at, name in enumerate(signatures)]
    model.buffers = [schema.BufferT(), _filled(schema.BufferT(), data=[0] * 16)]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path
