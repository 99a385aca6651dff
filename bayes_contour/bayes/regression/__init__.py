"""Shape against a design, in PyMC."""
