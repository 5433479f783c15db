#!/usr/bin/env python3
"""A pool with no agents grows by pilots, on real Slurm and on a stand-in for HTCondor."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

sys.dont_write_bytecode = True
from harness import ALLOT, RUNNERS, Shell, main, workplace  # noqa: E402
from records import RECORDING_JOB, check_promises, read_attempts  # noqa: E402

QUICK = "--poll 1 --idle 2 --mem 1G"
MACHINES = "allot status -af Machine | sort -u | wc -l"


@contextlib.contextmanager
def pool_beside_slurm() -> Iterator[Shell]:
    with workplace("DB_LIMIT = 5\nCLAIM_LEASE = 8\n") as sh:
        sh("echo SchedulerParameters=batch_sched_delay=0,sched_interval=1 >extra.conf")
        try:
            sh(f"{RUNNERS}/peers/slurm-pool start slurm extra.conf")
            sh.env["SLURM_CONF"] = f"{sh.work}/slurm/slurm.conf"
            sh("allot up --config $CONFIG --agents none")
            yield sh
        finally:
            sh.attempt(f"allot down; {RUNNERS}/peers/slurm-pool stop slurm")


def pilots_on_slurm() -> None:
    with pool_beside_slurm() as sh:
        failed_submissions_back_off(sh)
        # With the borrowed names first on PATH, it must still find Slurm's own sbatch.
        sh(f". $POOL/env && allot pilot add slurm --max 4 --cpus 2 {QUICK}")
        sh.expect(f"{MACHINES}; squeue -h | wc -l", "0\n0")
        (sh.work / "job").write_text(RECORDING_JOB)
        sh("chmod 755 job && install -m 666 /dev/null records && touch records.stay")
        sh("as alice allot submit --time 10:00 --limit db --count 200 -- ./job $WORK/records 3")
        sh.until("allot q -af JobStatus | grep -c 2", "5")
        assert int(sh("squeue -h | wc -l")) <= 4
        sh.expect("as bob sh -c 'cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; scontrol show job; "
                  "for j in $(squeue -ho %i); do scontrol write batch_script $j -; done; grep -rh . $POOL slurm/spool' "
                  "2>&1 | grep -ac 'allot1-a[g]ent' || true", "0")

        # One pilot's agent dies without a word, and another is told to go. The keeper dies too.
        lost, told = sh("allot q -af RemoteHost | sed -n 's/.*@//p' | sort -u").split()[:2]
        sh(f"kill -9 $(cat /tmp/allot-pilot.*/run/agent-{lost}.pid)")
        sh(f"scancel --name allot-{told}")
        sh.kill("pilots-slurm")
        sh("allot up")
        sh.until(f"allot status -af Machine | grep -cx -e {lost} -e {told} || true", "0")
        sh("rm records.stay")

        sh.until("allot history -af ExitCode | uniq -c | xargs", "200 0")
        attempts = read_attempts([sh.work / "records"])
        check_promises(attempts, jobs=200, limit=5)
        assert len(attempts) >= 202, "the two pilots took no job with them"
        sh.until(f"{MACHINES}; squeue -h | wc -l; allot members | grep -c valid || true", "0\n0\n0")
        down_ends_the_pilots(sh)


def failed_submissions_back_off(sh: Shell) -> None:
    sh(f"allot pilot add slurm --name wrong {QUICK} -- --partition=absent")
    sh("as alice allot submit --time 1:00 -- true")
    sh.until("allot pilot list | grep -q 'Invalid partition.*next try'")
    sh(f"allot pilot remove wrong && allot pilot add slurm --name wrong {QUICK} --agent /absent/allot-agent")
    sh.until("allot pilot list | grep -q 'ended without joining.*/absent/allot-agent'")
    sh("allot pilot remove wrong && allot down && rm -r $POOL && allot up --config $CONFIG --agents none")


def down_ends_the_pilots(sh: Shell) -> None:
    sh("as alice allot submit --time 2:00:00 -- true && as alice allot submit --time 10:00 -- sleep 1d")
    sh.until("allot q -af JobStatus | xargs", "1 2")
    sh("allot down")
    sh.expect("squeue -h | wc -l; pgrep -cu alice || true", "0\n0")


def pilots_on_htcondor_commands() -> None:
    """The other cluster is a second Allot pool, reached through its condor_* commands."""
    with workplace("NodeName=c1 CPUs=4 RealMemory=16G\n") as sh:
        (sh.work / "commands").mkdir()
        for name in ("condor_submit", "condor_q", "condor_rm"):
            wrapper = f'#!/bin/sh\nALLOT_DIR={sh.work}/cluster exec {ALLOT} {name} "$@"\n'
            (sh.work / "commands" / name).write_text(wrapper)
        sh("chmod 755 commands/* && allot up --dir cluster --config $CONFIG && allot up --agents none")
        try:
            sh(f"allot pilot add htcondor --commands commands {QUICK} -- 'priority = 7'")
            sh.expect("as alice allot run --time 1:00 -- id -un", "alice")
            sh.until(f"{MACHINES}; ALLOT_DIR=$WORK/cluster allot history -af ExitCode JobPrio | uniq", "0\n0 7")
        finally:
            sh("allot down; allot down --dir cluster")


if __name__ == "__main__":
    sys.exit(main([pilots_on_slurm, pilots_on_htcondor_commands], needs=["slurmctld", "slurmdbd", "mariadbd", "pgrep"]))
