"""Text format to wire format, streamed block by block, with the result of `text_format.Parse`.

Each top-level block goes to the fastest reader that is sure of it: the node encoder, the line encoder,
or protobuf's own parser, which also words the errors.
"""

import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ngtf_viewer import limits
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.schema import GraphDef, is_repeated
from ngtf_viewer.formats.graphdef.text_lines import MessageLines, NotCanonical
from ngtf_viewer.formats.graphdef.text_nodes import shared_encoder
from ngtf_viewer.formats.graphdef.text_weights import skip_weights

if TYPE_CHECKING:
    from ngtf_viewer.formats.graphdef.node_rows import NodeRows

# Small enough to stay in the processor's cache, since each chunk is searched several times.
_CHUNK = 1 << 16
_BLOCK_END = b"\n}\n"
# Quicker than `bytes.split`.
_split_blocks = re.compile(re.escape(_BLOCK_END)).split
_STRUCTURE = re.compile(rb"""[{}<>\[\]]|"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|#.*""")
_LEADING_SEPARATOR = re.compile(rb"\A((?:\s|#.*\n)*)[,;]")


def text_to_wire(
    source: Source, message_class: Any, weights: bool, lost: dict[str, int], rows: "NodeRows | None" = None
) -> bytes:
    """Convert a file in text format to wire format.

    Without `weights`, large tensors hold fingerprints. `lost` gets the unknown names and their lines. If
    given, `rows` gets all of a GraphDef's nodes, and the result may lack them.
    """
    chunks = source.text_chunks(_CHUNK)
    return _Reader(source, message_class, lost, rows).read(chunks if weights else skip_weights(chunks))


class _Reader:
    def __init__(
        self, source: Source, message_class: Any, lost: dict[str, int], rows: "NodeRows | None"
    ) -> None:
        self._rows = rows
        self._source, self._message_class, self._lost = source, message_class, lost
        self._lines = MessageLines(message_class.DESCRIPTOR)
        self._wire = io.BytesIO()
        self._line = 1
        self._singular_fields: set[str] = set()
        # Text that does not yet close all its blocks.
        self._open: list[bytes] = []
        self._depth = 0

    def read(self, chunks: Iterator[bytes]) -> bytes:
        take_node, node_count = self._rows.add_block if self._rows else self._write_node, 0
        for blocks, last in self._split(chunks):
            counted = 0
            for index, block in enumerate(blocks):
                if not self._open and take_node(block):
                    node_count += 1
                else:
                    self._count_lines(blocks[counted:index])
                    counted = index + 1
                    self._add(block + _BLOCK_END)
            self._count_lines(blocks[counted:])
            self._check_size(node_count)
            if last:
                self._add(last)
        if self._open:
            end = self._line + b"".join(self._open).rstrip().count(b"\n")
            self._report_unclosed(end)
        return self._wire.getvalue()

    def _write_node(self, block: bytes) -> bool:
        node = shared_encoder().encode(block) if self._message_class is GraphDef else None
        return bool(node and self._wire.write(node))

    def _split(self, chunks: Iterator[bytes]) -> Iterator[tuple[list[bytes], bytes]]:
        """Batches of the texts between closing braces in column one, then what follows the last."""
        held = bytearray()
        for chunk in chunks:
            searched = max(0, len(held) - len(_BLOCK_END))
            held += chunk
            if held.find(_BLOCK_END, searched) >= 0:
                *blocks, rest = _split_blocks(bytes(held))
                held = bytearray(rest)
                yield blocks, b""
            elif len(held) > limits.MAX_TEXT_BLOCK:
                raise self._source.error("this block is larger than the limit of 1 GB", self._line)
        yield [], bytes(held)

    def _count_lines(self, blocks: list[bytes]) -> None:
        self._line += b"".join(blocks).count(b"\n") + 2 * len(blocks)

    def _check_size(self, node_count: int) -> None:
        if node_count > limits.MAX_NODES:
            raise self._source.error(f"has more than the limit of {limits.MAX_NODES:,} nodes")
        if self._wire.tell() > limits.MAX_FILE_IN_MEMORY:
            raise self._source.error("its weights exceed the 2 GB that a protobuf message can hold")

    def _add(self, text: bytes) -> None:
        if not self._open and (wire := self._by_lines(text)) is not None:
            self._accept(wire, text)
            return
        self._open.append(text)
        for token in _STRUCTURE.finditer(text):
            first = text[token.start()]
            self._depth += (first in b"{<[") - (first in b"}>]")
            if self._depth > limits.MAX_NESTING:
                line = self._line + b"".join([*self._open[:-1], text[: token.start()]]).count(b"\n")
                raise self._source.error(f"nested deeper than the limit of {limits.MAX_NESTING}", line)
        if self._depth <= 0:
            whole = b"".join(self._open)
            wire = self._by_lines(whole) if len(self._open) > 1 else None
            self._open, self._depth = [], 0
            self._accept(self._by_reference(whole) if wire is None else wire, whole)

    def _by_lines(self, text: bytes) -> bytes | None:
        try:
            return self._lines.encode(text)
        except NotCanonical:
            return None

    def _by_reference(self, text: bytes) -> bytes:
        from ngtf_viewer.formats.graphdef.text_reference import parse_block

        if self._line > 1:
            # The comma that may follow the previous block.
            text = _LEADING_SEPARATOR.sub(rb"\1", text, count=1)
        return parse_block(text, self._message_class, self._source, self._line, self._lost)

    def _accept(self, wire: bytes, text: bytes) -> None:
        for field, _ in self._message_class.FromString(wire).ListFields():
            if not is_repeated(field):
                if field.name in self._singular_fields:
                    raise self._source.error(f'a second "{field.name}": are two files joined?', self._line)
                self._singular_fields.add(field.name)
        self._wire.write(wire)
        if self._rows:
            self._rows.add_wire(wire)
        self._line += text.count(b"\n")

    def _report_unclosed(self, last_line: int) -> None:
        text = b"".join(self._open)
        if len(self._open) > 1:
            # More blocks follow, so a brace is missing and the parser can say where.
            self._by_reference(text)
        cause = f"the file is truncated: it ends inside the block that starts on line {self._line}"
        raise self._source.error(cause, last_line)
