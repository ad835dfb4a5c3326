"""write FOLDER makes a table of every type in several of pyarrow's ways. compare (SOURCE COPY)... checks copies."""

import datetime
import decimal
import math
import pathlib
import random
import sys
import uuid

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROWS = 600
EPOCH = datetime.datetime(1970, 1, 1)


def every_type(first, seed):
    r = random.Random(seed)

    def ints(bits, signed=True):
        low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
        return lambda: r.choice([low, high, 0, r.randint(low, high), r.randint(low, high)])

    def decimals(digits, scale):
        return lambda: decimal.Decimal(f"{r.randint(1 - 10**digits, 10**digits - 1)}e-{scale}")

    def maybe(make):
        return lambda: None if r.random() < 0.2 else make()

    def some(make):
        return lambda: [maybe(make)() for _ in range(r.randint(0, 3))]

    def text():
        return r.choice(["", "\0", "é", "日本", "\U0010ffff" * 9, "x" * 300]) + r.choice(["", str(r.random())])

    def moment():
        return EPOCH + datetime.timedelta(seconds=r.uniform(-4e9, 4e9))

    def pairs(make):
        return lambda: [(str(i), maybe(make)()) for i in range(r.randint(0, 3))]

    point = pa.struct([("y", pa.int32()), ("x", pa.list_(pa.string()))])

    def points():
        return {"y": maybe(ints(32))(), "x": maybe(some(text))()}

    columns = {
        "list": (pa.list_(pa.list_(pa.int64())), some(some(ints(64)))),
        "bool": (pa.bool_(), lambda: r.random() < 0.5),
        **{f"int{n}": (getattr(pa, f"int{n}")(), ints(n)) for n in (8, 16, 32, 64)},
        **{f"uint{n}": (getattr(pa, f"uint{n}")(), ints(n, False)) for n in (8, 16, 32, 64)},
        "half": (pa.float16(), lambda: r.choice([-2.5, 0.25, 8.0])),
        "float": (pa.float32(), lambda: r.choice([0.0, -0.0, -math.inf, r.gauss(0, 1)])),
        "double": (pa.float64(), lambda: math.nan if r.random() < 0.005 else r.choice([0.0, -0.0, r.gauss(0, 1e9)])),
        "decimal9": (pa.decimal128(9, 2), decimals(9, 2)),
        "decimal18": (pa.decimal128(18, 0), decimals(18, 0)),
        "decimal38": (pa.decimal128(38, 10), decimals(38, 10)),
        "string": (pa.string(), text),
        "long": (pa.large_string(), lambda: "z" * 5000 if r.random() < 0.003 else "a"),
        "binary": (pa.binary(), lambda: r.randbytes(r.randint(0, 3))),
        "fixed": (pa.binary(3), lambda: r.randbytes(3)),
        "uuid": (pa.uuid(), lambda: uuid.UUID(int=r.getrandbits(128)).bytes),
        "json": (pa.json_(), lambda: '{"a": 1}'),
        "category": (pa.dictionary(pa.int32(), pa.string()), lambda: r.choice("abc")),
        "date": (pa.date32(), lambda: moment().date()),
        "time": (pa.time64("us"), lambda: moment().time()),
        "local": (pa.timestamp("ms"), moment),
        "nanos": (pa.timestamp("ns"), lambda: r.randint(-(2**61), 2**61)),
        "zoned": (pa.timestamp("us", "+05:30"), moment),
        "duration": (pa.duration("ms"), ints(32)),
        "nothing": (pa.null(), lambda: None),
        "nothings": (pa.list_(pa.null()), some(lambda: None)),
        "struct": (point, points),
        "map": (pa.map_(pa.string(), point), pairs(points)),
    }
    fields = [pa.field("id", pa.int64(), nullable=False, metadata={"PARQUET:field_id": "0"})]
    arrays = [pa.array(range(first, first + ROWS))]
    for number, (name, (kind, make)) in enumerate(columns.items(), 1):
        fields.append(pa.field(name, kind, metadata={"PARQUET:field_id": str(number)}))
        arrays.append(pa.array([maybe(make)() for _ in range(ROWS)], kind))
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))


WAYS = {
    "default": {},
    "int96": dict(use_deprecated_int96_timestamps=True, use_compliant_nested_type=False, compression="gzip", store_schema=False),
    "pages2": dict(data_page_version="2.0", use_dictionary=False, compression="zstd", store_decimal_as_integer=True, write_page_checksum=True,
                   column_encoding={"int64": "DELTA_BINARY_PACKED", "string": "DELTA_BYTE_ARRAY", "double": "BYTE_STREAM_SPLIT"}),
    "fallback": dict(dictionary_pagesize_limit=200, data_page_size=200, write_batch_size=20, compression="lz4"),
}


def write(folder):
    tables = [every_type(i * ROWS, i) for i in range(2)]
    for way, options in WAYS.items():
        (folder / way).mkdir()
        for i, table in enumerate(tables):
            pq.write_table(table, folder / way / f"{i}.parquet", row_group_size=250, **options)


def values(table):
    """Text tells NaN from null, and the zeros apart."""
    table = table.take(pc.sort_indices(table["id"]))
    return {name: repr((column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column).to_pylist())
            for name, column in zip(table.column_names, table.columns)}


def bounds(table):
    """The statistics that pyarrow's own writer gives these rows."""
    out = pa.BufferOutputStream()
    pq.write_table(table, out, store_decimal_as_integer=True)
    return pq.ParquetFile(pa.BufferReader(out.getvalue())).metadata.row_group(0)


def compare(source, copy):
    before = [pq.ParquetFile(path) for path in sorted(source.iterdir())]
    after = [pq.ParquetFile(path, page_checksum_verification=True) for path in sorted(copy.iterdir())]
    checked = 0
    for file in after:
        assert file.schema.equals(before[0].schema), (copy, file.schema, before[0].schema)
        assert file.schema_arrow.equals(before[0].schema_arrow, check_metadata=False), (copy, file.schema_arrow)
        assert [f.metadata for f in file.schema_arrow] == [f.metadata for f in before[0].schema_arrow], copy
        for group in range(file.num_row_groups):
            expected = bounds(file.read_row_group(group))
            for i in range(expected.num_columns):
                chunk, want = file.metadata.row_group(group).column(i), expected.column(i).statistics
                got = chunk.statistics
                if got is not None and got.has_min_max and want.has_min_max and "nanos" not in chunk.path_in_schema:
                    assert (got.min, got.max, got.null_count) == (want.min, want.max, want.null_count), (copy, chunk, want)
                    checked += 1
    assert checked >= 5 * len(after), (copy, checked)
    want, got = (values(pa.concat_tables(file.read() for file in files)) for files in (before, after))
    assert want.keys() == got.keys()
    for name in want:
        assert want[name] == got[name], (copy, name)


if __name__ == "__main__":
    paths = [pathlib.Path(argument) for argument in sys.argv[2:]]
    if sys.argv[1] == "write":
        write(paths[0])
    else:
        for pair in zip(paths[::2], paths[1::2]):
            compare(*pair)
