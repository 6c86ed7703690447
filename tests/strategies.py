"""Generated graphs."""

import random

from hypothesis import strategies as st

from ngtf_viewer.formats.graphdef.ops import ROLES
from ngtf_viewer.model import CONTROL, Edge, Graph, Node, Role

_SOURCES = ["Const", "VariableV2", "Placeholder"]
_OPS = [*_SOURCES, "Identity", "Assign", "Add", "Add", "Relu", "Relu", "Conv2D"]


def random_graph(size, seed, loops=True):
    choose, nodes = random.Random(seed), {}
    scopes = [f"s{n}/" for n in range(choose.choice([1, 4, 200]))]
    depth, reach = choose.choice([0, 1, 3]), choose.choice([1, 5, size])
    clusters = [None, *map(str, range(choose.choice([0, 3, 150])))]
    names = ["".join(choose.choices(scopes, k=choose.randint(0, depth))) + f"n_{n}" for n in range(size)]
    for index, name in enumerate(names):
        op = choose.choice(_OPS if index else _SOURCES)
        near = names[max(0, index - reach) : index + (2 if loops and choose.random() < 0.1 else 0)]
        count = 0 if op in _SOURCES else choose.choice([1, 1, 2, 2, 3, 40])
        inputs = tuple(Edge(choose.choice(near), choose.choice([0, 0, 1, CONTROL])) for _ in range(count))
        nodes[name] = Node(name, op, inputs, ROLES.get(op, Role.COMPUTE), cluster=choose.choice(clusters))
    return Graph(nodes)


def graphs(most=40, loops=True):
    return st.builds(random_graph, st.integers(1, most), st.integers(0, 10**6), st.just(loops))
