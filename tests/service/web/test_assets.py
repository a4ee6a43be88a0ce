import re

import httpx
import pytest

from gmie_service.web import FOLDER


@pytest.mark.parametrize("path", ["/", "/docs", "/static/js/main.js"])
def test_it_is_served_without_a_key_under_a_strict_policy(keyed_server, path):
    response = httpx.get(keyed_server.url + path)
    assert response.status_code == 200
    assert response.headers["Cache-Control"] == "no-cache"
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_every_icon_that_the_scripts_name_is_vendored():
    scripts = "".join(path.read_text() for path in (FOLDER / "static/js").rglob("*.js"))
    named = re.findall(r'(?:symbol=|symbol: |caption\()"([\w-]+)"', scripts)
    for either in re.findall(r'symbol=\$\{[^}]*\? "([\w-]+)" : "([\w-]+)"', scripts):
        named += either
    drawn = re.findall(r'^  "([\w-]+)":', (FOLDER / "static/vendor/lucide/icons.js").read_text(), re.M)
    assert len(set(named)) > 25
    assert set(named) <= set(drawn)
