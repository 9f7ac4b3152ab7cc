"""DATA, opened once, so that a pipe works as a file does."""

from __future__ import annotations

import io
import lzma
import re
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa

from .folder import Folder

#: Text is read in pieces of this many characters, which bounds the memory of a prediction.
CHUNK = 1 << 22
#: A quoted cell is followed across the end of a piece for this many lines.
_MOST_LINES_IN_A_CELL = 1000
_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY&SY|\x17rE8P)": "bz2", rb"\x28\xb5\x2f\xfd": "zstd"}
_UNREAD = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive",
    rb"ARROW1|FEA1": "a Feather file",
    rb"SQLite format": "an SQLite database",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "HTML or XML",
}
#: The first bytes, which show the format.
_MAGIC = 64


@dataclass
class Parquet:
    name: str
    file: IO[bytes]


class Text:
    """A text file in pieces of whole lines, which end with a line feed alone."""

    def __init__(self, name: str, file: IO[bytes], encoding: str) -> None:
        self.name = name
        with self._decoding():
            self._file = io.TextIOWrapper(file, encoding)
        #: The first piece, which shows the layout.
        self.head = self._piece().removeprefix("\ufeff")
        if self.head.count("\0", 0, 4096) > min(len(self.head), 4096) / 10:
            raise ValueError(f"{name} is not a text file, or is in UTF-16: try --encoding utf-16")
        if not self.head.strip():
            raise ValueError(f"{name} is empty")

    def pieces(self, skip: int = 0) -> Iterator[str]:
        """All the text after the first `skip` lines. It can be read once."""
        yield self.head.split("\n", skip)[-1]
        yield from iter(self._piece, "")

    def _piece(self) -> str:
        with self._decoding():
            lines = [self._file.read(CHUNK), self._file.readline()]
            quotes = sum(line.count('"') for line in lines if '"' in line)
            while quotes % 2 and lines[-1] and len(lines) < _MOST_LINES_IN_A_CELL:
                lines.append(self._file.readline())
                quotes += lines[-1].count('"')
        # DOS ended a file with Ctrl-Z.
        piece = "".join(lines).removesuffix("\x1a")
        return piece + "\n" if piece and not piece.endswith("\n") else piece

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, LookupError) as error:
            advice = "name its encoding with --encoding, such as cp1252 or utf-16"
            raise ValueError(f"{self.name} cannot be read as text ({error}): {advice}") from error


class _Rewound(io.RawIOBase):
    """A stream whose first bytes have been looked at."""

    def __init__(self, name: str, file: Any) -> None:
        self._name, self._file, self._unread = name, file, b""
        self.start = self._unread = self._read(_MAGIC)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread or self._read(len(buffer))
        count = min(len(data), len(buffer))
        buffer[:count], self._unread = data[:count], data[count:]
        return count

    def _read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except (OSError, EOFError, lzma.LZMAError) as error:
            raise ValueError(f"{self._name} is damaged or cut short ({error})") from error


@contextmanager
def open_data(options: Namespace) -> Iterator[Text | Parquet | Folder]:
    """DATA, with its compression undone. Formats are known by their content, not by their names."""
    piped = str(options.data) == "-"
    name = "standard input" if piped else str(options.data)
    if not piped and options.data.is_dir():
        yield Folder(options.data)
        return
    with ExitStack() as stack:
        file = sys.stdin.buffer if piped else stack.enter_context(options.data.open("rb"))
        stream = plain = _Rewound(name, file)
        if codec := next((codec for magic, codec in _CODECS.items() if re.match(magic, plain.start)), None):
            stream = _Rewound(name, pa.CompressedInputStream(plain, codec))
        elif plain.start.startswith(b"\xfd7zXZ"):
            stream = _Rewound(name, stack.enter_context(lzma.open(io.BufferedReader(plain))))
        for magic, kind in _UNREAD.items():
            if re.match(magic, stream.start):
                raise ValueError(f"{name} is {kind}: save it as CSV or Parquet")
        if not re.match(rb"PAR1[\x00-\x08\x0e-\x1f]", stream.start):
            yield Text(name, io.BufferedReader(stream, 1 << 20), options.encoding)
            return
        # Parquet keeps its index at its end.
        if stream is not plain or not file.seekable():
            shutil.copyfileobj(stream, file := stack.enter_context(tempfile.TemporaryFile()))
        yield Parquet(name, file)
