"""Train a network with each activation from several seeds, and compare."""
