"""Drives headless Chromium over its DevTools pipe."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

PATIENCE_S = 90
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "ArrowLeft": 37}


class Browser:
    def __init__(self, program: str, profile: Path) -> None:
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe", "--no-first-run",
                 "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
                 f"--user-data-dir={profile}"]
        # Chromium reads commands from descriptor 3 and answers on 4.
        script = 'exec "$@" 3<&0 4>&1 >/dev/null </dev/null'
        self.process = subprocess.Popen(["sh", "-c", script, "sh", program, *flags],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.unread = b""
        self.calls = 0
        self.events: list[dict[str, Any]] = []
        self.session = ""
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self.session = ""
        with contextlib.suppress(AssertionError):  # it may exit before it answers
            self.call("Browser.close")
        self.process.communicate()

    def call(self, method: str, **params: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        self.calls += 1
        command = {"id": self.calls, "method": method, "params": params}
        if self.session:
            command["sessionId"] = self.session
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                if not (chunk := os.read(self.process.stdout.fileno(), 1 << 20)):
                    raise AssertionError("Chromium has exited")
                self.unread += chunk
            text, self.unread = self.unread.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") != self.calls:
                self.events.append(message)
            elif "error" in message:
                raise AssertionError(f"{method}: {message['error']}")
            else:
                return message["result"]

    def value(self, script: str) -> Any:
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"].get("value")

    def text(self, selector: str) -> str:
        return " ".join((self.value(f"document.querySelector({json.dumps(selector)})?.innerText") or "").split())

    def wait_for(self, selector: str, *wanted: str, without: str = "\0") -> None:
        deadline = time.monotonic() + PATIENCE_S
        while without in (text := self.text(selector)) or not all(part in text for part in wanted):
            assert time.monotonic() < deadline, f"{selector} should show {wanted}, and shows: {text[:2000]}"
            time.sleep(0.1)

    def wait_until(self, script: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not self.value(f"Boolean({script})"):
            assert time.monotonic() < deadline, f"{script} should be true; the page shows: {self.text('body')[:2000]}"
            time.sleep(0.1)

    def find(self, selector: str, text: str = "") -> str:
        """Waits for an element, with exactly this text if one is given, and gives a script that names it."""
        script = (f"[...document.querySelectorAll({json.dumps(selector)})]"
                  f".find((node) => [node.innerText.trim(), ''].includes({json.dumps(text)}))")
        self.wait_until(script)
        return script

    def click(self, selector: str, text: str = "") -> None:
        self.value(self.find(selector, text) + ".click()")

    def fill(self, selector: str, value: str) -> None:
        self.value(f"(node => {{ node.value = {json.dumps(value)}; "
                   f"node.dispatchEvent(new Event('input', {{bubbles: true}})) }})({self.find(selector)})")

    def hover(self, selector: str) -> None:
        """Near its right edge."""
        box = self.value(f"(node => {{ node.scrollIntoView({{block: 'nearest'}}); "
                         f"return node.getBoundingClientRect().toJSON() }})({self.find(selector)})")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=box["right"] - 2, y=box["top"] + box["height"] / 2)

    def tab_to(self, selector: str) -> None:
        for _ in range(80):
            self.press("Tab")
            if self.value(f"document.activeElement.matches({json.dumps(selector)})"):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    def use_scheme(self, scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
