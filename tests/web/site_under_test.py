"""A live pool of 20,000 differing jobs, and its web server as a program sees it."""

from __future__ import annotations

import json
import ssl
import time
import urllib.error
import urllib.request
from typing import Any

from pool import Pool

CONFIG = """NodeName=cpu[1-2] CPUs=16 RealMemory=64G
NodeName=gpu1 CPUs=16 RealMemory=128G Gres=gpu:a100:8
PartitionName=main Nodes=ALL Default=YES
PartitionName=short Nodes=cpu[1-2]
MATLAB_LIMIT = 4
DB_LIMIT = 10
DB2_LIMIT = 10
VCS_LIMIT = 6
LicenseServer=farm Format=rlm Features=nuke \\
  Command="echo nuke v1; echo count: 5, inuse: 1; echo 'nuke v1: <img src=x>@desk1 1/0 at 9:00'"
LimitName=gpus Per=user Max=gres/gpu:4
"""
MARKUP = '<img src=x onerror="window.ran=1">'
FILES = {
    "sweep.sub": """executable = /bin/sleep
arguments = 1d
batch_name = sweep-$(ProcId)
request_memory = $(memory)
concurrency_limits = matlab, db
environment = SECRET=hunter2
+TimeLimit = 3600
queue 5000 memory in (100, 200, 300, 400)
""",
    "talk": f"""#!/bin/sh
umask 077
srun -n 1 -J warm-up true
echo '{MARKUP} private-result'
until [ -e go ]; do sleep 0.2; done
echo second line
exec sleep 1d
""",
}
# In order of their ids, from 1.
JOBS = [
    "bob allot submit --name fit --limit matlab --time 2:00:00 --count 4 -- sleep 1d",
    "alice allot submit sweep.sub",
    "carol allot submit --name train --gpus 2 --mem 16G --limit db:2 --time 4:00:00 --count 5 -- sleep 1d",
    f"dave allot submit --name '{MARKUP}' --limit vcs:2 --gpus 1 -- sleep 1d",
    "bob allot submit --name 2024 --limit db2 --partition short --qos low -- /bin/sleep 1d",
    "alice allot submit --name 'Über Nacht' -- sh -c 'echo no such input >&2; exit 3'",
    "alice allot submit --name slow --time 1 -- sleep 1d",
    "alice sbatch -J talk -t 60 talk",
]
ACCOUNTS = """allot add pool research Weight=60
sacctmgr -i add qos low
sacctmgr -i add account lab,eng
sacctmgr -i add user alice,dave Account=lab
sacctmgr -i add user bob,carol Account=eng QOS=normal,low
sacctmgr -i modify user carol set AdminLevel=Admin
scontrol create reservation Reservation=upgrade Start=now+5hours Duration=120 Nodes=cpu2 Users=root Flags=MAINT
"""


class Site:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.address, self.token = pool.check("allot web").strip().split("/?token=")
        self.trust = ssl.create_default_context()

    def fill(self) -> None:
        self.pool.check(f"set -e\n{ACCOUNTS}")
        for job in JOBS:
            self.pool.check(f"as {job}", timeout=300)
        self.wait_for("allot history -af JobBatchName | grep -c .", "2")

    def wait_for(self, command: str, wanted: str) -> None:
        deadline = time.monotonic() + 90
        while (said := self.pool.run(command).stdout.strip()) != wanted:
            assert time.monotonic() < deadline, f"`{command}` should print {wanted!r}, and prints {said[:500]!r}"
            time.sleep(0.2)

    def link(self, user: str) -> str:
        return self.pool.check(f"as {user} allot web").strip()

    def send(self, path: str, headers: dict[str, str], body: Any = None) -> tuple[int, str]:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.address + path, data, {"Content-Type": "application/json"} | headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=self.trust))
        try:
            with opener.open(request) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read().decode()

    def get(self, path: str, token: str = "") -> tuple[int, str]:
        return self.send(path, {"Authorization": f"Bearer {token or self.token}"})

    def api(self, path: str, token: str = "", body: Any = None) -> tuple[int, Any]:
        """With a body it is a POST."""
        status, text = self.send(f"/api/v1/{path}", {"Authorization": f"Bearer {token or self.token}"}, body)
        return status, json.loads(text)
