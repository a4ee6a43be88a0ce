"""The client is held against the running service's OpenAPI schema, so the two cannot drift apart."""

import subprocess
import sys

import httpx
import pytest
from pydantic import BaseModel

from gmie_client import models

MODELS = [
    model
    for model in vars(models).values()
    if isinstance(model, type)
    and model.__module__ == models.__name__
    and issubclass(model, BaseModel)
    and not model.__name__.startswith("Page")
]
# Any word is accepted here, so that a newer service's kinds do not break an older client.
OPEN_ENUMS = {("Job", "kind"), ("Finding", "kind")}


@pytest.fixture(scope="module")
def served(server):
    return httpx.get(f"{server.url}/openapi.json").json()["components"]["schemas"]


def shape(schema):
    """What a schema accepts, without its prose and its bounds."""
    if isinstance(schema, list):
        return [shape(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if (parts := schema.get("prefixItems")) and all(part == parts[0] for part in parts):
        schema = {key: value for key, value in schema.items() if key != "prefixItems"} | {"items": parts[0]}
    kept = ("type", "format", "enum", "anyOf", "items", "prefixItems", "maxItems", "additionalProperties")
    return {key: shape(schema[key]) for key in kept if key in schema}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.__name__)
def test_a_model_has_the_fields_and_types_that_the_service_declares(served, model):
    theirs = {name: shape(field) for name, field in served[model.__name__]["properties"].items()}
    for name in theirs:
        if (model.__name__, name) in OPEN_ENUMS:
            del theirs[name]["enum"]
    assert {name: shape(field) for name, field in model.model_json_schema()["properties"].items()} == theirs


def test_importing_the_client_loads_neither_torch_nor_the_service():
    script = "import sys, gmie_client; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "gmie_client" in loaded
    assert not loaded & {"torch", "numpy", "PIL", "fastapi", "gmie_service", "gmie_worker", "gmie_core"}
