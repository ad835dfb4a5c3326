"""Reads, lists and writes files and Parquet data sets with pyarrow."""

import os

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow import fs
from scenario import BUCKET, MIB, NAMES, Observations, Target, noise, play


def listing(s3: fs.S3FileSystem, folder: str, recursive: bool) -> list[tuple[str, str, int | None]]:
    found = s3.get_file_info(fs.FileSelector(folder, recursive=recursive))
    return sorted((entry.path, entry.type.name, entry.size) for entry in found)


def files(s3: fs.S3FileSystem, folder: str) -> Observations:
    # The last is larger than pyarrow's parts of 10 MiB.
    for name, size in [*((name, 3000) for name in NAMES), ("large", 11 * MIB)]:
        for body in noise(name, size), noise(name + " again", size):
            with s3.open_output_stream(f"{folder}/{name}", compression=None) as output:
                output.write(body)
            with s3.open_input_file(f"{folder}/{name}") as file:
                assert file.read() == body
                assert file.read_at(100, size - 50) == body[-50:]
        s3.move(f"{folder}/{name}", f"{folder}/{name} moved")
        with s3.open_input_file(f"{folder}/{name} moved") as file:
            assert file.read() == body
        yield "moved " + name, s3.get_file_info(f"{folder}/{name}").type.name
    yield "top", listing(s3, folder, recursive=False)
    yield "all", listing(s3, folder, recursive=True)
    s3.delete_dir(f"{folder}/marks")
    yield "after a delete", listing(s3, folder, recursive=True)


def data_set(s3: fs.S3FileSystem, folder: str) -> Observations:
    rows = range(4000)
    for factor in 1, 3:
        table = pa.table({"id": [factor * i for i in rows], "k": [NAMES[i % len(NAMES)] for i in rows]})
        pq.write_to_dataset(
            table, folder, ["k"], filesystem=s3, basename_template="part-{i}.parquet", existing_data_behavior="delete_matching"
        )
        for _ in "cold", "warm":
            read = ds.dataset(folder, filesystem=s3, partitioning="hive").to_table()
            assert read.sort_by("id").to_pydict() == table.to_pydict()
        yield f"data set times {factor}", listing(s3, folder, recursive=True)


def scenario(target: Target) -> Observations:
    s3 = fs.S3FileSystem(
        endpoint_override=target.endpoint,
        region="us-east-1",
        access_key=target.key,
        secret_key=target.secret,
        tls_ca_file_path=os.environ["SSL_CERT_FILE"],
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
    )
    yield from files(s3, f"{BUCKET}/{target.folder}/files")
    yield from data_set(s3, f"{BUCKET}/{target.folder}/table")


play(scenario)
