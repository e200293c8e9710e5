"""Other people's Python packages, where they are installed."""

import os
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import heddle

HERE = Path(__file__).parent


def needs(module):
    try:
        missing = find_spec(module) is None
    except ModuleNotFoundError:
        missing = True
    return pytest.mark.skipif(missing, reason=f"{module} is not installed")


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("triton_matmul.py", marks=needs("triton")),
        pytest.param("numba_histogram.py", marks=needs("numba_cuda")),
    ],
)
def test_example(script, tmp_path):
    environment = {**os.environ, "TRITON_HOME": str(tmp_path)}
    subprocess.run([sys.executable, HERE.parent / "examples" / script], check=True, env=environment)


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("with_bindings.py", marks=needs("cuda.bindings")),
        pytest.param("with_numba.py", marks=needs("numba_cuda")),
        pytest.param("with_cupy.py", marks=needs("cupy")),
        pytest.param("with_pycuda.py", marks=needs("pycuda")),
    ],
)
def test_under_exec(script, tmp_path):
    caches = {"CUPY_CACHE_DIR": str(tmp_path), "PYCUDA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "heddle", "exec", sys.executable, HERE / "clients" / script]
    subprocess.run(command, check=True, env={**os.environ, **caches})


@needs("triton")
def test_a_cubin_of_triton_has_the_source_lines_of_its_ptx(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_HOME", str(tmp_path))
    example = runpy.run_path(str(HERE.parent / "examples/triton_matmul.py"))
    compiled = example["compiled"]
    kernel = heddle.Device("h100", timing=True).load(compiled.asm["cubin"])["matmul"]
    arguments = [example[name] for name in ("a", "b", "c", "SIZE")] + example["scratch"]
    block = 32 * compiled.metadata.num_warps
    launch = kernel(*arguments, grid=1, block=block, shared=compiled.metadata.shared)

    def accesses(lines):
        return {line.ptx_line: (line.file, line.line) for line in lines if line.requests}

    assert accesses(launch.lines) == accesses(example["launch"].lines)
    assert len(set(accesses(launch.lines).values())) >= 3
