"""What experiments and users need around `apn_core`. pyproject.toml lists the layers, whose imports point one way."""
