"""The methods of `Client`, by subject: one for each route of the service."""
