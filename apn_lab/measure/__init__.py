"""Probes, clustering and the other scores of a frozen model."""
