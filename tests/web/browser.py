# SPDX-License-Identifier: GPL-2.0-or-later
"""Drives headless Chromium through its DevTools protocol, on pipes, with real input events."""
import base64
import json
import os
import pathlib
import select
import shutil
import subprocess
import tempfile
import time
from typing import Any

NAMES = (os.environ.get("OPRISM_CHROMIUM", ""), "chromium-headless-shell", "chromium")
CHROMIUM: str | None = next(filter(None, map(shutil.which, NAMES)), None)
NODE_MODULES = pathlib.Path(__file__).resolve().parent / "node_modules"
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--remote-debugging-pipe"]
PATIENCE = 120  # seconds; the tests may run at the lowest priority
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "PageUp": 33, "PageDown": 34,
             "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
ALT, CONTROL, SHIFT = 1, 2, 8
Point = tuple[float, float]


class BrowserError(Exception):
    pass


class Browser:
    """One tab. `requests` and `errors` hold what its present page has asked for and thrown."""

    def __init__(self) -> None:
        if not CHROMIUM:
            raise BrowserError("chromium is not installed; run utils/install-packages test")
        self.home = tempfile.mkdtemp(prefix="oprism-chromium-")
        flags = [*FLAGS, f"--user-data-dir={self.home}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # it refuses to start as root with one
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", CHROMIUM, *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": self.home})
        self.unread = b""
        self.number = 0
        self.loaded = False
        self.session: dict[str, str] = {}
        self.requests: list[str] = []
        self.errors: list[str] = []
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.send("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.process.communicate(timeout=10)  # it leaves when its pipe is closed
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            if not select.select([self.process.stdout], [], [], PATIENCE)[0]:
                raise BrowserError("chromium does not answer")
            piece = os.read(self.process.stdout.fileno(), 1 << 20)
            if not piece:
                raise BrowserError("chromium has ended")
            self.unread += piece
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        method, params = message.get("method"), message.get("params", {})
        if method == "Page.loadEventFired":
            self.loaded = True
        elif method == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        elif method == "Runtime.exceptionThrown":
            self.errors.append(json.dumps(params["exceptionDetails"]))
        elif method == "Log.entryAdded" and params["entry"]["level"] == "error":
            self.errors.append(params["entry"]["text"])
        elif method == "Page.javascriptDialogOpening":
            raise BrowserError(f"the page opened a dialog: {params['message']}")
        return message

    def send(self, method: str, **params: Any) -> Any:
        assert self.process.stdin
        self.number += 1
        request = {"id": self.number, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.number:
            pass
        if "error" in reply:
            raise BrowserError(f"{method}: {reply['error']}")
        return reply["result"]

    def navigate(self, url: str) -> None:
        self.loaded = False
        self.send("Page.navigate", url=url)
        while not self.loaded:
            self.receive()

    def open(self, path: object, fragment: str = "", size: tuple[int, int] = (1366, 768),
             scheme: str = "light") -> None:
        self.navigate("about:blank")
        self.resize(*size)
        self.send("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.requests, self.errors = [], []
        self.navigate(pathlib.Path(str(path)).resolve().as_uri() + fragment)

    def resize(self, width: int, height: int) -> None:
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def value(self, expression: str) -> Any:
        """Of a JavaScript expression, or of the promise that it gives."""
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        if "exceptionDetails" in reply:
            raise BrowserError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def wait(self, expression: str) -> Any:
        """Until the expression is true."""
        deadline = time.monotonic() + PATIENCE
        while not (value := self.value(expression)):
            if self.errors or time.monotonic() > deadline:
                raise BrowserError(f"{expression} stays false. {self.errors}")
            time.sleep(0.02)
        return value

    def settle(self) -> None:
        """Until the next frame has been drawn."""
        self.value("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def texts(self, selector: str) -> Any:
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          ".map(node => node.textContent)")

    def point(self, selector: str, text: str | None = None, across: float = 0.5) -> Point:
        """Within the first element that matches, and that has this text if one is given."""
        found = self.value(f"""(() => {{
            const text = {json.dumps(text)};
            const node = [...document.querySelectorAll({json.dumps(selector)})]
                .find(node => text === null || node.textContent === text);
            node?.scrollIntoView({{ block: "nearest" }});
            const box = node?.getBoundingClientRect();
            return box?.width && [box.x + box.width * {across}, box.y + box.height / 2];
        }})()""")
        if not found:
            raise BrowserError(f"the page shows no {selector} {text or ''}")
        return found[0], found[1]

    def mouse(self, action: str, point: Point, **params: Any) -> None:
        self.send("Input.dispatchMouseEvent", type=action, x=point[0], y=point[1], **params)

    def hover(self, point: Point) -> None:
        self.mouse("mouseMoved", point)
        self.settle()

    def click(self, point: Point, times: int = 1, modifiers: int = 0) -> None:
        self.mouse("mouseMoved", point)
        for count in range(1, times + 1):
            for action in ("mousePressed", "mouseReleased"):
                self.mouse(action, point, button="left", clickCount=count, modifiers=modifiers)
        self.settle()

    def drag(self, start: Point, end: Point) -> None:
        self.mouse("mousePressed", start, button="left", clickCount=1)
        self.mouse("mouseMoved", end, button="left", buttons=1)
        self.mouse("mouseReleased", end, button="left", clickCount=1)
        self.settle()

    def press(self, *keys: str, modifiers: int = 0) -> None:
        """Each is a character, or one of KEY_CODES."""
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            common = {"key": key, "modifiers": modifiers,
                      "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **common)
            self.send("Input.dispatchKeyEvent", type="keyUp", **common)
        self.settle()

    def type(self, text: str) -> None:
        self.send("Input.insertText", text=text)
        self.settle()

    def screenshot(self, path: object) -> None:
        data = self.send("Page.captureScreenshot")["data"]
        pathlib.Path(str(path)).write_bytes(base64.b64decode(data))
