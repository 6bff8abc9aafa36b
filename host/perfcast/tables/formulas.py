"""Text in a CSV file must not run as a formula when a spreadsheet opens it.

Such text gets an apostrophe in front. So does text that already looks escaped, which makes the
escape reversible.
"""

import re

_RISKY = r"'*(?:\s*[=+\-@]|[\t\r\n])"
_NEEDS_ESCAPE = re.compile(_RISKY)
_ESCAPED = re.compile("'" + _RISKY)


def escape(text: str) -> str:
    return "'" + text if _NEEDS_ESCAPE.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if _ESCAPED.match(text) else text
