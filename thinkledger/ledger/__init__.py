"""The SQLite file, and all that goes into it or comes out. No other package speaks SQL."""
