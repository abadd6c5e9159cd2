"""Commands that write to a ledger or from it: ingest, regrade, edits by hand, prices, replication
and export.
"""
