"""The site, the random command lines and the known differences of compare-with-slurm."""

from __future__ import annotations

from random import Random

CONFIG = """ClusterName=peer
NodeName=n1 CPUs=8 RealMemory=8192 Features=fast,big
PartitionName=main Nodes=n1 Default=YES MaxTime=1-0 DefaultTime=60
PartitionName=long Nodes=n1 DefaultTime=2-0
Licenses=vcs:4
PriorityType=priority/multifactor
AccountingStorageEnforce=associations,limits,qos
AccountingStorageTRES=license/vcs
EnforcePartLimits=ALL
"""
PEER_CONFIG = """SchedulerParameters=sched_interval=1,batch_sched_delay=0,enable_user_top
AccountingStoreFlags=job_comment,job_script,job_extra
MinJobAge=3600
"""
# Jobs 1 to 3 have ended, 4 runs and the rest wait. The file `later` has a time after the first three, and before 4.
FIXTURE = """set -e
sacctmgr -i add qos high Priority=10
sacctmgr -i add account lab,art qos=normal,high
sacctmgr -i add user alice account=lab
sacctmgr -i add user bob account=art
until sshare -a | grep -q bob; do sleep 1; done
as alice sbatch -W -J done -c 2 --mem=2G -t 10 --comment=tides -C fast -L vcs:2 --wrap true
as bob sbatch -W -J failed -q high --mem-per-cpu=300 --wrap 'exit 3' || true
as alice sbatch -H -J cancelled --wrap true
as alice scancel 3
sleep 2; date +%FT%T >later; sleep 2
as alice sbatch -J running -n 2 --tres-per-task=cpu=2 --extra=moon -t 5:00:00 --wrap 'sleep 3600'
as bob sbatch -H -J array -a 1-5%2 -p long --mem=1536 --wrap true
as bob sbatch -J dependent -d afterok:4 --nice=5 -e err.%j --wrap true
as alice sbatch -J big -c 8 -p main,long -t 30 --wrap true
sleep 6
"""

# Fields of time used and of measured use are left out, since no two runs agree in them.
QUEUE_FIELDS = """Account AccrueTime admin_comment ArrayJobID ArrayTaskID AssocID BatchFlag BatchHost BoardsPerNode
BurstBuffer BurstBufferState Cluster ClusterFeature Command Comment Contiguous Container ContainerID Cores CoreSpec
cpus-per-task cpus-per-tres Deadline DelayBoot Dependency DerivedEC EligibleTime ExcNodes exit_code Feature GroupID
GroupName HetJobID HetJobIDSet HetJobOffset JobArrayID JobID LastSchedEval Licenses MaxCPUs MaxNodes MCSLabel
mem-per-tres MinCpus MinMemory MinTime MinTmpDisk Name Network Nice NodeList NTPerBoard NTPerCore NTPerNode NTPerSocket
NumCPUs NumNodes NumTasks Origin OriginRaw OverSubscribe Partition PreemptTime Prefer Priority PriorityLong Profile QOS
Reason ReasonList Reboot ReqNodes ReqSwitch Requeue Reservation ResizeTime RestartCnt SCT SiblingsActive SiblingsViable
Sockets SPerBoard State StateCompact STDERR STDIN STDOUT SubmitTime system_comment Threads TimeLimit tres-alloc
tres-bind tres-freq tres-per-job tres-per-node tres-per-socket tres-per-task UserID UserName Wait4Switch WCKey WorkDir
""".split()
QUEUE_OPTIONS = ["-u alice", "--user=bob,root", "--me", "--notme", "-A lab", "-p long", "-p main", "-q high", "-t PD",
                 "-t running,pd", "-t CG", "-n big,array", "-j 4,6", "-j 5_2", "-w n1", "-L vcs", "-r", "-a", "-P",
                 "--noconvert", "--hide", "--local", "--federation", "--sibling", "-h", "-t nonsense", "-j 9999999"]
ACCOUNTING_FIELDS = """Account AdminComment AllocCPUS AllocNodes AllocTRES AssocID BlockID Cluster Comment Constraints
Container DBIndex DerivedExitCode Eligible End ExitCode Extra FailedNode Flags GID Group JobIDRaw JobName Layout
Licenses McsLabel NCPUS NNodes NodeList NTasks Partition Priority QOS QOSRAW QOSREQ Reason ReqCPUFreq ReqCPUS ReqMem
ReqNodes ReqTRES Reservation ReservationId Restarts SLUID Start State StdErr StdIn StdOut Submit SubmitLine Suspended
SystemComment Timelimit TimelimitRaw UID User WCKey WCKeyID WorkDir""".split()
ACCOUNTING_OPTIONS = ["-X", "-n", "-P", "-p", "-P --delimiter=,", "--noconvert", "--units=G", "--units=M", "-A art",
                      "-r long", "-q high", "--name=done,big", "-N n1", "-g alice", "-i 1", "-I 2-4", "-k 10",
                      "-k 20 -K 6:00:00", "-C fast", "-R Licenses", "-s F -S now-1hours -E now", "--array", "-D",
                      "-s CD,CA -S now-1hours -E now", "-S $(cat later)", "-T -S now-1hours -E $(cat later)",
                      "-T -S $(cat later)", "--use-local-uid", "--whole-hetjob", "--local", "--expand-patterns"]
NODE_FIELDS = """AllocMem AllocNodes Available Cluster Comment Cores CPUs CPUsState DefaultTime Disk Extra Features
features_act Gres GresUsed Groups MaxCPUsPerNode Memory NodeAddr NodeAI NodeAIOT NodeHost NodeList Nodes OverSubscribe
Partition PartitionName Port PreemptMode PriorityJobFactor PriorityTier Reason Root Size SocketCoreThread Sockets
StateCompact StateLong StateComplete Threads Time TimeStamp User UserLong Version Weight""".split()
NODE_OPTIONS = ["-N", "-h", "-e", "-a", "-p long", "-n n1", "-t mix", "-t idle", "-t alloc", "-t drain", "-r", "-d",
                "--noconvert", "-F", "--hide", "-t powered_down", "-t 'mix&drain'"]
JOB_OPTIONS = ["-c 2", "-n 3", "-N 1", "--ntasks-per-node=2", "--mem=1G", "--mem-per-cpu=200", "--mem=1T", "-c 99",
               "-t 90", "-t 1:30:00", "-t 3-0", "-t x", "-p long", "-p none", "-q high", "-q none", "-A lab", "-A art",
               "-L vcs:2", "-L vcs:9", "-C fast", "-C 'fast&big'", "-C slow", "-w n1", "--comment='a b'", "--extra=x",
               "--nice=7", "--nice=-7", "--nice", "--no-requeue", "--exclusive", "--mincpus=2", "--tres-per-task=cpu=3",
               "--tres-per-task=mem=3", "--priority=5", "--priority=TOP", "--priority=x", "--contiguous", "-a 1-3",
               "-a 3-1", "--deadline=now+9days", "--begin=now+1hour", "-d afterany:4", "-d after:4+10", "-d 4",
               "-d afterok:5_[1-2]", "-d afterok:5_[1,3]", "-d afternotok:5_*", "-d afterok:4?afterany:6",
               "-d singleton", "-d afterburstbuffer:4", "-d afterok:4,after:6", "-d afterok", "-d afterany:9999999",
               "--use-min-nodes", "--spread-job", "--stepmgr", "--wait-all-nodes=1", "--oom-kill-step",
               "--signal=B:1@9"]
JOB_EDITS = ["Comment=x", "Comment=", "AdminComment=y", "AdminComment=", "Extra=z", "Name=new", "Dependency=",
             "Dependency=afterok:4", "Dependency=0", "Features=", "Features=big", "Features=slow", "Licenses=",
             "Licenses=vcs:1", "QOS=high", "QOS=", "Account=", "Account=art", "Partition=long", "Partition=", "Nice=3",
             "Nice=", "TimeLimit=20", "TimeLimit+=5", "TimeLimit=", "Requeue=0", "ReqNodeList=", "ExcNodeList=",
             "MinMemoryNode=500", "MinMemoryCPU=50", "Priority=0", "Priority=9", "ReservationName=", "Frobs=1",
             "StartTime=now", "MailType=END", "WCKey=", "StdOut=", "UserID=alice Comment=u", "UserID=bob Comment=u"]
JOB_VIEW = ("Name Account QOS Partition Comment admin_comment Feature Licenses Nice TimeLimit Requeue ReqNodes "
            "MinMemory NumCPUs NumTasks cpus-per-task Dependency StateCompact").split()
LIMITS = ["MaxJobs=3", "MaxJobs=-1", "GrpJobs=5", "GrpTRES=cpu=4,mem=2G", "GrpTRES=cpu=-1", "GrpCPUs=6", "MaxWall=90",
          "MaxWall=1-2", "MaxSubmit=9", "MaxTRES=node=1", "GrpTRESMins=cpu=100", "GrpWall=10:00:00", "MaxJobs=x",
          "Priority=4", "MaxTRESPerNode=mem=512"]
ASSOCIATION_FIELDS = ["Fairshare=7", "Fairshare=parent", "QOS+=high", "QOS=high,normal", "QOS-=high", "Comment=c",
                      "QOS=none", *LIMITS]
QOS_FIELDS = ["Flags=DenyOnLimit,NoDecay", "Flags+=PartitionMaxNodes,UsageFactorSafe", "Flags-=NoDecay", "Flags=-1",
              "Flags=Frob", "GraceTime=30", "UsageFactor=0.5", "MaxTRESPU=cpu=2", "MaxJobsPA=4", "MinTRES=cpu=2",
              "PreemptMode=requeue", "Description=text", "LimitFactor=2", *LIMITS]
QOS_VIEW = ("Name,Description,Priority,GraceTime,PreemptMode,Flags,UsageFactor,LimitFactor,GrpTRES,GrpTRESMins,"
            "GrpJobs,GrpWall,MaxTRES,MaxTRESPerNode,MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitPU,MaxJobsPA,MinTRES")

# A pattern for a line and its differences, and words that docs/coming-from-slurm.md must have about it.
KNOWN = [
    (r"JobID,(AssocID|DBIndex|QOSRAW|SLUID|WCKeyID)|ID,AssocID", "Numbers that only Slurm's database has"),
    (r"JobID,(Flags|Priority|ReqCPUFreq)", "CPU frequency, `Flags`"),
    (r"LastSchedEval|'Port:", "`LastSchedEval` and `PreemptTime` in `squeue`; `Port`"),
    (r"\n-[^\n]*(1\.50[G+]|mem=1\.5?0?\n)", "A size that is not a whole number of its unit"),
    (r"JobID,Std(Out|Err)|ID,STD(OUT|ERR)", "`StdOut` and `StdErr`"),
    (r"JobID,(AllocCPUS|NCPUS)", "`AllocCPUS` and `NCPUS` of a job that has not started"),
    (r"JobID,Reason|ID,system_comment|^sacct[^\n]* -R ", "Why a job waits, in `sacct`"),
    (r"--units.*\n-[^\n]*0\.0", "`sacct --units`"),
    (r"JobID,Extra", "`Extra` in `sacct`"),
    (r"^sacct[^\n]*(-r long|JobID,Partition).*\n[-+]7", "A job that waits in several partitions"),
    (r"\n-[^\n]*Nodes requir", "A job that waits in several partitions"),
    (r"ID,MinCpus|--mincpus", "`MinCpus`, and `--mincpus` before the job starts"),
    (r"^sinfo[^\n]* -l|^sinfo.*\n-[^\n]*(mix-|mixed-|planned)", "The columns of `sinfo -l`"),
    (r"^sinfo[^\n]*'(Cluster|Disk|Version):", "`Cluster`, `Disk` and `Version` in `sinfo`"),
    (r"^s(info|queue)[^\n]*(-t .*-t |-p .*-p |-j .*-j |(-u |--user|--me|--notme).*(-u |--user|--me|--notme))",
     "A filter that is given twice"),
    (r"^sinfo[^\n]*-p .*-R.*\n-refused", "`sinfo -R` with `-p`"),
    (r"--mem=1T|-c 99", "A job larger than its partition"),
    (r"--priority=x", "`--priority` with a word"),
    (r"as alice scontrol[^;]*Priority=9", "A user's `scontrol update Priority=`"),
    (r"afterany:9999999", "A dependency on a job that never existed"),
    (r"\n-[^\n]*(singleton|_\*|afterburstbuffer)", "The dependency that `squeue` shows"),
    (r"update job=\$j (Comment|AdminComment|QOS|Account|Features|Licenses|WCKey)= ", "An emptied field"),
    (r"update job=\$j Partition=long", "A job that is moved to another partition"),
    (r"LimitFactor", "`LimitFactor`"),
    (r"delete account", "Deleting an account that has users"),
    (r"delete user.*\n-not del", "Deleting a user from their default account"),
    (r"where defaultaccount", "Conditions on a user"),
]


def some(random: Random, words: list[str], most: int, least: int = 0) -> str:
    return " ".join(random.sample(words, random.randint(least, most)))


def queue_listing(random: Random) -> str:
    field = random.choice(QUEUE_FIELDS) + random.choice([":|", ":|", ":.12", ":30", ""])
    return f"squeue -S i {some(random, QUEUE_OPTIONS, 2)} -O 'JobArrayID,{field}'"


def accounting_listing(random: Random) -> str:
    field = random.choice(ACCOUNTING_FIELDS) + random.choice(["", "", "%40", "%-25"])
    jobs = random.choice(["-j 1,2,4", "-j 1,2,4", "-j 1,2,3,4,5,6,7", "-u alice -j 1,2,4"])
    return f"sacct {jobs} {some(random, ACCOUNTING_OPTIONS, 2)} -o JobID,{field} | sort"


def node_listing(random: Random) -> str:
    layout = random.choice([f"-O '{random.choice(NODE_FIELDS)}:|'"] * 6 + ["", "-l", "-s", "-R"])
    return f"sinfo {some(random, NODE_OPTIONS, 2)} {layout}"


def submission(random: Random) -> str:
    """A held job, perhaps edited, as squeue then shows it."""
    view = ",".join(f"{field}:|" for field in JOB_VIEW)
    edit = f"{random.choice(['', 'as alice '])}scontrol update job=$j {random.choice(JOB_EDITS)} || echo unchanged; "
    return (f"j=$(as alice sbatch --parsable -H {some(random, JOB_OPTIONS, 2, 1)} --wrap true) && "
            f"{{ {edit if random.random() < 0.5 else ''}squeue -h -j $j -O '{view}'; scancel $j; }}")


def account_edits(random: Random, n: int) -> str:
    """A small tree of its own, so that one difference does not spread to later lines."""
    chosen = random.choice([f"account top{n}", f"account where name=sub{n}", f"user u{n}", f"account parent=top{n}",
                            f"user where account=sub{n}", f"user name=u{n},v{n} account=top{n} cluster=peer",
                            f"user v{n} where partition=long", f"user where name=v{n} partition=",
                            f"user where defaultaccount=sub{n}"])
    edit = random.choice([f"modify {chosen} set {random.choice(ASSOCIATION_FIELDS)}"] * 4 + [f"delete {chosen}"])
    commands = [f"add account top{n} {some(random, ASSOCIATION_FIELDS, 1)}", f"add account sub{n} parent=top{n}",
                f"add user u{n} account=sub{n},top{n} defaultaccount=sub{n} {some(random, ASSOCIATION_FIELDS, 1)}",
                f"add user v{n} account=top{n} partition=long", edit]
    show = random.choice([f"account=top{n},sub{n}", f"account=top{n} withsubaccounts", f"user=u{n} onlydefaults",
                          f"account=top{n},sub{n} woplimits format=account,user,maxjobs,maxwall,grptres"])
    return ("".join(f"sacctmgr -i {command} >/dev/null || echo 'not {command[:3]}'; " for command in commands)
            + f"sacctmgr -nP show assoc {show} | sort")


def qos_edits(random: Random, n: int) -> str:
    return (f"sacctmgr -i add qos q{n} {some(random, QOS_FIELDS, 1)} >/dev/null && "
            f"sacctmgr -i modify qos {random.choice(['', 'name=', 'where name='])}q{n} set {random.choice(QOS_FIELDS)} "
            f">/dev/null && sacctmgr -nP show qos q{n} format={QOS_VIEW}")


def cases(random: Random, count: int) -> list[str]:
    """The listings come first, while the queue has only the jobs of the fixture."""
    listings = [random.choice([queue_listing, queue_listing, accounting_listing, accounting_listing, node_listing])
                for _ in range(count * 2 // 3)]
    lines = [listing(random) for listing in listings]
    for n in range(count - len(lines)):
        lines.append(account_edits(random, n) if n % 5 == 0 else qos_edits(random, n) if n % 5 == 1
                     else submission(random))
    return lines
