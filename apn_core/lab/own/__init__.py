"""Your own images: reading them, bringing them into a model's form, and training on them."""
