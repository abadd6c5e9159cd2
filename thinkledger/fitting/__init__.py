"""Statistics on arrays and records. Pure: no files, no ledger, no global random state."""
