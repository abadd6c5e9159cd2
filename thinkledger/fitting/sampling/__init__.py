"""What k samples of a problem score, under each way of taking one answer from them."""
