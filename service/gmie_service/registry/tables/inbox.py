"""The inbox, and the counts of daily use."""
