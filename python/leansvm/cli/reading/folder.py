"""A folder of Parquet files as one table, in pieces that can be read anywhere."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from pyarrow.dataset import ParquetFileFragment

#: Row groups of one file are read together up to about this many cells.
_PIECE_CELLS = 4 << 20


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file."""

    name: str
    rows: int
    fragment: ParquetFileFragment
    schema: pa.Schema

    def read(self, columns: list[str] | None = None) -> pa.Table:
        """Columns that the file lacks are gaps."""
        try:
            return self.fragment.to_table(self.schema, columns, use_threads=False)
        except pa.ArrowInvalid as error:
            raise ValueError(
                f"{self.name} does not fit the folder's other files, or is damaged ({error})"
            ) from error


class Folder:
    """Every Parquet file below the path whose name starts with neither "." nor "_", in natural order.

    A folder named `key=value` gives its files that column.
    """

    def __init__(self, path: Path) -> None:
        # It is slow to import, and a single file does not need it.
        from pyarrow import dataset as datasets

        self.name, path = str(path), path.resolve(strict=True)
        found = [
            each for each in path.rglob("*") if each.is_file() and not _is_hidden(each.relative_to(path))
        ]
        paths = sorted(map(str, filter(_is_parquet, found) if path.is_dir() else [path]), key=_natural)
        if not paths:
            raise ValueError(f"{self.name} has no Parquet files")
        #: The files that are not Parquet.
        self.left_out = sorted(Path(each).name for each in {*map(str, found)} - {*paths})
        try:
            dataset = datasets.dataset(
                paths, format="parquet", partitioning="hive", partition_base_dir=str(path)
            )
            files = list(dataset.get_fragments())
            schemas = [file.physical_schema for file in files]
            # A file's own columns come first, and the folders' after them.
            own = {name for schema in schemas for name in schema.names}
            folders = pa.schema([field for field in dataset.schema if field.name not in own])
            self.schema = _united([*schemas, folders])
        except pa.ArrowException as error:
            raise ValueError(
                f"{self.name} has a damaged Parquet file, or files whose columns disagree: {error}"
            ) from error
        self.pieces = [piece for file in files for piece in self._pieces(file)]
        self.rows = sum(piece.rows for piece in self.pieces)

    def tables(self) -> Iterator[pa.Table]:
        """The rows, in at least one batch."""
        return map(Piece.read, self.pieces) if self.pieces else iter([self.schema.empty_table()])

    def _pieces(self, file: ParquetFileFragment) -> Iterator[Piece]:
        groups, rows = [], 0
        for group in file.row_groups:
            groups.append(group.id)
            rows += group.num_rows
            if rows and (rows * len(self.schema) >= _PIECE_CELLS or group.id == file.num_row_groups - 1):
                name = file.path if groups[0] == 0 else f"{file.path}, from row group {groups[0]}"
                yield Piece(name, rows, file.subset(row_group_ids=groups), self.schema)
                groups, rows = [], 0


def plain_text(schema: pa.Schema) -> pa.Schema:
    """With one type for text: few of Arrow's functions take views of strings."""
    texts = (pa.large_string(), pa.string_view())
    return pa.schema([each.with_type(pa.string()) if each.type in texts else each for each in schema])


def _united(schemas: list[pa.Schema]) -> pa.Schema:
    """Every column, in a type that holds each file's values. It is categorical if it is so in all."""
    plain = {
        each.name
        for schema in schemas
        for each in schema
        if not pa.types.is_dictionary(each.type) and each.type != pa.null()
    }

    def decoded(field: pa.Field) -> pa.Field:
        coded = pa.types.is_dictionary(field.type) and field.name in plain
        return field.with_type(field.type.value_type) if coded else field

    alike = [plain_text(pa.schema(map(decoded, schema))) for schema in schemas]
    return pa.unify_schemas(alike, promote_options="permissive")


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "_")) and "=" not in part for part in path.parts)


def _is_parquet(path: Path) -> bool:
    """A file that is named so counts even if it is damaged, so that its rows are not lost in silence."""
    if path.suffix.lower() in (".parquet", ".parq", ".pq"):
        return True
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _natural(path: str) -> list[str | int]:
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"(\d+)", path))]
