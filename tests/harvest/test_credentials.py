"""How a polled API is logged in to, where secrets may go, and who may define a source."""

import json
import urllib.error
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, quote

import pytest

from harness import CA, HOST, KEY, PASSWORD, Refused, Server, Source, example, secret
from test_poll import page, poll
from web import BASIC, Reply, Request, Site


def test_the_example_logs_in_and_pages(weir: Server, site: Site) -> None:
    def reading(meter: str, kwh: float, cursor: str | None) -> Reply:
        data = [{"meter": meter, "read_at": "2026-01-05T09:00:00Z", "kwh": kwh}]
        return Reply({"data": data, "meta": {"cursor": cursor}})

    site.script(Reply({"access_token": "t1"}), reading("m1", 12.5, "b2"), reading("m2", 3, None))
    weir.apply(example("poll", {"https://api.example.org": site.url}))
    assert weir.readings("electricity", 2) == [
        ("2026-01-05T09:00:00Z", "m1", "energy", 12.5, "good"),
        ("2026-01-05T09:00:00Z", "m2", "energy", 3, "good"),
    ]
    login, _, second = site.requests
    assert (login.method, login.path) == ("POST", "/v1/login")
    assert json.loads(login.body) == {"user": "estates", "password": PASSWORD}
    assert second.headers["Authorization"] == "Bearer t1"
    assert second.query == {"limit": "500", "after": "b2", "updated_after": "2026-01-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("auth", "header"),
    [
        ({"bearer": secret("KEY")}, f"Bearer {KEY}"),
        ({"user": "weir", "password": secret("PASSWORD")}, BASIC),
    ],
    ids=["bearer", "basic"],
)
def test_credentials_are_sent_over_tls(source: Source, auth: dict[str, Any], header: str) -> None:
    with Site(tls=True) as site:
        site.script(page(0))
        poll(source, site, auth=auth)
        source.says("certificate")
        assert site.requests == []
        poll(source, site, auth=auth, ca=CA)
        source.holds([0])
        assert site.requests[0].headers["Authorization"] == header


def test_an_expired_token_is_renewed_amid_a_round(source: Source, site: Site) -> None:
    first, second = (Reply({"data": {"key": token}}) for token in ("t1", "t2"))
    site.script(first, page(0), Reply(status=401), second, page(1), page())
    form = {"user": "weir", "password": secret("KEY")}
    login = {"url": f"{site.url}/login", "form": form, "token": "data.key", "header": "X-Token"}
    poll(source, site, auth={"login": login}, paging={"page": "p"})
    asked = [(r.query.get("p", r.path), r.headers["X-Token"]) for r in site.asked(6)]
    assert asked == [
        *[("/login", None), ("1", "t1"), ("2", "t1")],
        *[("/login", None), ("2", "t2"), ("3", "t2")],
    ]
    assert dict(parse_qsl(site.requests[0].body)) == {"user": "weir", "password": KEY}
    source.holds([0, 1])


def test_a_log_in_may_give_a_cookie(source: Source, site: Site) -> None:
    site.script(Reply(b"Welcome", headers={"Set-Cookie": "session=abc; Path=/; HttpOnly"}), page(0))
    poll(source, site, auth={"login": {"url": site.url, "form": {"password": secret("KEY")}}})
    source.holds([0])
    assert site.requests[1].headers["Cookie"] == "session=abc"


def test_a_token_that_never_works_does_not_cause_a_storm(source: Source, site: Site) -> None:
    token = Reply({"access_token": "t"})
    site.answer = lambda request: token if request.path == "/login" else Reply(status=401)
    login = {"url": f"{site.url}/login", "json": {"password": secret("KEY")}}
    poll(source, site, auth={"login": login})
    source.says("401")
    asked = site.asked(5)
    assert asked[4].at - asked[0].at >= 0.45


def with_secrets(source: Source, site: Site, **settings: Any) -> None:
    poll(
        source,
        site,
        auth={"bearer": secret("KEY")},
        headers={"X-Customer": secret("KEY")},
        query={"code": secret("KEY")},
        **settings,
    )


def secrets_in(request: Request) -> int:
    return sum("k3y" in value for _, value in [*request.pairs, *request.headers.items()])


@pytest.mark.parametrize("way", ["redirect", "next"])
def test_secrets_go_only_to_the_origin(source: Source, site: Site, way: str) -> None:
    def onward(url: str, n: int) -> Reply:
        return page(n, next=url) if way == "next" else Reply(status=302, headers={"Location": url})

    with Site() as other:
        site.script(onward("/moved", 1), onward(f"{other.url}/away", 2), page(0))
        other.script(onward("/further", 3), onward(f"{site.url}/back", 4))
        with_secrets(source, site, paging={"next": "next"})
        source.holds(range(5) if way == "next" else [0])
        assert [secrets_in(request) for request in site.asked(2)] == [3, 3]
        assert [secrets_in(request) for request in other.requests] == [0, 0]


def test_a_log_in_is_not_repeated_to_another_host(source: Source, site: Site) -> None:
    with Site() as other:
        site.answer = lambda _: Reply(status=307, headers={"Location": other.url})
        poll(source, site, auth={"login": {"url": site.url, "json": {"password": secret("KEY")}}})
        source.says(".")
        assert not any("k3y" in request.body for request in other.requests)


def test_endless_redirects_are_given_up_on(source: Source, site: Site) -> None:
    site.answer = lambda _: Reply(status=302, headers={"Location": "/again"})
    poll(source, site)
    source.says("redirect")


def test_no_secret_is_shown_or_stored(source: Source, site: Site, weir: Server) -> None:
    echo = Reply(f"bad key {KEY} in /data?code={quote(KEY, safe='')}".encode(), 403)
    site.script(page(0, next=f"/data?p=2&code={quote(KEY, safe='')}"), *[echo] * 9)
    with_secrets(source, site, paging={"next": "next"})
    shown = [source.says("403")]
    assert site.requests[1].pairs.count(("code", KEY)) == 1
    site.kill()
    shown += [source.says("refused"), json.dumps(source.rejects()), weir.log.read_text()]
    shown += [weir.client.http(f"/api/v1/{path}").decode() for path in ["export", "sources"]]
    assert [text for text in shown if "k3y" in text] == []


def test_a_secret_that_is_not_set_is_named(source: Source, site: Site) -> None:
    poll(source, site, auth={"bearer": secret("ABSENT")})
    source.says("WEIR_SECRET_ABSENT", state="stopped")
    assert site.requests == []


def test_bad_definitions_are_refused_with_the_reason(source: Source, site: Site) -> None:
    address = f"{HOST}:{site.port}"
    web, broker = {"url": site.url}, {"broker": address, "topic": "a/#"}
    table = {"url": f"postgres://weir@{address}/db", "query": "SELECT 1 AS id", "cursor": "id"}
    kafka = {"format": "avro", "kafka": {"brokers": address, "topic": "t"}}
    cases: list[tuple[dict[str, Any], str]] = [
        ({"mqtt": broker | {"user": "u", "password": "hunter2"}}, "env"),
        ({"mqtt": broker | {"topic": "a/#/b"}}, "topic"),
        ({"poll": web | {"auth": {"bearer": "hunter2"}}}, "env"),
        ({"poll": web | {"auth": {"bearer": {"env": "WEIR_ADMIN_TOKEN"}}}}, "WEIR_SECRET_"),
        ({"poll": web | {"auth": {"login": web | {"json": {"password": "hunter2"}}}}}, "env"),
        ({"poll": web | {"headers": {"X-Api-Key": "hunter2"}}}, "env"),
        ({"poll": {"url": f"http://u:hunter2@{address}"}}, "password"),
        ({"poll": {"url": f"ftp://{address}/data.csv"}}, "http"),
        ({"poll": web | {"cron": "61 * * * *"}}, "cron"),
        ({"poll": web | {"cron": "* * * * *", "every": "1m"}}, "cron"),
        ({"poll": web | {"paging": {"page": "p", "link": True}}}, "paging"),
        ({"postgres": table | {"password": "hunter2"}}, "env"),
        ({"postgres": table | {"url": f"postgres://u:hunter2@{address}/db"}}, "password"),
        (kafka | {"registry": web | {"user": "u", "password": "hunter2"}}, "env"),
        (kafka, "registry"),
        ({"mqtt": broker, "poll": web}, "mqtt"),
    ]
    wrong = []
    for keys, word in cases:
        try:
            source.define(**keys)
            wrong.append((keys, "accepted"))
        except Refused as refusal:
            if word not in str(refusal):
                wrong.append((keys, str(refusal)))
    assert wrong == []


def test_only_a_full_admin_defines_or_sees_a_source(weir: Server, site: Site) -> None:
    weir.apply("""
        policies.user = { allow = ["read", "write"] }
        policies.steward = { allow = ["admin"], select.datasets = ["theirs"] }
    """)
    definition = f'sources.theirs = {{ dataset = "theirs", poll.url = "{site.url}" }}'
    for policy in ["user", "steward"]:
        token = weir.api("tokens", json.dumps({"name": policy, "policies": [policy]}))["token"]
        for path, body in [("apply", definition), ("sources", None), ("status", None)]:
            with pytest.raises(urllib.error.HTTPError, match="403"):
                replace(weir.client, token=token).http(f"/api/v1/{path}", body)
    assert site.requests == []
    weir.apply(definition)
    site.asked(1)
