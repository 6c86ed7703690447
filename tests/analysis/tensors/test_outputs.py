"""Which outputs have lost whole channels, and which quantised inputs are not the float run's."""

import numpy as np
import pytest

from ngtf_viewer.analysis.tensors.channels import wiped_channels
from ngtf_viewer.analysis.tensors.compare import Output, Pairing, compare
from ngtf_viewer.analysis.tensors.locating import Locator
from ngtf_viewer.analysis.tensors.outputs import judge_by_outputs
from ngtf_viewer.analysis.tensors.steps import Run
from ngtf_viewer.model import Graph, Node, Role
from ngtf_viewer.model.tensors import Quantisation, Recorded

RANDOM = np.random.default_rng(0)


def in_bytes(values):
    step = (values.max() - min(values.min(), 0)) / 255
    return np.float32(values), np.float32(np.round(values / step) * step)


def detections(size, classes):
    """As on a real picture, one class is found in a few places, and all other scores are near zero."""
    scores = RANDOM.uniform(0, 1e-3, (1, classes, 400))
    scores[0, 0, :5] = RANDOM.uniform(0.3, 0.9, 5)
    return np.concatenate([RANDOM.uniform(0, size, (1, 4, 400)), scores], 1)


@pytest.mark.parametrize(("size", "classes"), [(640, 80), (640, 1), (224, 20)])
def test_scores_beside_pixels_are_wiped(size, classes):
    values = detections(size, classes)
    assert wiped_channels(*in_bytes(values))[:3] == (1, classes, classes + 4)
    assert wiped_channels(*in_bytes(values.swapaxes(1, 2)))[:3] == (2, classes, classes + 4)


def _good_outputs():
    odds = np.exp(RANDOM.normal(0, 1, (1, 50, 100)) + np.arange(100) / 4)
    features, picture = RANDOM.normal(0, 20, (3, 1, 50, 64)), RANDOM.uniform(0, 255, (1, 3, 32, 32))
    features[0, ..., :3] /= 100
    features[1, ..., :30] = RANDOM.normal(0.3, 0.002, (50, 30))
    features[2, ..., :30] /= 1000
    picture[:, :, :8] /= 500
    picture[..., :8] /= 500
    return {
        "softmax": odds / odds.sum(-1, keepdims=True),
        "a few faint features": features[0],
        "nearly constant features": features[1],
        "dead features": features[2],
        "one position": RANDOM.normal(0, 3, (1, 1000)) ** 3,
        "boxes from 0 to 1": detections(1, 80),
        "dark borders": picture,
    }


@pytest.mark.parametrize("kind", _good_outputs())
def test_good_outputs_are_not_wiped(kind):
    assert wiped_channels(*in_bytes(_good_outputs()[kind])) is None


@pytest.mark.parametrize(("shift", "is_same"), [(0, True), (1, True), (3, False), (100, False)])
def test_a_quantised_input_may_be_clipped_and_a_step_off(shift, is_same):
    values = np.linspace(-1.4, 1.4, 500, dtype=np.float32)
    stored = (np.round(values / 0.01) + shift).clip(-128, 127).astype(np.int8)
    tensors = [
        Recorded("x", "x", 0, lambda: values),
        Recorded("x", "x", 0, lambda: stored, Quantisation((0.01,), (0,), 0)),
    ]
    graph = Graph({"x": Node("x", "input", role=Role.INPUT, output_names=("x",))})
    found = compare([tensors[:1], tensors[1:]], Locator([]), Pairing({"x": "x"}, 0), 1e-3, 1e-5)
    found.outputs = [Output("x", found.rows[0])]
    judge_by_outputs(found, tuple(Run(graph, {"x": each}) for each in tensors), {"x": "x"}, 0)
    assert found.is_judged_by_outputs == is_same == (found.first_divergence is None)
