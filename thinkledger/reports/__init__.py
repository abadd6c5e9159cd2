"""Charts, the HTML page and terminal tables. Draws numbers and computes none."""
