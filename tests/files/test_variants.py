"""Files as users really have them give the clean file's result."""

import gzip
import re
import shutil

import pytest

from tests.support import CNN, NGRAPH, SAMPLES, answer, error_of, run

ENCODINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "tabs": lambda text: re.sub(r"(?m)^ +", lambda indent: "\t" * (len(indent[0]) // 2), text).encode(),
    "deep indents": lambda text: re.sub(r"(?m)^ *", lambda indent: "  " + 2 * indent[0], text).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
LOG_NOISE = {
    "colours": lambda line: b"\x1b[32m" + line.replace(b": ", b":\x1b[0m ", 1) + b"\x1b[0m",
    "time stamps": lambda line: b"2031-02-03T04:05:06.789Z " + line,
    "ranks": lambda line: b"[1,0]<stdout>:" + line,
    "stray bytes": lambda line: b"\x00\xff" + line + b"\xfe",
}


def findings(path, *options):
    report = answer("report", path, *options)
    return {**report, "warnings": len(report["warnings"])}


def text_files(folder):
    return [file for file in folder.rglob("*") if file.suffix in (".pbtxt", ".txt", ".json", ".ir", ".csv")]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", ["ngraph/loop", "ngraph/fails", "openvino", "xla", "mxnet", "mindspore"])
def test_every_text_file_of_a_dump(copy_of, name, encoding):
    for file in text_files(folder := copy_of(SAMPLES / name)):
        file.write_bytes(ENCODINGS[encoding](file.read_text(encoding="utf-8")))
    assert findings(folder) == findings(SAMPLES / name)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_json_map(tmp_path, encoding):
    run("map", CNN, path := tmp_path / "map.json")
    expected = findings(CNN / "network.pb", "-c", path)
    path.write_bytes(ENCODINGS[encoding](path.read_text()))
    assert findings(CNN / "network.pb", "-c", path) == expected


@pytest.mark.parametrize(("name", "mark"), [("ngraph/cnn", "#"), ("mxnet", "#"), ("mxnet", "//")])
def test_comments(copy_of, name, mark):
    for file in text_files(folder := copy_of(SAMPLES / name)):
        if file.suffix == ".pbtxt" or "symbol" in file.name:
            text = file.read_text().replace("{\n", f'{{  {mark} "a }} remark\n')
            file.write_text(f"{mark} node {{\n{text}")
    assert findings(folder) == findings(SAMPLES / name)


def test_comments_in_a_json_map(tmp_path):
    (tmp_path / "map.json").write_text('// by hand\n{"pool1": 3, # one\n "a//b#c": 3}')
    assert findings(CNN / "network.pb", "-c", tmp_path / "map.json")["graphs"][0]["clusters"][0]["nodes"] == [
        "pool1"
    ]


@pytest.mark.parametrize("noise", LOG_NOISE)
@pytest.mark.parametrize("name", ["loop", "fails"])
def test_a_noisy_log(copy_of, name, noise):
    log = copy_of(NGRAPH / name) / "log.txt"
    log.write_bytes(b"\n".join(map(LOG_NOISE[noise], log.read_bytes().split(b"\n"))))
    assert findings(log.parent) == findings(NGRAPH / name)


@pytest.mark.parametrize("format", ["zip", "gztar", None])
@pytest.mark.parametrize("name", ["ngraph/cnn", "mindspore"])
def test_an_archive_or_an_odd_path(tmp_path, name, format):
    folder = shutil.copytree(SAMPLES / name, tmp_path / "sent" / "l'été [2] du réseau")
    path = shutil.make_archive(tmp_path / "my dump", format, folder.parent) if format else folder
    assert findings(path) == findings(SAMPLES / name)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32"])
def test_wide_text_that_is_not_read_is_named(copy_of, encoding):
    dump = copy_of(NGRAPH / "fails")
    for name in ("log.txt", "network.pbtxt"):
        (dump / name).write_bytes((dump / name).read_text().encode(encoding))
        assert "save the file as UTF-8" in error_of("report", dump / name)
    assert (
        "log.txt: is UTF-32, or UTF-16 without" in run("report", dump, "--max-clusters", 9, status=1).stderr
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("map.json", '{\n"é": 3}'),
        ("module.txt", 'HloModule m\nENTRY e { ROOT a = f32[] parameter(0), metadata={op_name="é"} }'),
        ("graph.pbtxt", 'node {\n  name: "é"\n  op: "Relu"\n}\n'),
    ],
)
def test_another_encoding_is_named_with_its_line(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode("cp1252"))
    arguments = [CNN, "-c", tmp_path / name] if name == "map.json" else [tmp_path / name]
    assert f"{name}, line 2: byte 0xe9 is not UTF-8" in error_of("report", *arguments)
