#!/usr/bin/env python3
"""A pool whose head has a standby, on a real etcd."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

sys.dont_write_bytecode = True
from etcd_cluster import Etcd, Member  # noqa: E402
from harness import PATIENCE, Shell, main, workplace  # noqa: E402
from records import RECORDING_JOB, check_promises, read_attempts  # noqa: E402
from test_machines import AGENTS, Site, boot  # noqa: E402

HEADS = {"h1": "10.7.0.1", "h2": "10.7.0.2"}
CONFIG = "NodeName=a[1-3] CPUs=2 RealMemory=4G\nDB_LIMIT = 3\nCLAIM_LEASE = 5m\n"
STATES = "allot heads | tail -n +2 | xargs"


class Flow:
    """Submits jobs from the login node, a few ahead of those that have run, and notes what it was told."""

    def __init__(self, login: Shell, records: list[Path]) -> None:
        self.login, self.records = login, records
        self.acknowledged: list[str] = []
        self.in_doubt = 0
        self.surprises: list[str] = []
        self.wanted = threading.Event()
        self.thread = threading.Thread(target=self.run)

    def __enter__(self) -> Flow:
        self.wanted.set()
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.wanted.clear()
        self.thread.join()

    def finished(self) -> set[str]:
        lines = (line for file in self.records for line in file.read_text().splitlines())
        return {line.split()[0] for line in lines if line.endswith(" done")}

    def run(self) -> None:
        while self.wanted.is_set():
            time.sleep(0.1)
            if len(set(self.acknowledged) - self.finished()) > 6:
                continue
            code, said = self.login.attempt("as alice allot sbatch --parsable -L db -o /dev/null job records 10")
            if code == 0:
                self.acknowledged.append(f"alice-{said.split()[-1]}.0")
            elif "may have been queued" in said:
                self.in_doubt += 1
            elif code != 75:
                self.surprises.append(said)

    def goes_on(self) -> None:
        """Waits until jobs that are submitted from now on have run."""
        earlier = len(self.acknowledged)
        deadline = time.monotonic() + PATIENCE
        while len(set(self.acknowledged[earlier:]) & self.finished()) < 3:
            assert time.monotonic() < deadline and not self.surprises, f"jobs have stopped flowing: {self.surprises}"
            time.sleep(0.1)


@contextlib.contextmanager
def nine_machines() -> Iterator[tuple[Site, Etcd]]:
    with workplace() as outside, contextlib.ExitStack() as stack:
        outside("ip link add switch type bridge && ip link set switch up")
        stack.callback(outside, "ip link delete switch")
        site = Site(outside, {})
        for number, name in enumerate((*HEADS, "e1", "e2", "e3", "login", *AGENTS), 1):
            site.hosts[name] = boot(site, name, f"10.7.0.{number}", stack)
        etcd = stack.enter_context(Etcd(outside, [Member(site.hosts[f"e{n}"], f"10.7.0.{n + 2}") for n in (1, 2, 3)]))
        # While etcd is still there to take their last commits.
        for name in (*HEADS, "login", *AGENTS):
            stack.callback(site.hosts[name].attempt, "allot down")
        Path(outside.env["CONFIG"]).write_text(CONFIG + etcd.config)
        first = site.hosts["h1"]
        first(f"allot up --config $CONFIG --listen {HEADS['h1']}")
        site.hosts["login"](f"allot join {first('allot invite login')}")
        token = first("allot invite")
        for name in AGENTS:
            site.hosts[name](f"allot join {token} && install -m 666 /dev/null records && cp -p records long")
        # The others have joined already, and must be told of this one.
        site.hosts["h2"](f"allot up --config $CONFIG --listen {HEADS['h2']}")
        yield site, etcd


def active_and_standby(site: Site) -> tuple[str, str]:
    """Waits until the pool has one of each, and every machine knows of both."""
    login = site.hosts["login"]
    login.until("allot heads | awk 'NR > 1 {print $2, NF}' | sort | xargs", "active 2 standby 2")
    for name in ("login", *AGENTS):
        site.hosts[name].until("wc -l <$POOL/heads", "2")
    return ("h1", "h2") if f"{HEADS['h1']}:7618 active" in login(STATES) else ("h2", "h1")


def await_active(site: Site, name: str) -> None:
    site.hosts["login"].until(f"timeout 5 allot heads | grep -c '^{HEADS[name]}:7618 *active$'", "1")


def the_promises_hold_as_heads_and_etcd_members_are_lost() -> None:
    with nine_machines() as (site, etcd):
        login = site.hosts["login"]
        (site.disk("login") / "job").write_text(RECORDING_JOB)
        records = [site.disk(name) / "records" for name in AGENTS]
        site.hosts["a1"]("touch long.stay")
        login("allot add account physics && as bob allot sbatch -w a1 -L db -o /dev/null job long 1")
        site.hosts["a1"].until("test -s long")
        login("(as carol allot srun -w a2 sh -c 'echo before; until [ -e go ]; do sleep 0.2; done; echo after'; "
              "echo $?) >attached 2>attached.errors &")
        login.until("cat attached", "before")

        with Flow(login, records) as flow:
            flow.goes_on()
            # The active head loses its power and its disk.
            lost, other = active_and_standby(site)
            site.set_link(lost, "down")
            site.hosts[lost]("kill -9 $(cat $POOL/run/{negotiator,submitd}.pid); rm -rf $POOL")
            await_active(site, other)
            flow.goes_on()
            site.set_link(lost, "up")
            site.hosts[lost](f"allot up --config $CONFIG --listen {HEADS[lost]}")

            # The active head is cut off, and returns with what it had then.
            cut, other = active_and_standby(site)
            site.set_link(cut, "down")
            await_active(site, other)
            flow.goes_on()
            site.set_link(cut, "up")

            # The active head is frozen, so its links stay open, and a job is in the middle of a call to it.
            active_and_standby(site)
            held = login("as dave allot sbatch --parsable -H -o /dev/null --wrap true 2>/dev/null")
            login(f"as dave allot sbatch -w a3 -o /dev/null --wrap 'touch began; allot wait {held}; touch ended'")
            site.hosts["a3"].until("test -e began")
            frozen, other = active_and_standby(site)
            site.hosts[frozen]("kill -STOP $(cat $POOL/run/{negotiator,submitd}.pid)")
            await_active(site, other)
            flow.goes_on()
            login(f"allot release {held}")
            site.hosts["a3"].until("test -e ended")
            site.hosts[frozen]("kill -CONT $(cat $POOL/run/{negotiator,submitd}.pid)")
            active_and_standby(site)

            site.hosts["a2"]("touch go")
            login.until("xargs <attached | grep -x 'before after 0' || cat attached.errors", "before after 0")

            etcd.stop(0)
            flow.goes_on()

        etcd.stop(1)
        for name in HEADS:
            site.hosts[name].until("timeout 5 allot heads 2>&1 | grep -c 'no quorum' || true", "1")
        for name in ("login", *HEADS):
            code, said = site.hosts[name].attempt("as carol allot submit -- true")
            assert code == 75 and "may have been" not in said, (name, code, said)
        etcd.start(0, 1)
        active_and_standby(site)

        site.hosts["a1"]("rm long.stay")
        login.until("allot q -af Owner")
        attempts = read_attempts([*records, site.disk("a1") / "long"])
        ran = {attempt.job for attempt in attempts}
        assert not flow.surprises, flow.surprises
        assert len(set(flow.acknowledged)) == len(flow.acknowledged), "an id was given out twice"
        assert ran >= set(flow.acknowledged), f"lost: {set(flow.acknowledged) - ran}"
        assert len(ran) <= 1 + len(flow.acknowledged) + flow.in_doubt, "a job ran that was refused"
        assert len(attempts) == len(ran), "a running job was stopped"
        check_promises(attempts, jobs=len(ran), limit=3)
        login.expect("allot history -af ExitCode | uniq -c | xargs", f"{len(ran) + 3} 0")
        login("allot export | grep physics")
        login.expect("allot members | wc -l", "5")


def another_folder(first: Shell, name: str) -> Shell:
    folder = f"{first.pool.parent}/{name}"
    return dataclasses.replace(first, env=first.env | {"POOL": folder, "ALLOT_DIR": folder, "CONFIG": f"{folder}.conf"})


@contextlib.contextmanager
def two_folders(etcd_options: str = "") -> Iterator[tuple[Shell, Shell, Etcd]]:
    """Two heads on loopback that are yet to be started, and an etcd of one member."""
    with workplace() as outside, Etcd(outside, [Member(outside, "127.0.0.1")], etcd_options) as etcd:
        heads = another_folder(outside, "first"), another_folder(outside, "second")
        try:
            for head in heads:
                Path(head.env["CONFIG"]).write_text(CONFIG + etcd.config)
            yield *heads, etcd
        finally:
            for head in heads:
                head.attempt("allot down")


UP_FIRST = "allot up --config $CONFIG --listen 127.0.0.1:7618 --agents none"
UP_SECOND = "allot up --config $CONFIG --listen 127.0.0.1:7628 --agents none"
FIRST_LEADS = "127.0.0.1:7618 active 127.0.0.1:7628 standby"


def a_single_head_gains_a_standby_and_the_standby_becomes_the_only_head() -> None:
    with two_folders() as (first, second, etcd):
        agent = another_folder(first, "agent")
        first(f"sed -i 's/^HEAD_ETCD /#&/' $CONFIG && {UP_FIRST} && allot add account physics")
        agent(f"allot join --name a1 {first('allot invite 2>/dev/null')}")
        first("as alice allot run -- true && as alice allot sbatch -H --wrap true")
        first("sed -i 's/^#//' $CONFIG && allot up --restart")
        assert "warning" not in second(f"sed -i 's/DB_LIMIT = 3/DB_LIMIT = 9/' $CONFIG && {UP_SECOND}")
        second.expect(STATES, FIRST_LEADS)
        second.expect("allot scontrol ping",
                      "Slurmctld(primary) at 127.0.0.1:7618 is UP\nSlurmctld(backup) at 127.0.0.1:7628 is UP")
        agent.until("wc -l <$POOL/heads", "2")

        # Each is longer than one request to etcd, and together they have the log replaced by a snapshot.
        second("allot down")
        first("for n in 1 2 3 4 5 6; do (echo '#!/bin/sh'; echo 'wc -c <$0; exit'; head -c 2200000 /dev/urandom | "
              "base64) >big; as alice allot sbatch -H -o out.%j big; done")
        first.until(f"{etcd.control('get --keys-only --prefix /allot/logs/queue/snapshots/')} | "
                    "grep -c /0000000000000001- || true", "0")
        second(f"rm -r $POOL && {UP_SECOND}")
        second.until(STATES, FIRST_LEADS)
        first("as bob allot sbatch -H --wrap true")
        token = first("allot invite 2>/dev/null")

        # A head without its submit daemon hands over. The limit stays as it was until a reload.
        first.kill("submitd")
        second.until(STATES, "127.0.0.1:7618 without its submit daemon 127.0.0.1:7628 active")
        second("allot up 2>&1 | grep 'differs from the one in force'")
        second.expect("allot limits db 2>/dev/null | grep -cw 9 || true", "0")
        second("allot reconfig && allot limits db | grep -w 9")
        second.expect("allot q -af Owner | uniq -c | xargs", "7 alice 1 bob")
        second("allot release 8")
        second.until("cat out.8", first("wc -c <big"))
        late = another_folder(first, "late")
        late(f"allot join --name a2 {token} && allot down")

        second("allot down && sed -i 's/^HEAD_ETCD /#&/' $CONFIG")
        second.refused("allot up", "HEAD_ETCD = none")
        second("echo 'HEAD_ETCD = none' >>$CONFIG")
        second.refused("allot up", "stop the head at 127.0.0.1:7618")
        first("allot down")
        second("allot up && allot export | grep physics && as alice allot run -- true")
        second.expect(etcd.control("get --keys-only --prefix /allot"), "")
        agent.expect("cat $POOL/negotiator-address; ls $POOL | grep -c heads || true", "127.0.0.1:7628\n0")
        first.refused("allot up", "etcd has no pool")
        agent("allot down")


def a_head_that_is_set_up_wrongly_says_so() -> None:
    with two_folders() as (first, second, etcd):
        first.refused("allot up --config $CONFIG", "--listen")
        for edit, words in (("/_CERT\\|_KEY/d", "cannot be reached"), ("s/ca.pem/head.pem/", "not trusted"),
                            ("s/head.key/missing.key/", "HEAD_ETCD_KEY")):
            first.refused(f"sed '{edit}' $CONFIG >wrong.conf && {UP_FIRST.replace('$CONFIG', 'wrong.conf')}", words)
        first(UP_FIRST)
        second(f"sed -i 's/^HEAD_ETCD /#&/' $CONFIG && {UP_SECOND} && allot down && sed -i 's/^#//' $CONFIG")
        second.refused("allot up", "another pool")
        second(f"rm -r $POOL && {UP_SECOND.replace('none', 'a3')} && as alice allot run -- true")
        first.until(STATES, FIRST_LEADS)
        first.refused("allot heads --forget 127.0.0.1:7628", "stop it first")
        second("allot down")
        first.refused("as alice allot heads --forget 127.0.0.1:7628", "only root")
        first("as alice allot sbatch -H --wrap true && allot backup saved")
        first.until("allot heads --forget 127.0.0.1:7628 | tail -n +2 | xargs", "127.0.0.1:7618 active")

        # A backup of a head does not become a second head by accident, and can begin a new log.
        first("allot down && rm -r $POOL && cp -a saved $POOL && sed -i 's/^HEAD_ETCD /#&/' $CONFIG")
        first.refused(UP_FIRST, "HEAD_ETCD = none")
        first(f"echo 'HEAD_ETCD = none' >>$CONFIG && {UP_FIRST} && sed -i 's/^#//; $d' $CONFIG")
        first.refused("allot up --restart", "written by a single head")
        first("echo 'HEAD_ETCD_PREFIX = /again' >>$CONFIG && allot up --restart")
        first.expect("allot q -af Owner", "alice")


def a_full_etcd_refuses_submissions_until_it_has_room() -> None:
    with two_folders("--quota-backend-bytes 1500000") as (first, _, etcd):
        first(UP_FIRST)
        first("(echo '#!/bin/sh'; head -c 2800000 /dev/urandom | base64) >big && as alice allot sbatch -H --wrap true")
        first.refused("as alice allot sbatch -H big", "etcd is full")
        first.until("allot q -af Owner", "alice")
        etcd.stop(0)
        etcd.options = ""
        etcd.start(0)
        first.until(f"{etcd.control('alarm disarm')} >/dev/null 2>&1")
        first.until("as bob allot sbatch -H big >/dev/null 2>&1")
        first("allot up --restart")
        first.expect("allot q -af Owner | xargs", "alice bob")


if __name__ == "__main__":
    sys.exit(main([the_promises_hold_as_heads_and_etcd_members_are_lost,
                   a_single_head_gains_a_standby_and_the_standby_becomes_the_only_head,
                   a_head_that_is_set_up_wrongly_says_so, a_full_etcd_refuses_submissions_until_it_has_room],
                  needs=["nsenter", "etcd", "etcdctl", "openssl"]))
