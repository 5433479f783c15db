#!/usr/bin/env python3
"""One stuck, greedy or malformed client holds up no other."""

from __future__ import annotations

import contextlib
import socket
import struct
import sys

sys.dont_write_bytecode = True
from harness import Shell, frame, main, message, read_until_closed, running_pool, workplace  # noqa: E402

LIST_THE_QUEUE = frame(message((1, b"ListJobs"), (2, message((2, 1)))))


def call_socket(sh: Shell) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(sh.pool / "run/submitd.sock"))
    return connection


def stuck_clients_hold_up_no_other() -> None:
    with running_pool() as sh, contextlib.ExitStack() as stuck:
        sh("printf '%s\\n' executable=/bin/true hold=true '+Own=$(Process)' 'queue 2000' | as alice allot submit -")
        stuck.enter_context(call_socket(sh)).sendall(LIST_THE_QUEUE[:7])
        stuck.enter_context(call_socket(sh)).sendall(LIST_THE_QUEUE * 50)
        for address in ("negotiator-address", "state/submitd/address"):
            host, port = (sh.pool / address).read_text().split(":")
            for _ in range(50):
                stuck.enter_context(socket.create_connection((host, int(port)))).sendall(b"\x16\x03")
        sh.kill("agent-n1")
        sh("allot up")
        sh.expect("as bob allot run -- echo served", "served")


def a_bad_frame_closes_only_its_connection() -> None:
    with running_pool() as sh:
        pids = sh("cat $POOL/run/*.pid")
        for sent in (struct.pack(">I", 2**32 - 1), struct.pack(">I", (64 << 20) + 1), frame(b"\xff" * 9)):
            with call_socket(sh) as connection:
                connection.sendall(sent)
                read_until_closed(connection)
        for method in (b"NoSuchCall", b"Submit", b"ListJobs", b"CreateJoinToken", b"ActOnMachines"):
            with call_socket(sh) as connection:
                connection.sendall(frame(message((1, method), (2, b"\xff" * 9))))
                assert connection.recv(4096)[4] == 1 << 3 | 2, f"{method!r} was not refused"
        sh.expect("as bob allot run -- echo served", "served")
        sh.expect("allot up >/dev/null; cat $POOL/run/*.pid", pids)


def one_user_cannot_take_every_connection() -> None:
    with workplace("NodeName=n1 CPUs=1 RealMemory=1G\n") as sh:
        sh("ulimit -n 400 && allot up --config $CONFIG")
        with contextlib.ExitStack() as held:
            for _ in range(101):
                held.enter_context(call_socket(sh))
            sh.refused("allot q", "root has 100 connections")
            sh.expect("as bob allot run -- echo served", "served")
        sh.until("allot q -af Owner")


if __name__ == "__main__":
    sys.exit(main([stuck_clients_hold_up_no_other, a_bad_frame_closes_only_its_connection,
                   one_user_cannot_take_every_connection]))
