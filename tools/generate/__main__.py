import difflib
import sys
from pathlib import Path

from generate import catalog, cpp_sdk, manual, python_sdk

MANUAL = Path("docs/operations.md")
CPP_SDK = Path("client/cpp/include/linalgd/operations.h")
PYTHON_SDK = Path("client/python/src/linalgd/_operations/elementwise.py")
# The Python package has copies of these, so that its folder builds outside the repository.
COPIED = (Path("VERSION"), Path("proto/linalgd/v1/linalgd.proto"))
COPIES = Path("client/python/copied")


def main(check: bool) -> int:
    with catalog.serve() as (address, operations):
        texts = {
            MANUAL: manual.fill(MANUAL.read_text("utf-8"), operations),
            CPP_SDK: cpp_sdk.fill(CPP_SDK.read_text("utf-8"), operations),
            PYTHON_SDK: python_sdk.module(operations, address),
        }
    texts |= {COPIES / path: path.read_text("utf-8") for path in COPIED}
    stale = {path: text for path, text in texts.items() if path.read_text("utf-8") != text}
    for path, text in stale.items():
        if check:
            old, new = path.read_text("utf-8").splitlines(True), text.splitlines(True)
            sys.stdout.writelines(difflib.unified_diff(old, new, str(path), str(path)))
            print(f"{path} is out of date; run scripts/generate")
        else:
            path.write_text(text, "utf-8")
            print(f"wrote {path}")
    return 1 if check and stale else 0


sys.exit(main(check=sys.argv[1:] == ["--check"]))
