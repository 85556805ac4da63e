"""Repair and diff a large GGUF, against doing the same to its vocabulary alone.

    python benchmarks/repair.py GGUF SOURCE [--gigabytes 2] [--folder DIR]

GGUF is a vocabulary without tensors. It is given generated tensors, in a file that is deleted
afterwards. Each command runs in a process of its own, whose peak memory and time are reported.
"""

import argparse
import hashlib
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gguf

from tokspec.impl.formats.gguf import container as gguf_container

TENSOR_BYTES = 64 << 20


def with_tensors(vocabulary: Path, path: Path, count: int) -> None:
    metadata = gguf_container.read_metadata(vocabulary)
    head = gguf_container.pack_header(count, len(metadata.values))
    head += vocabulary.read_bytes()[len(head) : metadata.end]
    for index in range(count):
        name = f"blk.{index}.weight".encode()
        head += struct.pack("<Q", len(name)) + name
        head += struct.pack("<IQIQ", 1, TENSOR_BYTES // 4, 0, index * TENSOR_BYTES)
    with path.open("wb") as file:
        file.write(head + bytes(-len(head) % gguf_container.DEFAULT_ALIGNMENT))
        # In small blocks: a child's peak memory is never reported below its parent's.
        block = os.urandom(1 << 20)
        for index in range(count * TENSOR_BYTES // len(block)):
            file.write(struct.pack("<Q", index) + block[8:])


def tensor_hashes(path: Path) -> dict[str, str]:
    """Hash each tensor, where the `gguf` package finds it."""
    tensors = gguf.GGUFReader(path).tensors
    return {tensor.name: hashlib.sha256(tensor.data).hexdigest() for tensor in tensors}


def measure(*arguments: object) -> tuple[float, float, float]:
    """Return the peak MB, the CPU seconds and the wall seconds of one command."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "tokspec", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode > 1:
        sys.exit(f"tokspec {arguments[0]} could not run")
    megabytes = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    return megabytes, usage.ru_utime + usage.ru_stime, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("vocabulary", type=Path)
    parser.add_argument("source")
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--folder", help="where to put the two large files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        small, large, out = options.vocabulary, Path(folder, "large.gguf"), Path(folder, "out.gguf")
        with_tensors(small, large, max(round(options.gigabytes * (1 << 30) / TENSOR_BYTES), 1))
        print(f"{large.stat().st_size:,} bytes against {small.stat().st_size:,}")
        for command, rest in (
            ("diff", [options.source]),
            ("repair", ["--from", options.source, "-o", out, "--force"]),
        ):
            alone, whole = (measure(command, model, *rest) for model in (small, large))
            for unit, one, other in zip(("MB", "CPU s", "wall s"), alone, whole, strict=True):
                print(
                    f"{command:<7}{unit:<7}{one:8.1f} alone {other:8.1f} large  x{other / one:.2f}"
                )
        before, after = tensor_hashes(large), tensor_hashes(out)
        kept = len(before.items() & after.items())
        print(f"{kept} of {len(before)} tensors keep their hashes")
        sys.exit(before != after)


if __name__ == "__main__":
    main()
