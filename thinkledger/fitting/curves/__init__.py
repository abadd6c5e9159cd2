"""Curves of score against compute: their forms, least-squares fits, intervals and diminishing returns."""
