"""Finite-horizon MDPs with few states: RiverSwim, the chain, DeepSea."""
