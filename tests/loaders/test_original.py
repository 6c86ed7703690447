from tests.support import SAMPLES, answer


def test_a_graph_that_tensorflow_dumped_by_itself_is_not_taken_for_the_users(copy_of):
    folder = copy_of(SAMPLES / "openvino")
    expected = answer("report", folder)
    (folder / "pflr_after_all_optimization_passes_1.pbtxt").write_bytes(
        (folder / "unmarked_0000.pbtxt").read_bytes()
    )
    assert answer("report", folder) == expected
