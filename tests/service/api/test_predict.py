import base64
import io
import json
import subprocess

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from tests.support.api import Api, ok, refused
from tests.support.pictures import drawing, drawings
from tests.support.processes import program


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


def test_json_with_base64_or_a_data_url_gives_the_same_answer_as_a_file(api):
    photo = drawing(1, 50)
    plain = base64.b64encode(photo).decode()
    spellings = [
        plain,
        f"data:image/jpeg;base64,{plain}",
        base64.encodebytes(photo).decode(),
        base64.urlsafe_b64encode(photo).decode().rstrip("="),
    ]
    bad = ["https://example.com/a.jpg", "not base64!", "é", ""]
    body = json.dumps({"images": [{"data": data, "filename": "a.jpg"} for data in spellings + bad]})
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # as `curl -d` declares it
    results = ok(api.post("/predict", content=body, headers=form))["results"]
    assert results[:4] == api.predict({"a.jpg": photo}) * 4
    for result, cause in zip(results[4:], ["fetches none", "neither", "neither", "empty"], strict=True):
        assert cause in result["error"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"images": []}', 422, "`images`"),
        ('{"images": [{"url": "a"}]}', 422, "`images.0"),
        ('{"images": [{"data": "', 422, "Invalid JSON"),
        (json.dumps({"images": [{"data": ""}] * 1001}), 413, "1000 images"),
        (json.dumps({"images": [0] * 200_000}), 413, "more values"),
    ],
    ids=["empty", "url", "cut", "many", "flood"],
)
def test_wrong_json_is_refused_with_its_cause(api, body, status, cause):
    assert cause in refused(api.post("/predict", content=body), status)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_curls_d_is_told_to_be_data_binary(api, tmp_path, kind):
    Image.open(io.BytesIO(drawing(1, 50))).save(tmp_path / "photo", kind)

    def curl(option):
        command = [program("curl"), "-s", option, f"@{tmp_path / 'photo'}", f"{api.itself}/predict"]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    assert "--data-binary" in curl("-d")["detail"]
    assert curl("--data-binary")["results"][0]["label"] == "kind 1"


@pytest.mark.parametrize("region", ["0,0,1", "0.5,0,0.5,1", "0,0,200,100", "nan,0,1,1", "a,b,c,d", ""])
def test_a_wrong_region_is_refused(api, region):
    assert "fractions from 0 to 1" in refused(api.ask([drawing(0, 50)], region=region), 422)


def test_a_prediction_has_its_classs_metadata_and_the_likeliest_group(api):
    def change(name, **details):
        ok(api.patch(f"/classes/{api.classes()[name]['id']}", json=details))

    assert api.predict([drawing(0, 50)])[0]["group"] is None
    change("kind 0", group="Shapes", metadata={"sku": 4711})
    change("kind 2", group="Shapes")
    shape, ungrouped = api.predict([drawing(0, 50), drawing(1, 50)])
    shapes = sum(each["probability"] for each in shape["top"] if each["label"] != "kind 1")
    assert (shape["metadata"], shape["group"]) == ({"sku": 4711}, "Shapes")
    assert shape["group_confidence"] == pytest.approx(shapes, abs=1e-6)
    assert (ungrouped["metadata"], ungrouped["group"], ungrouped["group_confidence"]) == (None, None, None)


def test_the_nearest_photos_of_an_unknown_image_are_as_far_as_its_similarity_says(api):
    known, stranger = api.predict([drawing(0, 50), drawing(4, 50)], explain=True)
    near, far = ([each["similarity"] for each in one["explanation"]["nearest"]] for one in (known, stranger))
    assert (known["unknown"], stranger["unknown"]) == (False, True)
    assert max(far) < min(near) / 2
    assert len({round(similarity, 3) for similarity in near}) > 2
    assert max(far) == pytest.approx(stranger["similarity"], abs=0.15)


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
