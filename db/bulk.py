"""Many rows in one statement, whose text does not depend on how many, so it is planned once."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Literal, TypeVar

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from db.columns import Days, Micros, Values
from db.engine import Connection, is_postgres, json_text

ValueT = TypeVar("ValueT")
_FETCH_ROWS = 50_000
INSTANT = pa.timestamp("us", "UTC")


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among, "sqlite")
def _among_on_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_Among, "postgresql")
def _among_on_postgres(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    item = "text" if isinstance(next(iter(element.clauses)).type, sa.String) else "bigint"
    return f"{column} = ANY(ARRAY(SELECT json_array_elements_text({values})::{item}))"


def among(
    column: sa.ColumnElement[Any], values: Sequence[int] | Sequence[str] | str
) -> sa.ColumnElement[bool]:
    """`column IN values`, for any number of them. A string names a parameter that is given later."""
    if isinstance(values, str):
        return _Among(column, sa.bindparam(values, type_=sa.JSON))
    return _Among(column, sa.bindparam(None, list(values), type_=sa.JSON))


def matching(table: sa.Table, wanted: Mapping[str, Any]) -> list[sa.ColumnElement[bool]]:
    """A condition for each column that has a wanted value."""
    return [table.c[name] == value for name, value in wanted.items() if value is not None]


def upsert_into(connection: Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)


@cache
def _insert_from_json(table: sa.Table, names: tuple[str, ...], dialect: str, tail: str) -> str:
    columns = ", ".join(f'"{name}"' for name in names)
    if dialect == "postgresql":
        source = f'SELECT {columns} FROM json_populate_recordset(NULL::"{table.name}", %s::json)'
    else:
        source = f"VALUES ({', '.join(f':{name}' for name in names)})"
    return f'INSERT INTO "{table.name}" ({columns}) {source} {tail}'


def insert_rows(
    connection: Connection, table: sa.Table, rows: Sequence[Values], on_conflict: str = ""
) -> None:
    """Insert rows of plain numbers, text and flags, all with the same names."""
    if rows:
        statement = _insert_from_json(table, tuple(rows[0]), connection.dialect.name, on_conflict)
        connection.exec_driver_sql(statement, (json_text(rows),) if is_postgres(connection) else rows)


def insert_new_rows(connection: Connection, table: sa.Table, rows: Sequence[Values]) -> set[tuple[Any, ...]]:
    """Insert the rows whose primary key is free, and give back those keys."""
    if not rows:
        return set()
    key = [column.name for column in table.primary_key]
    tail = "ON CONFLICT DO NOTHING"
    if is_postgres(connection):
        tail += " RETURNING " + ", ".join(f'"{name}"' for name in key)
        statement = _insert_from_json(table, tuple(rows[0]), "postgresql", tail)
        return {tuple(row) for row in connection.exec_driver_sql(statement, (json_text(rows),)).all()}
    statement = _insert_from_json(table, tuple(rows[0]), "sqlite", tail)
    return {
        tuple(row[name] for name in key)
        for row in rows
        if connection.exec_driver_sql(statement, row).rowcount
    }


def arrow_type(column: sa.ColumnElement[Any], flags: Literal["bool", "int"] = "bool") -> pa.DataType:
    match column.type:
        case Micros():
            return INSTANT
        case Days():
            return pa.date32()
        case sa.Boolean():
            return pa.bool_() if flags == "bool" else pa.int8()
        case sa.Integer():
            return pa.int64()
        case sa.Float():
            return pa.float64()
        case sa.LargeBinary():
            return pa.binary()
    return pa.string()


def arrow_schema(columns: Sequence[Any], flags: Literal["bool", "int"] = "bool") -> pa.Schema:
    return pa.schema([(column.name, arrow_type(column, flags)) for column in columns])


def arrow_batches(
    connection: Connection, query: sa.Select[*tuple[Any, ...]], batch_rows: int, *, streamed: bool = False
) -> Iterator[pa.RecordBatch]:
    """Unless `streamed`, Postgres sends all rows at once, which is faster but takes their memory."""
    columns = list(query.selected_columns)
    schema = arrow_schema(columns)
    as_sent = pa.struct(schema if is_postgres(connection) else arrow_schema(columns, "int"))
    # SQLite always streams. Asked to, SQLAlchemy would take the first row into a buffer of its own.
    buffered = streamed and is_postgres(connection)
    with connection.execute(query, execution_options={"stream_results": buffered}) as result:
        assert result.cursor is not None
        # The driver's own tuples, where SQLAlchemy has buffered none, since Arrow takes nothing else.
        fetch = (
            (lambda count: list(map(tuple, result.fetchmany(count)))) if buffered else result.cursor.fetchmany
        )
        while rows := fetch(batch_rows):
            yield pa.RecordBatch.from_struct_array(pa.array(rows, as_sent)).cast(schema)


def read_arrow(connection: Connection, query: sa.Select[*tuple[Any, ...]]) -> pa.Table:
    """A query's rows as typed columns."""
    batches = list(arrow_batches(connection, query, _FETCH_ROWS))
    return pa.Table.from_batches(batches, arrow_schema(list(query.selected_columns)))


def load_rows(connection: Connection, table: sa.Table, rows: pa.Table | pa.RecordBatch) -> None:
    """The fastest plain insert that the database has. Instants and dates are whole numbers already."""
    names = ", ".join(f'"{name}"' for name in rows.schema.names)
    if not is_postgres(connection) or pa.binary() in rows.schema.types:
        marks = ", ".join(["%s" if is_postgres(connection) else "?"] * rows.num_columns)
        values = list(zip(*map(_as_list, rows.columns), strict=True))
        if values:
            connection.exec_driver_sql(f'INSERT INTO "{table.name}" ({names}) VALUES ({marks})', values)
        return
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
    statement, driver_error = (
        f'COPY "{table.name}" ({names}) FROM STDIN (FORMAT csv)',
        connection.dialect.loaded_dbapi.Error,
    )
    cursor: Any = connection.connection.cursor()
    try:
        with cursor, cursor.copy(statement) as copy:
            copy.write(memoryview(text.getvalue()).cast("B"))
    except driver_error as error:  # SQLAlchemy has no COPY, so it has not wrapped this.
        raise sa.exc.DBAPIError.instance(statement, None, error, driver_error) from error


def _as_list(column: pa.Array | pa.ChunkedArray) -> list[Any]:
    """numpy makes the same objects several times as fast, but has no null for a number."""
    return list(column.to_pylist() if column.null_count else column.to_numpy(zero_copy_only=False).tolist())


def stored_values(rows: pa.Table, names: Sequence[str], position: int) -> tuple[Any, ...]:
    """Some cells of one row, as they are stored."""
    cells = (rows[name][position] for name in names)
    return tuple(cell.value if pa.types.is_temporal(cell.type) else cell.as_py() for cell in cells)


def read_rows(connection: Connection, query: sa.Executable, parameters: Values | None = None) -> list[Values]:
    result = connection.execute(query, parameters)
    names = list(result.keys())
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def read_value(connection: Connection, query: sa.Executable, kind: type[ValueT]) -> ValueT | None:
    """The first cell, if there is a row."""
    value = connection.scalar(query)
    assert value is None or isinstance(value, kind)
    return value


def read_row(connection: Connection, query: sa.Executable, parameters: Values | None = None) -> Values | None:
    return next(iter(read_rows(connection, query, parameters)), None)
