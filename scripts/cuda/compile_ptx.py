"""Compiles kernels/cuda to PTX with NVRTC, which needs no GPU, driver or toolkit.

Usage: compile_ptx.py FOLDER_OF_LIBNVRTC OUTPUT_FOLDER
"""

import ctypes
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "kernels/cuda"
ELEMENTS = {"fp16": [], "fp32": ["-DPRECISE"]}
ARCHITECTURES = (75, 80)
# The emulator fuses only what the source fuses, and so must the card.
OPTIONS = ["-std=c++17", "-default-device", "-fmad=false"]


def strings(values: list[bytes]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(values))(*values)


def compile_ptx(nvrtc: ctypes.CDLL, options: list[str]) -> bytes:
    program = ctypes.c_void_p()

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value

    # The sources go in as text, so that no path reaches the output.
    headers = sorted(SOURCES.glob("*.h"))
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program),
        (SOURCES / "kernels.cu").read_bytes(),
        b"kernels.cu",
        len(headers),
        strings([header.read_bytes() for header in headers]),
        strings([header.name.encode() for header in headers]),
    )
    failed = nvrtc.nvrtcCompileProgram(
        program, len(options), strings([option.encode() for option in options])
    )
    log = fetch("ProgramLog").decode()
    if failed or log:
        sys.exit(log)
    return fetch("PTX")


def main(libraries: Path, output: Path) -> None:
    ctypes.CDLL(str(min(libraries.glob("libnvrtc-builtins.so.*"))))  # NVRTC opens it by name
    nvrtc = ctypes.CDLL(str(min(libraries.glob("libnvrtc.so.*"))))
    for element, defines in ELEMENTS.items():
        for architecture in ARCHITECTURES:
            ptx = compile_ptx(nvrtc, [f"-arch=compute_{architecture}", *OPTIONS, *defines])
            (output / f"{element}_{architecture}.ptx").write_bytes(ptx)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
