#!/usr/bin/env python3
"""The installed tree, the Debian package and the RPM work away from the checkout."""

from __future__ import annotations

import shutil
import socket
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from harness import BUILD, PATIENCE, PROJECT, RUNNERS, Shell, main, workplace  # noqa: E402

# A build with conda-forge has its own, which the shells here would not find.
CMAKE, CPACK = shutil.which("cmake"), shutil.which("cpack")
ARTICLE = PROJECT / "tests/scenarios/limits/the-article.scenario"


def run_the_article(sh: Shell, prefix: Path) -> None:
    """With the checkout and the build hidden, so that nothing in them can be used."""
    sh(f"cp -r {RUNNERS} runners && cp {ARTICLE} article.scenario")
    # The runner mounts user files of its own, and cannot do so over those of this program.
    sh("unshare --mount sh -c 'umount /etc/passwd /etc/group && "
       f"mount -t tmpfs none {BUILD} && mount -t tmpfs none {PROJECT} && "
       f"ALLOT={prefix}/bin/allot runners/run-scenarios article.scenario'")


def an_installed_tree_works() -> None:
    with workplace() as sh:
        prefix = sh.work / "prefix"
        install = f"{CMAKE} --install {BUILD} --prefix {prefix}"
        sh(f"{install} && echo 'MINE_LIMIT = 1' >>prefix/etc/allot/allot.conf && {install}")
        sh("grep -q MINE_LIMIT prefix/etc/allot/allot.conf && ! test -e prefix/bin/sbatch")
        run_the_article(sh, prefix)
        sh.expect("systemd-analyze verify prefix/lib/systemd/system/*", "")
        sh("sed -E 's/^#([A-Z])/\\1/' prefix/etc/allot/allot.conf | grep -v '^Every' >all.conf && allot check all.conf")
        sh.expect("for page in prefix/share/man/man*/*; do groff -man -ww -z $page; done", "")
        sh("MANPATH=prefix/share/man man allot-sbatch | grep -e --cpus-per-task")
        for typed, offered in (("allot sub", "submit"), ("allot submit --lim", "--limit"),
                               ("sbatch --cpus-per-t", "--cpus-per-task")):
            sh.expect(f". prefix/share/bash-completion/completions/allot; COMP_WORDS=({typed}); "
                      f"COMP_CWORD={typed.count(' ')}; _allot {typed.split()[0]}; echo ${{COMPREPLY[*]}}", offered)
        the_units_commands_make_a_pool(sh, prefix)


def the_units_commands_make_a_pool(sh: Shell, prefix: Path) -> None:
    """Runs each ExecStart with its unit's user and capabilities, since no systemd runs here."""
    sh("install -d -o dave $POOL $POOL/run $POOL/state $POOL/log")
    service_user = "setpriv --reuid dave --regid dave --clear-groups"
    submit_user = f"{service_user} --inh-caps +setuid,+setgid --ambient-caps +setuid,+setgid"
    systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    systemd.bind("\0notify")
    systemd.settimeout(PATIENCE)
    try:
        for daemon, user in (("negotiator", service_user), ("submitd", submit_user), ("agent", "")):
            unit = (prefix / f"lib/systemd/system/allot-{daemon}.service").read_text()
            words = unit.split("ExecStart=")[1].splitlines()[0].split()
            if "--cgroup" in words:
                del words[words.index("--cgroup"):words.index("--cgroup") + 2]
            command = " ".join(words).replace("/var/lib/allot", "$POOL")
            sh(f"NOTIFY_SOCKET=@notify {user} {command} &")
            assert systemd.recv(100) == b"READY=1"
        sh("as alice mkdir -m 700 private && cd private && as alice allot submit /dev/null "
           "-a executable=/usr/bin/id -a arguments=-un -a output=who -a log=events -a should_transfer_files=YES "
           "-queue 1")
        sh.until("cat private/who; stat -c %U private/who private/events", "alice\nalice\nalice")
        sh.refused("allot down", "systemctl")
        sh("allot backup saved && as dave allot q")
    finally:
        systemd.close()
        sh.attempt("kill $(cat $POOL/run/*.pid)")


def the_debian_package_works() -> None:
    with workplace() as sh:
        sh(f"{CPACK} --config {BUILD}/CPackConfig.cmake -B package && dpkg-deb --raw-extract package/*.deb root")
        depends = sh("dpkg-deb --field package/*.deb Depends")
        carries_libraries = any(BUILD.glob("lib/allot/libssl.so*"))
        needed = ["libc6 (>= 2.28)"] if carries_libraries else ["libssl3", "libsqlite3", "libhwloc"]
        assert all(library in depends for library in needed), depends
        sh.expect("find root/usr/bin root/usr/share/man ! -type d ! -name 'allot*'", "")
        sh("grep -q '^ExecStart=/usr/bin/allot-negotiator .* /etc/allot/allot.conf' "
           "root/usr/lib/systemd/system/allot-negotiator.service")
        sh("for file in $(cat root/DEBIAN/conffiles); do test -f root$file || exit; done")
        sh.expect("perl -e 'do q(./root/etc/needrestart/conf.d/allot.conf); my $rules = $nrconf{override_rc}; "
                  "for $unit (@ARGV) { print $unit if grep { $unit =~ $_ && !$rules->{$_} } keys %$rules }' "
                  "$(ls root/usr/lib/systemd/system)", "allot-jobs.service")
        sh("grep -qx LimitMEMLOCK=infinity root/usr/lib/systemd/system/allot-agent.service")
        sh("python3 -m json.tool root/usr/share/allot/grafana-dashboard.json")
        run_the_article(sh, sh.work / "root/usr")
        sh("DPKG_ROOT=$WORK/root root/DEBIAN/postinst configure")
        sh.expect("stat -c %u root/var/lib/allot/state", sh("awk -F: '$1 == \"allot\" { print $3 }' root/etc/passwd"))


def the_rpm_works() -> None:
    with workplace() as sh:
        sh(f"{CPACK} --config {BUILD}/CPackConfig.cmake -G RPM -B package")
        sh.expect("rpm -qp --configfiles package/*.rpm | sort", sh(f"sort {PROJECT}/tools/packaging/debian/conffiles"))
        sh.expect("rpm -qpl package/*.rpm | grep -cE '/usr/lib/systemd/system($|/allot-agent.service)'", "1")
        sh("rpm --root $WORK/root --install --nodeps --noscripts package/*.rpm")
        run_the_article(sh, sh.work / "root/usr")
        sh("rpm -qp --qf '%{POSTIN}' package/*.rpm >post && DPKG_ROOT=$WORK/root sh post 1")
        sh.expect("stat -c %u root/var/lib/allot/state", sh("awk -F: '$1 == \"allot\" { print $3 }' root/etc/passwd"))


if __name__ == "__main__":
    sys.exit(main([an_installed_tree_works, the_debian_package_works, the_rpm_works],
                  needs=["cpack", "dpkg-shlibdeps", "rpmbuild", "file", "systemd-analyze", "groff", "man"]))
