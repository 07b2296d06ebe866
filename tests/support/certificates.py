"""Certificate authorities of a test's own, made with openssl."""

import subprocess
from pathlib import Path
from typing import NamedTuple

_NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"


class Identity(NamedTuple):
    cert: Path
    key: Path


def _create(folder, name, *options):
    made = Identity(folder / f"{name}.crt", folder / f"{name}.key")
    command = [*_NEW.split(), "-subj", f"/CN={name}", "-out", made.cert, "-keyout", made.key]
    subprocess.run([*command, *options], check=True, capture_output=True)
    return made


class Authority:
    def __init__(self, folder, name):
        self._folder, self._name = folder, name
        self.cert, self._key = _create(folder, name)

    def issue(self, name, valid_for="IP:127.0.0.1"):
        return _create(
            self._folder,
            f"{self._name}-{name}",
            *("-CA", self.cert, "-CAkey", self._key),
            *("-addext", f"subjectAltName={valid_for}"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
        )
