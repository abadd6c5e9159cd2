"""What more inference-time compute buys an LLM, and where to stop paying."""
