#!/usr/bin/env python3
"""Writes each fuzzer's first inputs, taken from the tables and scenarios, into FOLDER/NAME/."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
FUZZER_OF_FIELD = {"expr": "expression", "my": "expression", "submit": "submit_file", "config": "configuration"}
FUZZER_OF_SUFFIX = {"config": "configuration", ".sub": "submit_file", ".dag": "dag_file", ".cfg": "sacctmgr_dump",
                    ".csv": "item_table", "report": "licence_report"}


def seeds() -> Iterator[tuple[str, str]]:
    yield "web_request", '{"command": ["a"], "folder": "/", "gpus": "a100:2", "attributes": {"A": "1"}, "time": "1h"}'
    yield "web_request", '{"jobs": ["7", "8.3", "9.1-9:2"], "reason": "/?a=%20&b"}'
    yield "frames", "\x02\x00\x00\x00\x03abc\x00\x00\x00\x00"
    yield "etcd_reply", '{"header":{"revision":"7"},"kvs":[{"key":"L2EvYg==","value":"eA==","lease":"3"}]}'
    yield "token_changes", "0=vcs;1500=;4000-4250=db:2"
    yield "seat_range", "vcs=2..12:2,20"
    yield "constraint", "c&[a|b&(c,d)]"
    yield "burst_buffer", "#DW jobdw capacity=500GB type=scratch"
    yield from (("task_syntax", text) for text in ("v,mask_cpu:0x3*2,c", "map_gpu:1,0*3", "single:2", "plane=2:block"))
    yield from (("pmi_wire", text) for text in ("cmd=put key=a value=b c\n", "27    cmd=kvs-put;key=a;value=;;;"))
    yield "gpu_report", ("0, 00000000:3B:00.0, A100, GPU-a\nGPU-a, 5, 10, 40960, 550.54, Enabled, 8.0\n12, 300\n"
                         "GPU 0: A100 (UUID: GPU-a)\n  MIG 1g.5gb Device 0: (UUID: MIG-b)\nCUDA Version: 12.4\n")
    for table in sorted(TESTS.glob("tables/*.jsonl")):
        for case in map(json.loads, table.read_text().splitlines()):
            yield from ((fuzzer, case[field]) for field, fuzzer in FUZZER_OF_FIELD.items() if field in case)
    for scenario in sorted(TESTS.glob("scenarios/*/*.scenario")):
        parts = re.split(r"(?m)^\[([^]\n]+)\]\n", scenario.read_text())
        for heading, text in zip(parts[1::2], parts[2::2]):
            yield from ((fuzzer, text) for suffix, fuzzer in FUZZER_OF_SUFFIX.items() if heading.endswith(suffix))


if __name__ == "__main__":
    for number, (name, seed) in enumerate(seeds()):
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed-{number}").write_text(seed)
