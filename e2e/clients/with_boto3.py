"""Reads, lists and writes with boto3, on its default checksum settings."""

import io
import os
import ssl
import urllib.request
from collections.abc import Callable
from typing import Any

import boto3
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import ClientError
from scenario import BUCKET, MIB, NAMES, Observations, Target, noise, play


class Client:
    def __init__(self, target: Target) -> None:
        self.folder = target.folder + "/"
        self.s3 = boto3.client(
            "s3",
            endpoint_url=target.endpoint,
            region_name="us-east-1",
            aws_access_key_id=target.key,
            aws_secret_access_key=target.secret,
            verify=os.environ["SSL_CERT_FILE"],
            config=Config(signature_version="s3v4", s3={"addressing_style": "path"}, retries={"total_max_attempts": 1}),
        )

    def at(self, name: str) -> dict[str, str]:
        return {"Bucket": BUCKET, "Key": self.folder + name}

    def read(self, name: str, **options: str) -> bytes:
        return bytes(self.s3.get_object(**self.at(name), **options)["Body"].read())

    def refusal(self, call: Callable[..., Any], name: str, **options: object) -> tuple[int, str]:
        try:
            call(**self.at(name), **options)
        except ClientError as error:
            return error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"]["Code"]
        raise AssertionError(f"{name} with {options} was not refused")

    def small_files(self) -> Observations:
        for name in NAMES:
            for body in noise(name, 3000), noise(name + " again", 3000):
                put = self.s3.put_object(**self.at(name), Body=body, ContentType="text/csv", Metadata={"by": "a  test"})
                assert self.read(name) == self.read(name) == body
                head = self.s3.head_object(**self.at(name))
                yield name, (put["ETag"], head["ETag"], head["ContentLength"], head["ContentType"], head["Metadata"])
            self.s3.copy_object(**self.at("copies/" + name), CopySource=self.at(name))
            assert self.read("copies/" + name) == body
        self.s3.put_object(**self.at("empty"), Body=b"")
        assert self.read("empty") == b""

    def large_file(self) -> Observations:
        parts = TransferConfig(multipart_threshold=5 * MIB, multipart_chunksize=5 * MIB)
        for body in noise("large", 11 * MIB), noise("large again", 11 * MIB):
            self.s3.upload_fileobj(io.BytesIO(body), **self.at("large"), Config=parts)
            fetched = io.BytesIO()
            self.s3.download_fileobj(**self.at("large"), Fileobj=fetched, Config=parts)
            assert fetched.getvalue() == body
        for span, wanted in {
            f"{MIB - 1}-{MIB}": body[MIB - 1 : MIB + 1],
            "-8": body[-8:],
            f"{10 * MIB}-": body[10 * MIB :],
            f"5-{2**63 - 2}": body[5:],
        }.items():
            reply = self.s3.get_object(**self.at("large"), Range="bytes=" + span)
            assert reply["Body"].read() == wanted
            yield span, (reply["ContentRange"], reply["ETag"])
        self.s3.copy(self.at("large"), **self.at("large copy"), Config=parts)
        assert self.read("large copy") == body

    def listings(self) -> Observations:
        for call in "list_objects", "list_objects_v2":
            for prefix, delimiter in ("", ""), ("", "/"), ("k=a+", ""), ("ts=2026-01-01 00%3A", "/"), ("none/", "/"):
                pages = self.s3.get_paginator(call).paginate(
                    Bucket=BUCKET, Prefix=self.folder + prefix, Delimiter=delimiter, PaginationConfig={"PageSize": 3}
                )
                for page in pages:
                    files = [(file["Key"], file["Size"], file["ETag"]) for file in page.get("Contents", [])]
                    yield f"{call} {prefix} {delimiter}", (files, page.get("CommonPrefixes"), page["IsTruncated"])

    def presigned(self) -> Observations:
        for name in NAMES:
            url = self.s3.generate_presigned_url("get_object", self.at(name))
            with urllib.request.urlopen(url, context=ssl.create_default_context()) as reply:
                assert reply.read() == self.read(name)
                yield "presigned " + name, reply.headers["ETag"]

    def refusals(self) -> Observations:
        get, etag = self.s3.get_object, self.s3.head_object(**self.at("plain"))["ETag"]
        yield "absent", (self.refusal(get, "absent"), self.refusal(self.s3.head_object, "absent"))
        yield "past the end", self.refusal(get, "plain", Range="bytes=3000-")
        yield "another version", self.refusal(get, "plain", IfMatch='"0"')
        yield "unchanged", self.refusal(get, "plain", IfNoneMatch=etag)
        yield "exists", self.refusal(self.s3.put_object, "plain", Body=b"late", IfNoneMatch="*")

    def deletes(self) -> Observations:
        copies = [{"Key": self.folder + "copies/" + name} for name in NAMES]
        reply = self.s3.delete_objects(Bucket=BUCKET, Delete={"Objects": copies})
        yield "deleted", sorted(entry["Key"] for entry in reply["Deleted"])
        self.s3.delete_object(**self.at("large copy"))
        for name in ["large copy", *("copies/" + name for name in NAMES)]:
            yield "gone " + name, self.refusal(self.s3.get_object, name)


def scenario(target: Target) -> Observations:
    client = Client(target)
    for step in client.small_files, client.large_file, client.listings, client.presigned, client.refusals, client.deletes:
        yield from step()


play(scenario)
