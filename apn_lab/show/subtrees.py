"""The public address of `ImageTree`, which belongs to the digit trees."""

from apn_lab import names

ImageTree = names.find(names.BORROWED["ImageTree"])
