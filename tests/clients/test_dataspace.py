"""Brick models and exported metadata, as an RDF library reads them."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import psycopg
import pytest
from rdflib import DCAT, DCTERMS, FOAF, RDF, Graph, Literal, Namespace, URIRef

from server import Weir, running

BRICK = Namespace("https://brickschema.org/schema/Brick#")
MODELS = Path(os.environ.get("WEIR_TEST_DATA", "absent")) / "models"
TITLE = 'Water & "steam" <b>'
DEFINITIONS = f"""
    entities.hall.location = {{ lat = 53.2, lon = -9.0 }}
    points.all = {{ dataset = "hot water", entity = "hall" }}
    policies.reader.allow = ["read"]
    [datasets."hot water"]
    title = '{TITLE}'
    description = "Two meters"
    publisher = "Estates"
    contacts = ["Estates desk <desk@example.org>"]
    licence = "https://creativecommons.org/licenses/by/4.0/"
    keywords = ["water"]
    themes = ["Buildings"]
    topic = "structure"
    language = "eng"
    issued = 2026-01-31
    price = "free"
    lineage = "Pulse counters"
"""


@pytest.fixture
def own(tmp_path: Path) -> Iterator[Weir]:
    with running(tmp_path, token="sesame") as weir:
        weir.http("/write?precision=s", "hot\\ water v=1 1767225600\nhot\\ water v=2 1767229200")
        weir.http("/api/v1/apply", DEFINITIONS)
        yield weir


def name(node: object) -> str:
    return str(node).split("#")[1]


@pytest.mark.skipif(not MODELS.is_dir(), reason="WEIR_TEST_DATA is not set")
def test_a_floor_of_soda_hall_selects_what_a_walk_of_its_graph_finds(
    own: Weir, tmp_path: Path
) -> None:
    graph = Graph().parse(MODELS / "soda_brick.ttl")
    points = sorted({name(point) for point in graph.objects(None, BRICK.hasPoint)})
    own.http("/write?precision=s", "".join(f"soda,id={point} value=1 1\n" for point in points))
    own.command("apply", MODELS / "soda_brick.ttl")
    listed = tmp_path / "points.csv"
    listed.write_text("point,dataset,tag.id\n" + "".join(f"{p},soda,{p}\n" for p in points))
    own.command("apply", listed)

    walk = """SELECT ?sensor WHERE {
        ?room (brick:isPartOf|^brick:hasPart)+ ?floor . ?zone brick:hasPart ?room .
        ?equipment brick:feeds+ ?zone ; brick:hasPoint ?sensor .
        ?sensor a brick:Zone_Air_Temperature_Sensor }"""
    found = 0
    for floor in graph.subjects(RDF.type, BRICK.Floor):
        expected = {name(row[0]) for row in graph.query(walk, initBindings={"floor": floor})}
        query = f"entity={name(floor)}&follow=feeds&class=Zone_Air_Temperature_Sensor"
        series = json.loads(own.http(f"/api/v1/series?{query}"))["series"]
        assert {one["tags"]["id"] for one in series} == expected
        found += len(expected)
    assert found > 200


@pytest.mark.skipif(not MODELS.is_dir(), reason="WEIR_TEST_DATA is not set")
def test_rice_hall_keeps_every_point_of_its_equipment(own: Weir) -> None:
    graph = Graph().parse(MODELS / "rice_brick.ttl")
    own.command("apply", MODELS / "rice_brick.ttl")
    points = json.loads(own.http("/api/v1/points?limit=10000"))["points"]
    attached = {point["name"] for point in points if "entity" in point}
    assert {name(point) for point in graph.objects(None, BRICK.hasPoint)} <= attached


@pytest.mark.parametrize("route", ["dcat", "datasets/hot%20water/dcat"])
def test_dcat_is_rdf(own: Weir, route: str) -> None:
    graph = Graph().parse(data=own.http(f"/api/v1/{route}"), format="json-ld")
    [dataset] = graph.subjects(RDF.type, DCAT.Dataset)
    assert dataset == URIRef(f"{own.url}/api/v1/datasets/hot%20water")
    assert graph.value(dataset, DCTERMS.title) == Literal(TITLE)
    assert graph.value(dataset, DCTERMS.publisher / FOAF.name) == Literal("Estates")
    end = graph.value(dataset, DCTERMS.temporal / DCAT.endDate)
    assert end.toPython().timestamp() == 1767229200
    assert "-9 53.2" in graph.value(dataset, DCTERMS.spatial / DCAT.bbox)
    urls = sorted(graph.objects(dataset, DCAT.distribution / DCAT.accessURL))
    assert own.http(urls[0].removeprefix(own.url)).count(b"\n") == 3


def test_iso_19139_holds_the_inspire_fields(own: Weir) -> None:
    document = own.http("/api/v1/datasets/hot%20water/iso19139")
    root = ElementTree.fromstring(document)
    assert b"missing" not in document
    for tag, text in {
        "citation//{*}title": TITLE,
        "electronicMailAddress": "desk@example.org",
        "westBoundLongitude": "-9.000000",
        "beginPosition": "2026-01-01T00:00:00Z",
        "topicCategory": "structure",
        "statement": "Pulse counters",
    }.items():
        assert "".join(root.find(f".//{{*}}{tag}").itertext()).strip() == text


def test_revoking_a_token_stops_its_open_connection(own: Weir) -> None:
    made = own.http("/api/v1/tokens", '{"name": "t", "policies": ["reader"]}')
    with own.connect(password=json.loads(made)["token"]) as connection:
        assert connection.execute('SELECT count(*) FROM "hot water"').fetchall() == [(2,)]
        own.command("token", "revoke", "t")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="revoked"):
            connection.execute("SELECT 1")
