"""Which of the user's code gets onto the page."""

import base64
import gzip
import re

import pytest

import ngtf_viewer
from tests.chart_support import STEP, quoted_lines, write_model
from tests.support import SAMPLES
from tests.torch_support import sample, trace_of, written


@pytest.fixture
def content(tmp_path):
    """Return all that a page holds, unpacked."""

    def of(dump, source=None):
        ngtf_viewer.load(dump).export(tmp_path / "page.html", source=source)
        page = (tmp_path / "page.html").read_text(encoding="utf-8")
        chunks = re.findall(r'id="chunk\d+">([^<]*)', page)
        return page + "".join(gzip.decompress(base64.b64decode(each)).decode() for each in chunks)

    return of


def trace_naming(folder, path):
    return written(folder, trace_of("train").replace(b"/srv/project/model.py", str(path).encode()))


def test_without_source_only_quotes_are_there_though_the_file_is_at_hand(tmp_path, content, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = content(trace_naming(tmp_path, write_model(tmp_path / "model.py")))
    assert all(line in text for line in quoted_lines().values())
    assert "unquoted" not in text and str(tmp_path) not in text


def test_mindspores_quotes_are_there(content):
    assert "x = self.neg(self.softmax(self.fc2(x)))" in content(SAMPLES / "mindspore")


def test_the_longest_suffix_wins_and_other_files_stay_out(tmp_path, content):
    write_model(tmp_path / "code/project/model.py", "wanted")
    write_model(tmp_path / "code/model.py", "shallow")
    write_model(tmp_path / "code/project/other.py", "unnamed")
    text = content(sample("train"), tmp_path / "code")
    assert [word in text for word in ("wanted_1 ", "shallow_", "unnamed_", str(tmp_path))] == [1, 0, 0, 0]


def test_an_ambiguous_file_is_left_out(tmp_path, content):
    for folder in "ab":
        write_model(tmp_path / "code" / folder / "model.py")
    text = content(sample("train"), tmp_path / "code")
    assert "unquoted" not in text and "any of a/model.py, b/model.py" in text


def test_a_file_that_contradicts_a_quote_is_left_out(tmp_path, content):
    write_model(tmp_path / "code/model.py", shift=1)
    text = content(sample("train"), tmp_path / "code")
    assert "unquoted" not in text and "another file or version" in text


def test_a_file_without_the_dumps_lines_is_left_out(tmp_path, content):
    (tmp_path / "jax_models.py").write_text("unquoted = 1\n", encoding="utf-8")
    text = content(STEP, tmp_path)
    assert "unquoted" not in text and "another file or version" in text


def test_two_files_of_one_name_in_the_dump_are_not_taken_for_one(tmp_path, content):
    trace = written(tmp_path, trace_of("train").replace(b"project/model.py:30", b"library/model.py:30"))
    text = content(trace, write_model(tmp_path / "project/model.py").parent)
    assert "unquoted" not in text and "2 files of this name" in text


@pytest.mark.parametrize("way", ["absolute", "parent", "file link", "folder link"])
def test_nothing_outside_the_folder_is_read(tmp_path, content, way):
    outside, folder = write_model(tmp_path / "project/model.py"), tmp_path / "code"
    folder.mkdir()
    if way == "file link":
        (folder / "model.py").symlink_to(outside)
    if way == "folder link":
        (folder / "project").symlink_to(outside.parent)
    text = content(trace_naming(tmp_path, "../project/model.py" if way == "parent" else outside), folder)
    assert "unquoted" not in text and "no such Python file" in text


def test_secrets_and_home_folders_are_hidden(tmp_path, content):
    with write_model(tmp_path / "code/model.py").open("a", encoding="utf-8") as file:
        file.write('\nAPI_KEY = "swordfish"\nDATA = "/home/alice/data"\nnet = Net(key=ks[0])\n')
    text = content(sample("train"), tmp_path / "code")
    assert "~/data" in text and "swordfish" not in text and "alice" not in text
    assert "net = Net(key=ks[0])" in text
