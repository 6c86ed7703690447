"""Analysis knows no producer and no op: all that comes from the loaders, through the model."""

import ast
import re

import pytest

from ngtf_viewer.loaders.registry import producers
from tests.support import ROOT

NEUTRAL = ["model", "analysis", "views", "exporters/text", "exporters/page", "exporters/pictures"]
NAMES = [*(each.name for each in producers()), "bridge", "grappler", "keras", "onednn", "mkl", "jax", "hlo"]
PRODUCER_WORDS = re.compile(rf"(?<![a-z])(?:{'|'.join(NAMES)})", re.IGNORECASE)
# These are op names too, but here they are plain English in headings and labels.
ENGLISH = {"All", "Any", "Case", "If", "Size", "Split", "Sum", "Shape", "Where", "While"}


def strings_in(source):
    """The string constants that the code works with, which leaves out docstrings."""
    tree = ast.parse(source)
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in docstrings)
    return [node.value for node in found if isinstance(node.value, str)]


def foreign_words(source, ops):
    named = {word for text in strings_in(source) for word in re.findall(r"\w+", text) if word in ops}
    # A test for a leading underscore is knowledge of a producer's private names.
    return named | set(PRODUCER_WORDS.findall(source)) | set(re.findall(r"""startswith\("_""", source))


@pytest.fixture(scope="module")
def ops(tf):
    return {name for name in dir(tf.raw_ops) if name[0].isupper()} - ENGLISH | {"_class", "_Arg", "_Retval"}


@pytest.mark.parametrize("package", NEUTRAL)
def test_no_producer_or_op_is_named(package, ops):
    files = sorted((ROOT / "ngtf_viewer" / package).rglob("*.py"))
    found = {file.name: foreign_words(file.read_text(encoding="utf-8"), ops) for file in files}
    assert files and {name: words for name, words in found.items() if words} == {}


def test_the_check_sees_both(ops):
    assert foreign_words('x = op == "BiasAdd"  # As in MXNet.', ops) == {"BiasAdd", "MXNet"}
