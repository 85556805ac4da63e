"""The fast path: optimized versions of the reference's stages, each tested against the original."""
