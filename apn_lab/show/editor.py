"""The public address of `SubtreeEditor`, which belongs to the digit trees."""

from apn_lab import names

SubtreeEditor = names.find(names.BORROWED["SubtreeEditor"])
