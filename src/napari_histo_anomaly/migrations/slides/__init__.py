"""Reads a slide file as release 0.1.0 did, wherever today's readers read it better.

Verdicts are stored under a hash of the pixels that were read then, so that reading still gives the fingerprint.
Unlike the other migrations, these use parts of the readers that call them. A reader therefore imports the module, and
not a name from it.
"""
