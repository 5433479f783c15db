#!/usr/bin/env python3
"""Open MPI and MPICH on two agents, each with its own network stack, host name and disk."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

sys.dont_write_bytecode = True
from harness import ALLOT, Shell, main, workplace  # noqa: E402
from test_machines import Site, boot  # noqa: E402

CONFIG = "NodeName=a[1-2] CPUs=2 RealMemory=4G\nKillWait=2\n"
HOSTS = "127.0.0.1 localhost\n10.7.0.1 head\n10.7.0.2 a1\n10.7.0.3 a2\n"
SOURCE = Path(__file__).with_name("all_reduce.c")
SUM = "4 ranks, sum 6, 2 here"


@contextlib.contextmanager
def two_agents(mpi: str) -> Iterator[Shell]:
    """A shell on the head. Every machine has the program ./reduce, built with `mpi`."""
    with workplace(CONFIG) as outside, contextlib.ExitStack() as stack:
        # Open MPI's ranks talk over the network. MPICH 4.0 often hangs in MPI_Finalize if its own do, whoever started
        # them, so they use the kernel that the machines share once they have found each other.
        outside.env |= {"UCX_TLS": "sysv,self", "OMPI_MCA_pml": "ob1", "OMPI_MCA_mpi_yield_when_idle": "1"}
        outside.borrow_names()
        outside(f"PATH=/usr/bin:$PATH mpicc.{mpi} {SOURCE} -o reduce")
        outside("ip link add switch type bridge && ip link set switch up")
        stack.callback(outside, "ip link delete switch")
        site = Site(outside, {})
        for number, name in enumerate(("head", "a1", "a2"), 1):
            site.hosts[name] = boot(site, name, f"10.7.0.{number}", stack)
            outside(f"cp reduce {site.disk(name)}")
            (site.disk(name) / "hosts").write_text(HOSTS)
            site.hosts[name]("mount -t tmpfs none /dev/shm && mount --bind hosts /etc/hosts")
        head = site.hosts["head"]
        head("allot up --config $CONFIG --listen 10.7.0.1")
        for name in ("a1", "a2"):
            site.hosts[name](f"allot join {head('allot invite')}")
        yield head


def check_failures(head: Shell, srun: str) -> None:
    code, said = head.attempt(f"{srun} ./reduce abort")
    assert code == 7 and "srun: error: a2: task 3 aborted the step with code 7" in said, (code, said)
    code, said = head.attempt(f"{srun} ./reduce die")
    assert code != 0 and ("its MPI step was ended" in said or "aborted the step" in said), (code, said)
    code, said = head.attempt(f"{srun} sh -c '[ $SLURM_PROCID -lt 2 ] || exit 3; exec ./reduce'")
    assert code == 3 and "Exited with exit code 3; its MPI step was ended" in said, (code, said)


def open_mpi_runs_under_srun_and_mpirun() -> None:
    if not ALLOT.with_name("allot-pmix").exists():
        return print("skipped: this build has no OpenPMIx")
    with two_agents("openmpi") as head:
        srun = "as alice srun -Q -N2 -n4 --mpi=pmix"
        head.expect(f"{srun} ./reduce", SUM)
        # Each rank asks for another's address only when it needs it.
        on_demand = "OMPI_MCA_pmix_base_async_modex=1 OMPI_MCA_pmix_base_collect_data=0"
        head.expect(f"{on_demand} {srun} -m cyclic ./reduce", SUM)
        check_failures(head, srun)
        head.expect("as alice salloc -Q -N2 -n4 mpirun.openmpi ./reduce", SUM)


def mpich_runs_under_srun_and_mpirun() -> None:
    with two_agents("mpich") as head:
        srun = "as alice srun -Q -N2 -n4 --mpi=pmi2"
        head.expect(f"{srun} ./reduce", SUM)
        head.expect(f"{srun} -m cyclic ./reduce", SUM)
        check_failures(head, srun)
        head.expect("as alice salloc -Q -N2 -n4 mpirun.mpich ./reduce", SUM)
        head.expect("as alice srun -Q -n1 -c2 mpirun.mpich -n 2 ./reduce", "2 ranks, sum 1, 2 here")


if __name__ == "__main__":
    sys.exit(main([open_mpi_runs_under_srun_and_mpirun, mpich_runs_under_srun_and_mpirun],
                  needs=("nsenter", "mpicc.openmpi", "mpicc.mpich")))
