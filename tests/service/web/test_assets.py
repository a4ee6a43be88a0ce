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


def test_every_icon_that_the_scripts_name_is_in_the_sprite():
    scripts = "".join(path.read_text() for path in (FOLDER / "static/js").rglob("*.js"))
    named = re.findall(
        r'(?:\b(?:icon|iconButton|emptyState|teachFirst|dropZone|tip)\(\s*|symbol: )"([\w-]+)"', scripts
    )
    drawn = re.findall(r'<symbol id="([\w-]+)"', (FOLDER / "static/vendor/lucide/icons.svg").read_text())
    assert len(set(named)) > 25
    assert set(named) <= set(drawn)
