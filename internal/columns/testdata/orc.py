"""Makes and checks synthetic ORC files with pyarrow.

orc.py write PATH SHAPE COMPRESSION STRIPES   writes six columns of 2 MiB to each stripe
orc.py compare PATH OTHER COLUMN...           fails unless both files give the same columns
orc.py tails FOLDER                           remakes the *.tail files: a size, and the last bytes
"""

import io
import pathlib
import random
import sys
from typing import BinaryIO

import pyarrow as pa
from pyarrow import orc

ROWS, VALUE_BYTES, TAIL_BYTES = 512, 4096, 2048


def stripe(shape: str, source: random.Random) -> pa.Table:
    def blobs() -> pa.Array:
        return pa.array([source.randbytes(VALUE_BYTES) for _ in range(ROWS)])

    columns = {(f"_col{i}" if shape == "hive" else f"C{i}"): blobs() for i in range(6)}
    if shape == "nested":
        offsets = pa.array(range(ROWS + 1), pa.int32())
        lists = pa.ListArray.from_arrays(offsets, columns["C1"])
        columns["C1"] = pa.StructArray.from_arrays([pa.MapArray.from_arrays(offsets, offsets[:-1], lists)], ["c3"])
    if shape == "acid":
        events = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction"]
        row = pa.StructArray.from_arrays(list(columns.values()), list(columns))
        columns = {name: pa.array(range(ROWS)) for name in events} | {"row": row}
    return pa.table(columns)


def write(file: str | BinaryIO, shape: str, compression: str, stripes: str) -> None:
    source = random.Random(1)
    writer = orc.ORCWriter(file, compression=compression, stripe_size=1 << 20, batch_size=ROWS)
    for _ in range(int(stripes)):
        writer.write(stripe(shape, source))
    writer.close()


def compare(path: str, other: str, *columns: str) -> None:
    want, got = (orc.ORCFile(each).read(list(columns)) for each in (path, other))
    if not (want.num_rows and want.num_columns and want.equals(got)):
        sys.exit("the columns differ")


def tails(folder: str) -> None:
    kinds = [("flat", each) for each in ("uncompressed", "zlib", "snappy", "lz4", "zstd")]
    for shape, compression in kinds + [(each, "zlib") for each in ("nested", "acid", "hive")]:
        file = io.BytesIO()
        write(file, shape, compression, "1")
        content = file.getvalue()
        tail = len(content).to_bytes(8, "little") + content[-TAIL_BYTES:]
        pathlib.Path(folder, f"{shape}-{compression}.tail").write_bytes(tail)


if __name__ == "__main__":
    {"write": write, "compare": compare, "tails": tails}[sys.argv[1]](*sys.argv[2:])
