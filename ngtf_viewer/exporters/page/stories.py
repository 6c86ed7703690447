"""The story of every node of every pass, with each distinct text stored once."""

from collections.abc import Hashable

from ngtf_viewer.analysis.answers.plots import Plots
from ngtf_viewer.analysis.answers.story import Storyteller
from ngtf_viewer.analysis.findings import Findings

# A story's ending, and each pass with what it did.
StoryText = tuple[str, tuple[tuple[str, str], ...]]


def numbered_stories(findings: Findings) -> tuple[list[StoryText], list[dict[str, int]]]:
    """Return the distinct stories, and for each pass the number of each node's."""
    # The panel lists an op's kernels as links.
    teller = Storyteller(findings, lists_kernels=False)
    texts: dict[StoryText, int] = {}

    def number_of(name: str, index: int) -> int:
        story = teller.tell(name, index)
        return texts.setdefault((story.ending, tuple(story.events)), len(texts))

    plots = Plots(findings, teller.not_fused_reasons)
    first, by_plot = {}, dict[Hashable, int]()
    for name in findings.history[0].graph.nodes:
        plot = plots.of(name)
        if plot is None or (number := by_plot.get(plot)) is None:
            number = by_plot[plot] = number_of(name, 0)
        first[name] = number
    numbers = [first]
    for index, (_, graph, diff) in enumerate(findings.history[1:], 1):
        assert diff is not None
        earlier = numbers[-1]
        if not (diff.added or diff.removed or diff.fusions or diff.renamed or diff.renumbered) and (
            earlier.keys() == graph.nodes.keys()
        ):
            numbers.append(earlier)
            continue
        names = ((name, diff.earlier_name(name)) for name in graph.nodes)
        numbers.append({name: earlier[old] if old else number_of(name, index) for name, old in names})
    return list(texts), numbers
