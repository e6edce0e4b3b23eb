"""The image of a class under a model: exactly for curves, and as a nerve for thick shapes."""
