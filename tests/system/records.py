"""A job that notes when it is alive, and the check of the promises against those notes alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Arguments: the file to append to, and how many beats to live for. It lives on while a file FILE.stay exists.
RECORDING_JOB = """#!/bin/bash
attempt=$EPOCHREALTIME-$$
note() { echo "$USER-$ALLOT_JOB_ID $attempt $EPOCHREALTIME $2" >>"$1"; }
for ((beat = 0; beat < $2; ++beat)); do note "$1" alive; sleep 0.05; done
while [[ -e $1.stay ]]; do note "$1" alive; sleep 0.05; done
note "$1" done
echo "$ALLOT_JOB_ID"
"""


@dataclass
class Attempt:
    job: str
    first: float
    last: float
    done: bool = False


def read_attempts(files: Iterable[Path]) -> list[Attempt]:
    attempts: dict[str, Attempt] = {}
    for line in (line for file in files for line in file.read_text().splitlines()):
        job, key, time, state = line.split()
        attempt = attempts.setdefault(key, Attempt(job, float(time), float(time)))
        attempt.last, attempt.done = float(time), state == "done"
    return sorted(attempts.values(), key=lambda attempt: attempt.first)


def check_promises(attempts: list[Attempt], jobs: int, limit: int) -> None:
    """No overrun, no overlap and no loss."""
    peak = max(sum(other.first <= attempt.first <= other.last for other in attempts) for attempt in attempts)
    assert peak == limit, f"{peak} jobs ran at once under a limit of {limit}"
    by_job: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        earlier = by_job[attempt.job]
        assert not earlier or earlier[-1].last < attempt.first, f"two attempts overlap: {earlier[-1]}, {attempt}"
        earlier.append(attempt)
    finished = sum(runs[-1].done for runs in by_job.values())
    assert len(by_job) == finished == jobs, f"of {jobs} jobs, {len(by_job)} ran and {finished} finished"
