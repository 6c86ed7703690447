from ngtf_viewer.files.source import from_file
from ngtf_viewer.loaders.xla.jax_log import compile_times


def test_old_new_and_doubled_lines(tmp_path):
    (log := tmp_path / "log.txt").write_text(
        "Finished XLA compilation of jit(<lambda>) in 0.25 sec\n"
        "WARNING:absl:Finished XLA compilation of score in 2 sec\n"
        "Finished XLA compilation of jit(score) in 5e-01 sec\n"
        "WARNING:jax._src.dispatch:Finished XLA compilation of jit(score) in 5e-01 sec\n"
        "Finished XLA compilation of jit(score) in 0.1"
    )
    assert compile_times(from_file(log)) == {"_lambda": [250], "score": [2000, 500]}
