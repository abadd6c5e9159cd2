"""The numbers and sentences of a report, gathered from the other analyses. `reports` only draws them."""
