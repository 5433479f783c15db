#!/usr/bin/env python3
"""A site is built on real Slurm and migrated, and the two then agree. Logins are let into jobs through PAM."""

from __future__ import annotations

import sys

sys.dont_write_bytecode = True
from harness import ALLOT, RUNNERS, Shell, main, running_pool, workplace  # noqa: E402

SITE = """
NodeName=n1 CPUs=8 RealMemory=8000
PartitionName=main Nodes=n1 Default=YES MaxTime=2:00:00
PartitionName=short Nodes=n1 MaxTime=30
PriorityType=priority/multifactor
PriorityDecayHalfLife=0
PriorityUsageResetPeriod=NONE
AccountingStorageEnforce=limits,qos,safe
AccountingStorageTRES=license/db
Licenses=db:3
JobSubmitPlugins=lua
SchedulerParameters=batch_sched_delay=0,sched_interval=1
"""
FILTER = """
function slurm_job_submit(job, partitions, uid)
  if job.name == "forbidden" then
    slurm.log_user("not that name")
    return slurm.ERROR
  end
  if job.partition == nil and job.time_limit <= 5 then job.partition = "short" end
  return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
"""
ACCOUNTS = """
add qos fast Priority=10 MaxWall=60 MaxSubmitJobsPerUser=2 Flags=DenyOnLimit UsageFactor=2 GrpTRESMins=mem=100000
add account science Fairshare=30 GrpTRES=cpu=6
add account physics Parent=science Fairshare=5 QOS=normal,fast GrpTRESMins=mem=50000
add account arts Fairshare=10 MaxSubmitJobs=1
add user alice Account=physics Fairshare=2
add user bob Account=arts Partition=main MaxWall=20
add user carol Account=physics,arts DefaultAccount=arts
"""
HISTORY = [
    "as alice sbatch -W -t 10 -c 4 --mem=4G -q fast -J 'a|b' --wrap 'srun sleep 2; exit 3'",
    "as bob sbatch -W -t 10 -L db:2 -c 2 --mem=2G --comment='two words' --wrap 'sleep 1'",
    "as alice sbatch -W -t 3 -a 0-2:2 --wrap 'sleep 1'",
]
VIEWS = [
    "sacctmgr -nP show assoc format=Account,User,Partition,Share,GrpTRES,GrpTRESMins,MaxSubmit,MaxWall,QOS | sort",
    "sacctmgr -nP show qos format=Name,Priority,MaxWall,MaxSubmitPU,Flags,UsageFactor,GrpTRESMins | sort",
    "sshare -anP -o Account,User,RawShares,NormShares,RawUsage | sort",
    "sacct -anP -X -S now-1days -o JobID,JobName,User,Account,Partition,QOS,State,ExitCode,Submit,Start,End,Elapsed,"
    "Timelimit,NodeList,AllocTRES,ReqTRES,WorkDir",
    "sacct -anP -j 1 -o JobID,JobName,State,ExitCode,Elapsed",
    "scontrol -o show reservation | grep -o 'Name=[^ ]*\\|StartTime=[^ ]*\\|EndTime=[^ ]*\\|Users=[^ ]*'",
]
SUBMISSIONS = [
    "as alice sbatch -t 4", "as alice sbatch -t 50 -q fast", "as alice sbatch -t 90 -q fast",
    "as alice sbatch -t 50 -q fast -a 1-3", "as alice sbatch -t 9 -J forbidden", "as alice sbatch -t 9 -A arts",
    "as bob sbatch -t 9 -p short", "as bob sbatch -t 9", "as bob sbatch -t 9", "as carol sbatch -t 9 -q fast",
    "as carol sbatch -t 9 -A physics -q fast", "as dave sbatch -t 9",
]


def how_submissions_fare(sh: Shell) -> list[str]:
    codes = [sh.attempt(f"{command} -H --wrap true")[0] for command in SUBMISSIONS]
    return [f"{command}: {code == 0}" for command, code in zip(SUBMISSIONS, codes)] + [sh("squeue -h -S i -o '%u %P'")]


def build_site(sh: Shell) -> None:
    (sh.work / "extra.conf").write_text(SITE)
    sh("mkdir slurm")
    (sh.work / "slurm/job_submit.lua").write_text(FILTER)
    sh(f"{RUNNERS}/peers/slurm-pool start slurm extra.conf")
    sh.env["SLURM_CONF"] = f"{sh.work}/slurm/slurm.conf"
    for line in ACCOUNTS.strip().splitlines():
        sh(f"sacctmgr -i {line}")
    sh.until("as carol sbatch --test-only -t 9 -A physics --wrap true 2>/dev/null")
    for command in HISTORY:
        sh.attempt(command.replace("-W ", ""))
    sh("scontrol create reservation ReservationName=course Start=now+2days Duration=60 Users=alice Nodes=n1")
    sh.until("sacct -anX -S now-1days -o State | grep -c 'FAILED\\|COMPLETED'", "4")


def slurm_site_is_migrated() -> None:
    with workplace() as sh:
        try:
            build_site(sh)
            sh("allot migrate slurm --script >export.sh && bash export.sh site")
            expected = [sh(view) for view in VIEWS] + how_submissions_fare(sh)
        finally:
            sh.attempt(f"{RUNNERS}/peers/slurm-pool stop slurm")
        digest = "find site -type f | sort | xargs sha256sum"
        before = sh(digest)
        report = sh("allot migrate slurm site --dir $POOL")
        assert "4 ended jobs" in report and "replayed under Allot" in report, report
        assert "earlier migration" in sh("allot migrate slurm site --dir $POOL")
        sh.expect(digest, before)
        next_id = sh("cat site/exports/next-job-id")
        del sh.env["SLURM_CONF"]
        sh.borrow_names()
        sh("allot up")
        sh.refused("allot migrate slurm site --dir $POOL", "is running")
        found = [sh(view) for view in VIEWS] + how_submissions_fare(sh)
        for theirs, ours in zip(expected, found):
            assert theirs == ours, f"Slurm gave\n{theirs}\nand Allot\n{ours}"
        sh.expect("squeue -h -S i -o %i | head -n 1", next_id)
        assert "mem=50000(" in sh("scontrol -o show assoc_mgr accounts=physics flags=assoc")
        spent = "grep -m 1 -o 'GrpTRESMins=[^ ]*mem=50000([0-9]*)' | sed 's/.*mem=//'"
        sh.expect(f"scontrol -o show assoc_mgr flags=assoc | {spent}", sh(f"cat site/exports/usage.txt | {spent}"))


# Opens a session as sshd does, prints its job, and stays.
LOGIN = """
import ctypes, sys, time
pam = ctypes.CDLL("libpam.so.0")
pam.pam_getenv.restype = ctypes.c_char_p
answer = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0)
talk, handle = (ctypes.c_void_p * 2)(ctypes.cast(answer, ctypes.c_void_p), None), ctypes.c_void_p()
assert pam.pam_start_confdir(b"login", sys.argv[1].encode(), talk, b"pam.d", ctypes.byref(handle)) == 0
if pam.pam_acct_mgmt(handle, 0) != 0 or pam.pam_open_session(handle, 0) != 0:
    sys.exit("denied")
print((pam.pam_getenv(handle, b"SLURM_JOB_ID") or b"none").decode(), flush=True)
time.sleep(int(sys.argv[2]))
"""


def logins_need_a_job_and_end_with_it() -> None:
    module = ALLOT.parents[1] / "lib/allot/pam_allot.so"
    if not module.exists():
        print("skipped: this build has no PAM module")
        return
    with running_pool() as sh:
        sh.borrow_names()
        (sh.work / "login.py").write_text(LOGIN)
        sh(f"mkdir pam.d && printf '%s required {module} dir={sh.pool}\\n' account session >pam.d/login")
        sh.refused("python3 login.py alice 0", "denied")
        sh.expect("python3 login.py root 0", "none")
        sh("as alice sbatch -H --wrap true && as alice sbatch --wrap 'cat /proc/self/cgroup >own; sleep 1d'")
        sh.until("test -s own")
        sh.refused("python3 login.py bob 0", "denied")
        sh.kill("agent-n1")
        sh("python3 login.py alice 86400 >entered & echo $! >login.pid")
        sh.until("cat entered", "2")
        sh.expect("cmp own /proc/$(cat login.pid)/cgroup && allot up >/dev/null && scancel 2", "")
        sh.until("squeue -h -t all -j 2 -o %T", "CANCELLED")
        sh.expect("grep -L 'State:.*Z' /proc/$(cat login.pid)/status 2>/dev/null || true", "")
        sh.refused("python3 login.py alice 0", "denied")


if __name__ == "__main__":
    sys.exit(main([slurm_site_is_migrated, logins_need_a_job_and_end_with_it], needs=["slurmctld", "mariadbd"]))
