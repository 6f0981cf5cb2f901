"""The verdict store: a SQLite file, and the `records` in it.

`RecordStore` holds all that is stored on one slide. `Entries` reads and changes single entries on several subjects, as
a case needs. Both rest on `database`.
"""
