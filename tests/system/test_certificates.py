#!/usr/bin/env python3
"""A peer with no certificate, the wrong role or a revoked one gets nothing."""

from __future__ import annotations

import socket
import ssl
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from harness import Shell, frame, main, message, read_until_closed, running_pool  # noqa: E402

SESSION, JOIN, REVOCATIONS = 0, 1, 2
NEGOTIATOR, SUBMITD = "negotiator-address", "state/submitd/address"


def connect(sh: Shell, address_file: str) -> socket.socket:
    host, port = (sh.pool / address_file).read_text().strip().split(":")
    return socket.create_connection((host, int(port)))


def knock(sh: Shell, address_file: str, identity: Path | None, purpose: int = SESSION, protocol: int = 1,
          opening: bytes = frame(message((1, b"")))) -> bytes:
    """All that the daemon sends before it hangs up on a peer that greets it and sends the opening frames."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if identity:
        context.load_cert_chain(identity)
    with context.wrap_socket(connect(sh, address_file)) as link:
        try:
            link.sendall(frame(message((1, protocol), (2, protocol), (4, purpose))) + opening)
        except OSError:
            return b""
        return read_until_closed(link)


def assert_only_refusal(received: bytes, words: bytes) -> None:
    assert words in received and len(received) == 4 + int.from_bytes(received[:4], "big"), received


def a_stranger_gets_nothing() -> None:
    with running_pool() as sh:
        sh("openssl req -x509 -newkey ed25519 -nodes -subj /OU=submit/CN=n1 -keyout k -out c && cat k c >own.pem")
        for listener in (NEGOTIATOR, SUBMITD):
            assert_only_refusal(knock(sh, listener, None), b"certificate of this pool is needed")
            assert knock(sh, listener, sh.work / "own.pem") == b""
            with connect(sh, listener) as plain:
                plain.sendall(frame(message((1, 1), (2, 1))) * 4)
                assert len(read_until_closed(plain)) <= len(b"a TLS alert")
        reply = knock(sh, NEGOTIATOR, None, JOIN)
        assert b"the token has expired" in reply and b"CERTIFICATE" not in reply, reply
        sh.expect("as alice allot run -- echo fine", "fine")


def the_wrong_role_or_protocol_gets_nothing() -> None:
    with running_pool() as sh:
        agent, submit, negotiator = (sh.pool / f"state/{label}/identity.pem"
                                     for label in ("agent-n1", "submitd", "negotiator"))
        for listener, identity, purpose in ((SUBMITD, submit, REVOCATIONS), (SUBMITD, agent, JOIN),
                                            (NEGOTIATOR, negotiator, SESSION), (NEGOTIATOR, agent, REVOCATIONS),
                                            (NEGOTIATOR, agent, JOIN)):
            assert_only_refusal(knock(sh, listener, identity, purpose), b"no such business")
        assert_only_refusal(knock(sh, NEGOTIATOR, agent, protocol=99), b"upgrade the older")
        # Only an agent is hung up on for asking to act as root.
        acting = message((4, message((1, message((1, b"root"), (5, 1))))))
        calls = frame(acting) + frame(message((1, b"GetPolicy"))) + frame(b"\xff")
        assert b"malformed call" in knock(sh, SUBMITD, submit, opening=calls)
        assert b"malformed call" not in knock(sh, SUBMITD, agent, opening=calls)
        sh(f"mkdir -p thief/state/submitd && cp {agent} thief/state/submitd/")
        sh.refused("allot-submitd --dir thief", "certificate of the agent n1")
        sh.expect("find $POOL/state -mindepth 1 -maxdepth 1 -perm /077 | wc -l", "0")


def an_agent_cannot_administer_or_submit_by_itself() -> None:
    with running_pool("NodeName=n1 CPUs=1 RealMemory=1G\nALLOW_ROOT_JOBS = true\n") as sh:
        sh("as alice allot submit -- sleep 1d")
        assert "warning" not in sh("allot invite 2>/dev/null | allot join --dir far --name far1 -")
        try:
            for command in ("invite", "revoke far1", "drain n1", "reconfig", "add qos mine", "rm 1"):
                sh.refused(f"ALLOT_DIR=$WORK/far allot {command}", "may only")
                # Even root's job is no admin through its agent.
                sh.refused(f"allot srun -w far1 allot {command}")
            sh.refused("ALLOT_DIR=$WORK/far as bob allot submit -- true", "may only look")
            sh.expect("allot srun -w far1 allot q alice -af JobStatus", "2")
            sh.until("allot q -af Owner; allot members | grep -c valid; allot show qos | grep -c mine || true",
                     "alice\n1\n0")
        finally:
            sh("allot down --dir far")


def tokens_are_bounded() -> None:
    with running_pool() as sh:
        sh.refused("as alice allot invite", "only root")
        sh("allot invite --uses 1 >once 2>/dev/null; allot invite --valid-for 1 >brief 2>/dev/null; sleep 1")
        sh.refused("allot join --no-start --dir a --name n1 - <once", "runs beside the negotiator")
        sh("allot join --no-start --dir a --name a - <once")
        sh.refused("allot join --no-start --dir b --name b - <once", "used up")
        sh.refused("allot join --no-start --dir b --name b - <brief", "expired")
        sh.refused("allot invite 2>/dev/null | allot join --no-start --dir b --name a -", "has joined already")
        sh.refused("allot invite 2>/dev/null | allot join -", "a pool of its own")
        sh.refused("cut -c-50 once | allot join --dir b -", "not a whole join token")
        sh.refused("sed -E 's/-[0-9a-f]{32}-/-%s-/' once | allot join --dir b -" % ("0" * 32), "not a valid one")
        sh.refused("allot-submitd --dir b --join once", "only the role of agent")
        sh("allot invite >open 2>/dev/null && allot revoke --tokens")
        sh.refused("allot join --no-start --dir b --name b - <open", "withdrawn")
        sh.expect("allot members | tail -n +2 | cut -d' ' -f1", "a")


def a_revoked_machine_stays_out() -> None:
    with running_pool() as sh:
        sh("allot invite | allot join --dir far --name far1 -")
        try:
            sh("as alice allot sbatch --nodelist far1 --wrap true")
            sh.until("allot history -af ExitCode", "0")
            sh.refused("as alice allot revoke far1", "only root")
            sh("allot revoke far1")
            sh.until("grep -q 'has been revoked' far/log/agent-far1.log && test -s $POOL/state/submitd/revoked")
            sh.kill("negotiator")
            sh.kill("submitd")
            sh("allot up")
            for listener in (NEGOTIATOR, SUBMITD):
                assert_only_refusal(knock(sh, listener, sh.work / "far/state/agent-far1/identity.pem"), b"revoked")
            sh("allot invite | allot join --dir far -")
            sh.until("allot status -af Machine | grep -x far1", "far1")
            sh.expect("allot members | awk 'NR > 1 { print $1, $5 }'", "far1 revoked\nfar1 valid")
        finally:
            sh("allot down --dir far --keep-jobs")


if __name__ == "__main__":
    sys.exit(main([a_stranger_gets_nothing, the_wrong_role_or_protocol_gets_nothing,
                   an_agent_cannot_administer_or_submit_by_itself, tokens_are_bounded, a_revoked_machine_stays_out],
                  needs=["openssl"]))
