from ngtf_viewer.analysis.provenance.layer_names import layer_names
from ngtf_viewer.model import Node, Vocabulary


def test_a_scope_with_nearly_all_ops_is_opened_although_it_has_some_of_its_own():
    """As in an exported GPT-2, whose `transformer` makes the mask itself."""
    sizes = {"m/transformer": 7, "m/transformer/h.0": 13, "m/transformer/h.1": 13, "m/lm_head": 1}
    nodes = [Node(f"{scope}/Add_{n}", "Add") for scope, size in sizes.items() for n in range(size)]
    assert set(layer_names(nodes, Vocabulary())) == sizes.keys()
