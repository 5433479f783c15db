#!/usr/bin/env python3
"""This build takes over a running pool of release 0.1.0, daemon by daemon. `build-release` makes the old programs."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

sys.dont_write_bytecode = True
from harness import ALLOT, PROJECT, Shell, main, workplace  # noqa: E402
from records import RECORDING_JOB, check_promises, read_attempts  # noqa: E402

RELEASE = PROJECT / "build/release-0.1.0/bin"
CONFIG = "NodeName=n[1-3] CPUs=8 RealMemory=16G\nLicenses=db:2,fs:2\n"
AGENTS = ["agent-n1", "agent-n2", "agent-n3"]
TOOLS = ("$OLD", "$NEW")
TASKS = 16
# Each machine's task has a record of its own.
ON_EACH_MACHINE = "#!/bin/sh\n$OLD srun sh -c 'exec ./job wide.$SLURM_PROCID 0'\n"
STEPS_ON_REQUEST = """#!/bin/bash
until [[ -e steps.end ]]; do
  if [[ -e steps.asked ]]; then
    rm steps.asked
    for allot in $OLD $NEW; do $allot srun printenv SLURMD_NODENAME | sort; done 2>&1 | xargs >>steps.done
  fi
  sleep 0.1
done
"""
SENT_BACK = """executable = /bin/sh
arguments = "-c '$ENV(WORK)/job $ENV(WORK)/sent 0 && echo made >result'"
transfer_executable = false
should_transfer_files = YES
output = sent.out
queue
"""


class Upgrade:
    """A pool of the release, with one job of each kind in it."""

    def __init__(self, sh: Shell) -> None:
        self.sh = sh
        self.old = shutil.copytree(RELEASE, sh.work.parent / "release")
        sh.env |= {"OLD": str(self.old / "allot"), "NEW": str(ALLOT)}
        self.ids: dict[str, str] = {}
        self.rounds = 0
        self.short_jobs = 0
        files = {"job": RECORDING_JOB, "wide": ON_EACH_MACHINE, "steps": STEPS_ON_REQUEST, "sent.sub": SENT_BACK}
        for name, text in files.items():
            (sh.work / name).write_text(text)
        sh(f"chmod -R 755 * {self.old} && chmod 777 . && install -m 666 /dev/null short")
        sh("$OLD up --config $CONFIG")
        self.make_history()
        self.start_jobs()

    def sbatch(self, name: str, user: str, options: str) -> None:
        self.ids[name] = self.sh(f"as {user} $OLD sbatch --parsable -J {name} -o {name}.out {options}")

    def record(self, name: str, user: str, options: str = "") -> None:
        """Submits a job that keeps its record in the file `name`, and lives while there is a `name`.stay."""
        self.sbatch(name, user, f"{options} --wrap 'exec ./job {name} 0'")

    def make_history(self) -> None:
        self.sh("$OLD sacctmgr -i add qos single MaxJobsPerUser=1 && "
                "$OLD sacctmgr -i add account lab QOS=normal,single GrpTRES=cpu=20 && "
                "$OLD sacctmgr -i add user alice,bob,carol,dave Account=lab")
        self.sbatch("failed", "alice", "--wrap 'exit 3'")
        self.sbatch("passed", "bob", "--wrap true")
        self.sh.until("$OLD history -af ExitCode | sort | xargs", "0 3")
        self.history = self.sh(self.history_listing("$OLD"))
        self.accounts = self.sh(self.accounts_listing("$OLD"))

    def history_listing(self, tool: str) -> str:
        return (f"{tool} sacct -anPX -j {self.ids['failed']},{self.ids['passed']} "
                "-o JobID,User,Account,State,ExitCode,Start,End,NodeList")

    @staticmethod
    def accounts_listing(tool: str) -> str:
        return (f"{tool} sacctmgr -nP show assoc format=Account,User,QOS,DefaultQOS,GrpTRES && "
                f"{tool} sacctmgr -nP show qos format=Name,MaxJobsPerUser")

    def start_jobs(self) -> None:
        running = "long sent cancelled requeued wide.0 wide.1".split()
        self.sh("touch " + " ".join(f"{name}.stay" for name in running) + f" task.{{1..{TASKS}}}.stay")
        self.record("long", "alice", "-q single -t 60")
        self.record("cancelled", "bob")
        self.record("requeued", "bob")
        self.sbatch("wide", "bob", "-N2 -w n1,n2 wide")
        self.sbatch("steps", "carol", "-N2 -w n2,n3 steps")
        self.sbatch("array", "dave", f"-a 1-{TASKS} -L db --wrap './job task.$SLURM_ARRAY_TASK_ID 0'")
        self.sh("as carol $OLD submit sent.sub")
        self.sh.until("ls " + " ".join(running) + " task.1 task.2 >/dev/null")
        self.record("capped", "alice", "-q single")
        self.record("held", "alice", "--hold")
        self.record("dependent", "carol", f"-d afterok:{self.ids['long']}:{self.ids['passed']}")

    def submit_short_jobs(self) -> None:
        for user, tool in zip(("alice", "bob"), TOOLS):
            self.sh(f"as {user} {tool} sbatch -o /dev/null -a 1-3 -L fs --wrap './job short 4'")
            self.short_jobs += 3

    def replace(self, label: str, signal: str) -> None:
        self.submit_short_jobs()
        self.sh(f"pid=$(cat $POOL/run/{label}.pid) && kill -{signal} $pid && tail -s 0.05 --pid $pid -f /dev/null")
        self.sh("$NEW up")

    def runs_from(self, label: str) -> Path:
        return Path(self.sh(f"readlink /proc/$(cat $POOL/run/{label}.pid)/exe")).parent

    def check_that_work_flows(self) -> None:
        sh = self.sh
        self.rounds += 1
        sh(f"touch steps.asked && rm task.{2 * self.rounds - 1}.stay task.{2 * self.rounds}.stay")
        sh.until(f"ls task.{2 * self.rounds + 1} task.{2 * self.rounds + 2} >/dev/null")
        sh.until("uniq -c steps.done | xargs", f"{self.rounds} n2 n3 n2 n3")
        sh.until("grep -c done short || true", str(self.short_jobs))
        for tool in TOOLS:
            sh.expect(f"as bob {tool} srun -N3 printenv SLURMD_NODENAME 2>/dev/null | sort | xargs", "n1 n2 n3")
            sh.until(f"{tool} squeue -h -t PD -o '%j %r' | sort -u | xargs",
                     "array Licenses capped QOSMaxJobsPerUserLimit dependent Dependency held JobHeldUser")
            sh.expect(f"{tool} squeue -h -n long -o '%T %l %q'", "RUNNING 1:00:00 single")
            sh.expect(self.history_listing(tool), self.history)
            sh.expect(self.accounts_listing(tool), self.accounts)

    def act_on_old_shepherds(self) -> None:
        sh = self.sh
        for name in ("long", "cancelled", "requeued"):
            shepherd = f"$(ps -o ppid= -p $(head -n 1 {name} | cut -d' ' -f2 | cut -d- -f2))"
            sh.expect(f"readlink /proc/$(({shepherd}))/exe", str(self.old / "allot-shepherd"))
        sh(f"$NEW scontrol update JobId={self.ids['long']} TimeLimit=90")
        sh.until("$NEW squeue -h -n long -o %l", "1:30:00")
        sh(f"as bob $NEW scancel {self.ids['cancelled']} && as bob $OLD scontrol requeue {self.ids['requeued']}")
        sh.until("cut -d' ' -f2 requeued | sort -u | wc -l", "2")
        sh.until(f"$NEW sacct -anPX -j {self.ids['cancelled']} -o State | cut -d' ' -f1", "CANCELLED")

    def finish(self) -> None:
        sh = self.sh
        sh("test ! -e capped && test ! -e held && test ! -e dependent")
        sh(f"as alice $NEW scontrol release {self.ids['held']} && touch steps.end && rm *.stay")
        sh.until("$NEW squeue -h")
        sh.expect("$NEW sacct -anPX -S 2020-01-01 -o JobName,State | grep -v COMPLETED | cut -d' ' -f1 | sort | xargs",
                  "cancelled|CANCELLED failed|FAILED")
        sh.expect("cat result && wc -l <sent.out", "made\n1")

    def check_records(self) -> None:
        work = self.sh.work
        for pattern, jobs, limit in (("task.*", TASKS, 2), ("short", self.short_jobs, 2)):
            attempts = read_attempts(work.glob(pattern))
            check_promises(attempts, jobs, limit)
            assert len(attempts) == jobs, f"{jobs} jobs of {pattern} ran {len(attempts)} times"
        check_promises(read_attempts([work / "requeued"]), jobs=1, limit=1)
        once = {name: read_attempts([work / name]) for name in "long sent wide.0 wide.1 capped held dependent".split()}
        for name, attempts in once.items():
            assert [attempt.done for attempt in attempts] == [True], f"{name} did not run once to its end: {attempts}"
        for name in ("capped", "dependent"):
            assert once[name][0].first > once["long"][0].last, f"{name} did not wait for long"


def take_over(order: Sequence[str], signal: str) -> None:
    with workplace(CONFIG) as sh:
        pool = Upgrade(sh)
        for done, label in enumerate(order, 1):
            pool.replace(label, signal)
            folders = [pool.runs_from(one) for one in order]
            assert folders == [ALLOT.parent] * done + [pool.old] * (len(order) - done), f"{order} run from {folders}"
            pool.check_that_work_flows()
        # What the new daemons have made of the old state must open too.
        sh("$NEW up --restart")
        pool.check_that_work_flows()
        pool.act_on_old_shepherds()
        pool.finish()
        pool.check_records()


def the_submit_daemon_goes_before_the_agents() -> None:
    take_over(["negotiator", "submitd", *AGENTS], "TERM")


def the_agents_go_before_the_submit_daemon_and_each_is_killed() -> None:
    take_over(["negotiator", *AGENTS, "submitd"], "KILL")


def an_old_submit_daemon_is_not_cut_off_by_what_it_accepted() -> None:
    with workplace("NodeName=n1 CPUs=80 RealMemory=16G\n") as sh:
        old = shutil.copytree(RELEASE, sh.work.parent / "release")
        sh(f"chmod -R 755 {old} && chmod 777 . && {old}/allot up --config $CONFIG")
        sh.kill("negotiator")
        sh.kill("agent-n1")
        sh(f"{ALLOT} up")
        (sh.work / "large").write_text("#!/bin/sh\nsleep 100; exit\n" + "#" * 4_000_000)
        gres = ",".join(["gpu:100000000000"] * 1001)
        (sh.work / "vast.sub").write_text(f'executable = /bin/true\n+Gres = "{gres}"\nqueue\n')
        sh(f"as alice {old}/allot submit vast.sub && as alice {old}/allot sbatch -a 1-72 -o /dev/null large")
        sh.until(f"{ALLOT} squeue -hr -o '%T %r' | sort | uniq -c | xargs", "1 PENDING BadConstraints 72 RUNNING None")
        sh.expect("grep -c 'lost the negotiator' $POOL/log/submitd.log", "1")


def an_old_submit_daemon_refuses_what_a_new_sbatch_leaves_to_it() -> None:
    with workplace("NodeName=n[1-2] CPUs=2 RealMemory=4G\nPartitionName=p Nodes=ALL Default=YES DefaultTime=5\n") as sh:
        old = shutil.copytree(RELEASE, sh.work.parent / "release")
        sh(f"chmod -R 755 {old} && chmod 777 . && {old}/allot up --config $CONFIG")
        for options, words in (("-t 0", 'TimeLimit = "unlimited"'), ("-n 4", "node configuration is not available"),
                               ("-N 2 --contiguous", "cannot honour Contiguous"), ("-N 2 -C [a]", "constraint")):
            sh(f"as alice {ALLOT} sbatch -H {options} --wrap true 2>refusal || grep -F '{words}' refusal")
        sh(f"as alice {ALLOT} sbatch -H -N 2 -n 4 -t 9 --wrap true")
        sh.expect(f"{ALLOT} squeue -h -o '%D %C %l'", "2 4 9:00")


def old_agents_run_uneven_jobs_and_parts_of_a_gpu() -> None:
    with workplace("NodeName=n1 CPUs=4 RealMemory=4G Gres=gpu:2,shard:4\nNodeName=n2 CPUs=2 RealMemory=4G\n") as sh:
        old = shutil.copytree(RELEASE, sh.work.parent / "release")
        sh(f"chmod -R 755 {old} && chmod 777 . && {old}/allot up --config $CONFIG")
        sh.kill("negotiator")
        sh(f"{ALLOT} up")
        sh.expect(f"as alice {old}/allot srun -Q --gres=shard:1 printenv CUDA_VISIBLE_DEVICES", "0")
        sh.kill("submitd")
        sh(f"{ALLOT} up")
        sh.expect(f"as alice {ALLOT} srun -Q -n 6 printenv SLURMD_NODENAME | sort | uniq -c | xargs", "4 n1 2 n2")
        sh(f"as alice {ALLOT} submit --gpus 0.5 --count 3 -- sh -c 'echo $CUDA_VISIBLE_DEVICES >>gpus; sleep 600'")
        sh.until("sort gpus | xargs", "0 0 1")


def an_old_submit_daemon_knows_the_licences_of_a_server() -> None:
    with workplace("NodeName=n1 CPUs=8 RealMemory=16G\n") as sh:
        old = shutil.copytree(RELEASE, sh.work.parent / "release")
        sh(f"chmod -R 755 {old} && chmod 777 . && {old}/allot up --config $CONFIG")
        sh.kill("negotiator")
        sh(f"{ALLOT} up")
        heading = "Users of Sim:  (Total of 3 licenses issued;  Total of {} licenses in use)"
        sh(f"echo '{heading.format(1)}' >report && "
           f"echo 'LicenseServer=chips Command=\"cat {sh.work}/report\" Interval=1 Features=sim:Sim' >>$CONFIG")
        sh(f"{ALLOT} reconfig && as alice {old}/allot sbatch -a 1-4 -L sim -o /dev/null --wrap 'sleep 600'")
        states = f"{old}/allot squeue -hr -o '%T %r' | sort | uniq -c | xargs"
        sh.until(states, "2 PENDING Licenses 2 RUNNING None")
        # The old agent's jobs check out under its host name, and the desk checks in.
        checkout = "alice $(hostname) tty (v1) (lic/27000 1), start Tue 3/2 9:00, 2 licenses"
        sh(f"printf '%s\\n' '{heading.format(2)}' \"{checkout}\" >next && mv next report")
        sh.until(states, "1 PENDING Licenses 3 RUNNING None")


def a_job_under_old_programs_gives_tokens_back_and_takes_none() -> None:
    with workplace("NodeName=n1 CPUs=8 RealMemory=16G\nLicenses=a:4,b:4,c:4\n") as sh:
        old = shutil.copytree(RELEASE, sh.work.parent / "release")
        sh(f"chmod -R 755 {old} && chmod 777 . && {old}/allot up --config $CONFIG")
        sh(f"as alice {old}/allot sbatch -L a,b:2,c --wrap 'sleep 600'")
        sh.until(f"{old}/allot squeue -h -o %T", "RUNNING")
        token = f"as alice {ALLOT} token --job 1.0 --timeout 20"

        def upgrade(label: str, release: str, held: str, refusal: str) -> None:
            sh.kill(label)
            sh(f"{ALLOT} up")
            sh(f"! {token} acquire a 2>refusal && grep -F '{refusal}' refusal")
            sh(f"{token} release {release}")
            sh.until(f"{ALLOT} status -af ConcurrencyLimits | grep -v undefined", held)

        upgrade("negotiator", "a", "b:2,c", "is of release 0.1.0")
        sh(f"! {token} release b:1 2>refusal && grep -F 'must go back at once' refusal")
        upgrade("submitd", "b:1", "c,b", "by an agent of release 0.1.0")
        upgrade("agent-n1", "c", "b", "by an agent of release 0.1.0")
        sh(f"{ALLOT} up --restart")
        sh.until(f"{ALLOT} status -af ConcurrencyLimits | grep -v undefined", "b")
        sh(f"as alice {ALLOT} srun {ALLOT} token run a -- true")


def old_ids_name_the_same_jobs_on_the_host_that_gave_them() -> None:
    with workplace("NodeName=n1 CPUs=8 RealMemory=16G\n") as sh:
        old = shutil.copytree(RELEASE, sh.work.parent / "release")
        sh(f"chmod -R 755 {old} && chmod 777 . && {old}/allot up --config $CONFIG")
        far = "ALLOT_DIR=$WORK/far"
        sh(f"{old}/allot invite submit 2>/dev/null | {old}/allot join --dir far --name far -")
        try:
            sh(f"as alice {old}/allot sbatch -a 4 -J near --wrap 'echo $SLURM_JOB_ID >task; sleep 600'")
            sh(f"for i in 1 2 3; do {far} as alice {old}/allot sbatch -H -J far$i --wrap true; done")
            sh.until("cat task", "1000010000004")
            sh("allot up --restart")
            sh.until("allot squeue -h -o %j 2>&1 | grep -c -e near -e 'far are missing.*0.1.0'", "2")
            sh(f"{far} allot up --restart")
            sh.until("allot squeue -h -o '%j %i %A' | sort | xargs",
                     "far1 1 1 far2 2 2 far3 3 3 near 1_4 1000010000004")
            sh.expect(f"allot squeue -h -j 1,3 -o %j | sort && {far} allot squeue -h -j 1 -o %j", "far3\nnear\nfar1")
            sh.expect("as alice allot sbatch --parsable -d afterany:1 --wrap true", "4")
            sh.expect(f"{far} as alice allot sbatch --parsable -d afterany:1 -J waits --wrap true", "103822")
            sh("as alice allot scancel $(cat task)")
            sh.until("allot squeue -h -o %j | sort | xargs", "far1 far2 far3 waits")
        finally:
            sh("allot down --dir far")


if __name__ == "__main__":
    if not RELEASE.is_dir():
        print("skipped: these tests need release 0.1.0, which tests/system/build-release makes from the git history")
        print("0 passed, 0 failed")
        sys.exit(0)
    sys.exit(main([the_submit_daemon_goes_before_the_agents, the_agents_go_before_the_submit_daemon_and_each_is_killed,
                   an_old_submit_daemon_is_not_cut_off_by_what_it_accepted,
                   an_old_submit_daemon_refuses_what_a_new_sbatch_leaves_to_it,
                   an_old_submit_daemon_knows_the_licences_of_a_server,
                   old_agents_run_uneven_jobs_and_parts_of_a_gpu,
                   old_ids_name_the_same_jobs_on_the_host_that_gave_them,
                   a_job_under_old_programs_gives_tokens_back_and_takes_none], needs=["ps"]))
