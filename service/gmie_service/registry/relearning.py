"""Asking for the active version's images to be learned again, on another backbone or region."""

from gmie_core.vision.views import Region
from gmie_service.registry.database import Database
from gmie_service.registry.plans import Plan
from gmie_service.registry.submissions import Submission, open_queue
from gmie_service.registry.tables import Job


def change_backbone(database: Database, submission: Submission, backbone: str) -> Job:
    """`backbone` is a lasting name, not a preset."""
    with open_queue(database, submission, ["backbone", backbone]) as queue:
        summary = f"Change the backbone to '{backbone}'"
        return queue.earlier or queue.add("backbone", Plan(backbone=backbone), summary=summary)


def change_region(database: Database, submission: Submission, region: Region | None) -> Job:
    with open_queue(database, submission, ["region", region]) as queue:
        summary = "Look at the whole image" if region is None else "Look at a region of the image"
        return queue.earlier or queue.add("region", Plan(changes_region=True, region=region), summary=summary)
