"""Usage: python -m describe PROGRAMS ROOT DATE

Describes the programs in the folder PROGRAMS, in files under ROOT where Debian looks for them.
"""

import sys
from pathlib import Path

from describe import completions, help_text, manual, settings


def files_about(path: Path, date: str) -> dict[str, str]:
    program, version = help_text.read(path), help_text.output_of(path, "--version").strip()
    name = program.name
    files = {
        f"usr/share/man/man1/{name}.1": manual.page(program, version, date),
        f"usr/share/bash-completion/completions/{name}": completions.bash(program),
        f"usr/share/zsh/vendor-completions/_{name}": completions.zsh(program),
        f"usr/share/fish/vendor_completions.d/{name}.fish": completions.fish(program),
    }
    if name == "linalgd":
        files["etc/default/linalgd"] = settings.defaults_file(program)
    return files


def main(programs: Path, root: Path, date: str) -> None:
    for name in ("linalgd", "linalgctl"):
        for path, text in files_about(programs / name, date).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text, "utf-8")


if len(sys.argv) != 4:
    sys.exit(__doc__)
main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
