"""A Weir that can be killed and started again, and a source on it whose readings can be counted."""

import json
import re
import subprocess
import time
import urllib.error
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from server import HOST, Weir, await_line, binary, environment, setting

T = TypeVar("T")

REPOSITORY = Path(__file__).parents[2]
TLS = Path(setting("WEIR_CACHE")) / "services" / "tls"
CA = str(TLS / "ca.pem")
PASSWORD = "weir-test-password"
# With characters that a URL or a form must escape.
KEY = "k3y/with+odd&chars="
SECRETS = {
    f"WEIR_SECRET_{name}": PASSWORD
    for name in ["PASSWORD", "MQTT", "VENDOR", "HISTORIAN", "REGISTRY"]
} | {"WEIR_SECRET_KEY": KEY, "WEIR_SECRET_WRONG": "not-the-password"}
PATIENCE_SECONDS = 60


def secret(name: str) -> dict[str, str]:
    return {"env": f"WEIR_SECRET_{name}"}


def record(n: int) -> dict[str, Any]:
    """Has no time of its own, so one that is taken twice is stored twice."""
    return {"id": f"r{n}", "n": n}


def until(look: Callable[[], T], holds: Callable[[T], object] = bool) -> T:
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.01
    while not holds(seen := look()):
        assert time.monotonic() < deadline, f"gave up waiting, and last saw {seen!r:.2000}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return seen


def services(*arguments: str) -> None:
    subprocess.run([REPOSITORY / "ops" / "services", *arguments], check=True)


def swapped(text: str, addresses: dict[str, str]) -> str:
    for theirs, ours in addresses.items():
        assert theirs in text
        text = text.replace(theirs, ours)
    return text


def example(name: str, addresses: dict[str, str]) -> str:
    return swapped((REPOSITORY / "configs" / "sources" / f"{name}.toml").read_text(), addresses)


def documented(marker: str, addresses: dict[str, str]) -> str:
    """The one block of docs/sources.md that holds the marker."""
    page = (REPOSITORY / "docs" / "sources.md").read_text()
    [block] = [block for block in re.findall(r"```\w+\n(.*?)```", page, re.S) if marker in block]
    return swapped(block, addresses)


class Server:
    def __init__(self, folder: Path, *, rooted: bool = True) -> None:
        self.folder, self.root, self.log = folder, folder / "root", folder / "weir.log"
        self.root.mkdir()
        self.options = ["--source-root", str(self.root)] if rooted else []
        self.starts = 0
        self.start()

    def start(self) -> None:
        token = "harvest-test-admin-token"
        listeners = ["--listen", f"{HOST}:0", "--pg-listen", "off"]
        with self.log.open("wb") as output:
            self.process = subprocess.Popen(
                [binary(), "serve", "--data", self.folder / "data", *listeners, *self.options],
                env=environment(WEIR_ADMIN_TOKEN=token, no_proxy="*", **SECRETS),
                stdout=output,
                stderr=output,
            )
        self.starts += 1
        url = await_line(self.process, self.log, r"listening on (http://[\d.]+:\d+)\D")[1]
        self.client = Weir(url, 0, token)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def crash(self) -> None:
        self.kill()
        self.start()

    def api(self, path: str, body: str | None = None) -> Any:
        return json.loads(self.client.http(f"/api/v1/{path}", body))

    def apply(self, definitions: str) -> None:
        try:
            self.api("apply", definitions)
        except urllib.error.HTTPError as error:
            raise Refused(json.load(error)["error"]) from None

    def job(self, **request: str) -> dict[str, Any]:
        number = self.api("jobs", json.dumps(request))["id"]
        job = until(lambda: self.api(f"jobs/{number}?wait=10s"), lambda job: job["finished"])
        assert job["state"] == "succeeded", job
        return job["report"]

    def series(self, dataset: str) -> list[dict[str, Any]]:
        try:
            return self.api(f"series?dataset={dataset}")["series"]
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return []

    def readings(self, dataset: str, count: int) -> list[tuple[Any, ...]]:
        """Waits for so many, and gives each as its time, tag values, field, value and quality."""

        def look() -> list[tuple[Any, ...]]:
            return sorted(
                (at, *one["tags"].values(), one["field"], value, quality)
                for one in self.series(dataset)
                for at, value, quality in zip(
                    one["time"],
                    one["value"],
                    one.get("quality", ["good"] * len(one["time"])),
                    strict=True,
                )
            )

        return until(look, lambda found: len(found) >= count)


class Refused(Exception):
    """Weir would not apply the definitions."""


class Source:
    """Stores `record`s in a dataset of its own name."""

    def __init__(self, weir: Server, name: str) -> None:
        self.weir, self.name, self.born = weir, name, weir.starts

    def define(self, **keys: Any) -> None:
        rules = {"dataset": self.name, "tags": {"id": "id"}, "fields": {"n": {}}} | keys
        self.weir.apply(json.dumps({"sources": {self.name: rules}}))

    def status(self) -> dict[str, Any]:
        [status] = [one for one in self.weir.api("status")["sources"] if one["name"] == self.name]
        return status

    def says(self, pattern: str, state: str | None = "waiting") -> str:
        def matches(status: dict[str, Any]) -> object:
            found = re.search(pattern, status["reason"] or "", re.I)
            return found and state in (None, status["state"])

        return until(self.status, matches)["reason"]

    def recovers(self) -> None:
        until(self.status, lambda status: (status["state"], status["reason"]) == ("running", None))

    def rejects(self, count: int = 0) -> list[dict[str, Any]]:
        path = f"rejects?source={self.name}"
        return until(lambda: self.weir.api(path)["rejects"], lambda found: len(found) >= count)

    def stored(self) -> list[int]:
        return sorted(int(n) for one in self.weir.series(self.name) for n in one["value"])

    def holds(self, sent: Iterable[int]) -> None:
        """Waits until all that was sent is stored, and checks that nothing else is, or is twice."""
        sent = sorted(sent)
        stored = until(self.stored, lambda found: len(found) >= len(sent) and {*found} >= {*sent})
        assert stored == sent
        # A double within one batch has the same time, and shows only in this count since start-up.
        if self.weir.starts == self.born:
            assert until(lambda: self.status()["accepted"], lambda n: n >= len(sent)) == len(sent)

    def arrivals(self, at: str) -> list[int]:
        """Every value that the archive has for a time, even those that were replaced."""
        found = self.weir.api(f"trace?dataset={self.name}&field=n&time={at}")["arrivals"]
        return sorted(arrival["value"] for arrival in found)

    def is_under_way(self) -> None:
        until(lambda: self.status()["accepted"])
