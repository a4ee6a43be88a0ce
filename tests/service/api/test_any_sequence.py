"""Seeded random sequences of every operation. After each step the figures are true and nothing is silent."""

import random
from collections import Counter
from itertools import count

import pytest

from tests.support.api import WAIT, Api, ok, parts
from tests.support.local_service import LocalService, local, local_service, photo  # noqa: F401
from tests.support.pictures import zipped

# ruff: noqa: F811

KINDS = 6


class Walk:
    """Each operation returns the request to send, and notes which images and classes it is about."""

    def __init__(self, api, seed):
        self.api, self.chance, self.numbers = api, random.Random(seed), count()
        self.files = {}  # by file name
        self.look()

    def look(self):
        self.project = self.api.read(self.api.itself)
        self.classes = {each["id"]: each for each in self.api.items("/classes")}
        self.images = {each["id"]: each for each in self.api.items("/images")}
        self.version = self.project["active_version"]
        self.shots, self.negatives = self.api.server.learned(self.api.project, self.version)
        reply = self.api.ask([photo(0, 0)], top_k=100, capture=False)
        top = [] if reply.status_code == 409 else ok(reply)["results"][0]["top"]
        self.answered = {each["class_id"] for each in top}

    def photos(self, least, most, kind=None):
        """Now and then one is of another kind, so that some answers are wrong."""
        made = {}
        for _ in range(self.chance.randint(least, most)):
            number, stray = next(self.numbers), kind is None or self.chance.random() < 0.15
            made[f"{number}.png"] = photo(self.chance.randrange(KINDS) if stray else kind, 1 + number)
        self.files |= made
        return made

    def new_name(self):
        """Its first character is the kind of its photos."""
        return f"{self.chance.randrange(KINDS)}-{next(self.numbers)}"

    def some_class(self):
        return self.chance.choice(list(self.classes.values()))

    def some_images(self):
        return self.chance.sample(list(self.images), min(len(self.images), self.chance.randint(1, 3)))

    def teach(self):
        name = self.new_name()
        shots, tests = self.photos(1, 3, int(name[0])), self.photos(0, 3, int(name[0]))
        files = parts("images", shots) + parts("test_images", tests)
        return "POST", "/classes", {"data": {"name": name}, "files": files}

    def archive(self):
        names = [self.new_name(), self.some_class()["name"]]
        files = {
            f"{split}/{name}/{filename}": data
            for name in names
            for split in ("train", "test")
            for filename, data in self.photos(1, 2, int(name[0])).items()
        }
        return "POST", "/sessions", {"files": {"archive": zipped(files)}}

    def add(self):
        target = self.some_class()
        files = parts(
            self.chance.choice(["images", "test_images"]), self.photos(1, 3, int(target["name"][0]))
        )
        return "POST", f"/classes/{target['id']}/images", {"files": files}

    def correct(self):
        name = self.some_class()["name"]
        return "POST", "/corrections", {"data": {"name": name}, "files": parts("images", self.photos(1, 1))}

    def send_again(self):
        image = self.images[self.chance.choice(list(self.images))]
        self.asked = {image["id"]}
        files = parts("test_images" if image["role"] == "test" else "images", [self.file_of(image)])
        path = f"/classes/{image['class_id']}/images" if image["class_id"] else "/negatives"
        return "POST", path, {"files": files}

    def add_negatives(self):
        return "POST", "/negatives", {"files": parts("images", self.photos(1, 2))}

    def label_inbox(self):
        self.api.run("POST", "/inbox", files=parts("images", self.photos(2, 2)))
        labels = [
            {
                "ids": [item["id"]],
                "name": self.some_class()["name"],
                "role": self.chance.choice(["shot", "test"]),
            }
            for item in sorted(self.api.items("/inbox"), key=lambda item: item["filename"])
        ]
        return "POST", "/inbox/labels", {"json": {"labels": labels}}

    def move(self):
        self.asked = set(ids := self.some_images())
        role = self.chance.choice([None, "shot", "test", "negative"])
        target = None if role == "negative" else self.some_class()["id"]
        return "POST", "/images/move", {"json": {"ids": ids, "class_id": target, "role": role}}

    def delete_images(self):
        return "POST", "/images/delete", {"json": {"ids": self.some_images()}}

    def delete_class(self):
        self.retired = {class_id := self.some_class()["id"]}
        return "DELETE", f"/classes/{class_id}", {}

    def merge(self):
        source, target = self.chance.sample(list(self.classes), 2)
        self.retired = {source}
        return "POST", f"/classes/{source}/merge", {"json": {"into": target}}

    def restore(self):
        class_id = self.some_class()["id"]
        self.asked = {id_ for id_, image in self.images.items() if image["class_id"] == class_id}
        return "POST", f"/classes/{class_id}/restore", {}

    def change_region(self):
        return "POST", "/region", {"json": {"region": None if self.project["region"] else [0.1, 0.2, 0.9, 1]}}

    def change_backbone(self):
        return "POST", "/backbone", {"json": {"backbone": "colour" if self.project["preset"] else "fast"}}

    def activate(self):
        return "POST", f"/versions/{self.chance.randint(1, len(self.api.items('/versions')))}/activate", None

    def rename(self):
        renamed = self.some_class()
        ok(self.api.patch(f"/classes/{renamed['id']}", json={"name": f"{renamed['name']}x"}))

    def change_settings(self):
        settings = {
            "strictness": self.chance.random(),
            "max_accuracy_loss": self.chance.choice([None, None, 0]),
        }
        ok(self.api.patch(self.api.itself, json=settings))

    def file_of(self, image):
        return self.files[image["filename"].rpartition("/")[2]]

    def step(self, operation):
        before = vars(self).copy()
        self.asked, self.retired, findings, harmless = set(), set(), [], False
        if request := operation(self):
            method, path, body = request
            dry_run = body is not None and self.chance.random() < 0.1
            options = {} if body is None else body | {"params": WAIT | {"dry_run": dry_run}}
            reply = self.api.request(method, path, **options)
            assert reply.status_code in (200, 409), reply.text
            findings = reply.json().get("findings", [])
            harmless = dry_run or reply.status_code == 409
        self.look()
        for name in ("project", "classes", "images") if harmless else ():
            assert vars(self)[name] == before[name]
        if operation is not Walk.activate:
            self.check_nothing_returned(before, findings)
        self.check_no_class_left_unsaid(before, findings)
        self.check_served_accuracy()
        self.check_counts()

    def check_nothing_returned(self, before, findings):
        noticed = {id_ for each in findings if each["kind"] == "notice" for id_ in each["class_ids"]}
        kept = {self.images[image]["class_id"] for image in self.shots & before["shots"]}
        refilled = noticed - kept  # only a class that has none of its learned shots left
        learned = (self.shots - before["shots"]) | (self.negatives - before["negatives"])
        for image in learned & before["images"].keys() - self.asked:
            assert self.images[image]["class_id"] in refilled

    def check_no_class_left_unsaid(self, before, findings):
        said = {id_ for each in findings if each["kind"] == "class_left" for id_ in each["class_ids"]}
        left = before["answered"] - self.answered - self.retired
        assert left <= said
        messages = " ".join(each["message"] for each in findings)
        assert all(f"'{self.classes[class_id]['name']}'" in messages for class_id in left)
        assert self.answered == {id_ for id_, each in self.classes.items() if each["status"] == "active"}

    def check_served_accuracy(self):
        tests = [
            image
            for id_, image in self.images.items()
            if image["role"] == "test" and image["class_id"] in self.answered and id_ not in self.shots
        ]
        results = self.api.predict([self.file_of(image) for image in tests], capture=False) if tests else []
        right = [
            result["label"] == self.classes[image["class_id"]]["name"]
            for image, result in zip(tests, results, strict=True)
        ]
        [row] = [row for row in self.api.items("/accuracy", evaluation="holdout") if row["active"]]
        assert row["served_accuracy"] == (pytest.approx(sum(right) / len(right)) if right else None)

    def check_counts(self):
        stored = Counter((each["class_id"], each["role"], each["learned"]) for each in self.images.values())
        for id_, each in self.classes.items():
            unused = stored[id_, "shot", False]
            expected = (stored[id_, "shot", True] + unused, unused, stored[id_, "test", False])
            assert (each["images"], each["unused_images"], each["test_images"]) == expected
        learned = {id_ for id_, image in self.images.items() if image["learned"]}
        assert learned <= self.shots | self.negatives
        # Only a rollback past an edit leaves a version with images that are no longer where it learned them.
        assert learned == self.shots | self.negatives or self.version < len(self.api.items("/versions"))


OPERATIONS = [
    *[Walk.activate] * 5,
    *[Walk.teach, Walk.move, Walk.delete_images, Walk.add] * 2,
    *[Walk.archive, Walk.correct, Walk.send_again, Walk.add_negatives, Walk.label_inbox, Walk.delete_class],
    *[Walk.merge, Walk.restore, Walk.change_region, Walk.rename, Walk.change_settings],
]


def take_walk(walk):
    operations = walk.chance.sample(OPERATIONS * 2, 2 * len(OPERATIONS))
    operations.insert(-3, Walk.change_backbone)  # late, because the other backbone is slower
    for operation in operations:
        while len(walk.classes) < 2 or not walk.images:
            walk.step(Walk.teach)
        walk.step(operation)


def test_the_figures_are_true_of_test_images_that_came_after_a_change_of_region(local):
    walk = Walk(local, 0)
    for operation in (Walk.teach, Walk.teach, Walk.change_region, Walk.archive, Walk.archive):
        walk.step(operation)
    ok(local.post("/versions/2/activate"))
    walk.look()
    walk.check_served_accuracy()


@pytest.mark.parametrize("seed", range(2))
def test_any_sequence_keeps_the_figures_true_and_changes_nothing_silently(local, seed):
    take_walk(Walk(local, seed))


def test_so_it_does_on_postgresql(postgres, tmp_path):
    with LocalService(tmp_path, database_url=postgres.create("sequences")) as service:
        take_walk(Walk(Api.fresh(service), 2))
