"""Bringing a ledger of an older format up to date, once."""
