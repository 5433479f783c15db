#!/usr/bin/env python3
"""Measures what replication adds to a submit, and the time from the head's death to the next start.

Usage: standby.py [SUBMITS [DEATHS]]. It needs root and etcd. Everything runs on this machine, on loopback.
"""

from __future__ import annotations

import dataclasses
import statistics
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from etcd_cluster import Etcd, Member  # noqa: E402
from harness import Shell, workplace  # noqa: E402
from pool import isolate  # noqa: E402

CONFIG = "NodeName=n1 CPUs=1 RealMemory=4G\nCLAIM_LEASE = 5m\nALLOW_ROOT_JOBS = true\n"
STATES = "allot heads | awk 'NR > 1 {print $2, NF}' | sort | xargs"
PORTS = (2379, 2381, 2383)
ROUNDS = 5


def folder(outside: Shell, name: str) -> Shell:
    path = f"{outside.pool.parent}/{name}"
    return dataclasses.replace(outside, env=outside.env | {"POOL": path, "ALLOT_DIR": path})


def milliseconds_for_a_submit(head: Shell, count: int) -> float:
    said = head(f"began=$EPOCHREALTIME; for ((n = 0; n < {count}; ++n)); do allot sbatch -H --wrap true >/dev/null; "
                "done; echo $began $EPOCHREALTIME")
    began, ended = map(float, said.split())
    return 1000 * (ended - began) / count


def seconds_to_the_next_start(heads: list[Shell], signal: str) -> float:
    """One job waits for the machine, and the job that has it ends just after the head has died."""
    heads[0].until(STATES, "active 2 standby 2")
    active = heads[0] if "7618 active" in heads[0]("allot heads | xargs") else heads[1]
    active("rm -f running next; mkfifo gate; allot sbatch -o /dev/null --wrap 'touch running; read _ <gate'")
    active.until("test -e running")
    active("allot sbatch -o /dev/null --wrap 'date +%s.%N >next'")
    daemons = active("cat $POOL/run/{negotiator,submitd}.pid | xargs")
    died = time.time()
    active(f"kill -{signal} {daemons}; echo >gate; rm gate")
    active.until("test -s next")
    taken = float(active("cat next")) - died
    active(f"kill -9 {daemons} 2>/dev/null; allot up")
    return taken


def main(submits: int = 1000, deaths: int = 5) -> None:
    isolate()
    with workplace(CONFIG) as outside, Etcd(outside, [Member(outside, "127.0.0.1", port) for port in PORTS]) as etcd:
        single, first, second, agent = (folder(outside, name) for name in ("single", "first", "second", "agent"))
        single("allot up --config $CONFIG --agents none")
        (outside.work / "standby.conf").write_text(CONFIG + etcd.config)
        first("allot up --config standby.conf --listen 127.0.0.1:7618 --agents none")
        second("allot up --config standby.conf --listen 127.0.0.1:7628 --agents none")
        first.until(STATES, "active 2 standby 2")
        agent(f"allot join --name n1 {first('allot invite 2>/dev/null')}")

        each = submits // ROUNDS
        rounds = [[milliseconds_for_a_submit(head, each) for head in (single, first)] for _ in range(ROUNDS)]
        alone, replicated = (statistics.median(pair[side] for pair in rounds) for side in (0, 1))
        print("| Measure | Result |\n|---|---|")
        print(f"| `sbatch` to a single head | {alone:.2f} ms |")
        print(f"| `sbatch` to a head with a standby | {replicated:.2f} ms: {replicated - alone:.2f} ms more, or "
              f"{replicated / alone:.2f} times |")
        for words, signal in (("is killed", "KILL"), ("falls silent", "STOP")):
            times = [seconds_to_the_next_start([first, second], signal) for _ in range(deaths)]
            print(f"| the head {words}, until the next job starts | {statistics.median(times):.1f} s; "
                  f"{max(times):.1f} s at worst |")
        for pool in (agent, single, second, first):
            pool("allot down")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
