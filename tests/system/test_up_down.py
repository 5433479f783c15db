#!/usr/bin/env python3
"""Starting, restarting and stopping a pool on one host."""

from __future__ import annotations

import sys

sys.dont_write_bytecode = True
from harness import main, running_pool, workplace  # noqa: E402


def a_user_needs_no_root_and_no_flags() -> None:
    with workplace() as sh:
        alice = "as alice env -u ALLOT_DIR allot"
        sh.refused(f"{alice} q", "allot up")
        try:
            assert "http://127.0.0.1:" in sh(f"{alice} up")
            sh.expect(f"{alice} run -- id -un", "alice")
            assert "already" in sh(f"{alice} up")
            sh.refused("allot up --dir $WORK/.local/state/allot", "belongs to alice")
        finally:
            sh(f"{alice} down")
        sh.expect("pgrep -u alice | wc -l || true", "0")


def nothing_listens_beyond_loopback() -> None:
    with running_pool() as sh:
        sh.expect("ss -Hltn | awk '{ sub(/:[0-9]+$/, \"\", $4); print $4 }' | sort -u", "127.0.0.1")


def down_requeues_even_after_a_crash() -> None:
    with running_pool() as sh:
        sh("as alice allot submit -- sleep 1d")
        for starts, dead in enumerate(("", "agent-n1 negotiator"), 1):
            sh.until("allot q -af JobStatus NumJobStarts; pgrep -cu alice -x sleep", f"2 {starts}\n1")
            for label in dead.split():
                sh.kill(label)
            sh("allot down")
            sh.expect("pgrep -cu alice; ls $POOL/run | grep -c pid || true", "0\n0")
            sh("allot up")
        sh.until("allot q -af JobStatus NumJobStarts; pgrep -cu alice -x sleep", "2 3\n1")
        sh.expect("{ allot down --keep-jobs && allot down; } >/dev/null; pgrep -cu alice || true", "0")


def an_agent_that_is_left_out_signs_off() -> None:
    with running_pool("NodeName=n[1-2] CPUs=1 RealMemory=1G\n") as sh:
        sh("as alice allot submit --count 2 -- sleep 1d")
        sh.until("pgrep -cu alice -x sleep", "2")
        sh("allot up --agents n2")
        sh.until("allot q -af RemoteHost | sort | xargs; pgrep -cu alice -x sleep", "slot1@n2 undefined\n1")


def an_upgrade_stops_no_job() -> None:
    with workplace("NodeName=n1 CPUs=4 RealMemory=16G\nDB_LIMIT = 1\n") as sh:
        install = "mkdir -p bin && cp --remove-destination $(dirname $(command -v allot))/allot* bin/"
        sh(f"{install} && bin/allot up --config $CONFIG")
        sh("as alice allot submit --limit db --count 2 -- sh -c 'echo >>starts; until [ -e go ]; do sleep 0.1; done'")
        sh.until("wc -l <starts", "1")
        before = set(sh("cat $POOL/run/*.pid").split())
        sh(f"{install} && bin/allot up --restart")
        assert before.isdisjoint(sh("cat $POOL/run/*.pid").split())
        sh("bin/allot down --keep-jobs && bin/allot up")
        sh.expect("allot q -af JobStatus | xargs; wc -l <starts", "2 1\n1")
        sh("touch go")
        sh.until("allot history -af ExitCode NumJobStarts | xargs", "0 1 0 1")


def a_bad_choice_leaves_the_pool_as_it_was() -> None:
    with running_pool() as sh:
        sh("echo 'DB_LIMIT = many' >bad.conf")
        sh.refused("allot up --config bad.conf", "bad.conf:1", "many")
        sh.refused("allot up --listen 10.9.9.9", "cannot listen on 10.9.9.9:7618")
        sh.refused("allot up --listen here:there", "port")
        sh.refused("allot-submitd", "running already")
        sh.refused("allot down --dir nowhere", "no pool")
        sh.expect("as alice allot run -- echo fine", "fine")
        assert "already" in sh("allot up")


def a_new_submit_daemon_waits_for_its_first_policy() -> None:
    with workplace() as sh:
        try:
            sh("allot-negotiator &")
            sh.until("grep -c listening $POOL/log/negotiator.log", "1")
            sh("kill -STOP $(cat $POOL/run/negotiator.pid); allot-submitd &")
            sh.until("ss -Hlx | grep -c $POOL/run", "1")
            sh("{ as alice allot submit -- true; echo $? >code; } &")
            sh.until("test -e code || ss -Hx | grep -q $POOL/run")
        finally:
            sh("kill -CONT $(cat $POOL/run/negotiator.pid)")
        sh.until("test -s code")
        sh.expect("cat code; allot q -af Owner", "0\nalice")


def a_log_is_reopened_on_sighup() -> None:
    with running_pool() as sh:
        sh("mv $POOL/log/negotiator.log old.log && kill -HUP $(cat $POOL/run/negotiator.pid)")
        sh.until("test -e $POOL/log/negotiator.log")
        sh("allot down && grep -q stopped $POOL/log/negotiator.log && ! grep -q stopped old.log")


if __name__ == "__main__":
    sys.exit(main([a_user_needs_no_root_and_no_flags, nothing_listens_beyond_loopback, down_requeues_even_after_a_crash,
                   an_agent_that_is_left_out_signs_off, an_upgrade_stops_no_job, a_bad_choice_leaves_the_pool_as_it_was,
                   a_new_submit_daemon_waits_for_its_first_policy, a_log_is_reopened_on_sighup], needs=["pgrep"]))
