"""The client against a real service."""

import io
import secrets
import shutil

import PIL.Image
import pytest

from gmie_client import Client, RefusedError
from tests.support.client_commands import write_photos
from tests.support.pictures import drawing, drawings


@pytest.fixture
def client(server, project):
    with Client(server.url, project=project) as client:
        yield client


def counts(client):
    return {each.name: (each.images, each.test_images) for each in client.classes()}


def test_it_teaches_classifies_and_reads_the_history(client):
    sent, statuses = [], []
    client.teach("<b>", drawings(0, 2), drawing(0, 7))
    job = client.teach(
        "곽",
        drawings(1, 2),
        drawing(1, 7),
        on_upload=sent.append,
        on_progress=lambda job: statuses.append(job.status),
    )
    assert (job.version, job.activated, statuses[-1]) == (2, True, "succeeded")
    assert sent[-1] > sum(map(len, drawings(1, 2)))
    assert [each.version for each in client.jobs()] == [2, 1]

    known, broken = client.predict([("a.jpg", drawing(1, 8)), ("b.jpg", b"no image")], top_k=1).results
    assert (known.filename, [each.label for each in known.top]) == ("a.jpg", ["곽"])
    assert "b.jpg" in broken.error

    history = client.history()
    assert [(row.version, row.accuracy) for row in history.items] == [(1, None), (2, 1)]
    assert client.history("cross_validation").items[-1].evaluation == "cross_validation"
    assert client.confusion(2).matrix == [[1, 0], [0, 1]]
    assert {node.name for node in client.graph(2).nodes} == {"<b>", "곽"}
    assert client.versions()[-1] == client.version(2)

    assert client.activate(1).active
    assert client.predict(drawing(1, 8)).version == 1
    assert client.restore_class(job.class_ids[0]).version == 3


def test_it_mends_classes_and_images(client):
    [apple] = client.teach("Apple", drawings(0, 2)).class_ids
    [pear] = client.correct("Pear", drawings(1, 2)).class_ids
    client.add_images(pear, test_images=drawing(1, 5))
    client.add_negatives(drawing(2, 0))
    assert counts(client) == {"Apple": (2, 0), "Pear": (2, 1)}

    first, second = client.images(apple)
    assert client.image_content(first.id) in drawings(0, 2)
    assert max(PIL.Image.open(io.BytesIO(client.thumbnail(first.id, 64))).size) == 64
    client.move_image(first.id, role="test")
    client.delete_image(client.images(role="negative")[0].id)
    assert client.images(role="negative") == []
    assert [image.id for image in client.images(apple, "shot")] == [second.id]

    assert client.rename_class(pear, "Fruit") == client.get_class(pear)
    client.merge_class(apple, into=pear)
    assert counts(client) == {"Fruit": (3, 2)}
    assert client.delete_class(pear, dry_run=True).version is None
    assert counts(client) == {"Fruit": (3, 2)}
    client.delete_class(pear)
    assert counts(client) == {}


def test_it_teaches_folders_and_archives(client, tmp_path):
    write_photos(tmp_path / "shop/train/Crème", 0)
    write_photos(tmp_path / "shop/test/Crème", 0, [5])
    write_photos(tmp_path / "more/Kiwi", 1)
    client.teach_folders([tmp_path / "shop"])
    client.teach_archive(shutil.make_archive(tmp_path / "more", "zip", tmp_path / "more"))
    assert counts(client) == {"Crème": (2, 1), "Kiwi": (2, 0)}


def test_it_handles_details_regions_and_many_images_at_once(client):
    [kiwi] = client.teach("Kiwi", drawings(0, 4), group="Fruit", metadata={"sku": 7}).class_ids
    [leek] = client.teach("Leek", drawings(1, 2), drawing(0, 9)).class_ids
    client.add_images(kiwi, test_images=drawing(0, 8))
    changed = client.change_class(kiwi, description="a disc", group=None)
    assert (changed.description, changed.group, changed.metadata) == ("a disc", None, {"sku": 7})

    regions = [(0, 0, 1, 1), (0, 0, 0.5, 0.5)]
    whole, corner = client.predict(drawing(0, 0), regions=regions).results
    assert ([whole.region, corner.region], whole.metadata) == (regions, {"sku": 7})
    assert [(each.class_id, each.predicted_class_id) for each in client.mistakes(3, class_id=leek)] == [
        (leek, kiwi)
    ]

    first, second, third, _ = (image.id for image in client.images(kiwi, "shot"))
    client.move_images([first, second], role="test")
    job = client.delete_images([second, third])
    assert counts(client) == {"Kiwi": (1, 2), "Leek": (2, 1)}
    with pytest.raises(RefusedError) as raised:
        client.cancel(job.id)
    assert raised.value.code == "job_ended"

    webhook = client.create_webhook("http://127.0.0.1:1/unused", ["drift.detected"])
    assert [each.id for each in client.webhooks()] == [webhook.id]
    client.delete_webhook(webhook.id)
    assert client.webhooks() == []


def test_a_refusal_carries_the_status_and_the_cause(client):
    with pytest.raises(RefusedError, match=r"notes\.txt") as raised:
        client.teach("Kiwi", ("notes.txt", b"no image"))
    assert 400 <= raised.value.status < 500


def test_it_manages_projects_and_keys(keyed_server):
    name = f"v1.{secrets.token_hex(4)}"
    with Client(keyed_server.url, keyed_server.key, project=name) as admin:
        assert admin.create_project(max_accuracy_loss=0.1).max_accuracy_loss == 0.1
        changed = admin.change_project(strictness=0.2)
        assert (changed.strictness, changed.max_accuracy_loss) == (0.2, 0.1)
        issued = admin.create_key("predict", "till 3")
        keys = admin.keys()
        assert issued.id in {key.id for key in keys}

        with Client(keyed_server.url, f"{issued.key}\n", project=name) as till:
            assert (till.caller().role, till.projects()) == ("predict", [admin.get_project()])
            admin.revoke_key(issued.id)
            with pytest.raises(RefusedError) as raised:
                till.caller()
        assert raised.value.status == 401

        admin.delete_project()
        assert name not in {project.name for project in admin.projects()}
