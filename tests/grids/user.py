"""Starts Weir with a source root and Arrow Flight, and asks it for grids as a user would."""

import itertools
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import requests
import xarray as xr

from server import HOST, PATIENCE_SECONDS, await_line, binary, environment

ADMIN_TOKEN = "the-admin-token-of-the-grid-tests"
NUMBERS = itertools.count(1)


def fresh(stem: str) -> str:
    """A name of its own keeps a test apart from the others on the same server."""
    return f"{stem}{next(NUMBERS)}"


def eventually(what: str, holds: Callable[[], Any]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS / 3
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.05)


@dataclass(frozen=True)
class User:
    url: str
    flight_address: str
    root: Path
    pid: int
    token: str
    certificate: Path | None

    def environment(self) -> dict[str, str]:
        settings = {"WEIR_URL": self.url, "WEIR_TOKEN": self.token}
        settings["WEIR_CA_CERT"] = str(self.certificate or "")
        return environment(**{name: value for name, value in settings.items() if value})

    def attempt(self, *arguments: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [binary(), *arguments],
            env=self.environment(),
            input=text,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        )

    def command(self, *arguments: str | Path, text: str = "") -> str:
        done = self.attempt(*arguments, text=text)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, definitions: str) -> None:
        self.command("apply", "-", text=definitions)

    def request(self, path: str, **parameters: Any) -> requests.Response:
        return requests.get(
            f"{self.url}/api/v1/{path}",
            parameters,
            headers={"Authorization": f"Bearer {self.token}"} if self.token else {},
            verify=str(self.certificate) if self.certificate else True,
            timeout=PATIENCE_SECONDS,
        )

    def get(self, path: str, **parameters: Any) -> requests.Response:
        reply = self.request(path, **parameters)
        assert reply.status_code == 200, reply.text
        return reply

    def extract(self, *arguments: str | Path, dataset: str = "") -> dict[str, Any]:
        """Imports into a new dataset unless one is given, and returns the report."""
        into = ["--dataset", dataset or fresh("grid")]
        return json.loads(self.command("import", *arguments, *into, "--json"))

    def refusal(self, *arguments: str | Path) -> str:
        """The message of an import that must fail and store nothing."""
        dataset = fresh("refused")
        done = self.attempt("import", *arguments, "--dataset", dataset)
        assert done.returncode == 1, done.stdout + done.stderr
        assert self.request("series", dataset=dataset).status_code == 404
        return done.stderr

    def readings(self, dataset: str, field: str) -> pd.DataFrame:
        """Has `time` in UTC without a zone, a column for each tag, `unit` and `value`."""
        reply = self.get("series", dataset=dataset, field=field, format="arrow")
        table = pa.ipc.open_stream(reply.content).read_all()
        frame = table.to_pandas().drop(columns=["dataset", "field"])
        frame = frame.astype({name: object for name in frame.select_dtypes("category")})
        return frame.assign(time=frame["time"].dt.tz_localize(None))

    def extracted(self, file: Path, variable: str, *flags: str) -> pd.DataFrame:
        report = self.extract(file, "--variable", variable, *flags)
        assert report["rejected"] == 0, report["rejects"]
        return self.readings(report["dataset"], variable)

    def collect(self, path: str | Path, settings: str = "") -> str:
        """Defines a new collection of a folder or pattern under the source root."""
        name, relative = fresh("collection"), (self.root / path).relative_to(self.root)
        self.apply(f'[collections.{name}]\npath = "{relative}"\n{settings}')
        return name

    def collections(self) -> dict[str, dict[str, Any]]:
        return {entry["name"]: entry for entry in self.get("grids").json()["collections"]}

    def crawled(self, name: str) -> dict[str, Any]:
        """The collection's entry, once a crawl has found something."""
        eventually("the first crawl ended", lambda: self.collections()[name]["files"])
        return self.collections()[name]

    def grid(self, name: str, **parameters: Any) -> xr.DataArray:
        answer = self.get(f"grids/{name}", **parameters).json()
        coords = dict(answer["coords"])
        if "time" in coords:
            coords["time"] = pd.to_datetime(coords["time"], format="ISO8601").tz_localize(None)
        attributes = {key: answer[key] for key in ("unit", "crs")}
        array = xr.DataArray(answer["values"], coords, answer["dims"], answer["name"], attributes)
        assert list(array.shape) == answer["shape"]
        return array.astype(float)


@contextmanager
def serving(
    folder: Path, *, token: str = "", tls: tuple[Path, Path] | None = None
) -> Iterator[User]:
    """Keeps its data and source root in the folder, so that a second call is a restart."""
    log, root = folder / "weir.log", folder / "root"
    root.mkdir(exist_ok=True)
    command = [binary(), "serve", "--data", folder / "data", "--source-root", root]
    command += ["--listen", f"{HOST}:0", "--flight-listen", f"{HOST}:0", "--pg-listen", "off"]
    if tls:
        command += ["--tls-cert", tls[0], "--tls-key", tls[1]]
    variables = environment(TMPDIR=str(folder), **({"WEIR_ADMIN_TOKEN": token} if token else {}))
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=variables, stdout=output, stderr=output)
    try:
        url = await_line(process, log, r"listening on (https?://[\d.]+:\d+)\D")[1]
        flight = await_line(process, log, r"Arrow Flight on ([\d.]+:\d+)\D")[1]
        yield User(url, flight, root, process.pid, token, tls[0] if tls else None)
        assert process.poll() is None, f"Weir died:\n{log.read_text()}"
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
