"""MQTT sources, against Mosquitto."""

import json
import signal
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from paho.mqtt.publish import multiple
from server import setting

from harness import (
    CA,
    HOST,
    TLS,
    Server,
    Source,
    documented,
    example,
    record,
    secret,
    services,
    until,
)
from relay import Relay

PORT = 19183
OPEN, WITH_PASSWORD, WITH_TLS = (f"{HOST}:{PORT + n}" for n in range(3))
LOG = TLS.parent / "mosquitto" / "log"
NINE = "2026-01-05T09:00:00Z"

pytestmark = pytest.mark.usefixtures("mosquitto")


def publish(topic: str, *payloads: Any, qos: int = 1, retain: bool = False) -> None:
    encoded = [one if isinstance(one, bytes) else json.dumps(one) for one in payloads]
    multiple([(topic, one, qos, retain) for one in encoded], HOST, PORT)


def send(source: Source, numbers: Iterable[int]) -> None:
    publish(f"{source.name}/data", *map(record, numbers))


def subscribed(topic: str, times: int = 1) -> None:
    """A broker keeps nothing for a client until that has subscribed."""
    until(lambda: LOG.read_text().count(f" 1 {topic}\n") >= times)


def listen(source: Source, rules: dict[str, Any] | None = None, **settings: Any) -> None:
    source.define(mqtt={"broker": OPEN, "topic": f"{source.name}/#"} | settings, **rules or {})
    subscribed(f"{source.name}/#")


@pytest.fixture
def relay() -> Iterator[Relay]:
    with closing(Relay(PORT)) as relay:
        yield relay


def test_the_example_reads_a_bms_over_tls(weir: Server) -> None:
    weir.apply(example("mqtt", {"broker.example.org:8883": WITH_TLS, "/etc/weir/ca.pem": CA}))
    subscribed("site/+/+/+")
    publish("site/library/ahu-1/supply_temp", {"ts": NINE, "value": 18.5, "status": "ok"})
    publish("site/gym/boiler/flow", {"ts": NINE, "value": 0, "status": "fault"})
    assert weir.readings("plant", 2) == [
        (NINE, "gym", "boiler", "flow", 0, "bad"),
        (NINE, "library", "ahu-1", "supply_temp", 18.5, "good"),
    ]


def test_telegraf_is_read_as_the_docs_say(weir: Server, tmp_path: Path) -> None:
    broker = {"127.0.0.1:1883": OPEN}
    weir.apply(documented("[sources.telegraf]", broker))
    subscribed("telegraf/#")
    (tmp_path / "lines").write_text("pumps,pump=p1 rpm=1450 1767603600000000000\n")
    (tmp_path / "telegraf.conf").write_text(
        '[agent]\nomit_hostname = true\n[[inputs.file]]\nfiles = ["lines"]\n'
        + documented("[[outputs.mqtt]]", broker)
    )
    command = [setting("WEIR_TEST_TELEGRAF"), "--once", "--config", "telegraf.conf"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert weir.readings("pumps", 1) == [(NINE, "p1", "rpm", 1450, "good")]


def test_chirpstack_is_read_as_the_docs_say(weir: Server) -> None:
    weir.apply(documented("[sources.lorawan]", {"127.0.0.1:1883": OPEN}))
    subscribed("application/+/device/+/event/up")
    event = {"time": NINE, "deviceInfo": {"devEui": "a84041000181c061"}, "object": {"co2": 640}}
    device = "application/17c82e96/device/a84041000181c061"
    publish(f"{device}/event/status", event | {"object": {"margin": 7}})
    publish(f"{device}/event/up", event)
    assert weir.readings("rooms", 1) == [(NINE, "a84041000181c061", "co2", 640, "good")]


def test_weir_killed_amid_messages_loses_and_doubles_none(source: Source, weir: Server) -> None:
    listen(source)
    for first in (0, 300):
        # The backlog makes sure that there is a stream to be killed in.
        weir.kill()
        send(source, range(first, first + 300))
        weir.start()
        source.is_under_way()
    weir.crash()
    send(source, [600])
    source.holds(range(601))


def test_the_broker_killed_amid_messages_loses_and_doubles_none(
    source: Source, weir: Server
) -> None:
    listen(source)
    weir.process.send_signal(signal.SIGSTOP)
    try:
        send(source, range(300))
        # Mosquitto acknowledges before it saves, but saves before it takes the next client.
        publish("elsewhere", b"")
    finally:
        weir.process.send_signal(signal.SIGCONT)
    source.is_under_way()
    services("crash", "mosquitto")
    source.says(OPEN)
    services("up", "mosquitto")
    send(source, range(300, 320))
    source.holds(range(320))
    source.recovers()


@pytest.mark.parametrize("fault", ["kill", "seal_and_kill", "cut"])
def test_a_redelivery_is_not_stored_again(source: Source, relay: Relay, fault: str) -> None:
    listen(source, broker=relay.address)
    relay.losing = True
    send(source, range(10))
    until(lambda: relay.lost == 10)
    relay.losing = False
    if fault == "seal_and_kill":
        source.weir.client.command("seal")
    if fault == "cut":
        relay.cut()
    else:
        source.weir.crash()
    send(source, [10])
    source.holds(range(11))


def test_what_was_acknowledged_survives_a_kill(source: Source, relay: Relay) -> None:
    listen(source, broker=relay.address)
    relay.losing = True
    send(source, range(10))
    until(lambda: relay.lost == 10)
    source.weir.kill()
    # With the broker out of reach, only the journal can have them.
    relay.refusing = True
    source.weir.start()
    source.holds(range(10))


def test_equal_messages_are_each_counted(source: Source) -> None:
    listen(source)
    for count in (1, 2, 3):
        send(source, [7])
        source.holds([7] * count)


def test_other_qualities_of_service_and_large_messages_are_taken(source: Source) -> None:
    listen(source)
    publish(source.name, record(0), qos=0)
    publish(source.name, record(1), qos=2)
    publish(source.name, record(2) | {"padding": "x" * 3_000_000})
    source.holds(range(3))


def test_a_bad_message_is_rejected_and_the_next_is_read(source: Source) -> None:
    listen(source)
    publish(source.name, b"{not json", record(1))
    source.holds([1])
    assert [reject["message"] for reject in source.rejects()] == ["{not json"]


def test_topic_parts_are_read_from_each_of_several_topics(source: Source, weir: Server) -> None:
    source.define(
        mqtt={"broker": OPEN, "topic": ["north/#", "south/+/+"]},
        time="at",
        tags={"campus": "$topic.0", "room": "$topic.room"},
    )
    subscribed("south/+/+")
    publish("north/floor/2/room/lab", {"at": NINE, "n": 1})
    publish("east/room/shed", {"at": NINE, "n": 2})
    publish("south/room/hall", {"at": NINE, "n": 3})
    assert weir.readings(source.name, 2) == [
        (NINE, "north", "lab", "n", 1, "good"),
        (NINE, "south", "hall", "n", 3, "good"),
    ]


def test_a_topic_that_is_taken_out_is_no_longer_read(source: Source) -> None:
    listen(source)
    send(source, [0])
    source.holds([0])
    source.define(mqtt={"broker": OPEN, "topic": "moved/#"})
    subscribed("moved/#")
    send(source, [1])
    publish("moved/here", record(2))
    source.holds([0, 2])


@pytest.mark.parametrize(
    ("timed", "setting", "taken"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
def test_a_retained_message_is_taken_if_it_has_a_time(
    source: Source, timed: bool, setting: bool | None, taken: bool
) -> None:
    publish(source.name, record(0) | {"at": NINE}, retain=True)
    rules = {"tags": {"id": "id", "old": "$header.retained"}} | ({"time": "at"} if timed else {})
    listen(source, rules, **{} if setting is None else {"retained": setting})
    # One that is published now is news, whether or not the broker also retains it.
    publish(source.name, record(1) | {"at": NINE}, retain=True)
    source.holds([0, 1] if taken else [1])
    marks = [one["tags"].get("old") for one in source.weir.series(source.name)]
    assert marks == (["true", None] if taken else [None])


def test_a_restart_does_not_take_a_retained_message_again(source: Source) -> None:
    publish(source.name, record(0), retain=True)
    listen(source, retained=True)
    source.holds([0])
    source.weir.crash()
    for n in (1, 2):
        send(source, [n])
        source.holds(range(n + 1))


def test_a_lost_session_is_reported_and_made_again(source: Source) -> None:
    listen(source, client_id="chosen-name")
    assert " as chosen-name (p2, c0," in LOG.read_text()
    send(source, [0])
    source.holds([0])
    services("reset", "mosquitto")
    services("up", "mosquitto")
    subscribed(f"{source.name}/#")
    send(source, [1])
    source.holds([0, 1])
    [notice] = source.rejects(1)
    assert "session" in notice["reason"]


def test_a_wrong_password_is_named_and_the_right_one_admits(source: Source) -> None:
    login = {"broker": WITH_PASSWORD, "topic": f"{source.name}/#", "user": "weir"}
    source.define(mqtt=login | {"password": secret("WRONG")})
    assert "not-the-password" not in source.says("password|authori")
    listen(source, **login, password=secret("PASSWORD"))
    send(source, [0])
    source.holds([0])
    source.recovers()


def test_a_broker_that_is_not_trusted_is_refused(source: Source) -> None:
    source.define(mqtt={"broker": WITH_TLS, "topic": "#", "tls": True})
    source.says("certificate")
