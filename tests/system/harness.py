"""What the system tests share: running cases, shells, waiting, and frames on a socket."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
RUNNERS = PROJECT / "tests/runners"
ALLOT = Path(os.environ.get("ALLOT", PROJECT / "build/bin/allot")).resolve()
BUILD = Path(os.environ.get("ALLOT_BUILD", ALLOT.parents[1])).resolve()
# Seconds before a wait is given up. It only ends a test that would hang.
PATIENCE = 90

sys.path.insert(0, str(RUNNERS))
from pool import AS_USER, isolate  # noqa: E402


@dataclass
class Shell:
    """Runs bash in `work`. $POOL is the pool's folder, $CONFIG its configuration, and `as USER` changes user."""

    work: Path
    env: dict[str, str]
    prefix: list[str] = field(default_factory=list)

    @property
    def pool(self) -> Path:
        return Path(self.env["POOL"])

    def attempt(self, command: str) -> tuple[int, str]:
        words = [*self.prefix, "bash", "-o", "pipefail", "-c", f"cd '{self.work}' && {{ {command}\n}}"]
        # A file, not a pipe: a daemon that the command leaves running would hold a pipe open.
        with tempfile.TemporaryFile("w+", errors="replace") as out:
            code = subprocess.run(words, env=self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=out,
                                  timeout=4 * PATIENCE).returncode
            out.seek(0)
            return code, out.read().strip()

    def __call__(self, command: str) -> str:
        code, output = self.attempt(command)
        assert code == 0, f"`{command}` exited {code}: {output[-2000:]}"
        return output

    def expect(self, command: str, expected: str) -> None:
        output = self(command)
        assert output == expected, f"`{command}` printed {output[-2000:]!r}, not {expected!r}"

    def refused(self, command: str, *words: str) -> None:
        code, output = self.attempt(command)
        assert code in (1, 75), f"`{command}` exited {code}: {output[-2000:]}"
        assert all(word in output for word in words), f"`{command}` said {output!r}, without all of {words}"

    def until(self, command: str, expected: str = "") -> None:
        """Repeats the command until it succeeds and prints exactly that."""
        deadline = time.monotonic() + PATIENCE
        while (outcome := self.attempt(command)) != (0, expected):
            assert time.monotonic() < deadline, f"`{command}` gave {str(outcome)[:2000]}, not {expected!r}"
            time.sleep(0.1)

    def borrow_names(self) -> None:
        """Puts sbatch and the rest before those of a Slurm or HTCondor that is installed."""
        self.env["PATH"] = f"{ALLOT.parents[1]}/compat:{self.env['PATH']}"

    def kill(self, label: str) -> None:
        self(f"kill -9 $(cat $POOL/run/{label}.pid)")


@contextlib.contextmanager
def workplace(config: str = "") -> Iterator[Shell]:
    """A fresh folder, with no pool started. Whatever pool is in $POOL at the end is stopped."""
    top = Path(tempfile.mkdtemp(prefix="system-"))
    top.chmod(0o755)
    for name in ("work", "bin"):
        (top / name).mkdir()
    (top / "work").chmod(0o1777)
    (top / "bin/as").write_text(AS_USER)
    (top / "bin/as").chmod(0o755)
    (top / "site.conf").write_text(config)
    path = f"{top}/bin:{ALLOT.parent}:/usr/sbin:/usr/bin:/sbin:/bin"
    shell = Shell(top / "work", {"PATH": path, "POOL": f"{top}/pool", "ALLOT_DIR": f"{top}/pool",
                                 "CONFIG": f"{top}/site.conf", "WORK": f"{top}/work", "HOME": f"{top}/work",
                                 "USER": "root", "TZ": "UTC", "LANG": "C.UTF-8"})
    try:
        yield shell
    except BaseException:
        for log in sorted(top.rglob("log/*.log")):
            print(f"--- {log.relative_to(top)}", *log.read_text(errors="replace").splitlines()[-12:], sep="\n")
        raise
    finally:
        shell.attempt("allot down")
        shutil.rmtree(top, ignore_errors=True)


@contextlib.contextmanager
def running_pool(config: str = "NodeName=n1 CPUs=4 RealMemory=16G\n") -> Iterator[Shell]:
    with workplace(config) as shell:
        shell("allot up --config $CONFIG")
        yield shell


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: tuple[int, int | bytes]) -> bytes:
    """A Protobuf message, from pairs of a field's number and its value."""
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int)
                    else varint(number << 3 | 2) + varint(len(value)) + value for number, value in fields)


def frame(body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + body


def read_until_closed(connection: socket.socket) -> bytes:
    connection.settimeout(PATIENCE)
    received = b""
    try:
        while block := connection.recv(65536):
            received += block
    except TimeoutError:
        raise AssertionError(f"the daemon kept the connection open, after sending {received[:200]!r}") from None
    except OSError:
        pass
    return received


def main(cases: Sequence[Callable[[], None]], needs: Sequence[str] = ()) -> int:
    """Runs the cases whose names contain an argument, or all, apart from the machine's network, mounts and users."""
    search = os.environ["PATH"] + ":/usr/sbin:/sbin"
    missing = [name for name in ("ip", *needs) if not shutil.which(name, path=search)]
    if os.geteuid() != 0 or missing:
        print(f"skipped: these tests need {', '.join(missing) or 'root'}")
        print("0 passed, 0 failed")
        return 0
    isolate()
    words = [word for word in sys.argv[1:] if not word.startswith("--")]
    chosen = [case for case in cases if not words or any(word in case.__name__ for word in words)]
    failed = 0
    for case in chosen:
        try:
            case()
            print(f"ok   {case.__name__}", flush=True)
        except Exception:
            failed += 1
            print(f"FAIL {case.__name__}\n{traceback.format_exc()}", flush=True)
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return 1 if failed or not chosen else 0
