"""Features that are kept right and do not grow. Only `apn_lab.names` refers to them."""
