"""The service's settings file, with every variable commented out."""

import textwrap

from describe.help_text import Command

_PREAMBLE = """\
# Settings of the linalgd service. To change one, remove its # and replace the
# word in capitals, then run: systemctl restart linalgd
#
# Defaults are in brackets. Sizes and times take units, as in 512MiB and 30s.
# The service may write only in /var/lib/linalgd and /run/linalgd, and cannot
# read /home. Let the group linalgd read any file that you name here.
"""

# It would make the service exit at once.
_UNSUITABLE = "LINALGD_SELF_TEST"


def defaults_file(server: Command) -> str:
    blocks = [_PREAMBLE]
    for option in server.options:
        if option.variable not in (None, _UNSUITABLE):
            comment = textwrap.fill(option.summary, 79, initial_indent="# ", subsequent_indent="# ")
            blocks.append(f"{comment}\n#{option.variable}={option.value or 'true'}\n")
    return "\n".join(blocks)
