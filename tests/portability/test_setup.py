#!/usr/bin/env python3
"""What set-up chooses on each kind of system. Stand-ins take the place of apt, dnf, sudo, conda and CMake."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SETUP = Path(__file__).resolve().parents[2] / "tools/setup"
REAL = ("cat", "env", "grep", "mkdir", "rm", "sed", "sort", "tail", "awk", "nproc")
NOTE = 'echo "${0##*/} $*" >>calls'
# `offered` and `installed` hold lines of NAME VERSION. What `offered` does not name has version 1.
LOOK_UP = 'awk -v name="${@: -1}" \'$1 == name { print $2; found = 1 } END { exit !found }\''
APT = {
    "apt-get": f"{NOTE}; [[ $1 == update || ! -e broken ]]",
    "apt-cache": f'echo "  Candidate: $({LOOK_UP} offered || echo 1)"',
    "dpkg-query": f'version=$({LOOK_UP} installed) && echo "installed $version"',
}
DNF = {
    "dnf": f"if [[ $* == *repoquery* ]]; then {LOOK_UP} offered || echo 1; else {NOTE}; [[ ! -e broken ]]; fi",
    "rpm": f'{LOOK_UP} installed || echo "no package provides it"',
}
CONDA = f'{NOTE}; mkdir -p build-conda; [[ ! -e offline ]]'

COMMON = {"cmake": "3.26.5", "libssl-dev": "3.0.2", "openssl-devel": "3.0.7"}
DEBIAN_12 = APT, COMMON | {"g++": "4:12.2.0-3", "libboost-dev": "1.74.0.3", "libboost1.81-dev": "1.81.0-5+deb12u1"}
DEBIAN_13 = APT, COMMON | {"g++": "4:14.2.0-1", "libboost-dev": "1.83.0.2+b2", "libboost1.81-dev": "(none)"}
UBUNTU_22 = APT, COMMON | {"g++": "4:11.2.0-1ubuntu1", "libboost-dev": "1.74.0.3ubuntu7"}
UBUNTU_24 = APT, COMMON | {"g++": "4:13.2.0-7ubuntu1", "libboost-dev": "1.83.0.1ubuntu2"}
ROCKY_8 = DNF, COMMON | {"gcc-c++": "8.5.0", "boost-devel": "1.66.0", "openssl-devel": "1.1.1k"}
ROCKY_9 = DNF, COMMON | {"gcc-c++": "11.5.0", "boost-devel": "1.75.0"}
ROCKY_10 = DNF, COMMON | {"gcc-c++": "14.2.1", "boost-devel": "1.83.0"}
System = tuple[dict[str, str], dict[str, str]]


class SetUp(unittest.TestCase):
    def machine(self, system: System, uid: int = 0, **programs: str) -> None:
        self.top = Path(tempfile.mkdtemp(prefix="setup-"))
        self.addCleanup(shutil.rmtree, self.top)
        shutil.copytree(SETUP, self.top / "tools/setup")
        (self.top / "bin").mkdir()
        for name in REAL:
            (self.top / "bin" / name).symlink_to(shutil.which(name) or name)
        cmake = f"{NOTE}; : >build/CMakeCache.txt >build/build.ninja"
        programs = system[0] | {"id": f"echo {uid}", "uname": "echo x86_64", "cmake": cmake} | programs
        for name, text in programs.items():
            (self.top / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
            (self.top / "bin" / name).chmod(0o755)
        self.write("offered", system[1])
        self.write("installed", {})

    def write(self, name: str, versions: dict[str, str]) -> None:
        (self.top / name).write_text("".join(f"{package} {version}\n" for package, version in versions.items()))

    def set_up(self, script: str = "prepare build", status: int = 0, **variables: str) -> str:
        """Returns the commands that were run, or on a failure what the user was told."""
        (self.top / "calls").write_text("")
        done = subprocess.run(["/bin/bash", "-euo", "pipefail", "-c",
                               f"source tools/setup/prepare.sh; {script}; build programs"],
                              cwd=self.top, env={"PATH": f"{self.top}/bin", "HOME": str(self.top)} | variables,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else (self.top / "calls").read_text()

    def assert_built_with_conda(self, calls: str, program: str = "micromamba") -> None:
        self.assertRegex(calls, f"{program} create .*/build-conda .* conda-forge gxx_linux-64 .*sysroot_linux-64=2.28")
        self.assertIn("conda-toolchain.cmake", calls)

    def test_root_installs_the_packages_that_the_system_has(self) -> None:
        for system, command in ((DEBIAN_12, r"apt-get install .* g\+\+ libboost1.81-dev cmake"),
                                (DEBIAN_13, r"apt-get install .* g\+\+ libboost-dev cmake"),
                                (UBUNTU_24, r"apt-get install .* g\+\+ libboost-dev cmake"),
                                (ROCKY_10, r"dnf .*install gcc-c\+\+ boost-devel cmake .* libstdc\+\+-static")):
            self.machine(system, micromamba=CONDA)
            calls = self.set_up()
            self.assertRegex(calls, command)
            self.assertNotIn("conda", calls)

    def test_only_what_is_missing_or_too_old_is_installed(self) -> None:
        self.machine(DEBIAN_12)
        self.write("installed", {"g++": "4:12.2.0-3", "libboost-dev": "1.74.0.3", "mold": "1.10"})
        calls = self.set_up()
        self.assertIn("libboost1.81-dev", calls)
        self.assertNotRegex(calls, r"g\+\+|mold")

    def test_a_script_can_add_packages_of_its_own(self) -> None:
        self.machine(DEBIAN_12)
        calls = self.set_up('install_packages "${build_packages[@]}" shellcheck')
        self.assertRegex(calls, r"apt-get install .* g\+\+ libboost1.81-dev .* shellcheck\n")

    def test_a_user_who_lacks_nothing_needs_no_root(self) -> None:
        self.machine(DEBIAN_13, uid=1000, sudo=NOTE, **{"dpkg-query": "echo installed 99"})
        self.assertNotRegex(self.set_up("prepare build tests"), "sudo|apt-get")

    def test_sudo_is_used_where_it_is_allowed(self) -> None:
        self.machine(UBUNTU_24, uid=1000, sudo=NOTE)
        self.assertRegex(self.set_up(), "sudo .*apt-get install")

    def test_conda_serves_where_packages_are_too_old(self) -> None:
        for system in (UBUNTU_22, ROCKY_8, ROCKY_9):
            self.machine(system, micromamba=CONDA)
            calls = self.set_up()
            self.assert_built_with_conda(calls)
            self.assertNotIn("install", calls)

    def test_each_conda_program_serves_a_user_whom_sudo_refuses(self) -> None:
        for program in ("micromamba", "mamba", "conda"):
            self.machine(DEBIAN_13, 1000, sudo="exit 1", **{program: CONDA})
            self.assert_built_with_conda(self.set_up(), program)

    def test_conda_serves_where_a_repository_is_missing(self) -> None:
        self.machine(ROCKY_10, micromamba=CONDA)
        (self.top / "broken").touch()
        self.assert_built_with_conda(self.set_up())

    def test_with_neither_it_names_the_commands(self) -> None:
        systems: list[tuple[System, int, str]] = [
            (DEBIAN_13, 1000, r"apt-get install g\+\+ libboost-dev "), (ROCKY_10, 1000, r"dnf install gcc-c\+\+ "),
            (ROCKY_9, 0, r"needs gcc-c\+\+ 12 or later"), (({}, {}), 0, "ALLOT_TOOLCHAIN=installed")]
        for system, uid, advice in systems:
            self.machine(system, uid)
            self.assertRegex(self.set_up(status=1), f"(?s){advice}.*install micromamba.*curl")

    def test_a_conda_build_stays_one_and_gets_what_a_new_use_needs(self) -> None:
        self.machine(DEBIAN_13, micromamba=CONDA)
        self.assert_built_with_conda(self.set_up(ALLOT_TOOLCHAIN="conda"))
        self.assertRegex(self.set_up(), r"\Acmake --build [^\n]*\n\Z")
        self.assertRegex(self.set_up("prepare build tests"), r"\Amicromamba install .* python")

    def test_an_interrupted_download_is_done_again(self) -> None:
        self.machine(ROCKY_9, micromamba=CONDA)
        (self.top / "offline").touch()
        self.set_up(status=1)
        (self.top / "offline").unlink()
        self.assert_built_with_conda(self.set_up())

    def test_another_toolchain_starts_the_build_afresh(self) -> None:
        self.machine(DEBIAN_13, micromamba=CONDA)
        self.set_up()
        (self.top / "build/stale.o").touch()
        self.assert_built_with_conda(self.set_up(ALLOT_TOOLCHAIN="conda"))
        self.assertFalse((self.top / "build/stale.o").exists())

    def test_the_variable_overrides_the_choice(self) -> None:
        self.machine(ROCKY_9, micromamba=CONDA)
        self.assertIn("needs gcc-c++ 12", self.set_up(status=1, ALLOT_TOOLCHAIN="system"))
        self.assertIn("must be system, conda or installed", self.set_up(status=1, ALLOT_TOOLCHAIN="spack"))
        self.assertNotRegex(self.set_up(ALLOT_TOOLCHAIN="installed"), "dnf|conda")


if __name__ == "__main__":
    result = unittest.main(exit=False).result
    failed = len(result.failures) + len(result.errors)
    print(f"{result.testsRun - failed} passed, {failed} failed")
    sys.exit(1 if failed else 0)
