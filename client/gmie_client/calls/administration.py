"""Projects, keys and webhooks."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from gmie_client import models
from gmie_client.calls.base import Calls, given, segment


class ProjectSettings(TypedDict, total=False):
    strictness: float
    max_accuracy_loss: float | None
    capture: models.Capture


class Administration(Calls):
    def projects(self) -> list[models.Project]:
        return self._items(models.Page[models.Project], "/v1/projects")

    def get_project(self) -> models.Project:
        return self._connection.fetch(models.Project, "GET", self._root)

    def create_project(
        self,
        backbone: str | None = None,
        *,
        region: models.Region | None = None,
        **settings: Unpack[ProjectSettings],
    ) -> models.Project:
        """Create the project that this client was made for."""
        project = {"name": self.project, "backbone": backbone, "region": region, **settings}
        return self._connection.fetch(models.Project, "POST", "/v1/projects", json=project)

    def change_project(self, **settings: Unpack[ProjectSettings]) -> models.Project:
        return self._connection.fetch(models.Project, "PATCH", self._root, json=settings)

    def delete_project(self) -> None:
        """Erase the project with all its images and versions."""
        self._connection.send("DELETE", self._root)

    def caller(self) -> models.Caller:
        """What this client's key may do."""
        return self._connection.fetch(models.Caller, "GET", "/v1/me")

    def keys(self) -> list[models.Key]:
        return self._items(models.Page[models.Key], "/v1/keys")

    def create_key(
        self, role: models.KeyRole, label: str = "", *, every_project: bool = False
    ) -> models.IssuedKey:
        """Issue a key to this project. Its secret is in this reply only."""
        key = {"role": role, "label": label, "project": None if every_project else self.project}
        return self._connection.fetch(models.IssuedKey, "POST", "/v1/keys", json=key)

    def revoke_key(self, key_id: str) -> None:
        self._connection.send("DELETE", f"/v1/keys/{segment(key_id)}")

    def webhooks(self) -> list[models.Webhook]:
        return self._items(models.Page[models.Webhook], f"{self._root}/webhooks")

    def create_webhook(self, url: str, events: Sequence[models.Event] | None = None) -> models.IssuedWebhook:
        """Have these events, by default all, posted to `url`. Its secret is in this reply only."""
        return self._connection.fetch(
            models.IssuedWebhook, "POST", f"{self._root}/webhooks", json=given(url=url, events=events)
        )

    def delete_webhook(self, webhook_id: str) -> None:
        self._connection.send("DELETE", f"{self._root}/webhooks/{segment(webhook_id)}")
