"""The arithmetic of nodes that touch a part of a large tensor, in the forms that PyTorch prints."""

import pytest

from ngtf_viewer.formats.torch.fx_text import parse_graph
from ngtf_viewer.formats.torch.sizes import Sizes
from ngtf_viewer.loaders.pytorch.costs import Arithmetic


@pytest.mark.parametrize(
    ("call", "operations"),
    [
        ("index_put_.default(large, [None, places], small)", 0),
        ("index_put.default(large, [places], small, True)", 24),
        ("scatter.src(large, 0, places, small)", 0),
        ("scatter_add.default(large, 0, places, small)", 24),
        ("scatter_reduce.two(large, 0, places, small, 'amax', include_self = False)", 24),
        ("select_scatter.default(large, small, 0, 1)", 0),
        ("_embedding_bag.default(large, places, places)", 24),
        ("_embedding_bag_backward.default(small, places, places)", 24),
    ],
)
def test_a_scatter_or_a_bag_counts_only_the_values_that_it_adds(call, operations):
    graph = parse_graph(
        'def forward(self, large: "f32[1000, 8]", places: "i64[3]", small: "f32[3, 8]"):\n'
        f'    result: "f32[1000, 8]" = torch.ops.aten.{call}\n    return (result,)'
    )
    assert Arithmetic(graph, Sizes({})).of(graph.nodes["result"]) == operations
