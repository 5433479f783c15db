"""Members of an etcd cluster for a test, which ask their clients for certificates."""

from __future__ import annotations

from dataclasses import dataclass

from harness import Shell

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


@dataclass
class Member:
    host: Shell
    address: str
    port: int = 2379

    @property
    def url(self) -> str:
        return f"https://{self.address}:{self.port}"

    @property
    def peer_url(self) -> str:
        return f"http://{self.address}:{self.port + 1}"


class Etcd:
    """Keeps its certificates and data beside the work folder of `outside`, where every host sees them."""

    def __init__(self, outside: Shell, members: list[Member], options: str = "") -> None:
        self.members = members
        self.options = options
        self.folder = outside.work.parent / "etcd"
        names = ",".join(f"IP:{member.address}" for member in members)
        outside(f"mkdir {self.folder} && cd {self.folder} && "
                f"openssl req -x509 {NEW_KEY} -subj /CN=authority -keyout ca.key -out ca.pem && "
                f"for name in member head; do openssl req -x509 {NEW_KEY} -subj /CN=$name -CA ca.pem -CAkey ca.key "
                f"-addext subjectAltName={names} -addext basicConstraints=CA:FALSE -keyout $name.key -out $name.pem; "
                "done")

    @property
    def config(self) -> str:
        return (f"HEAD_ETCD = {', '.join(member.url for member in self.members)}\n"
                f"HEAD_ETCD_CA = {self.folder}/ca.pem\n"
                f"HEAD_ETCD_CERT = {self.folder}/head.pem\nHEAD_ETCD_KEY = {self.folder}/head.key\n")

    def start(self, *numbers: int) -> None:
        cluster = ",".join(f"m{number}={member.peer_url}" for number, member in enumerate(self.members))
        for number in numbers:
            member = self.members[number]
            member.host(f"cd {self.folder}; etcd --name m{number} --initial-cluster {cluster} {self.options} "
                        f"--listen-client-urls {member.url} --advertise-client-urls {member.url} "
                        f"--listen-peer-urls {member.peer_url} --initial-advertise-peer-urls {member.peer_url} "
                        "--client-cert-auth --trusted-ca-file ca.pem --cert-file member.pem --key-file member.key "
                        f">>m{number}.log 2>&1 & echo $! >m{number}.pid")

    def stop(self, *numbers: int) -> None:
        for number in numbers:
            self.members[number].host.attempt(f"cd {self.folder}; kill -9 $(cat m{number}.pid); rm m{number}.pid")

    def __enter__(self) -> Etcd:
        self.start(*range(len(self.members)))
        self.members[0].host.until(f"{self.control('endpoint health')} >/dev/null 2>&1")
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*range(len(self.members)))

    def control(self, words: str) -> str:
        """The command with which etcd's own tool does that."""
        return (f"ETCDCTL_API=3 etcdctl --endpoints {','.join(member.url for member in self.members)} "
                f"--cacert {self.folder}/ca.pem --cert {self.folder}/head.pem --key {self.folder}/head.key {words}")
