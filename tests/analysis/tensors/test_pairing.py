from dataclasses import replace

import pytest

from ngtf_viewer.analysis.laws.tensors import pairing_breaches
from ngtf_viewer.analysis.tensors.pairing import partners
from tests.support import graph_of

CHAIN = "x Placeholder; s1 Exp x; s2 AddV2 s1; s3 Log s2"
SHIFTED = "x Placeholder; s2 Exp x; s3 AddV2 s2; s4 Log s3"


def model(sketch):
    """Each node writes one tensor of its own name."""
    graph = graph_of(sketch)
    for node in graph:
        node.output_names = (node.name,)
    graph.vocabulary = replace(graph.vocabulary, is_conversion_op=("Q", "DQ").__contains__)
    return graph


def pairs_of(first, second):
    graphs = model(first), model(second)
    found = partners([list(graph.nodes) for graph in graphs], [graphs])
    assert list(pairing_breaches(*graphs, found)) == []
    return " ".join(a if a == b else f"{a}={b}" for a, b in sorted(found.items()))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (CHAIN, SHIFTED, "s1=s2 s2=s3 s3=s4 x"),
        (
            "x Placeholder; q MatMul x; k MatMul x; t Transpose k; s Mul q t",
            "x Placeholder; q MatMul x; k MatMul x; t Transpose q; s Mul k t",
            "k=q q=k s t x",
        ),
        (
            "x Placeholder; conv Conv x; relu Relu conv; y Conv relu",
            "x Placeholder; relu Conv x; q Q relu; dq DQ q; y Conv dq",
            "conv=relu relu=q x y",
        ),
        (
            "x Placeholder; a/d Dense x; b/d Dense a/d; c/d Dense b/d; y Relu c/d",
            "x Placeholder; a/d Dense x; c/d Dense a/d; y Tanh c/d",
            "a/d c/d x y",
        ),
        (
            "x Placeholder; a Mean x; b Sub x a; norm Div b; y Relu norm",
            "x Placeholder; norm LayerNorm x; y Relu norm",
            "norm x y",
        ),
        (
            "x Placeholder; a Relu x; b Conv a; c Pool b; d Relu c; e Softmax d",
            "x Placeholder; n1 Tanh x; n2 Conv n1; n3 Pool n2; n4 Tanh n3; n5 Softmax n4",
            "a=n1 b=n2 c=n3 d=n4 e=n5 x",
        ),
        (
            "x Placeholder; z Placeholder; a Exp x; t Abs a; b Neg z",
            "x Placeholder; z Placeholder; a Exp x; b Neg z; t Sin b",
            "a b x z",
        ),
        (
            "x Placeholder; a Mean x; b DQ a; y Square b",
            "x Placeholder; b Mean x; a DQ b; y Square a",
            "a=b b=a x y",
        ),
    ],
    ids=[
        "shifted",
        "siblings",
        "dropped relu",
        "dropped layer",
        "fused",
        "two edits",
        "name elsewhere",
        "names swapped across a conversion",
    ],
)
def test_tensors_are_paired_by_place(first, second, expected):
    assert pairs_of(first, second) == expected


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        ({"s2": "s2"}, "stands exactly at its place"),
        ({"s1": "s4", "s3": "s2"}, "its partner comes after"),
        ({"s1": "s2", "s2": "s2"}, "paired with 2 tensors"),
    ],
)
def test_the_law_notices_a_wrong_pair(pairs, words):
    assert any(words in each for each in pairing_breaches(model(CHAIN), model(SHIFTED), pairs))
