#!/usr/bin/env python3
"""An ordinary user submits and edits jobs at random with the real commands, under a random policy. What each job is
given is checked against a plain reading of that policy, which shares no code with Allot.

ALLOT_COMMAND_SEEDS=FIRST-LAST chooses the seeds.
"""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

sys.dont_write_bytecode = True
from harness import Shell, main, running_pool  # noqa: E402

CPUS, MEMORY, GPUS = 4, 8000, 2
JOBS_FOR_EACH_SEED = 14
# Each attempt notes what it was told that it has.
SCRIPT = """#!/bin/sh
echo $SLURM_JOB_PARTITION $SLURM_JOB_QOS $SLURM_CPUS_ON_NODE \\
  $(((${SLURM_JOB_END_TIME:-$SLURM_JOB_START_TIME} - SLURM_JOB_START_TIME) / 60)) >>given.$SLURM_JOB_ID
exec sleep 1d
"""


def least(*figures: int | None) -> int | None:
    return min((figure for figure in figures if figure is not None), default=None)


def within(figure: int | None, cap: int | None) -> bool:
    return cap is None or (figure is not None and figure <= cap)


@dataclass
class Partition:
    name: str
    is_up: bool
    exclusive: bool
    max_minutes: int | None
    default_minutes: int | None
    max_memory: int | None
    memory_per_cpu: int | None
    cpus_per_gpu: int | None
    memory_per_gpu: int | None
    whole_cores: bool
    closed_by: str | None  # a flag that keeps an ordinary user's jobs out

    def line(self) -> str:
        fields = {"State": "UP" if self.is_up else "DOWN", "OverSubscribe": "EXCLUSIVE" if self.exclusive else "NO",
                  "MaxTime": self.max_minutes, "DefaultTime": self.default_minutes,
                  "MaxMemPerNode": self.max_memory, "DefMemPerCPU": self.memory_per_cpu,
                  "DefCpuPerGPU": self.cpus_per_gpu, "DefMemPerGPU": self.memory_per_gpu,
                  "SelectTypeParameters": "CR_Core" if self.whole_cores else None,
                  self.closed_by or "": "YES" if self.closed_by else None}
        words = " ".join(f"{key}={value}" for key, value in fields.items() if value is not None)
        return f"PartitionName={self.name} Nodes=n1 {words}\n"


@dataclass
class Qos:
    name: str
    max_minutes: int | None
    max_cpus: int | None


@dataclass
class Job:
    """What its owner has asked for so far. Memory of 0 is all that there is."""

    partitions: list[str]
    qos: str | None
    minutes: int | None
    cpus: int | None
    memory: int | None
    exclusive: bool
    may_requeue: bool
    gpus: int
    later_memory: int | None = None  # what an expression gives once it has started
    starts: int = 0
    id: str = ""


@dataclass(frozen=True)
class Given:
    partition: str
    qos: str
    cpus: int
    minutes: int | None
    memory: int


@dataclass
class Site:
    partitions: dict[str, Partition]
    qos: dict[str, Qos]
    trail: list[str] = field(default_factory=list)

    @staticmethod
    def drawn(draw: random.Random) -> Site:
        partitions = [Partition(name, is_up=name != "off", exclusive=draw.random() < 0.3,
                                max_minutes=draw.choice([None, 20, 60]), default_minutes=draw.choice([None, 5, 15]),
                                max_memory=draw.choice([None, 1000, 3000]),
                                memory_per_cpu=draw.choice([None, 300, 700]), cpus_per_gpu=draw.choice([None, 1, 2]),
                                memory_per_gpu=draw.choice([None, 600, 1800]), whole_cores=draw.random() < 0.4,
                                closed_by=draw.choice([None, "RootOnly", "ReqResv"]) if name == "c" else None)
                      for name in ("off", "a", "b", "c")]
        qos = [Qos(name, draw.choice([None, None, 10, 40]), draw.choice([None, None, 2]))
               for name in ("normal", "urgent")]
        return Site({each.name: each for each in partitions}, {each.name: each for each in qos})

    def terms(self, job: Job, name: str) -> Given | None:
        """What the policy gives the job in one partition, if it may run there."""
        partition, qos = self.partitions[name], self.qos[job.qos or "normal"]
        longest = least(partition.max_minutes, qos.max_minutes)
        minutes = job.minutes or least(partition.default_minutes, longest)
        cpus = counted = job.cpus or max(1, (partition.cpus_per_gpu or 0) * job.gpus)
        if job.exclusive or partition.exclusive:
            cpus = CPUS
        if partition.whole_cores:
            cpus, counted = cpus + cpus % 2, counted + counted % 2
        memory = job.later_memory if job.starts and job.later_memory else job.memory
        if not memory:
            by_default = (partition.memory_per_gpu or 0) * job.gpus or (partition.memory_per_cpu or 100) * counted
            memory = min(MEMORY if memory == 0 else by_default, partition.max_memory or MEMORY)
        fits = within(minutes, longest) and within(cpus, qos.max_cpus) and within(memory, partition.max_memory)
        return Given(name, qos.name, cpus, minutes, memory) if partition.is_up and not partition.closed_by and fits \
            else None


class User:
    """Takes one job at a time through its life, so that nothing but the policy is in its way."""

    def __init__(self, shell: Shell, site: Site, draw: random.Random) -> None:
        self.shell, self.site, self.draw = shell, site, draw

    def tries(self, command: str) -> str | None:
        code, output = self.shell.attempt(f"as alice {command}")
        self.site.trail.append(f"{command}  -> {code} {output}")
        assert code in (0, 1), f"it exited {code}"
        return None if code else output

    def show(self, job: Job, *names: str) -> list[str]:
        return self.shell(f"allot q {job.id} -af {' '.join(names)}").split()

    def some_partitions(self) -> list[str]:
        return self.draw.sample(sorted(self.site.partitions), self.draw.choice([1, 2, 2, 3]))

    def submit(self) -> Job | None:
        draw = self.draw
        job = Job(self.some_partitions(), draw.choice([None, None, "normal", "urgent"]),
                  draw.choice([None, None, 8, 30, 90]), draw.choice([None, None, 1, 2, 3]),
                  draw.choice([None, None, 0, 500, 2000]), draw.random() < 0.15, draw.random() < 0.7,
                  draw.randint(0, GPUS))
        options = {"-p": ",".join(job.partitions), "-q": job.qos, "-t": job.minutes, "-c": job.cpus,
                   "--mem": job.memory, "--gres": f"gpu:{job.gpus}" if job.gpus else None}
        words = [f"{option} {value}" for option, value in options.items() if value is not None]
        words += ["--exclusive"] * job.exclusive + ["--no-requeue"] * (not job.may_requeue)
        job.id = self.tries(f"sbatch --parsable --hold -o /dev/null {' '.join(words)} job") or ""
        if not job.id:
            assert not any(self.site.terms(job, name) for name in job.partitions), "it was refused, and could run"
            return None
        self.note_partitions_left(job)
        return job

    def note_partitions_left(self, job: Job) -> None:
        kept = self.show(job, "Partition")[0].split(",")
        assert set(kept) <= set(job.partitions), f"it waits in {kept}"
        assert not any(self.site.terms(job, name) for name in set(job.partitions) - set(kept)), f"only {kept} is left"
        job.partitions = kept

    def edit_waiting(self, job: Job) -> None:
        draw = self.draw
        minutes, memory, cpus = draw.choice([4, 18, 50]), draw.choice([400, 900, 2500]), draw.choice([1, 2, 3])
        partitions, qos, gpus = self.some_partitions(), draw.choice(sorted(self.site.qos)), draw.randint(1, GPUS)
        update, qedit = f"scontrol update JobId={job.id}", f"allot qedit {job.id}"
        edits: list[tuple[str, dict[str, object]]] = [
            (f"{update} TimeLimit={minutes}", {"minutes": minutes}),
            (f"{update} Partition={','.join(partitions)}", {"partitions": partitions}),
            (f"{update} QOS={qos}", {"qos": qos}),
            (f"{update} CPUsPerTask={cpus}", {"cpus": cpus}),
            (f"{update} Gres=gpu:{gpus}", {"gpus": gpus}),
            (f"{update} Gres=", {"gpus": 0}),
            (f"{update} MinMemoryNode={memory}", {"memory": memory, "later_memory": None}),
            (f"{qedit} Exclusive true", {"exclusive": True}),
            (f"{qedit} TimeLimit 'NumJobStarts > 0 ? 999999 : {minutes * 60}'", {"minutes": minutes}),
            (f"{qedit} RequestMemory 'NumJobStarts > 0 ? 5000 : {memory}'", {"memory": memory, "later_memory": 5000}),
        ]
        command, changes = draw.choice(edits)
        if self.tries(command) is not None:
            vars(job).update(changes)
            self.note_partitions_left(job)

    def holding(self, job: Job) -> Given:
        partition, qos, seconds, tres = self.show(job, "Partition", "QOS", "TimeLimit", "AllocTRES")
        amounts = dict(item.split("=") for item in tres.split(","))
        memory = float(amounts["mem"][:-1]) * {"M": 1, "G": 1024}[amounts["mem"][-1]]
        minutes = None if seconds == "undefined" else int(seconds) // 60
        return Given(partition, qos, int(amounts["cpu"]), minutes, round(memory))

    def await_start(self, job: Job) -> Given | None:
        """Waits for it to start or be given a reason, and checks that against the policy."""
        allowed = [terms for name in job.partitions if (terms := self.site.terms(job, name))]
        settled = f"NumJobStarts > {job.starts} || (JobStatus == 1 && PendingReason =!= undefined && " \
                  'PendingReason != "WaitingForScheduling" && PendingReason != "None")'
        self.shell.until(f"allot q {job.id} -af '{settled}'", "true")
        if not allowed:
            assert self.show(job, "JobStatus") == ["1"], f"it may run nowhere, and was given {self.holding(job)}"
            return None
        job.starts += 1
        self.shell.until(f"cat given.{job.id} 2>/dev/null | wc -l || true", str(job.starts))
        given = self.holding(job)
        assert given in allowed, f"it was given {given}, and the policy allows {allowed}"
        self.shell.expect(f"tail -n 1 given.{job.id}",
                          f"{given.partition} {given.qos} {given.cpus} {given.minutes or 0}")
        return given

    def edit_running(self, job: Job, given: Given) -> Given:
        minutes, note = self.draw.choice([3, 7, 25, 500]), len(self.site.trail)
        update, qedit = f"scontrol update JobId={job.id}", f"allot qedit {job.id}"
        command, asked = self.draw.choice([
            (f"{update} TimeLimit={minutes}", minutes),
            (f"{qedit} TimeLimit 'Note =?= {note} ? 999999 : {minutes * 60}' && as alice {qedit} Note {note}", minutes),
            (f"{update} Partition={self.draw.choice([name for name in 'abc' if name != given.partition])}", None),
            (f"{qedit} Unread {minutes}", None),
        ])
        expected = given
        if self.tries(command) is not None and asked:
            assert within(asked, given.minutes), f"its owner raised its time limit from {given.minutes}"
            job.minutes = asked
            expected = Given(given.partition, given.qos, given.cpus, asked, given.memory)
        assert self.holding(job) == expected, f"it now has {self.holding(job)}, and should have {expected}"
        return expected

    def requeue(self, job: Job) -> bool:
        commands = ["scontrol requeue {0}", "scontrol requeuehold {0} && scontrol release {0}",
                    "allot hold {0} && allot release {0}"]
        done = self.tries(self.draw.choice(commands).format(job.id)) is not None
        assert done == job.may_requeue, "it was requeued" if done else "it was not requeued"
        return done

    def live_one_job(self) -> None:
        if not (job := self.submit()):
            return
        for _ in range(self.draw.choice([0, 0, 1, 3])):
            self.edit_waiting(job)
        assert self.tries(f"scontrol release {job.id}") is not None
        if given := self.await_start(job):
            for _ in range(self.draw.choice([1, 2])):
                given = self.edit_running(job, given)
            if self.requeue(job):
                self.await_start(job)
        self.shell(f"as alice scancel {job.id}")
        self.shell.until("allot q -af ClusterId")

    def name_accounting_groups(self) -> None:
        """Her use is hers, whatever group she names, and no other user or name is charged for it."""
        for group in self.draw.sample(["bob", "fresh", "group_fresh.bob", "lab.fresh", "theirs", "alice"], 3):
            command = f"condor_submit -terse executable=/bin/true partition=a accounting_group={group} -queue 1"
            if self.tries(command) is not None:
                self.shell.until("allot q -af 'JobStatus == 1 && PendingReason =!= undefined' | grep -v true || true")
                self.shell.attempt("allot rm alice")
        self.shell.until("allot q -af ClusterId")
        names = set(self.shell("condor_userprio -af Name").split())
        assert names <= {"alice", "lab"}, f"{names} have a place in line"


def one_seed(seed: int) -> None:
    draw = random.Random(seed)
    site = Site.drawn(draw)
    config = f"NodeName=n1 CoresPerSocket={CPUS // 2} ThreadsPerCore=2 RealMemory={MEMORY} Gres=gpu:{GPUS}\n"
    config += "AccountingStorageEnforce=associations,limits,qos\nMAX_JOBS_PER_OWNER = 1\n"
    config += "".join(partition.line() for partition in site.partitions.values())
    with running_pool(config) as shell:
        shell.borrow_names()
        (shell.work / "job").write_text(SCRIPT)
        setup = ["add qos urgent Priority=100", "add account lab,theirs", "add user alice account=lab",
                 "add user bob account=theirs", f"modify user alice set QOS={','.join(draw.sample([*site.qos], 2))}"]
        setup += [f"modify qos {qos.name} set MaxWall={qos.max_minutes or -1} MaxTRES=cpu={qos.max_cpus or -1}"
                  for qos in site.qos.values()]
        shell(" && ".join(f"sacctmgr -i {command}" for command in setup))
        user = User(shell, site, draw)
        try:
            for _ in range(JOBS_FOR_EACH_SEED):
                site.trail.clear()
                user.live_one_job()
            user.name_accounting_groups()
        except AssertionError as error:
            raise AssertionError("\n".join([f"ALLOT_COMMAND_SEEDS={seed}", str(error), config, *setup, *site.trail]))


def seeded_cases() -> list[Callable[[], None]]:
    first, _, last = os.environ.get("ALLOT_COMMAND_SEEDS", "1-4").partition("-")
    cases: list[Callable[[], None]] = []
    for seed in range(int(first), int(last or first) + 1):
        cases.append(partial(one_seed, seed))
        cases[-1].__name__ = f"seed_{seed}"
    return cases


if __name__ == "__main__":
    sys.exit(main(seeded_cases()))
