"""Circles that lie in a plane of a cloud. See docs/circles.md."""
