from hypothesis import given
from hypothesis import strategies as st

from ngtf_viewer.analysis.placement.contraction import Contraction

SIZE = 9
PAIRS = st.lists(st.sampled_from([(a, b) for b in range(SIZE) for a in range(b)]), min_size=1, unique=True)


def groups_after(graph, edges):
    for edge in edges:
        source, target = map(graph.find, edge)
        if target in graph.after[source]:
            graph.contract(source, target)
    return {frozenset(n for n in range(SIZE) if graph.find(n) == graph.find(each)) for each in range(SIZE)}


@given(PAIRS, st.data())
def test_a_trial_leaves_no_trace(edges, data):
    tried, kept = (data.draw(st.lists(st.sampled_from(edges))) for _ in range(2))
    graph = Contraction(SIZE, edges)
    with graph.trial():
        groups_after(graph, tried)
    assert groups_after(graph, kept) == groups_after(Contraction(SIZE, edges), kept)
