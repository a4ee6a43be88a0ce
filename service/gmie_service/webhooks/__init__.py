"""Sending the outbox's events to the addresses that administrators have named."""
