"""GCC 12 to 14 can spill an AVX-512 mask register narrow and reload it wide (GCC bug 117159), so
that the upper bits are whatever the stack held. This reads the server's machine code for that,
and so needs no processor that can run it. It also looks for loops that have been left scalar."""

import platform
import re
import subprocess

import pytest

from support.server import BIN_DIR

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="masks are AVX-512's")

MASK_BYTES = {"b": 1, "w": 2, "d": 4, "q": 8}
OPERAND_BYTES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8}
SLOT = r"(BYTE|WORD|DWORD|QWORD) PTR (\[r[sb]p[^\]]*\])"


def wide_reloads(listing):
    """Each read of a stack slot that is wider than the mask that was last stored there."""
    found, function, masks = [], None, {}
    for line in listing.splitlines():
        if label := re.match(r"[0-9a-f]+ <(.*)>:$", line):
            function, masks = label[1], {}
        elif spill := re.search(rf"\tkmov([bwdq]) +{SLOT},k\d", line):
            masks[spill[3]] = MASK_BYTES[spill[1]]
        elif store := re.search(rf"\tv?mov\w* +{SLOT},", line):
            masks.pop(store[2], None)
        elif (use := re.search(SLOT, line)) and OPERAND_BYTES[use[1]] > masks.get(use[2], 8):
            found.append(f"{function}: {line.strip()}")
    return found


def test_the_pattern_is_recognised():
    spill = "0000 <f>:\n 1:\tkmovw  WORD PTR [rsp-0x20],k2\n"
    assert wide_reloads(spill + " 2:\tmov    rax,QWORD PTR [rsp-0x20]\n")
    assert not wide_reloads(spill + " 2:\tmovzx  eax,WORD PTR [rsp-0x20]\n")


@pytest.fixture(scope="module")
def listings():
    """One for each function."""
    command = ["objdump", "--disassemble", "--demangle", "--no-show-raw-insn", "-M", "intel"]
    return subprocess.check_output([*command, BIN_DIR / "linalgd"], text=True).split("\n\n")


@pytest.mark.parametrize("loop", ["ConvertEach<float, double", "PlainLoop<float, std::less<"])
def test_the_plain_loops_are_vectorised(listings, loop):
    found = [text for text in listings if re.match(rf".*N_AVX2::.*{loop}", text)]
    assert found and all("ymm" in text for text in found)


def test_no_mask_is_reloaded_wider_than_it_was_spilled(listings):
    functions = [text for text in listings if "\tkmov" in text]
    assert functions, "the server has no AVX-512 code"
    assert wide_reloads("\n".join(functions)) == []
