"""Protobuf's own text parser, made to skip what a newer TensorFlow added and to say where it failed."""

import re
import warnings
from typing import Any

from google.protobuf import descriptor_pool, text_format

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source
from ngtf_viewer.words import shorten

_UNKNOWN_FIELD = re.compile(r'has no field named "(\w+)"')
_UNKNOWN_ENUM = re.compile(r'Enum type "[\w.]+" has no value named ([A-Z]\w*)\.')
_UNKNOWN_ANY = re.compile(r"Type ([\w.]+) not found in descriptor pool")
_STRING_OR_COMMENT = r"""(?:"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|#.*)"""
# TensorBoard's copy of the schema lives in a package of its own.
_OURS, _THEIRS = "type.googleapis.com/tensorboard.", "type.googleapis.com/tensorflow."
_MAX_RETRIES = 32


def parse_block(
    text: bytes, message_class: Any, source: Source, first_line: int, lost: dict[str, int]
) -> bytes:
    """Encode complete top-level fields. What had to be skipped is added to `lost`, with its line."""
    # In a string, C++ takes a byte that is not UTF-8 as it is. Its \x escape says the same to Python.
    decoded = text.decode(errors="backslashreplace")
    has_any = _THEIRS in decoded
    if has_any:
        decoded = _replace_outside_strings(decoded, re.escape(_THEIRS), _OURS)
    lenient = False
    for _ in range(_MAX_RETRIES):
        message = message_class()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # Raised by an odd escape in a string.
                text_format.Parse(
                    decoded, message, allow_unknown_field=lenient, descriptor_pool=descriptor_pool.Default()
                )
            return bytes((_restore_any_names(message) if has_any else message).SerializeToString())
        except text_format.ParseError as error:
            line = first_line + (error.GetLine() or 1) - 1
            cause = _cause(error, decoded)
            if (field := _UNKNOWN_FIELD.search(cause)) and not lenient:
                lost.setdefault(f"field {field[1]}", line)
                lenient = True
            elif value := _UNKNOWN_ENUM.search(cause):
                lost.setdefault(f"value {value[1]}", line)
                decoded = _replace_outside_strings(decoded, rf"\b{value[1]}\b", "0")
            elif kind := _UNKNOWN_ANY.search(cause):
                lost.setdefault(f"type {kind[1].replace('tensorboard.', 'tensorflow.')}", line)
                pattern = rf"\[[\w.]+/{re.escape(kind[1])}\]"
                decoded, lenient = _replace_outside_strings(decoded, pattern, "unknown"), True
            elif "'utf-8' codec" in cause and (stray := _first_stray_byte(text)) is not None:
                raise source.not_utf8(text[stray], first_line + text.count(b"\n", 0, stray)) from error
            else:
                raise source.error(cause, line) from error
        except (ValueError, TypeError, OverflowError) as error:
            raise source.error(f"bad value in this block: {error}", first_line) from error
        except RecursionError as error:
            raise too_deep(source, first_line) from error
    raise source.error("too many unknown names in this block", first_line)


def _first_stray_byte(text: bytes) -> int | None:
    try:
        text.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def too_deep(source: Source, line: int) -> NgtfViewerError:
    return source.error("blocks are nested more deeply than the limit", line)


def _cause(error: text_format.ParseError, text: str) -> str:
    """The parser's message without its own line number, which counts from the block, or its quote."""
    message = re.sub(r"^\d+(:\d+)? : ", "", str(error))
    lines = text.split("\n")
    quoted = lines[min(error.GetLine() or 1, len(lines)) - 1]
    return shorten(message.removeprefix(f"'{quoted}': ").replace('"tensorboard.', '"'), 200)


def _replace_outside_strings(text: str, pattern: str, replacement: str) -> str:
    return re.sub(f"({_STRING_OR_COMMENT})|{pattern}", lambda match: match[1] or replacement, text)


def _restore_any_names(message: Any) -> Any:
    if hasattr(message, "meta_graphs") or hasattr(message, "meta_info_def"):
        for meta_graph in getattr(message, "meta_graphs", [message]):
            packed = [each for held in meta_graph.collection_def.values() for each in held.any_list.value]
            for each in [*packed, meta_graph.meta_info_def.any_info]:
                if each.type_url.startswith(_OURS):
                    each.type_url = _THEIRS + each.type_url.removeprefix(_OURS)
    return message
