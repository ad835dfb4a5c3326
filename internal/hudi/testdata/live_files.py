"""Prints as JSON the live files of each table given, as the hudi package finds them."""

import json
import posixpath
import sys

from hudi import HudiTableBuilder


def live_files(table: str) -> list[str]:
    slices = HudiTableBuilder.from_base_uri(table).build().get_file_slices()
    return [posixpath.join(s.partition_path, name) for s in slices for name in [s.base_file_name, *s.log_file_names] if name]


print(json.dumps([live_files(table) for table in sys.argv[1:]]))
