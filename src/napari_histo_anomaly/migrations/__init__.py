"""Reads what earlier releases stored. Each module is about one old form, and says which release stored it.

Nothing here writes: an old form is converted as it is read. The modules that call in here are listed in
pyproject.toml, and import-linter allows no others. A field that has merely been added needs no migration, only a
default.
"""
