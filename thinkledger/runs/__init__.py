"""Making attempts: problems, prompts, budget methods, engines, grading and the sweep."""
