"""Writes the package's manual pages, completions and settings from the programs' own --help."""
