"""What a step of a model does to a shape: its kind, glue, cut, witnesses and exact images."""
