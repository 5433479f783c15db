#!/usr/bin/env python3
"""The state that each release left behind still opens.

At a release, `test_formats.py --keep` adds states/RELEASE.tar.xz. A released one is never made again.
"""

from __future__ import annotations

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

sys.dont_write_bytecode = True
from harness import Shell, main, workplace  # noqa: E402

STATES = Path(__file__).resolve().parent / "states"
CONFIG = "NodeName=n1 CPUs=2 RealMemory=4G\nDB_LIMIT = 1\nALLOW_ROOT_JOBS = true\n"


@contextlib.contextmanager
def the_same_place() -> Iterator[Shell]:
    """Stored state names its host and its folders, so both are the same in every run."""
    with workplace() as outer:
        outer("mount -t tmpfs none /mnt && install -d -m 1777 /mnt/work")
        Path("/mnt/site.conf").write_text(CONFIG)
        env = {"PATH": outer.env["PATH"], "POOL": "/mnt/pool", "ALLOT_DIR": "/mnt/pool", "WORK": "/mnt/work"}
        sh = Shell(Path("/mnt/work"), env, ["unshare", "--uts", "sh", "-c", 'hostname head && exec "$@"', "sh"])
        try:
            yield sh
        finally:
            sh.attempt("allot down")
            subprocess.run(["umount", "--lazy", "/mnt"], check=True)


def keep_this_release() -> None:
    with the_same_place() as sh:
        sh("allot up --config /mnt/site.conf && allot add qos kept MaxJobsPerUser=3")
        sh("allot invite | allot join --dir far --name far1 --no-start - && allot revoke far1")
        submit = "as alice env -i PATH=/usr/bin:/bin ALLOT_DIR=$POOL $(command -v allot) submit"
        sh(f"{submit} -- sh -c 'exit 3'")
        sh.until("allot history -af ExitCode", "3")
        sh(f"{submit} --limit db --count 3 -- sh -c 'test -e go || sleep 1d' && as alice allot hold 2.2")
        sh.until("pgrep -cu alice -x sleep", "1")
        # As after a power cut: one job was running. Keys are left out, and made again at the next start.
        sh("allot down --keep-jobs && kill -9 $(pgrep -x allot-shepherd) $(pgrep -u alice)")
        release = sh("allot --version").split()[-1]
        sh(f"mkdir -p {STATES} && tar -C $POOL --exclude '*.pem' --exclude web-token --numeric-owner "
           f"-cJf {STATES}/{release}.tar.xz state")


def opens(archive: Path) -> Callable[[], None]:
    def case() -> None:
        with the_same_place() as sh:
            sh(f"mkdir $POOL && tar -C $POOL -xf {archive} && touch go && allot up --config /mnt/site.conf")
            sh.until("allot q -af:j Owner JobStatus", "2.2 alice 5")
            sh.expect("allot history -af:j ExitCode NumJobStarts | sort", "1.0 3 1\n2.0 0 2\n2.1 0 1")
            sh("allot show qos | grep kept && allot members | grep 'far1.*revoked'")
            sh("as alice allot release 2.2 && as bob allot submit -- true")
            sh.until("allot history -af:j ExitCode | sort | tail -n 2", "2.2 0\n3.0 0")
            # Only 0.1.0 kept no record of limits. Its jobs are still in sreport, and both reports say what they lack.
            if archive.name.startswith("0.1.0"):
                sh("allot report limits db --since 2020-01-01 --json 2>&1 >/dev/null | grep 'record began at'")
                sh("allot sreport -T license/db cluster utilization start=2020-01-01 2>&1 | grep 'licences began at'")
            sh.expect("allot report limits db --by user --csv 2>/dev/null | cut -d, -f1,4,11",
                      "limit,user,peak\ndb,alice,1")

    case.__name__ = f"the_state_of_{archive.name.removesuffix('.tar.xz')}_opens"
    return case


if __name__ == "__main__":
    if sys.argv[1:] == ["--keep"]:
        sys.exit(main([keep_this_release], needs=["pgrep", "xz"]))
    sys.exit(main([opens(archive) for archive in sorted(STATES.glob("*.tar.xz"))], needs=["xz"]))
