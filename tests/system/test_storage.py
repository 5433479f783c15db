#!/usr/bin/env python3
"""A full disk, damaged and newer state, and backups."""

from __future__ import annotations

import contextlib
import sqlite3
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from harness import main, running_pool, workplace  # noqa: E402

GATED_JOB = "sh -c 'echo $ALLOT_JOB_ID >>starts; until [ -e go ]; do sleep 0.1; done'"


def a_full_disk_loses_nothing() -> None:
    with workplace("NodeName=n1 CPUs=2 RealMemory=16G\n") as sh:
        sh("mkdir $POOL && mount -t tmpfs -o size=16m,mode=755 none $POOL && allot up --config $CONFIG")
        try:
            sh(f"as alice allot submit --count 4 -- {GATED_JOB}")
            sh.until("wc -l <starts", "2")
            sh("! cat /dev/zero >$POOL/ballast")
            # The database's log keeps 4 MB of room, which 200 jobs of this size overfill.
            sh.env["PADDING"] = "x" * 60_000
            accepted = 4
            while (outcome := sh.attempt(f"as alice allot submit -- {GATED_JOB}"))[0] == 0:
                accepted += 1
                assert accepted < 200, "submissions went on with a full disk"
            assert outcome[0] == 75 and "full" in outcome[1], outcome
            sh.borrow_names()
            sh("printf 'executable = /bin/true\\nlog = $(Cluster).log\\nqueue\\n' | install /dev/stdin job.sub")
            sh("echo 'JOB a job.sub' >jobs.dag")
            for tool in ("sbatch --wrap true", "srun true", "salloc true", "condor_submit job.sub",
                         "condor_submit_dag jobs.dag", "allot submit job.sub", "allot run -- true"):
                outcome = sh.attempt(f"as alice {tool}")
                assert outcome[0] == 75 and "full" in outcome[1], (tool, outcome)
            sh.expect("allot q -af Owner | wc -l", str(accepted))
            sh("touch go")
            sh.until("pgrep -cu alice || true", "0")
            sh("rm $POOL/ballast")
            sh.until("allot q -af Owner; allot history -af ExitCode | uniq -c | xargs", f"{accepted} 0")
            sh.expect("wc -l <starts; sort -u starts | wc -l", f"{accepted}\n{accepted}")
            sh.expect("as alice allot run -- echo again", "again")
        finally:
            sh("rm -f $POOL/ballast; allot down; umount -l $POOL")


def make_newer(path: Path) -> None:
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 999")


def damage(path: Path) -> None:
    whole = path.read_bytes()
    path.write_bytes(whole[:4096] + b"\xa5" * (len(whole) - 4096))


def empty(path: Path) -> None:
    path.write_bytes(b"")


def damaged_and_newer_databases_are_refused_untouched() -> None:
    with running_pool() as sh:
        sh("as alice allot run -- true && allot down")
        databases = sorted(sh.pool.glob("state/*/*.db"))
        assert {path.parent.name for path in databases} == {"negotiator", "submitd"}, databases
        for path in databases:
            good = path.read_bytes()
            for spoil, words in ((damage, ("damaged", "backup")), (empty, ("damaged",)), (make_newer, ("newer",))):
                spoil(path)
                spoilt = path.read_bytes()
                sh.refused("allot up", path.name, *words)
                assert path.read_bytes() == spoilt, f"{path} was changed"
                sh.expect("ls $POOL/run | grep -c pid || true", "0")
                path.write_bytes(good)
        sh("allot up")
        sh.expect("allot history -af ExitCode", "0")


def lost_state_is_refused_until_the_loss_is_accepted() -> None:
    with running_pool() as sh:
        sh("allot invite && allot down")
        assert sh.attempt("allot submit -- true")[0] == 1
        for name in ("submitd/queue.db", "negotiator/negotiator.db", "negotiator/members"):
            sh(f"rm $POOL/state/{name}")
            sh.refused("allot up", name, "missing", "start-empty")
            sh(f"test ! -e $POOL/state/{name} && touch $POOL/state/{name}.start-empty && allot up && allot down")
        sh("mv $POOL/state/negotiator/*.pem .")
        sh.refused("allot up", "authority.pem is missing")
        sh("mv authority.pem $POOL/state/negotiator && allot up && allot down")
        # Release 0.1.0 leaves no marks.
        sh("rm $POOL/state/*/*.made && truncate -s 0 $POOL/state/submitd/queue.db")
        sh.refused("allot up", "queue.db", "0 bytes")
        sh.refused("allot backup saved", "queue.db", "damaged")


def a_spool_that_a_running_job_has_lost_is_refused() -> None:
    with running_pool() as sh:
        sh(f"as alice allot submit -- {GATED_JOB}")
        sh.until("wc -l <starts", "1")
        sh("allot down --keep-jobs && ln -s $POOL/state/agent-n1/spool spool")
        for name in ("lease", "1.claim"):
            sh(f"mv spool/{name} whole")
            for spoil in ("true", f"touch spool/{name}", f"head -c 30 whole >spool/{name}"):
                sh(spoil)
                sh.refused("allot up", f"spool/{name}", "damaged")
            sh(f"cmp -n 30 whole spool/{name} && mv whole spool/{name}")
        sh("allot up && touch go")
        sh.until("allot history -af ExitCode NumJobStarts", "0 1")


def a_live_backup_restores() -> None:
    with running_pool() as sh:
        sh("allot add qos kept MaxJobsPerUser=3 && as alice allot run -- true")
        sh(f"as alice env SECRET=hunter2 allot submit --count 6 -- {GATED_JOB}")
        sh.until("wc -l <starts", "4")
        sh("allot backup saved")
        sh("allot invite | allot join --dir late --name late --no-start -")
        sh.refused("allot backup saved", "exists already")
        sh.refused("as bob allot backup stolen", "root")
        sh.expect("as bob grep -rls -e hunter2 -e 'PRIVATE KEY' saved; ls | grep -e saved -e stolen", "saved")
        sh("allot down && rm -r $POOL && mv saved $POOL && touch go && allot up")
        sh.until("allot history -af ExitCode | uniq -c | xargs", "7 0")
        assert "kept" in sh("allot show qos")
        sh("allot-agent --dir late >/dev/null 2>&1 &")
        sh.until("grep -q 'no record of the agent late' late/log/*.log && allot down --dir late --keep-jobs >/dev/null")


if __name__ == "__main__":
    sys.exit(main([a_full_disk_loses_nothing, damaged_and_newer_databases_are_refused_untouched,
                   lost_state_is_refused_until_the_loss_is_accepted, a_spool_that_a_running_job_has_lost_is_refused,
                   a_live_backup_restores], needs=["pgrep"]))
