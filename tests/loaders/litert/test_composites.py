"""A composite is an op whose body is another subgraph."""

import json

from tests.loaders.litert.support import write_model
from tests.support import answer, run

MAIN = [("TANH", [0]), ("STABLEHLO_COMPOSITE", [1]), ("TANH", [2])]
BODY = [("LOGISTIC", [0]), ("ABS", [1])]


def delegated(folder, *subgraphs):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(write_model(folder / "model.tflite", *subgraphs)))
    interpreter.allocate_tensors()
    listed = json.dumps(
        interpreter._get_ops_details(), default=lambda x: 0 if type(x) is type else x.tolist()
    )
    (folder / "ops_details.json").write_text(listed)
    return answer("report", folder)


def test_the_model_alone_shows_the_body(tmp_path):
    path = write_model(tmp_path / "model.tflite", MAIN, BODY)
    text = run("report", path).stdout
    assert "4 compute ops" in text
    assert "1 odml.mine, whose body is 1 LOGISTIC, 1 ABS" in text
    assert "LOGISTIC" in run("why", path, "LOGISTIC_0").stdout


def test_the_advice_for_a_composite_on_the_host_works(tmp_path):
    before = delegated(tmp_path, MAIN, BODY)
    (advice,) = before["advice"]
    assert "without the composite" in advice["text"]
    assert "join 2 clusters into 1" in advice["text"]
    after = delegated(tmp_path, [(op, [at]) for at, op in enumerate(["TANH", "LOGISTIC", "ABS", "TANH"])])
    assert [len(each["graphs"][0]["clusters"]) for each in (before, after)] == [2, 1]
