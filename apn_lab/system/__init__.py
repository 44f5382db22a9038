"""Paths and devices."""
