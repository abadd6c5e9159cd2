"""What `fits` and `returns` share: a series made ready to read as a curve."""
