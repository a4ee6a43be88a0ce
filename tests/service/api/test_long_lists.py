"""A page costs the database the same however large its project is. Counted in SQLite's steps, not in time."""

from sqlalchemy import event, insert, select

from gmie_service.registry import projects
from gmie_service.registry.ids import new_token, parse_id
from gmie_service.registry.tables import Image, Job, Version
from tests.support.api import ok, parts
from tests.support.local_service import local, local_service, photo, photos  # noqa: F401
from tests.support.pictures import zipped

# ruff: noqa: F811


def grow(api, class_id, images, versions):
    """Rows alone: shots of one class, and copies of the first version."""
    with api.server.registry.database.write() as session:
        project = projects.named(session, api.project)
        own = {"project_id": project.id}
        shot = own | {
            "class_id": parse_id(class_id),
            "role": "shot",
            "filename": "",
            "blob_key": "",
            "size": 1,
        }
        rows = [shot | {"id": project.next_id(), "checksum": new_token()} for _ in range(images)]
        session.execute(insert(Image), rows)
        job, version = (
            session.execute(select(kind.__table__).filter_by(**own)).mappings().first()
            for kind in (Job, Version)
        )
        for number in range(100, 100 + versions):
            job_id = new_token()
            session.execute(insert(Job.__table__), {**job, "id": job_id, "position": project.next_id()})
            session.execute(insert(Version.__table__), {**version, "number": number, "job_id": job_id})


def test_no_page_reads_more_as_the_project_grows(local):
    archive = zipped({f"{kind}/{n}.png": photo(kind, n) for kind in range(3) for n in range(3)})
    first, second, _ = ok(local.send_archive(archive))["class_ids"]
    for n in (10, 20):
        local.run("POST", "/negatives", files=parts("images", photos(5, 1, n)))
    steps = []
    event.listen(
        local.server.registry.database.engine,
        "checkout",
        lambda connection, *_: connection.set_progress_handler(lambda: steps.append(1), 1),
    )

    def cost(path, **filters):
        steps.clear()
        local.read(path, limit=2, **filters)
        return len(steps)

    def costs():
        pages = [(path, {}) for path in ("/classes", "/versions", "/images", f"/classes/{second}/images")]
        pages += [("/images", {"role": role}) for role in ("test", "negative")]
        pages += [("/images", {"class_id": first, "role": "test"})]
        with local.server.held():
            return [min(cost(path, **filters) for _ in range(3)) for path, filters in pages]

    small = costs()
    grow(local, first, 2000, 200)
    assert all(0 < after < 1.2 * before for before, after in zip(small, costs(), strict=True))
