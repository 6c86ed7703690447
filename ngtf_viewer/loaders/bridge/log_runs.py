"""Finds the last run in a log that several runs or processes wrote to."""

from ngtf_viewer.loaders.bridge import names


class RunFinder:
    """A process numbers its files and clusters from zero, so a number that comes again is another's."""

    def __init__(self) -> None:
        self.earlier_runs = 0
        # The position of the last run's first line.
        self.start = 0
        # Whether processes wrote at the same time, as the ranks of a distributed job do.
        self.is_interleaved = False
        self._files: dict[str, None] = {}
        self._ranks: set[str] = set()
        self._clusters: set[str] = set()
        self._process_start: int | None = None
        self._has_graph = False

    def process_started(self, position: int) -> None:
        """Note a line of TensorFlow's start-up. It may be only a worker's, so it ends no run by itself."""
        self._process_start = position

    def dumped(self, position: int, pass_name: str, graph_id: str) -> None:
        file = f"{pass_name}_{graph_id}"
        if file in self._files and (file == next(iter(self._files)) or self._process_start is not None):
            self._begin_run(position)
        self._ranks.add(names.rank(graph_id))
        self.is_interleaved |= file in self._files or len(self._ranks) > 1
        self._files[file] = None
        self._process_start = None
        self._has_graph |= pass_name not in names.SNAPSHOTS

    def summarised(self, position: int, cluster: str) -> None:
        if cluster in self._clusters and self._process_start is not None:
            self._begin_run(position)
        self._clusters.add(cluster)
        self._process_start, self._has_graph = None, True

    def called(self) -> None:
        # A run that has no graph yet cannot call a cluster, so the one before it is still going.
        self.is_interleaved |= bool(self.earlier_runs) and not self._has_graph

    def _begin_run(self, position: int) -> None:
        self.earlier_runs += 1
        self.start = position if self._process_start is None else self._process_start
        self._files, self._ranks, self._clusters = {}, set(), set()
        self._has_graph = self.is_interleaved = False
