"""Everything on the page of a diff: its lines, and the earlier and the later graph as two sides."""

from functools import partial
from itertools import islice

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.exporters.page.chunks import store
from ngtf_viewer.exporters.page.columns import Json, column, steps
from ngtf_viewer.exporters.page.content import COLOURS, traced_targets
from ngtf_viewer.exporters.page.details_data import details_data
from ngtf_viewer.exporters.page.rows_data import Store, rows_data
from ngtf_viewer.exporters.page.view_data import ViewData, layer_view_data, view_data
from ngtf_viewer.exporters.text.changes import diff_blocks, diff_summary
from ngtf_viewer.exporters.text.cost_changes import figure_changes
from ngtf_viewer.model import FateKind, GraphKind
from ngtf_viewer.views.layers.outline import layer_outline
from ngtf_viewer.views.pass_scenes import pass_scene
from ngtf_viewer.views.scene import Scene, graph_scene
from ngtf_viewer.views.selection import changes_of


def diff_content(
    diff: Diff, title: str, sides: tuple[str, str], warnings: list[str]
) -> tuple[Json, dict[bytes, int]]:
    """Return the manifest and its chunks. `sides` are the names of the earlier and the later graph."""
    chunks: dict[bytes, int] = {}
    keep, names = partial(store, chunks), diff.before.nodes | diff.after.nodes
    renames = [(name, fate.target) for name, fate in diff.fates.items() if fate.target not in (None, name)]
    graph = {
        "id": "",
        "purpose": "",
        "views": _views(diff, sides, keep),
        "mainView": 1,
        "finalView": 1,
        "passCount": 2,
        "modules": [],
        "report": keep(rows_data(diff_blocks(diff, brief=True), keep, names)),
        "layers": keep({"rows": [], "placed": None, "outside": "host", "notes": []}),
        "stories": keep([]),
        "renames": keep([[], renames]),
        "traced": keep(traced_targets(diff.fates)),
    }
    manifest = {"title": title, "comparison": [], "warnings": warnings, "graphs": [graph], "mainGraph": ""}
    rest: Json = {"start": {}, "errors": None, "omissions": [], "isDiff": True, "summary": _summary(diff)}
    return manifest | rest | COLOURS, chunks


def _summary(diff: Diff) -> str:
    """Return what a saved picture's title says of the change."""
    figures = figure_changes(diff.costs.before, diff.costs.after) if diff.costs else ()
    return "; ".join([*islice(figures, 1), diff_summary(diff)])


def _views(diff: Diff, titles: tuple[str, str], keep: Store) -> list[Json]:
    """Return the two sides: as the models' layers if both have them, and else as their ops."""
    scenes = _scenes(diff, titles)
    models = list(filter(None, map(_layers, scenes, _models(diff))))
    if len(models) < 2:
        return [_view(view_data(scene), keep) for scene in scenes]
    views = [_view(each, keep) for each in models]
    for view, model, scene in zip(views, models, scenes, strict=True):
        if not model.scene.is_one_function and any(node.cluster for node in scene.graph):
            view["byCluster"] = _view(view_data(scene), keep)
    return views


def _models(diff: Diff) -> list[Findings]:
    """Return the runs that have layers. Two lone graphs with fusions between them are passes of one model."""
    runs = [each for each in diff.runs or () if isinstance(each, Findings) and len(each.layers) > 1]
    return [] if diff.fusions and all(each.compiled.kind is GraphKind.MODEL for each in runs) else runs


def _layers(compared: Scene, findings: Findings) -> ViewData | None:
    scene = pass_scene(findings, findings.compiled.final)
    scene.title, scene.changes, scene.is_compiled = compared.title, compared.changes, True
    # How a node changed matters more here than its kernels.
    scene.notes, scene.fusions = compared.notes, scene.fusions | compared.fusions
    layers = layer_outline(scene, findings, ())
    return layers and layer_view_data(layers)


def _scenes(diff: Diff, titles: tuple[str, str]) -> tuple[Scene, Scene]:
    """Return the earlier and the later graph, each with its nodes' changes."""
    before, after = graph_scene(titles[0], diff.before), graph_scene(titles[1], diff.after)
    after.changes = changes_of(diff)
    after.fusions.update((fusion.name, fusion) for fusion in diff.fusions)
    after.notes = {name: [each.detail for each in found] for name, found in diff.changed.items()}
    for name, earlier in diff.truly_renamed().items():
        after.notes.setdefault(name, []).append(f"was {earlier}")
    for name, fate in diff.fates.items():
        if change := "fused" if fate.kind is FateKind.FUSED else after.changes.get(fate.target or ""):
            before.changes[name] = change
    before.changes |= dict.fromkeys(diff.removed, "removed")
    return before, after


def _view(drawn: ViewData, keep: Store) -> Json:
    scene, names, structure = drawn
    details = details_data(scene, names)
    structure |= {"placements": None, "layers": None}
    details |= {"counterparts": {"values": [], "rows": []}, "plainMembers": []}
    return {
        "name": scene.title,
        "structure": keep(structure),
        "details": keep(details),
        "changes": keep(column(map(scene.changes.get, names))),
        "storySteps": keep(steps([-1] * len(names))),
        "diff": [],
    }
