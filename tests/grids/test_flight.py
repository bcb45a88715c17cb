"""pyarrow gets over Arrow Flight what the same request gives over HTTP."""

import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import flight

import made
from made import cube
from server import HOST
from user import ADMIN_TOKEN, User, serving


def fetch(weir: User, ticket: str) -> pa.Table:
    scheme = "grpc+tls" if weir.certificate else "grpc"
    roots = weir.certificate.read_bytes() if weir.certificate else None
    headers = [(b"authorization", f"Bearer {weir.token}".encode())] if weir.token else []
    with flight.connect(f"{scheme}://{weir.flight_address}", tls_root_certs=roots) as client:
        options = flight.FlightCallOptions(headers=headers, timeout=120)
        return client.do_get(flight.Ticket(ticket), options).read_all()


def layers(table: pa.Table) -> np.ndarray:
    return table["values"].combine_chunks().to_numpy_ndarray()


@pytest.fixture(scope="module")
def name(weir: User) -> str:
    return weir.collect(made.netcdf(weir.root / "flight.nc", cube().where(cube() < 295)))


def test_a_ticket_gives_a_numpy_array(weir: User, name: str) -> None:
    table = fetch(weir, f"{name}?variable=temp")
    np.testing.assert_array_equal(layers(table), cube().where(cube() < 295))
    np.testing.assert_array_equal(table["time"].to_numpy(), cube()["time"])


@pytest.mark.parametrize(
    "query",
    [
        "expr=temp%2B1&agg=max&crs=EPSG:3857&resolution=50000&bbox=-1,51,1,52",
        "variable=temp&point=1,52",
    ],
)
def test_a_ticket_takes_the_parameters_of_http(weir: User, name: str, query: str) -> None:
    expected = pa.ipc.open_stream(weir.get(f"grids/{name}?{query}", format="arrow").content)
    found, expected = fetch(weir, f"{name}?{query}"), expected.read_all()
    assert found.schema.equals(expected.schema, check_metadata=True)
    assert found.num_rows > 0
    np.testing.assert_equal(found.to_pydict(), expected.to_pydict())


def test_a_layer_may_be_larger_than_a_default_grpc_message(weir: User, name: str) -> None:
    query = "variable=temp&to=2024-03-01T01:00:00Z&bbox=-2.5,49.5,2.5,53.5&resolution=0.005"
    expected = cube().where(cube() < 295)[:1].values.repeat(200, 1).repeat(200, 2)
    np.testing.assert_array_equal(layers(fetch(weir, f"{name}?{query}")), expected)


@pytest.mark.parametrize(
    ("ticket", "word"),
    [
        ("absent?variable=temp", "absent"),
        ("{name}?variable=tmp", "temp"),
        ("{name}?variable=temp&resolution=0.0001", "resolution"),
    ],
)
def test_a_bad_ticket_is_told_why(weir: User, name: str, ticket: str, word: str) -> None:
    with pytest.raises(pa.ArrowException, match=word):
        fetch(weir, ticket.format(name=name))


def test_with_a_certificate_flight_takes_only_tls(tmp_path: Path) -> None:
    certificate, key = tmp_path / "server.pem", tmp_path / "server.key"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=weir"]
    command += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
    command += ["-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run(command, check=True, capture_output=True)
    with serving(tmp_path, token=ADMIN_TOKEN, tls=(certificate, key)) as weir:
        ticket = f"{weir.collect(made.netcdf(weir.root / 'a.nc', cube()))}?variable=temp"
        np.testing.assert_array_equal(layers(fetch(weir, ticket)), cube())
        plain = flight.connect(f"grpc://{weir.flight_address}")
        with plain, pytest.raises(flight.FlightUnavailableError):
            plain.do_get(flight.Ticket(ticket)).read_all()
