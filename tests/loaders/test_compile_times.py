from ngtf_viewer.files.source import from_file
from ngtf_viewer.loaders.xla.jax_log import read_compilations
from ngtf_viewer.loaders.xla.log import read_log


def test_jaxs_old_new_and_doubled_lines(tmp_path):
    (log := tmp_path / "log.txt").write_text(
        "Finished XLA compilation of jit(<lambda>) in 0.25 sec\n"
        "WARNING:absl:Finished XLA compilation of score in 2 sec\n"
        "Finished XLA compilation of jit(score) in 5e-01 sec\n"
        "WARNING:jax._src.dispatch:Finished XLA compilation of jit(score) in 5e-01 sec\n"
        "Finished XLA compilation of jit(score) in 0.1"
    )
    assert read_compilations([from_file(log)]).times == {"_lambda": [250], "score": [2000, 500]}


def test_the_line_of_tensorflow_2_9(tmp_path):
    (log := tmp_path / "log.txt").write_text(
        "2022-06-01 12:00:00.1: I tensorflow/compiler/jit/xla_compilation_cache.cc:563] compiled "
        "__inference_score_13 1 times, compile time: 119521 us, cumulative: 119521 us (0 us / 120 ms)\n"
    )
    (compilation,) = read_log(from_file(log)).functions["__inference_score_13"].compilations
    assert compilation.time_ms == 119.521
