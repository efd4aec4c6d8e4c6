"""Reports on stored runs: pooling, statistics and comparisons."""
