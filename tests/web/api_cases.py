"""The API against its OpenAPI description, who may do what with it, and /metrics."""

from __future__ import annotations

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from site_under_test import Site

ROOT = Path(__file__).resolve().parents[2]
JSON_TYPES: dict[str, type | tuple[type, ...]] = {
    "object": dict, "array": list, "string": str, "boolean": bool, "integer": int, "number": (int, float)}


def check_shape(value: Any, schema: Any, schemas: Any, where: str) -> None:
    schema = schemas[schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
    if value is None and schema.get("nullable"):
        return
    assert isinstance(value, JSON_TYPES[schema["type"]]), f"{where} is not of type {schema['type']}"
    assert value in schema.get("enum", [value]), f"{where} is {value}"
    if isinstance(value, list):
        for item in value:
            check_shape(item, schema["items"], schemas, where + "[]")
    elif isinstance(value, dict):
        assert set(value) == set(schema.get("properties", value)), f"{where} has {sorted(value)}"
        for name, item in value.items():
            if inner := schema.get("properties", {}).get(name, schema.get("additionalProperties")):
                check_shape(item, inner, schemas, f"{where}.{name}")


def new_token(site: Site, user: str, name: str) -> str:
    return site.pool.check(f"as {user} allot web --new-token {name}").strip()


def the_api_is_as_described(site: Site) -> None:
    token = new_token(site, "alice", "shapes")
    description = site.api("openapi.json")[1]

    def check(path: str, query: str, body: Any = None, secret: str = token) -> Any:
        status, text = site.send(f"{path}?{query}", {"Authorization": f"Bearer {secret}"}, body)
        assert status < 300 and "hunter2" not in text, f"{path}: {status} {text}"
        if not path.startswith("/api/"):
            return None
        response = description["paths"][path]["get" if body is None else "post"]["responses"][str(status)]
        check_shape(json.loads(text), response["content"]["application/json"]["schema"],
                    description["components"]["schemas"], path)
        return json.loads(text)

    for path, methods in description["paths"].items():
        if "get" in methods:
            check(path, "job=8.0&user=alice&series=matlab||license/matlab")
    check("/api/v1/why", "job=3.4")
    check("/api/v1/jobs/hold", "", {"jobs": ["2.100"]})
    check("/api/v1/jobs/release", "", {"jobs": ["2.100"]})
    session = check("/api/v1/session", "", {"link": site.link("alice").split("=")[1]})["secret"]
    check("/api/v1/credentials/revoke", "", {"which": "shapes"}, session)
    check("/api/v1/session/end", "", {}, session)


def only_health_and_the_pages_files_are_open(site: Site) -> None:
    for path, status in {"/healthz": 200, "/": 200, "/metrics": 401, "/api/v1/jobs": 401}.items():
        assert site.send(path, {})[0] == status, path
    assert site.send("/healthz", {"Host": "other.example"})[0] == 403
    assert site.token not in site.link("alice") + site.pool.run("as alice allot web --pool-token").stdout
    assert site.api("jobs/cancel", body={"jobs": ["1"]})[0] == site.api("output?job=8.0")[0] == 403


def a_search_has_true_totals_and_pages(site: Site) -> None:
    page = site.api("jobs?user=alice&uses=db&sort=-id&offset=19990&limit=7")[1]
    assert [row["ids"] for row in page["jobs"]] == [f"2.{proc}" for proc in range(9, 2, -1)], page
    assert (page["total_rows"], page["total_jobs"], page["more"]) == (20000, 20000, True), page
    long = site.api("jobs?user=alice&state=waiting&offset=500&limit=1000")[1]["jobs"]
    assert long[-1]["needs"] == "1 CPU, 100M", long[-1]
    assert [row["ids"] for row in long] == [f"2.{proc}" for proc in range(500, 1500)]
    assert [row["ids"] for row in site.api("jobs?search=sweep&from=2.19998")[1]["jobs"]] == ["2.19998", "2.19999"]
    assert [row["state"] for row in site.api("jobs?search=6.0")[1]["jobs"]] == ["failed"]


def a_token_submits_and_acts_as_its_user(site: Site) -> None:
    bob, alice = new_token(site, "bob", "ci"), new_token(site, "alice", "ci")
    job = {"script": "#!/bin/sh\necho $GREETING from $(id -un)", "environment": {"GREETING": "it's me"},
           "folder": str(site.pool.work), "hold": True, "key": "once"}
    assert site.api("jobs", bob, job | {"attributes": {"Owner": '"root"'}})[0] == 400
    status, made = site.api("jobs", bob, job)
    assert status == 201 and site.api("jobs", bob, job)[1]["ids"] == made["ids"], made
    jobs = {"jobs": [made["ids"]]}
    assert [site.api("jobs/release", token, jobs)[0] for token in (alice, bob)] == [403, 200]
    site.wait_for(f"cat allot-{made['ids']}.out", "it's me from bob")
    assert site.api(f"output?job={made['ids']}", bob)[1]["text"] == "it's me from bob\n"
    assert site.api(f"output?job={made['ids']}", alice)[0] == 403
    assert site.api("jobs", bob, job | {"key": "", "partition": "none"})[0] == 400
    assert site.api("machines/drain", bob, {"machines": ["cpu1"]})[0] == 403
    assert site.api("credentials", bob, {"name": "another"})[0] == 403

    assert site.pool.run("as alice allot web --revoke ci --user bob").returncode == 1
    assert "token  ci" in site.pool.check("as bob allot web --list")
    site.pool.check("as carol allot web --revoke all --user bob")
    assert [site.api("summary", token)[0] for token in (bob, alice)] == [401, 200]
    assert site.pool.run(f"grep -rq {alice} $POOL").returncode == 1


def no_path_or_link_leads_to_anothers_output(site: Site) -> None:
    bob = new_token(site, "bob", "reader")
    site.pool.check("as alice sh -c 'umask 077; echo private-result >mine.txt'")
    cluster = site.pool.check("as bob allot submit --terse --output turned.txt -- true").strip()
    site.wait_for(f"allot history {cluster} -af ExitCode", "0")
    for turn in ("as bob ln -sf mine.txt turned.txt", "ln -f mine.txt turned.txt"):
        site.pool.check(turn)
        status, text = site.get(f"/api/v1/output?job={cluster}", bob)
        assert status >= 400 and "private-result" not in text, text
    assert site.api("jobs?state=all&search=hunter2", bob)[1]["total_jobs"] == 0


def private_data_hides_other_users_jobs(site: Site) -> None:
    bob = new_token(site, "bob", "private")
    site.pool.check("echo PrivateData=jobs >>$CONFIG && allot reconfig")
    assert {row["user"] for row in site.api("jobs?state=all", bob)[1]["jobs"]} == {"bob"}
    assert site.api("jobs?user=carol", bob)[1]["total_jobs"] == 0 < site.api("jobs?user=carol")[1]["total_jobs"]
    assert site.api("job?job=3.0", bob)[0] == site.api("why?job=3.0", bob)[0] == 404
    for path in ("/api/v1/limits", "/api/v1/slots", "/api/v1/timeline"):
        assert '"user":"carol"' not in site.get(path, bob)[1], path


def promtool_accepts_the_metrics_and_the_dashboard(site: Site) -> None:
    metrics = site.get("/metrics")[1]
    assert 'allot_jobs{state="running"} 9\n' in metrics, metrics
    for name, value in {"maximum": 5, "outside": 1, "server_up": 1}.items():
        assert f'allot_limit_{name}{{limit="nuke",key="",resource="license/nuke"}} {value}\n' in metrics, metrics
    dashboard = json.loads((ROOT / "negotiator/web/grafana-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for name in re.findall(r"allot_\w+", " ".join(queries)):
        assert f"# TYPE {name} " in metrics, f"the dashboard reads {name}"
    rules = site.pool.work / "rules.json"
    rules.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": [
        {"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]}]}))
    for words in (["metrics"], ["rules", str(rules)]):
        done = subprocess.run(["promtool", "check", *words], input=metrics, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def tokens_and_the_address_outlast_a_restart(site: Site) -> None:
    kept, revoked = new_token(site, "dave", "kept"), new_token(site, "dave", "revoked")
    site.pool.check("as dave allot web --revoke revoked")
    site.pool.check("kill -9 $(cat $POOL/run/negotiator.pid); sleep 0.2; allot up --dir $POOL --config $CONFIG")
    assert site.api("session", kept)[1]["user"] == "dave" and site.api("session", revoked)[0] == 401
    queued = site.api("limits/history?series=(pool)||queued")[1]["series"]["(pool)||queued"]
    assert max(sample["used"] for sample in queued) > 20000, queued


def a_proxy_vouches_over_tls(site: Site) -> None:
    site.pool.check("""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=head \\
                         -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem
        printf '%s\\n' 'WEB_LISTEN = 8099' 'WEB_HOSTS = head.example' 'WEB_PROXY_USER_HEADER = X-Remote-User' \\
          "WEB_TLS_CERTIFICATE = $WORK/cert.pem" "WEB_TLS_KEY = $WORK/cert.pem" >>$CONFIG""")
    assert "WEB_TLS_KEY" in site.pool.run("allot reconfig").stdout and site.api("summary")[0] == 200
    site.pool.check('echo "WEB_TLS_KEY = $WORK/key.pem" >>$CONFIG && allot reconfig')
    moved = Site(site.pool)
    moved.trust.load_verify_locations(site.pool.work / "cert.pem")
    assert moved.address == "https://127.0.0.1:8099" and moved.send("/healthz", {"Host": "head.example"})[0] == 200

    secret = site.pool.check("cat $POOL/state/negotiator/web-proxy-secret").strip()
    vouched = {"X-Remote-User": "dave", "X-Allot-Proxy-Secret": secret}
    for wrong in ({"X-Allot-Proxy-Secret": ""}, {"X-Remote-User": "nobody-here"}):
        assert moved.send("/api/v1/session", vouched | wrong)[0] == 401
    jobs = {"jobs": ["4.0"]}
    for forged, status in (({"Origin": "https://127.0.0.1:9"}, 403), ({"Sec-Fetch-Site": "same-site"}, 403),
                           ({"Content-Type": "text/plain"}, 415)):
        assert moved.send("/api/v1/jobs/cancel", vouched | forged, jobs)[0] == status
    assert moved.send("/api/v1/jobs/cancel", vouched | {"Origin": moved.address}, jobs)[0] == 200

    site.pool.check("echo 'WEB_ADDRESS = https://hpc.example/allot' >>$CONFIG && allot reconfig")
    assert site.link("dave").startswith("https://hpc.example/allot/#sign-in=")
    site.pool.check("echo 'WEB_LISTEN = off' >>$CONFIG && allot reconfig && ! allot web && ! allot web --link")
