"""Writes the parts of the docs and the SDKs that follow from the catalog: `scripts/generate`."""
