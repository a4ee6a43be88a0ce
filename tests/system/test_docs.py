"""The docs' Python examples run, today's and those of every release, and their links lead somewhere."""

import re
import subprocess
from pathlib import Path

import pytest

from gmie_client import DEFAULT_URL
from tests.support.client_commands import write_photos
from tests.support.pictures import drawing

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
#: The pages with examples, by the commit of their release.
RELEASED = {"234a3dd": ["backbones.md", "client.md", "export.md", "images.md", "method.md"]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def page_text(commit, page):
    if commit == "today":
        return (ROOT / "docs" / page).read_text()
    shown = subprocess.run(["git", "show", f"{commit}:docs/{page}"], cwd=ROOT, capture_output=True, text=True)
    if shown.returncode:
        pytest.skip(f"this checkout lacks the commit {commit}")
    return shown.stdout


@pytest.mark.parametrize(
    ("commit", "page"),
    [("today", page.name) for page in PAGES if EXAMPLE.search(page.read_text())]
    + [(commit, page) for commit, pages in RELEASED.items() for page in pages],
)
def test_a_pages_examples_run(commit, page, api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(EXAMPLE.findall(page_text(commit, page)))
    assert "import " in code
    write_photos(tmp_path / ("photos/Kiwi" if "photos/Kiwi" in code else "photos"), 0, range(3))
    for index, name in enumerate(["a.jpg", "b.jpg", "photo.jpg"], 10):
        Path(name).write_bytes(drawing(0, index))
    if "classifier.onnx" in code:
        api.teach_kinds(0)
        Path("classifier.onnx").write_bytes(api.get("/versions/1/export").content)
    # The test's service has a port and a project of its own.
    code = code.replace(DEFAULT_URL, api.server.url).replace('project="default"', f'project="{api.project}"')
    exec(compile(code, page, "exec"), {"data": drawing(0, 0)})


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
