import io

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from tests.support.api import Api, ok, refused
from tests.support.pictures import drawing, drawings


@pytest.fixture(scope="module")
def api(server):
    api = Api.fresh(server)
    api.teach_kinds(0, 1, 2)
    return api


@pytest.mark.parametrize(
    "declared", ["image/jpeg", "image/png", "application/x-www-form-urlencoded", "application/json"]
)
def test_a_raw_body_is_an_image_whatever_type_it_declares(api, declared):
    [result] = ok(api.post("/predict", content=drawing(1, 50), headers={"Content-Type": declared}))["results"]
    assert result == api.predict([drawing(1, 50)])[0] | {"filename": None}


def test_an_answer_depends_on_no_neighbour_and_a_bad_file_spoils_only_its_own_row(api):
    results = api.predict({"a.jpg": drawing(0, 50), "bad.jpg": b"junk", "c.jpg": drawing(2, 50)}, top_k=2)
    assert [(each["filename"], each["label"], len(each["top"])) for each in results] == [
        ("a.jpg", "kind 0", 2),
        ("bad.jpg", None, 0),
        ("c.jpg", "kind 2", 2),
    ]
    assert "'bad.jpg'" in results[1]["error"]
    assert results[2] == api.predict({"c.jpg": drawing(2, 50)}, top_k=2)[0]


def test_a_request_without_a_readable_image_is_refused(api):
    assert "'bad.jpg'" in refused(api.ask({"bad.jpg": b"junk"}), 422)
    assert "empty" in refused(api.post("/predict"), 422)
    assert "`images`" in refused(api.post("/predict", files={"file": drawing(0, 0)}), 422)
    assert "no version 9" in refused(api.ask([drawing(0, 0)], version=9), 404)


def test_what_is_sent_to_predict_is_not_stored(api):
    photo = drawing(0, 4242)
    api.predict([photo])
    assert not any(
        b"0 4242" in path.read_bytes() for path in api.server.data_dir.rglob("*") if path.is_file()
    )


def test_an_explanation_shows_the_nearest_taught_photos_and_a_heat_map(api):
    explanation = api.predict([drawing(2, 3)], explain=True)[0]["explanation"]
    nearest = explanation["nearest"][0]
    assert (nearest["label"], nearest["similarity"]) == ("kind 2", pytest.approx(1, abs=1e-3))
    assert api.get(f"/images/{nearest['image_id']}/content").content == drawing(2, 3)
    heat = np.array(explanation["heat_map"])
    assert heat.ndim == 2
    assert 0 <= heat.min() < heat.max() == 1
    refused(api.ask(drawings(0, 17), explain=True), 413)


def test_the_exported_file_gives_the_services_labels(api):
    session = onnxruntime.InferenceSession(api.get("/versions/3/export").content)
    photos = [drawing(kind, 50) for kind in range(3)]
    pixels = [np.asarray(Image.open(io.BytesIO(photo))) for photo in photos]
    labels = [np.asarray(session.run(["label"], {"image": image})[0]).item() for image in pixels]
    assert labels == api.best(photos)


def test_metrics_count_predictions_jobs_and_time(api):
    api.predict([drawing(0, 50), b"junk"])
    text = api.get(api.root("/metrics")).text
    assert f'gmie_predictions_total{{outcome="unreadable",project="{api.project}"}}' in text
    assert (
        'gmie_request_seconds_count{method="POST",route="/v1/projects/{project}/predict",status="200"}'
        in text
    )
    values = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    assert float(values['gmie_jobs{status="succeeded"}']) >= 3
    assert float(values["gmie_predict_queue_seconds_count"]) >= 2


def test_a_request_id_follows_a_teach_into_the_workers_log(api):
    reply = Api.fresh(api.server).submit(
        "kiwi", drawings(0, 1), headers={"X-Request-ID": "trace-me"}, wait=240
    )
    assert reply.headers["x-request-id"] == "trace-me"
    assert any("job started" in line and "trace-me" in line for line in api.server.log.splitlines())
