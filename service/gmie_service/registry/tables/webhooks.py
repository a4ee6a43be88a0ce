"""Webhooks, and the events that wait to be delivered."""
