"""Drives headless Chromium over its DevTools pipe, with no socket and no network."""

import base64
import json
import os
import select
import shutil
import subprocess

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]
PATIENCE_SECONDS = 120
KEY_CODES = {"Tab": 9, "Enter": 13}


class Browser:
    def __init__(self, folder):
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        assert program, "chromium is not on PATH; tools/dev test installs it"
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3 and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *FLAGS, *as_root]
            + [f"--user-data-dir={folder}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.pending, self.events, self.count, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Network.emulateNetworkConditions", offline=True, latency=0, downloadThroughput=0, uploadThroughput=0)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        self.session = {}
        self.send("Browser.close", {})
        self.process.communicate(timeout=PATIENCE_SECONDS)

    def send(self, method, params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")

    def receive(self):
        while b"\0" not in self.pending:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "Chromium does not answer"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium ended"
            self.pending += chunk
        message, self.pending = self.pending.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.send(method, params)
        while (message := self.receive()).get("id") != self.count:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, path, scheme="light", width=1400, height=1000):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events, self.path = [], path
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression):
        """The value of an expression, once what is pending has been drawn."""
        drawn = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
        reply = self.call(
            "Runtime.evaluate", expression=f"{drawn}.then(() => ({expression}))", awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => node.textContent)")

    def focus(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def click(self, selector):
        """Follows a link or presses a button, as the keyboard would."""
        self.focus(selector)
        self.press("Enter")

    def go_back(self):
        self.evaluate("new Promise((done) => (addEventListener('popstate', () => done()), history.back()))")

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def problems(self):
        """Errors, dialogs, and requests for anything but the page itself."""
        urls = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        faults = self.seen("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")
        return faults + [url for url in urls[1:] if not url.startswith("data:")]

    def screenshot(self, path):
        self.evaluate("0")
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
