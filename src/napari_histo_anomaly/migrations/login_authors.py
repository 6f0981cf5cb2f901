"""Entries whose author is a login, as releases 0.1.0 and 0.2.0 stored many.

In place of a login, 0.2.0 showed the name that was last typed on it, which it kept under the subject "reviewers". The
entries keep that name. Nothing writes such names any more, and those releases refuse the file from the first time a
reader is named.
"""

import json
import re
from collections.abc import Callable
from typing import Any

Query = Callable[..., list[Any]]
"""Runs SQL, with its values, on the verdict store."""

_AUTHOR = re.compile(r'(?<="reviewer":)"(?:[^"\\]|\\.)*"')


def names_by_login(query: Query) -> dict[str, str]:
    """Read the name that was last typed on each login in release 0.2.0."""
    typed = query("SELECT key, json_extract(body, '$.name') FROM entries WHERE subject='reviewers' ORDER BY id")
    return {login: name for login, name in dict(typed).items() if name}


def with_names(rows: list[Any], query: Query) -> list[Any]:
    """Put names in place of logins, in the entries from before a reader was first named.

    Each row begins with an entry's id and ends with its body.
    """
    if not (rows and (names := names_by_login(query))):
        return rows
    ((first_named,),) = query("SELECT MIN(id) FROM entries WHERE subject='readers'")

    def named(author: re.Match[str]) -> str:
        name = names.get(json.loads(author[0]))
        return json.dumps(name, ensure_ascii=False) if name else author[0]

    return [
        (number, *where, _AUTHOR.sub(named, body) if body and (first_named is None or number < first_named) else body)
        for number, *where, body in rows
    ]
