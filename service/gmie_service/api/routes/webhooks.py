"""Where events are sent."""

from gmie_service.api.guard import PROJECT, guarded_router, needs
from gmie_service.api.paging import ThePaging
from gmie_service.api.schemas.common import Page
from gmie_service.api.schemas.webhooks import IssuedWebhook, NewWebhook, Webhook
from gmie_service.api.state import TheProject, TheService
from gmie_service.registry import webhooks
from gmie_service.webhooks.addresses import check_url

router = guarded_router(f"{PROJECT}/webhooks", "webhooks")


@router.post("", status_code=201, openapi_extra=needs("admin"))
def create_webhook(service: TheService, project: TheProject, new: NewWebhook) -> IssuedWebhook:
    """From now on, POST each of these events to `url`."""
    check_url(new.url)
    with service.database.write() as session:
        webhook = webhooks.create(session, project.id, new.url, new.events)
    return IssuedWebhook.model_validate(vars(webhook) | {"waiting": 0})


@router.get("", openapi_extra=needs("admin"))
def list_webhooks(service: TheService, project: TheProject, paging: ThePaging) -> Page[Webhook]:
    with service.database.read() as session:
        fetched = webhooks.listed(session, project.id, paging.cursor, paging.fetch)
        found, cursor = paging.cut(fetched, lambda webhook: webhook.id)
        return Page[Webhook].of(
            [vars(each) | {"waiting": webhooks.waiting(session, each)} for each in found], cursor
        )


@router.delete("/{webhook_id}", status_code=204, openapi_extra=needs("admin"))
def delete_webhook(service: TheService, project: TheProject, webhook_id: str) -> None:
    """Its undelivered events go with it."""
    with service.database.write() as session:
        webhooks.remove(session, project.id, webhook_id)
