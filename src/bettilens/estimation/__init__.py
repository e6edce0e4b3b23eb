"""From one cloud to its Betti numbers, clusters and circles."""
