"""Celery's connection to a real Redis with TLS."""

import subprocess

import pytest
from kombu import pools

from gmie_service import broker
from tests.support.processes import Redis, program


@pytest.fixture(scope="module")
def secure_redis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rediss")
    file = folder / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", file, "-out", file]
    subprocess.run(command, check=True, capture_output=True)
    with Redis(folder, file) as running:
        yield running.url, file


def test_rediss_accepts_only_a_trusted_certificate_for_the_right_host(secure_redis, monkeypatch):
    url, certificate = secure_redis

    def reaches(url):
        pools.reset()  # they go by host and port alone
        with broker.connect(url) as app:
            return broker.announce(app, "job")

    assert not reaches(url)
    assert not reaches(f"{url}?ssl_certfile={certificate}")
    assert reaches(f"{url}?ssl_ca_certs={certificate}")
    assert not reaches(f"{url.replace('127.0.0.1', 'localhost')}?ssl_ca_certs={certificate}")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert reaches(url)
    assert not reaches(url.replace("127.0.0.1", "localhost"))
