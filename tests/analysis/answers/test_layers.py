from collections import Counter

import pytest

from ngtf_viewer.analysis.provenance.layer_names import layer_names
from ngtf_viewer.classic import load_file
from ngtf_viewer.loaders.tensorflow.vocabulary import VOCABULARY
from ngtf_viewer.model import Node
from tests.support import CNN, NGRAPH, SAMPLES, answer, run


@pytest.mark.parametrize(
    "expected",
    [
        {"conv/Conv2D": "conv", "conv/Relu": "conv", "pool1": "pool1", "Relu_2": "(no layer)"},
        {"m/a/Relu": "m/a", "m/b/query/Relu": "m/b", "m/b/Relu": "m/b", "m/c/Relu": "m/c", "m/Relu": "m"},
        {"dense/Tensordot/a": "dense", "dense/Tensordot/b": "dense", "dense/Gelu/c": "dense"},
        {
            "m/a/Relu": "m/a",
            "m/b/Relu": "m/b",
            "gradient_tape/m/a/ReluGrad": "m/a",
            "gradient_tape/m/b/MatMul/MatMul_1": "m/b",
            **{f"adam/update_{n}/Mul": "adam" for n in range(20)},
        },
        {
            "fc/MatMul": "fc",
            "pool": "pool",
            "training/gradients/fc/MatMul_grad/tuple/MatMul": "fc",
            "gradients_1/pool_grad/MaxPoolGrad": "pool",
        },
    ],
    ids=["flat", "in a model's scope", "composite ops", "a tape's gradients", "symbolic gradients"],
)
def test_which_scopes_are_layers(expected):
    assert layer_names([Node(name, "Relu") for name in expected], VOCABULARY) == list(expected.values())


def test_a_layer_counts_the_users_ops_and_not_the_fused_node():
    layers = {each["name"]: each for each in answer("report", CNN)["graphs"][0]["layers"]}
    assert [layers["conv1"][key] for key in ("ops", "accelerated", "clusters")] == [3, 3, ["3"]]
    assert [layers["conv3"][key] for key in ("ops", "accelerated", "kernels")] == [3, 0, ["conv3/Relu"]]
    rows = [line.split() for line in run("report", CNN, "--layers").stdout.splitlines()]
    # It is fused on the host, of whose kernels the dump says nothing.
    assert ["conv3", "3", "0"] in rows


def test_times_add_up_to_the_clusters_and_a_fused_convolution_does_not_get_only_its_relus():
    (graph,) = answer("report", CNN)["graphs"]
    times = {each["name"]: each["time_us"] for each in graph["layers"]}
    assert sum(filter(None, times.values())) == pytest.approx(
        sum(each["time_us"] for each in graph["clusters"])
    )
    assert times["conv1"] is None or times["conv1"] >= 30


def test_gradients_count_with_their_layer():
    layers = {
        each["name"]: each["ops"] for each in answer("report", NGRAPH / "train")["graphs"][-1]["layers"]
    }
    ops = Counter(node.op for node in load_file(NGRAPH / "train/network.pb").node if "hidden/" in node.name)
    assert (
        layers["hidden"]
        == sum(ops[op] for op in ("MatMul", "BiasAdd", "Relu", "ReluGrad", "BiasAddGrad")) - 1
    )
    assert not any("gradients" in name for name in layers)


def test_a_training_step_lists_its_layers_in_the_order_of_the_forward_pass():
    layers = answer("report", SAMPLES / "hlo/jax_gpu.tar.xz")["graphs"][-1]["layers"]
    names = [each["name"] for each in layers if each["ops"]]
    assert names == ["layer_0/attention", "layer_0/mlp", "loss", "sgd"]


def test_a_trained_model_that_does_much_work_itself_still_has_layers():
    names = [*(f"net/op{n}" for n in range(4)), *(f"net/{layer}/op{n}" for layer in "ab" for n in range(2))]
    nodes = [Node(name, "Relu") for name in [*names, "gradient_tape/net/a/op0/Grad"]]
    assert set(layer_names(nodes, VOCABULARY)) == {"net", "net/a", "net/b"}
