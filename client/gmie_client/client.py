"""The client."""

from gmie_client.calls.administration import Administration
from gmie_client.calls.classes import Classes
from gmie_client.calls.daily_use import DailyUse
from gmie_client.calls.teaching import Teaching
from gmie_client.calls.versions import Versions


class Client(DailyUse, Teaching, Classes, Versions, Administration):
    """A client of one project. Threads may share it; `timeout` is the longest silence, in seconds."""
