"""Modules that real JAX and TensorFlow compile, as we and XLA's own parser read them."""

import sys

import pytest

from ngtf_viewer.files.source import from_bytes
from ngtf_viewer.formats.hlo.module import Module
from tests.support import answer, run

# The computations of other ops, such as the adder of a reduction, are not opened.
OPENED = {"fusion", "call", "while", "conditional"}


def jax_function(name):
    import jax
    import jax.numpy as jnp

    def scanned(x):
        with jax.named_scope('a "cell", é'):
            return jax.lax.scan(lambda h, row: (jnp.tanh(x @ h + row), h.sum()), x[0], x)

    def branches(x):
        return jax.lax.switch(x.argmax() % 3, [jnp.sin, jnp.sort, lambda v: v.T @ v], x)

    def mixed(x):
        picture = jax.lax.conv(x[None, None], x[None, None, :2, :2], (1, 1), "SAME")[0, 0]
        return (
            jnp.linalg.cholesky(picture @ picture.T + jnp.eye(4)).at[1].add(2),
            jnp.fft.fft(x),
            x[x.argmin(0)],
        )

    functions = {
        "scan": scanned,
        "switch": branches,
        "mixed": mixed,
        "grad": jax.grad(lambda x: scanned(x)[1].sum()),
    }
    return jax.jit(functions[name]).lower(jnp.ones((4, 4)))


def assert_read_as_xla_reads(text):
    from jaxlib._hlo import hlo_module_from_text
    from tensorflow.compiler.xla.service.hlo_pb2 import HloModuleProto

    proto = HloModuleProto.FromString(hlo_module_from_text(text).as_serialized_hlo_module_proto())
    module = Module(from_bytes("module", text.encode()))
    assert module.entry == proto.entry_computation_name
    computations = {each.id: each.name for each in proto.computations}
    for computation in proto.computations:
        # An operand's id is local to its computation in some versions, and global in others.
        names = {each.id & 0xFFFFFFFF: each.name for each in computation.instructions}
        expected = {
            each.name: (
                each.opcode,
                [names[id & 0xFFFFFFFF] for id in each.operand_ids],
                sorted(computations[id] for id in each.called_computation_ids if each.opcode in OPENED),
                each.metadata.op_name,
            )
            for each in computation.instructions
        }
        assert expected == {
            each.name: (
                each.opcode,
                list(each.operands),
                sorted(each.callees()),
                module.metadata.of_text(each.tail).op_name,
            )
            for each in module.instructions(computation.name)
        }
        assert module.root(computation.name).name == names[computation.root_id & 0xFFFFFFFF]


@pytest.mark.parametrize("name", ["scan", "switch", "mixed", "grad"])
@pytest.mark.live
def test_jax(name, tmp_path):
    lowered = jax_function(name)
    assert_read_as_xla_reads(lowered.as_text("hlo", debug_info=True))
    assert_read_as_xla_reads(text := lowered.compile().as_text())
    (path := tmp_path / "compiled.txt").write_text(text, encoding="utf-8")
    sources = {
        line for kernel in answer("report", path)["graphs"][0]["kernels"] for line in [kernel["source"]]
    }
    assert any(each and each.startswith("test_module.py:") for each in sources)


def test_tensorflow(tf, tmp_path):
    from tensorflow.compiler.xla.service.hlo_pb2 import HloProto

    @tf.function(jit_compile=True)
    def model(x):
        with tf.name_scope("body"):
            for _ in tf.range(tf.argmax(x[0], output_type=tf.int32)):
                x = tf.tanh(x @ x)
        return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.nn.softmax(x), lambda: -x)

    ir = model.experimental_get_compiler_ir(tf.ones((4, 4)))
    assert_read_as_xla_reads(ir(stage="hlo"))
    # The optimised text has a shorthand for a tuple's element that JAX's parser may not know yet.
    (path := tmp_path / "ir.txt").write_text(ir(stage="optimized_hlo"), encoding="utf-8")
    proto = HloProto.FromString(ir(stage="optimized_hlo_proto_serialized")).hlo_module
    # The CPU compiles a small loop, with all that it calls, as one kernel.
    bodies = {each.id: each.instructions for each in proto.computations}
    everything = [i for body in bodies.values() for i in body]
    inside = [i for i in everything if "xla_cpu_small_call" in i.frontend_attributes.map]
    for instruction in inside:
        inside += [i for id in instruction.called_computation_ids for i in bodies[id]]
    fusions = {i.name for i in everything if i.opcode == "fusion"} - {i.name for i in inside}
    kernels = answer("report", path)["graphs"][0]["kernels"]
    assert {each["name"] for each in kernels if each["op"] == "fusion"} == fusions
    assert any("body/while/Tanh" in each["origins"] for each in kernels)


@pytest.mark.live
def test_a_loop_is_traced_from_tensorflows_graph(tmp_path):
    script = """
import tensorflow as tf
@tf.function(jit_compile=True)
def model(x, steps):
    for _ in tf.range(steps):
        x = tf.nn.softmax(tf.tanh(x @ x + 1) * x - tf.sin(x))
    return x
model(tf.ones((4, 4)), tf.constant(3))
"""
    (tmp_path / "run.py").write_text(script)
    run("capture", "--quiet", "-o", tmp_path / "dump", "--", sys.executable, tmp_path / "run.py")
    assert answer("report", tmp_path / "dump")["warnings"] == []
    (node,) = answer("why", tmp_path / "dump", "while/Tanh")["nodes"]
    assert node["steps"][0]["pass"] == "original" and node["targets"]
