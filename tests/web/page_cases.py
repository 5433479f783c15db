"""What two users, an admin and the holder of the pool's token do in the page. Each case goes on from the last."""

from __future__ import annotations

import os
from pathlib import Path

from browser import Browser
from site_under_test import MARKUP, Site


def go(browser: Browser, address: str) -> None:
    browser.value(f"location.hash = {address!r}")


def sign_in(site: Site, browser: Browser, user: str) -> None:
    browser.call("Page.navigate", url=site.link(user))
    browser.wait_for("#visitor", user)


def look_at(browser: Browser, name: str) -> None:
    browser.wait_until("document.documentElement.scrollWidth <= innerWidth && !document.querySelector('[aria-busy]')")
    if folder := os.environ.get("SCREENSHOTS"):
        browser.screenshot(Path(folder) / f"{name}.png")


def listed(browser: Browser, *ids: str) -> None:
    shown = "[...document.querySelectorAll('td.id')].map((cell) => cell.innerText).join()"
    browser.wait_until(f"!document.querySelector('[aria-busy]') && {shown} === '{','.join(ids)}'")


def a_link_signs_in_once(site: Site, browser: Browser) -> None:
    browser.resize(1280, 720)
    browser.call("Page.navigate", url=site.address)
    browser.wait_for("main", "Sign in", "allot web")
    link = site.link("alice")
    browser.call("Page.navigate", url=link)
    browser.wait_for("main", "My jobs", "20,003 jobs", "Rows 1–50 of 20,003")
    assert browser.text("td.id") == "8.0" and "sign-in" not in browser.value("location.href")
    look_at(browser, "first-view")
    browser.click("button", "Sign out")
    browser.wait_for("main", "Sign in", without="20,003")
    assert "session" not in site.pool.check("as alice allot web --list")
    browser.call("Page.navigate", url=link)
    browser.wait_for("main", "has been used", "allot web")
    look_at(browser, "sign-in")
    sign_in(site, browser, "alice")


def filters_are_exact_and_live_in_the_address(site: Site, browser: Browser) -> None:
    browser.click(".pager button", "Last")
    listed(browser, "2.2", "2.1", "2.0")
    browser.fill("[name=state]", "failed")
    listed(browser, "6.0")
    browser.fill("[name=state]", "timeout")
    listed(browser, "7.0")
    browser.value("history.back()")
    listed(browser, "6.0")
    browser.call("Page.reload")
    browser.wait_until("document.querySelector('[name=state]')?.value === 'failed'")
    listed(browser, "6.0")
    searches: dict[str, list[str]] = {
        "search=über": ["6.0"], "search=6.0": ["6.0"], "search=2024&user=bob": ["5.0"], "search=bin&user=bob": [],
        "uses=db&user=bob": [], "uses=db2": ["5.0"], "partition=short": ["5.0"], "qos=low": ["5.0"],
        "account=lab&state=running&sort=name": ["4.0", "8.0"], "user=dave&from=2020-01-01": ["4.0"],
        "user=dave&to=2020-01-01": [],
    }
    for choices, ids in searches.items():
        go(browser, f"jobs?{choices}")
        browser.wait_until(f"document.querySelector('[name={choices.split('=')[0]}]').value")
        listed(browser, *ids)


def a_job_shows_why_it_failed_and_its_live_output(site: Site, browser: Browser) -> None:
    go(browser, "job?id=6.0")
    browser.wait_for("main", "Job 6.0", "failed", "code 3", "no such input")
    go(browser, "job?id=2.7")
    browser.wait_for("main", "In its way", "matlab", "4 of 4", "Held by bob")
    go(browser, "job?id=8.0")
    browser.wait_for("main", "Use against request", "warm-up", f"{MARKUP} private-result", without="second line")
    site.pool.check("touch go")
    browser.wait_for("#output", "second line")


def the_keyboard_is_enough_and_keeps_its_place(site: Site, browser: Browser) -> None:
    go(browser, "mine")
    browser.wait_for("#totals", "20,003")
    browser.press("/", *"sweep-1999*")
    listed(browser, *(f"2.{proc}" for proc in [*range(19999, 19989, -1), 1999]))
    browser.tab_to("[aria-label='Select 2.19999']")
    browser.press(" ")
    browser.tab_to("[aria-label='Select 2.19998']")
    browser.press(" ")
    site.pool.check("as alice allot submit --hold --name sweep-1999b -- true")
    browser.wait_for("#totals", "12 jobs")
    assert browser.value("document.activeElement.ariaLabel") == "Select 2.19998"
    browser.wait_for(".actions", "2 selected")
    look_at(browser, "keyboard")
    browser.press("/")
    browser.tab_to("button[data-key=Hold]")
    browser.press("Enter")
    browser.wait_for("#outcome", "Held 2 jobs")
    browser.wait_for("#totals", "3 held")
    browser.wait_for("#summary", "Held or deferred")
    assert browser.value("document.activeElement.innerText") == "Hold"


def a_user_acts_on_their_own_jobs(site: Site, browser: Browser) -> None:
    browser.click("[aria-label='Select this page']")
    browser.click("button", "Release")
    browser.wait_for("#outcome", "Released 3 jobs")
    go(browser, "job?id=2.19999")
    browser.wait_for("#totals", "waiting", "sweep-19999")
    browser.click("button", "Cancel")
    browser.click("dialog button", "Cancel job 2.19999")
    browser.wait_for("main", "removed by alice")
    browser.click("button", "Requeue")
    browser.wait_for("dialog", "This runs 1 ended job again")
    browser.press("Escape")
    browser.wait_until("!document.querySelector('dialog[open]')")
    go(browser, "job?id=8.0")
    browser.wait_for("#totals", "talk")
    browser.click("button", "Requeue")
    browser.click("dialog button", "Requeue job 8.0")
    site.wait_for("allot q 8.0 -af NumJobStarts", "2")

    go(browser, "account")
    browser.fill("[name=name]", "laptop")
    browser.click("button", "Make a token")
    browser.find("#new-token")
    token = browser.text("#new-token")
    assert site.api("session", token)[1]["user"] == "alice"
    browser.wait_for("table", "laptop")
    browser.click("tbody tr:last-child button", "Revoke")
    browser.wait_for("table", "this session", without="laptop")
    assert site.api("session", token)[0] == 401


def another_user_is_refused(site: Site, browser: Browser) -> None:
    sign_in(site, browser, "bob")
    browser.wait_for("#view", "fit", "2024", without="talk")
    go(browser, "job?id=8.0")
    browser.wait_for("main", "Only alice can read it", without="private-result")
    browser.click("button", "Cancel")
    browser.click("dialog button", "Cancel job 8.0")
    browser.wait_for("#outcome", "You may not")
    assert site.pool.check("allot q 8.0 -af JobStatus").strip() == "2"
    go(browser, "machines")
    browser.wait_for("#view", "3 of 8 a100 free", without="Drain")
    site.pool.check("as bob allot web --revoke sessions")
    browser.wait_for("main", "Your session has ended", without="a100")


def an_admin_drains_resumes_and_holds(site: Site, browser: Browser) -> None:
    sign_in(site, browser, "carol")
    go(browser, "job?id=2.5")
    browser.wait_for("#totals", "sweep-5")
    browser.click("button", "Hold")
    browser.wait_for("main", "held by carol")
    go(browser, "machines")
    browser.click("#gpus a")
    listed(browser, "gpu1")
    browser.click("button", "Drain")
    browser.press(*"new fans", "Enter")
    browser.wait_for("#view", "0 of 8 a100 free", "No machine matches")
    go(browser, "machines")
    browser.wait_for("table", "new fans (carol), since")
    browser.click("button", "Resume")
    browser.wait_for("#view", "3 of 8 a100 free", without="new fans")
    site.pool.check("allot drain cpu2 --reason 'new disks'")


def plots_give_their_values(site: Site, browser: Browser) -> None:
    go(browser, "limits?search=matlab")
    browser.wait_for("#view", "matlab 4 of 4", "jobs waiting", "Held by bob 4", without="nuke")
    browser.hover(".u-over")
    browser.wait_for(".u-legend", "In use4", "Maximum4")
    go(browser, "history")
    browser.wait_for("#view", "The queue")
    browser.tab_to("[data-key=GPUs] .plot")
    browser.press("ArrowLeft")
    browser.wait_for("[data-key=GPUs] .u-legend", "In use5", "The pool has now8")
    go(browser, "history?from=2020-01-01T00:00&to=2020-01-02T00:00")
    browser.wait_until("!document.querySelector('[aria-busy]')")
    browser.hover(".u-over")
    browser.wait_for(".u-legend", "Jan 2020", "In use–")


def the_timeline_has_reservations_and_the_forecast(site: Site, browser: Browser) -> None:
    go(browser, "timeline")
    browser.wait_for("#view", "upgrade", "MAINT", "alice", "starts by")
    start = browser.value(f"parseFloat({browser.find('.track .reserved')}.style.left)")
    assert 19 < start < 21, f"five hours of a day are not {start}%"


def every_view_fits_its_screen(site: Site, browser: Browser) -> None:
    views = {"mine": "train", "jobs?user=bob,carol,dave": MARKUP, "job?id=3.4": "In its way", "job?id=3.0": "Output",
             "limits": "Outside: <img src=x> on desk1", "machines": "new disks", "machine?name=gpu1": "@gpu1",
             "timeline": "starts by", "history": "CPUs", "sharing": "against 25%", "account": "this session"}
    for address, text in views.items():
        go(browser, address)
        browser.wait_for("#view", text)
        assert browser.value("!window.ran && !document.querySelector('img')")
        for width, scheme in ((1280, "light"), (1280, "dark"), (360, "light")):
            if scheme == "light" or "SCREENSHOTS" in os.environ:
                browser.resize(width, 720)
                browser.use_scheme(scheme)
                look_at(browser, f"{address.replace('?', '-')}-{width}-{scheme}")
    browser.resize(1280, 720)


def the_page_says_when_it_is_stale(site: Site, browser: Browser) -> None:
    browser.value("localStorage.clear()")
    browser.call("Page.navigate", url=f"{site.address}/?token={site.token}#jobs?user=dave")
    browser.wait_for("body", "Read-only", "4.0", "Updated", without="Requeue")
    site.pool.check("kill -STOP $(cat $POOL/run/submitd.pid)")
    try:
        browser.wait_until("parseInt(document.querySelector('#heard').innerText.split(' ')[1]) >= 5")
    finally:
        site.pool.check("kill -CONT $(cat $POOL/run/submitd.pid)")
    browser.wait_until("parseInt(document.querySelector('#heard').innerText.split(' ')[1]) < 3")
    site.pool.check("as alice allot rm 2; kill -9 $(cat $POOL/run/submitd.pid)")
    browser.wait_for("#problems", "ubmit daemon")
    browser.wait_for("#view", "its jobs are left out", without="No job matches")
    site.pool.check("kill -9 $(cat $POOL/run/negotiator.pid)")
    browser.wait_for("#problems", "does not answer", "may be out of date")
    look_at(browser, "stale")
    site.pool.check("allot up --dir $POOL --config $CONFIG")
    browser.wait_for("body", "4.0", without="out of date")


def nothing_threw_or_left_the_site(site: Site, browser: Browser) -> None:
    for event in browser.events:
        parameters = event.get("params", {})
        assert event["method"] not in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled"), event
        assert parameters.get("entry", {}).get("source") != "security", event
        assert parameters.get("request", {}).get("url", "data:").startswith((site.address, "data:")), event


CASES = [
    a_link_signs_in_once, filters_are_exact_and_live_in_the_address, a_job_shows_why_it_failed_and_its_live_output,
    the_keyboard_is_enough_and_keeps_its_place, a_user_acts_on_their_own_jobs, another_user_is_refused,
    an_admin_drains_resumes_and_holds, plots_give_their_values, the_timeline_has_reservations_and_the_forecast,
    every_view_fits_its_screen, the_page_says_when_it_is_stale, nothing_threw_or_left_the_site,
]
