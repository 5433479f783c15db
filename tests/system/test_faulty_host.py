#!/usr/bin/env python3
"""A host whose folders or name service hang, whose homes are on NFS, or whose clock is stepped."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import sqlite3
import struct
import sys
from collections.abc import Iterator

sys.dont_write_bytecode = True
from harness import BUILD, Shell, main, workplace  # noqa: E402

CONFIG = "NodeName=n1 CPUs=16 RealMemory=16G\n"
DAY = 86400


@contextlib.contextmanager
def faulty_host(config: str = CONFIG) -> Iterator[Shell]:
    """Files in the work folder give every program the faults that faulty_host/preload.cpp describes."""
    with workplace(config) as sh:
        sh.borrow_names()
        sh.env["LD_PRELOAD"] = shutil.copy(BUILD / "tests/libfaulty_host.so", sh.work)
        sh.env["FAULTS"] = str(sh.work)
        sh.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        yield sh


@contextlib.contextmanager
def hung_folder(sh: Shell, name: str) -> Iterator[int]:
    """Covers the folder with a file system that never answers, and gives the descriptor that its calls come to."""
    libc, path = ctypes.CDLL(None), bytes(sh.work / name)
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"
        assert libc.mount(b"hung", path, b"fuse", 0, options.encode()) == 0
        try:
            yield device.fileno()
        finally:
            libc.umount2(path, 2)


def take_one_call(device: int) -> None:
    """Finishes FUSE's greeting and reads a call. Not even SIGKILL then ends its caller."""
    greeting = os.read(device, 1 << 20)
    os.write(device, struct.pack("<Ii8sIIIIHHI", 40, 0, greeting[8:16], 7, 19, 0, 0, 0, 0, 4096))
    os.read(device, 1 << 20)


def submit(sh: Shell, user: str, *lines: str) -> None:
    (sh.work / "job.sub").write_text("\n".join(["executable = /bin/true", *lines, ""]))
    sh(f"as {user} condor_submit job.sub")


def restart_submit_daemon(sh: Shell) -> None:
    said = sh("allot up --restart")
    assert "did not stop in time" not in said, said
    assert "still hang" in sh("cat $POOL/log/submitd.log")


def jobs_in_hung_transfers_are_removed_and_the_daemon_restarts() -> None:
    with faulty_host() as sh:
        sh("allot up --config $CONFIG && install -d -m 777 nfs && touch nfs/in")
        transfer = ("should_transfer_files = YES", "hold = true")
        submit(sh, "alice", *transfer, "arguments = x", "output = nfs/out", "queue 2")
        submit(sh, "alice", *transfer, "transfer_input_files = nfs/in", "queue 10")
        with hung_folder(sh, "nfs"):
            sh("as alice condor_release alice")
            sh.until("allot q -af JobStatus | uniq -c | xargs", "12 2")
            submit(sh, "bob", "should_transfer_files = YES", "output = bob.out", "queue")
            sh.until("allot history -af Owner ExitCode", "bob 0")
            restart_submit_daemon(sh)
            sh("as alice condor_rm alice")
            sh.until("allot q -af Owner")
        submit(sh, "alice", "should_transfer_files = YES", "transfer_input_files = nfs/in", "queue")
        sh.until("allot history 4 -af ExitCode", "0")


def unwritten_events(sh: Shell) -> int:
    with contextlib.closing(sqlite3.connect(f"file:{sh.pool}/state/submitd/queue.db?mode=ro", uri=True)) as database:
        return int(database.execute("SELECT coalesce(sum(length(record)), 0) FROM events").fetchone()[0])


def a_hung_event_log_stops_no_other_and_is_written_later() -> None:
    with faulty_host() as sh:
        sh("allot up --config $CONFIG && install -d -m 777 nfs")
        submit(sh, "alice", "hold = true", "log = nfs/log", "queue")
        with hung_folder(sh, "nfs") as device:
            assert "does not answer" in sh("as alice allot release 1")
            take_one_call(device)
            sh.until("allot history -af ExitCode", "0")
            for user in ("alice", "bob"):
                submit(sh, user, f"log = {user}.log", "queue")
                sh.until(f"grep -c ^005 {user}.log", "1")
            old = sh("cat $POOL/run/submitd.pid")
            restart_submit_daemon(sh)
            sh(f"grep -q 'disk sleep' /proc/{old}/task/*/status && as bob allot run -- true")
            sh("allot down --keep-jobs")
        sh("allot up")
        sh.until("grep -c ^005 nfs/log", "1")


def a_hung_event_log_has_a_bounded_backlog() -> None:
    with faulty_host() as sh:
        sh("allot up --config $CONFIG && install -d -m 777 nfs")
        submit(sh, "alice", "hold = true", "requirements = false", "log = nfs/log", "+Part = $(Process) + 1",
               "queue 1000")
        flood = "as alice allot release 1 && as alice condor_hold -reason $(printf %04000d 0) 1"
        with hung_folder(sh, "nfs"):
            sh("as alice allot release 1 && as alice allot hold 1 && sleep 15")
            for _ in range(12):
                said = sh(flood)
            assert "are lost" in said, said
            assert unwritten_events(sh) < 40 << 20


def a_hung_look_up_delays_only_its_user() -> None:
    with faulty_host() as sh:
        sh("allot up --config $CONFIG && as carol squeue && touch hung-groups-of-alice hung-groups-of-carol")
        sh("for i in $(seq 70); do { as alice squeue -h && echo >>answered; } >/dev/null 2>&1 & done; sleep 2")
        sh.expect("as bob allot run -- echo ran", "ran")
        sh("as carol squeue && test ! -e answered && rm hung-groups-of-alice")
        sh.until("wc -l <answered", "70")
        restart_submit_daemon(sh)


@contextlib.contextmanager
def own_pool_of_alice() -> Iterator[tuple[Shell, str, str]]:
    """The shell, the words that run a command as alice with no pool named, and her folder in an empty /var/tmp."""
    alice = "as alice env -u ALLOT_DIR"
    with faulty_host() as sh:
        sh("mount -t tmpfs none /var/tmp")
        try:
            yield sh, alice, "/var/tmp/allot-" + sh("id -u alice")
        finally:
            sh.attempt(f"{alice} allot down; umount -l /var/tmp")


def a_home_on_nfs_gets_a_pool_on_the_local_disk() -> None:
    with own_pool_of_alice() as (sh, alice, local):
        sh(f"echo $WORK >on-nfs && as bob mkdir -m 777 {local}")
        sh.refused(f"{alice} allot up", "not a folder of your own")
        said = sh(f"rmdir {local} && {alice} allot up")
        assert local in said and "NFS" in said and "warning" not in said, said
        sh.expect(f"{alice} allot run -- echo ran && test ! -e .local", "ran")


def a_pool_that_is_on_nfs_opens_with_a_way_off_it() -> None:
    with own_pool_of_alice() as (sh, alice, local):
        sh(f"{alice} allot up && {alice} allot submit --hold -- true && {alice} allot down && echo $WORK >on-nfs")
        said = sh(f"{alice} allot up")
        assert "warning" in said and "NFS" in said and local in said, said
        sh("grep -q NFS .local/state/allot/log/submitd.log")
        sh.expect(f"{alice} allot q -af ClusterId", "1")
        sh(f"{alice} allot down && as alice mv .local/state/allot {local}")
        assert "warning" not in sh(f"{alice} allot up")
        sh.expect(f"{alice} allot q -af ClusterId", "1")


def a_clock_that_is_stepped_and_put_right_loses_no_job_and_charges_nothing() -> None:
    with faulty_host() as sh:
        sh("allot up --config $CONFIG && as alice srun true")
        sh("as alice sbatch --wrap 'touch began; until [ -e go ]; do sleep 0.1; done'")
        sh.until("test -e began")
        sh(f"echo {-3 * DAY} >clock-step && as alice srun true && echo {3 * DAY} >clock-step")
        sh("touch go && as alice srun true")
        sh.until("squeue -h -t R")
        sh("rm clock-step && as alice srun true")
        sh.expect("sacct -anX -S now-1hours -o JobID | xargs", "1 2 4 5")
        assert int(sh("sacct -nX -j 2 -o ElapsedRaw")) < DAY


if __name__ == "__main__":
    needs_fuse = [jobs_in_hung_transfers_are_removed_and_the_daemon_restarts,
                  a_hung_event_log_stops_no_other_and_is_written_later, a_hung_event_log_has_a_bounded_backlog]
    sys.exit(main([*(needs_fuse if os.path.exists("/dev/fuse") else []), a_hung_look_up_delays_only_its_user,
                   a_home_on_nfs_gets_a_pool_on_the_local_disk, a_pool_that_is_on_nfs_opens_with_a_way_off_it,
                   a_clock_that_is_stepped_and_put_right_loses_no_job_and_charges_nothing]))
