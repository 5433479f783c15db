#!/usr/bin/env python3
"""A pool of five machines, each with its own network stack, host name and disk."""

from __future__ import annotations

import concurrent.futures
import contextlib
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True
from harness import ALLOT, Shell, main, workplace  # noqa: E402
from records import RECORDING_JOB, check_promises, read_attempts  # noqa: E402

AGENTS = ("a1", "a2", "a3")
CONFIG = "NodeName=a[1-3] CPUs=2 RealMemory=4G\nDB_LIMIT = 3\nCLAIM_LEASE = 6\n"
SUBMIT_FILE = """executable = job
arguments = $ENV(WORK)/records 6
should_transfer_files = YES
concurrency_limits = db
output = out.$(Process)
queue 40
"""


@dataclass
class Site:
    outside: Shell
    hosts: dict[str, Shell]

    def disk(self, name: str) -> Path:
        """Where this program sees what the machine has in its work folder."""
        return self.outside.work.parent / "disks" / name

    def set_link(self, name: str, state: str) -> None:
        self.outside(f"ip link set to-{name} {state}")


def boot(site: Site, name: str, address: str, stack: contextlib.ExitStack) -> Shell:
    outside = site.outside
    holder = subprocess.Popen(["unshare", "--net", "--mount", "--uts", "sh", "-c", "echo; exec sleep infinity"],
                              stdout=subprocess.PIPE)
    stack.callback(holder.wait)
    stack.callback(holder.kill)
    assert holder.stdout and holder.stdout.readline()
    outside(f"install -d -m 1777 {site.disk(name)} && ip link add to-{name} type veth peer eth0 netns {holder.pid} && "
            f"ip link set to-{name} master switch up")
    stack.callback(outside.attempt, f"ip link delete to-{name}")
    pool = f"{outside.work}/pool"
    host = Shell(outside.work, outside.env | {"POOL": pool, "ALLOT_DIR": pool},
                 ["nsenter", "--net", "--mount", "--root", "--wd", "--uts", "--target", str(holder.pid)])
    host(f"hostname {name} && ip link set lo up && ip addr add {address}/24 dev eth0 && ip link set eth0 up && "
         f"mount --bind {site.disk(name)} $WORK && mount -t tmpfs none {site.disk(name).parent}")
    stack.callback(host.attempt, "allot down")
    return host


@contextlib.contextmanager
def five_machines() -> Iterator[Site]:
    """`head` has the negotiator and a submit daemon, `login` another, and the other three have agents."""
    with workplace(CONFIG) as outside, contextlib.ExitStack() as stack:
        outside("ip link add switch type bridge && ip link set switch up")
        stack.callback(outside, "ip link delete switch")
        site = Site(outside, {})
        for number, name in enumerate(("head", "login", *AGENTS), 1):
            site.hosts[name] = boot(site, name, f"10.7.0.{number}", stack)
        head = site.hosts["head"]
        head("allot up --config $CONFIG --listen 10.7.0.1")
        site.hosts["login"](f"allot join {head('allot invite submit')}")
        token = head("allot invite")
        for name in AGENTS:
            site.hosts[name](f"allot join {token}")
        yield site


def the_promises_hold_through_cuts_and_crashes() -> None:
    with five_machines() as site:
        head, login = site.hosts["head"], site.hosts["login"]
        head.refused("allot submit -- true", "ALLOW_ROOT_JOBS")
        for name in AGENTS:
            site.hosts[name]("install -m 666 /dev/null records && touch records.stay")
        for name, user in (("head", "alice"), ("login", "bob")):
            (site.disk(name) / "job").write_text(RECORDING_JOB)
            (site.disk(name) / "job.sub").write_text(SUBMIT_FILE)
            site.hosts[name](f"chmod 755 job && as {user} allot submit job.sub")

        # A machine is cut off for longer than the lease, with a job that would never end by itself.
        records = [site.disk(name) / "records" for name in AGENTS]
        site.outside.until(f"cat {' '.join(map(str, records))} | cut -d' ' -f2 | sort -u | wc -l", "3")
        lost = next(name for name, file in zip(AGENTS, records) if file.read_text())
        stranded = {attempt.job for attempt in read_attempts([site.disk(lost) / "records"])}
        site.set_link(lost, "down")
        for name in set(AGENTS) - {lost}:
            site.hosts[name]("rm records.stay")
        head.until(f"allot status -af Machine JobId | grep -c '^{lost} [0-9]' || true", "0")
        site.hosts[lost]("rm records.stay")
        site.set_link(lost, "up")

        chance = random.Random(3)
        daemons = [("head", "negotiator"), ("head", "submitd"), ("login", "submitd"),
                   *((name, f"agent-{name}") for name in AGENTS)]
        for name, label in chance.sample(daemons, len(daemons)):
            cut = chance.choice(list(site.hosts))
            site.set_link(cut, "down")
            site.hosts[name].kill(label)
            time.sleep(chance.uniform(0.1, 0.6))
            site.set_link(cut, "up")
            site.hosts[name]("allot up")

        for host in (head, login):
            host.until("allot q -af Owner; allot history -af ExitCode | uniq -c | xargs", "80 0")
            host.expect("cat out.* | sort -u | wc -l", "40")
        attempts = read_attempts(records)
        check_promises(attempts, jobs=80, limit=3)
        assert all(sum(attempt.job == job for attempt in attempts) > 1 for job in stranded), "no lease ran out"


def a_job_spans_two_machines_and_calls_home() -> None:
    with five_machines() as site:
        login = site.hosts["login"]
        login.expect("as alice allot srun -N2 -w a1,a3 sh -c 'echo $SLURM_PROCID $(hostname) $SLURM_NNODES' | sort",
                     "0 a1 2\n1 a3 2")
        login.expect(f"as bob allot run -- {ALLOT} q -af Owner JobStatus", "bob 2")
        login(f"as bob allot run -- {ALLOT} submit -- true")
        login.until("allot history bob -af ExitCode | xargs", "0 0 0")


def a_login_node_knows_its_users_by_name() -> None:
    with five_machines() as site:
        head, login, node = site.hosts["head"], site.hosts["login"], site.hosts[AGENTS[0]]
        node(f"allot join {head('allot invite login')}")
        # There alice and bob have each other's numbers, and carol has a name that the head does not know.
        node("sed -e 's/^alice:/bob:/; t' -e 's/^bob:/alice:/; s/^carol:/erin:/' /etc/passwd >passwd && "
             "umount -l /etc/passwd && mount --bind passwd /etc/passwd && allot up --restart")
        node.expect("as alice allot sbatch --parsable -H --wrap true", "1")
        login("as bob allot sbatch -H --wrap true")
        head.expect("allot q -af Owner OwnerUid", "alice 61001\nbob 61002")
        node.refused("as bob allot scancel 1", "denied")
        node.refused("setpriv --reuid erin --regid 61003 --clear-groups allot sbatch --wrap true", "knows no user erin")
        node("as bob allot scancel --me")
        login.expect("allot q -af Owner", "alice")

        # A host that has vanished refuses no connection.
        login("as bob allot sbatch -H --wrap true")
        (site.disk("login") / "steps").write_text("#!/bin/sh\nuntil [ -e go ]; do sleep 0.1; done\n"
                                                  f"{ALLOT} srun hostname | sort >hosts\n")
        login("as carol allot sbatch -N2 -w a2,a3 steps")
        head.until("allot squeue -h -u carol -o %T", "RUNNING")
        site.set_link("login", "down")
        site.hosts["a2"]("touch go")
        node.expect("allot squeue -h -o %u 2>said && grep -c 'jobs of login are missing' said", "alice\n1")
        node.refused("allot scancel -u bob", "jobs of login were not changed")
        site.hosts["a2"].until("cat hosts", "a2\na3")


def a_cap_on_submissions_holds_across_submit_daemons() -> None:
    with five_machines() as site:
        head, login = site.hosts["head"], site.hosts["login"]
        login("allot modify qos normal set MaxSubmitJobsPerUser=10")
        submit = "as alice allot submit -- sleep 1d"
        burst = f"for i in $(seq 12); do {submit} >/dev/null 2>&1 & done; wait"
        with concurrent.futures.ThreadPoolExecutor() as threads:
            list(threads.map(Shell.__call__, (head, login), (burst, burst)))
        for host in (head, login):
            host.expect("allot q -af ClusterId | sort -u | wc -l", "10")
        head.kill("negotiator")
        login.refused(submit)
        head("allot up")
        for host in (head, login):
            # The answer is "not now" until both submit daemons have dialled the new negotiator.
            host.until(f"! {submit} 2>said && ! grep -q 'not now' said")
            host.refused(submit, "10")


if __name__ == "__main__":
    sys.exit(main([the_promises_hold_through_cuts_and_crashes, a_job_spans_two_machines_and_calls_home,
                   a_login_node_knows_its_users_by_name, a_cap_on_submissions_holds_across_submit_daemons],
                  needs=["nsenter"]))
