"""Folders of files that grow, are rotated, and are dropped whole."""

import gzip
import io
import json
import os
import shutil
import zipfile
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
import pytest

from harness import Refused, Server, Source, example, record, until

TABLE = {"format": "csv", "time": "at"}
HEADER = "at,id,n\n"


def lines(numbers: Iterable[int]) -> str:
    return "".join(json.dumps(record(n)) + "\n" for n in numbers)


def timed(n: int) -> dict[str, Any]:
    return {"at": (datetime(2026, 1, 5, tzinfo=UTC) + timedelta(minutes=n)).isoformat()} | record(n)


def rows(numbers: Iterable[int]) -> str:
    return "".join("{at},{id},{n}\n".format(**timed(n)) for n in numbers)


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def follow(source: Source, pattern: str = "*.log", settle: str = "1h", **rules: Any) -> None:
    files = {"path": f"{source.name}/{pattern}", "every": "100ms", "settle": settle}
    source.define(files=files, **rules)


def imports(source: Source) -> list[str]:
    jobs = source.weir.api("jobs")["jobs"]
    return [job["state"] for job in jobs if job["dataset"] == source.name]


@pytest.fixture
def folder(source: Source) -> Path:
    (source.weir.root / source.name).mkdir()
    return source.weir.root / source.name


def test_the_example_follows_a_log_and_imports_an_export(weir: Server) -> None:
    weir.apply(example("files", {}))
    folder, header = weir.root / "trends", "Timestamp,Meter,Total\r\n"
    folder.mkdir()
    (folder / "june.csv.gz").write_bytes(gzip.compress(f"{header}30/06/2025 09:00,m1,500".encode()))
    append(folder / "today.csv", f"{header}05/01/2026 09:00,m1,41000\r\n")
    weir.readings("trends", 2)
    append(folder / "today.csv", "05/01/2026 09:15,m1,41500\r\n")
    assert weir.readings("trends", 3) == [
        ("2025-06-30T08:00:00Z", "m1", "total", 0.5, "good"),
        ("2026-01-05T09:00:00Z", "m1", "total", 41, "good"),
        ("2026-01-05T09:15:00Z", "m1", "total", 41.5, "good"),
    ]


def test_weir_killed_amid_a_file_loses_and_doubles_no_line(source: Source, folder: Path) -> None:
    follow(source)
    padding = " " * 4000
    for first in (0, 600):
        append(folder / "a.log", lines(range(first, first + 600)).replace("\n", padding + "\n"))
        source.is_under_way()
        source.weir.crash()
    source.holds(range(1200))
    source.weir.client.command("seal")
    source.weir.crash()
    append(folder / "a.log", lines([1200]))
    source.holds(range(1201))


def test_a_folder_that_goes_away_and_returns_is_not_read_again(
    source: Source, folder: Path
) -> None:
    append(folder / "a.log", lines(range(3)))
    follow(source)
    source.holds(range(3))
    away = folder.rename(source.weir.folder / "unmounted")
    source.says(source.name, state=None)
    append(away / "a.log", lines([3]))
    away.rename(folder)
    source.holds(range(4))
    source.recovers()


def test_each_table_keeps_its_own_header_across_a_kill(source: Source, folder: Path) -> None:
    follow(source, **TABLE, tags={"id": "id", "file": "$header.file"})
    append(folder / "a.log", HEADER + rows([0]))
    append(folder / "b.log", "n;id;at\n" + "{n};{id};{at}\n".format(**timed(1)))
    source.holds([0, 1])
    source.weir.crash()
    append(folder / "a.log", rows([2]))
    append(folder / "b.log", "{n};{id};{at}\n".format(**timed(3)))
    source.holds(range(4))
    assert source.status()["accepted"] == 2
    files = {one["value"][0]: one["tags"]["file"] for one in source.weir.series(source.name)}
    assert files == {0: "a.log", 1: "b.log", 2: "a.log", 3: "b.log"}
    assert source.weir.job(kind="verify", dataset=source.name)["ok"]


def test_line_protocol_is_followed(source: Source, folder: Path) -> None:
    follow(source, format="line")
    for n in range(2):
        append(folder / "a.log", f"m,id=r{n} n={n}\n")
        source.holds(range(n + 1))


def test_half_a_line_waits_for_the_rest_even_across_a_kill(source: Source, folder: Path) -> None:
    follow(source, **TABLE)
    append(folder / "a.log", HEADER + rows([1]) + rows([123])[:-2])
    source.holds([1])
    until(lambda: source.status()["lag"] == len(rows([123])) - 2)
    source.weir.crash()
    append(folder / "a.log", "3\n")
    source.holds([1, 123])
    assert source.status()["accepted"] == 1
    until(lambda: source.status()["lag"] == 0)


def test_a_last_line_is_taken_once_still_and_mended_if_it_grows(
    source: Source, folder: Path
) -> None:
    follow(source, settle="300ms", **TABLE)
    append(folder / "a.log", HEADER + rows([1]) + rows([123])[:-2])
    source.holds([1, 12])
    append(folder / "a.log", "3\n" + rows([124]))
    assert until(source.stored, lambda found: 124 in found) == [1, 123, 124]


def test_a_last_line_that_only_gains_its_end_is_not_doubled(source: Source, folder: Path) -> None:
    follow(source, settle="300ms")
    append(folder / "a.log", lines([0, 1]).rstrip())
    source.holds([0, 1])
    append(folder / "a.log", "\n" + lines([2]))
    source.holds(range(3))


@pytest.mark.parametrize("down", [False, True], ids=["up", "down"])
@pytest.mark.parametrize("name", ["old.log", "a.log.1"])
def test_a_renamed_file_is_finished_and_not_read_again(
    source: Source, folder: Path, name: str, down: bool
) -> None:
    follow(source)
    append(folder / "a.log", lines([0, 1]))
    source.holds([0, 1])
    if down:
        source.weir.kill()
    append(folder / "a.log", lines([2]))
    (folder / "a.log").rename(folder / name)
    append(folder / "a.log", lines([3]))
    if down:
        source.weir.start()
    source.holds(range(4))
    append(folder / "a.log", lines([4]))
    source.holds(range(5))


def test_a_file_that_is_copied_and_truncated_is_not_doubled(source: Source, folder: Path) -> None:
    follow(source)
    append(folder / "a.log", lines(range(3)))
    source.holds(range(3))
    source.weir.kill()
    append(folder / "a.log", lines([3]))
    shutil.copy(folder / "a.log", folder / "a-1.log")
    (folder / "a.log").write_text(lines([4]))
    source.weir.start()
    source.holds(range(5))


def test_a_copy_that_is_seen_before_the_truncation_is_not_doubled(
    source: Source, folder: Path
) -> None:
    follow(source)
    append(folder / "a.log", lines(range(3)))
    source.holds(range(3))
    shutil.copy(folder / "a.log", folder / "a-1.log")
    append(folder / "z.log", lines([3]))
    source.holds(range(4))
    (folder / "a.log").write_text(lines([4]))
    source.holds(range(5))


@pytest.mark.parametrize("count", [1, 3, 5], ids=["shorter", "as_long", "longer"])
def test_a_truncated_table_is_read_from_its_start(source: Source, folder: Path, count: int) -> None:
    follow(source, **TABLE)
    append(folder / "a.log", HEADER + rows(range(3)))
    source.holds(range(3))
    (folder / "a.log").write_text(HEADER + rows(range(3, 3 + count)))
    source.holds(range(3 + count))


def test_a_longer_copy_gives_only_its_new_lines(source: Source, folder: Path) -> None:
    follow(source, "*")
    for count in (3, 6):
        (folder / "a.part").write_text(lines(range(count)))
        (folder / "a.part").replace(folder / "a.log")
        source.holds(range(count))


def test_a_correction_in_the_middle_of_a_table_is_read(source: Source, folder: Path) -> None:
    follow(source, **TABLE, tags={})
    append(folder / "a.log", HEADER + rows(range(400)))
    source.holds(range(400))
    (folder / "a.part").write_text(HEADER + rows(range(400)).replace(",200\n", ",999\n"))
    (folder / "a.part").replace(folder / "a.log")
    assert until(source.stored, lambda found: 999 in found) == [*range(200), *range(201, 400), 999]


def test_hidden_and_unfinished_files_are_passed_over(source: Source, folder: Path) -> None:
    for n, name in enumerate([".hidden", "a.tmp", "a.part", "z"]):
        append(folder / name, lines([n]))
    follow(source, "*")
    source.holds([3])


def test_a_bad_line_is_rejected_and_its_neighbours_are_read(source: Source, folder: Path) -> None:
    append(folder / "a.log", lines([0]) + '{"id": "r1", "n\n' + lines([2]))
    follow(source)
    source.holds([0, 2])
    assert len(source.rejects()) == 1


def test_exports_are_imported_once_and_again_when_changed(source: Source, folder: Path) -> None:
    def export(numbers: list[int]) -> None:
        (folder / "a.gz").write_bytes(gzip.compress((HEADER + rows(numbers)).encode(), mtime=0))

    export([0])
    with zipfile.ZipFile(folder / "b.zip", "w") as archive:
        archive.writestr("b.csv", HEADER + rows([1]))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([timed(2)]), folder / "c.parquet")
    follow(source, "*", **TABLE)
    until(lambda: imports(source) == ["succeeded"] * 3)
    source.weir.crash()
    os.utime(folder / "b.zip")
    export([0, 3])
    assert until(source.stored, lambda found: 3 in found) == [0, 1, 2, 3]
    # The oldest file is taken first, so the others have been dealt with by now.
    assert [source.arrivals(f"2026-01-05T00:0{n}:00Z") for n in (1, 2)] == [[1], [2]]


def test_an_import_that_a_kill_interrupts_is_made_again(source: Source, folder: Path) -> None:
    (folder / "a.gz").write_bytes(gzip.compress((HEADER + rows(range(20_000))).encode()))
    follow(source, "*", **TABLE, tags={})
    until(lambda: imports(source))
    source.weir.crash()
    source.holds(range(20_000))


def test_a_document_is_imported_and_a_broken_one_is_reported(source: Source, folder: Path) -> None:
    whole = io.BytesIO()
    with zipfile.ZipFile(whole, "w") as archive:
        archive.writestr("b.json", json.dumps([timed(9)]))
    (folder / "broken.zip").write_bytes(whole.getvalue()[:60])
    (folder / "good.json").write_text(json.dumps([timed(0), timed(1)], indent=2))
    follow(source, "*", time="at")
    assert until(source.stored) == [0, 1]
    [notice] = source.rejects(1)
    assert "broken.zip" in json.dumps(notice)


def test_links_that_lead_out_of_the_root_are_not_read(
    source: Source, folder: Path, tmp_path: Path
) -> None:
    append(tmp_path / "private.log", lines([0]))
    append(folder / "inside", lines([1]))
    (folder / "here").mkdir()
    (folder / "here" / "in.log").symlink_to(folder / "inside")
    (folder / "here" / "out.log").symlink_to(tmp_path / "private.log")
    (folder / "there").symlink_to(tmp_path)
    os.mkfifo(folder / "here" / "pipe.log")
    follow(source, "*/*.log")
    source.says("outside", state=None)
    append(folder / "inside", lines([2]))
    source.holds([1, 2])


def test_a_path_outside_the_roots_is_refused(source: Source, tmp_path: Path) -> None:
    root = source.weir.root
    for path in [f"{tmp_path}/*", "../*", "drop/../../*", f"{root}/../*", f"{root}-beside/*"]:
        with pytest.raises(Refused, match=r"--source-root|\.\."):
            source.define(files={"path": path})
    source.define(files={"path": f"{root}/absolute.log"})
    append(root / "absolute.log", lines([0]))
    source.holds([0])


def test_a_server_without_a_root_reads_no_files(tmp_path: Path) -> None:
    weir = Server(tmp_path, rooted=False)
    try:
        with pytest.raises(Refused, match="--source-root"):
            weir.apply(example("files", {}))
    finally:
        weir.kill()
