"""One project of a running service, through plain HTTP."""

import secrets

import httpx

from tests.support.pictures import drawings
from tests.support.processes import eventually

WAIT = {"wait": 240}


def parts(field, images):
    """`images` is a list of bytes, or a dictionary from file name to bytes."""
    named = (
        images if isinstance(images, dict) else {f"{field}-{n}.jpg": data for n, data in enumerate(images)}
    )
    return [(field, (name, data)) for name, data in named.items()]


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json()


def refused(reply, status):
    """The problem's detail."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    return ok(reply, status)["detail"]


class Api(httpx.Client):
    """Paths are relative to the project; `root` gives the address of any other."""

    def __init__(self, server, project="default", key=None):
        self.server, self.project = server, project
        headers = {"Authorization": f"Bearer {key or server.key}"} if key or server.key else {}
        super().__init__(base_url=f"{server.url}/v1/projects/{project}", headers=headers, timeout=300)

    @classmethod
    def fresh(cls, server, **settings):
        api = cls(server, f"p{secrets.token_hex(4)}")
        ok(api.post(api.root("/v1/projects"), json={"name": api.project, **settings}), 201)
        return api

    def root(self, path):
        return self.server.url + path

    @property
    def itself(self):
        return self.root(f"/v1/projects/{self.project}")

    def read(self, path, **params):
        return ok(self.get(path, params=params))

    def items(self, path, **params):
        return self.read(path, **params)["items"]

    def submit(self, name, images, tests=(), headers=None, **params):
        files = parts("images", images) + parts("test_images", tests)
        return self.post("/classes", data={"name": name}, files=files, params=params, headers=headers)

    def teach(self, name, images, tests=(), **params):
        return ok(self.submit(name, images, tests, **WAIT, **params))

    def teach_kinds(self, *kinds, tests=0):
        """The ids of the classes `kind 0`, `kind 1`…, taught one at a time."""
        return [
            self.teach(f"kind {kind}", drawings(kind), drawings(kind, tests, 100))["class_ids"][0]
            for kind in kinds
        ]

    def send_archive(self, archive, **form):
        return self.post("/sessions", files={"archive": ("photos.zip", archive)}, data=form, params=WAIT)

    def run(self, method, path, **options):
        """A job, once it has succeeded."""
        return ok(self.request(method, path, params=WAIT | options.pop("params", {}), **options))

    def ask(self, images, **params):
        return self.post("/predict", files=parts("images", images), params=params)

    def predict(self, images, **params):
        return ok(self.ask(images, **params))["results"]

    def best(self, images, **params):
        return [result["top"][0]["label"] for result in self.predict(images, **params)]

    def classes(self):
        return {item["name"]: item for item in self.items("/classes")}

    def job(self, job):
        return self.read(self.root(f"/v1/jobs/{job['id']}"))

    def ended(self, job):
        return eventually(lambda: (now := self.job(job))["status"] in ("succeeded", "failed") and now, 240)
