"""Reads the Python examples of a Markdown page."""

import re

from support.sdk import DOCUMENTED_ADDRESS


def python_blocks(page, address):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert blocks, f"{page} has no Python example"
    return [block.replace(DOCUMENTED_ADDRESS, address) for block in blocks]


def promised_output(block):
    """The lines that the comments after `print` calls show."""
    return re.findall(r"^\s*print\(.*\)\s+# (.*)$", block, re.MULTILINE)
