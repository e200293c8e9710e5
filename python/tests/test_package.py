"""The installed package. Expected values come from NumPy."""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import heddle

ROOT = Path(__file__).parents[2]
SAXPY = ROOT / "examples/saxpy.ptx"
ARGUMENTS = ROOT / "tests/cli/arguments.ptx"
pytest_plugins = ["pytester"]


@pytest.fixture
def saxpy(heddle_device):
    return heddle_device.load(SAXPY)["saxpy"]


def ramp(count=100):
    return np.arange(count, dtype=np.float32)


def test_a_launch_changes_its_arrays(saxpy):
    x, y = ramp(), np.ones(100, np.float32)
    launch = saxpy(100, 2.5, x, y, grid=1, block=128)
    np.testing.assert_array_equal(y, 2.5 * x + 1)
    assert (launch.grid, launch.finished, launch.seconds) == ((1, 1, 1), True, None)


@pytest.mark.heddle("v100", timing=True, settings={"gpu.clock_mhz": 1000})
def test_timing_is_that_of_the_description(saxpy):
    launch = saxpy(4096, 1, ramp(4096), ramp(4096), grid=16, block=(256, 1))
    assert launch.seconds == pytest.approx(launch.cycles / 1e9)
    assert launch.transactions["load"]["32"] == 2 * 4096 * 4 // 32
    assert [line.sectors for line in launch.lines if "ld.global" in line.ptx_text] == [512, 512]
    assert sum(sum(line.states.values()) for line in launch.lines) == sum(launch.states.values())


def test_a_finding_is_raised_or_returned(saxpy):
    with pytest.raises(heddle.KernelError, match="past the end of the allocation 'argument 2'"):
        saxpy(100, 1, ramp(99), ramp(), grid=1, block=128)
    (finding,) = saxpy(100, 1, ramp(99), ramp(), grid=1, block=128, check_findings=False).findings
    assert finding.kind == "out-of-bounds"
    assert finding.ptx_text.split()[0] in SAXPY.read_text().splitlines()[finding.ptx_line - 1]


def test_a_fault_leaves_arrays_as_they_were(saxpy):
    y = ramp()
    assert not saxpy(100, 1, None, y, grid=1, block=128, check_findings=False).finished
    np.testing.assert_array_equal(y, ramp())


def test_arrays_that_overlap_stay_one(saxpy):
    both = ramp(40)
    saxpy(20, 2, both, both[20:], grid=1, block=32)
    np.testing.assert_array_equal(both, [*ramp(20), *(ramp(40)[20:] + 2 * ramp(20))])


def test_a_device_array_outlives_its_device():
    device = heddle.Device()
    y = device.array(ramp())
    device.load(SAXPY.read_text())["saxpy"](100, 3, y, y, grid=1, block=128)
    del device
    gc.collect()
    np.testing.assert_array_equal(y, 4 * ramp())


def test_a_read_only_array_may_only_be_read(saxpy):
    fixed = ramp()
    fixed.flags.writeable = False
    saxpy(100, 1, fixed, ramp(), grid=1, block=128)
    with pytest.raises(ValueError, match="argument 3, which is read-only"):
        saxpy(100, 1, ramp(), fixed, grid=1, block=128)


def test_scalars_and_structs_arrive(heddle_device):
    out, pair = np.zeros(7, np.uint32), np.arange(4, dtype=np.uint16).tobytes()
    heddle_device.load(ARGUMENTS)["copy"](np.int64(-2), -0.5, 1, 2.0, pair, out, grid=1, block=1)
    wanted = [np.int32(-2), np.float32(-0.5), np.float64(1), np.float32(2)]
    assert out.tobytes() == b"".join(each.tobytes() for each in wanted) + pair


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 1, ramp()), "takes 4 arguments, not 3"),
        ((1.5, 1, ramp(), ramp()), "argument 0 is a float"),
        ((2**32, 1, ramp(), ramp()), "argument 0 does not fit .u32"),
        ((1, 1e60, ramp(), ramp()), "argument 1 does not fit .f32"),
        ((ramp(), 1, ramp(), ramp()), "not a pointer"),
        ((1, 1, [1.0], ramp()), "argument 2 is a list"),
        ((1, 1, ramp()[::2], ramp()), "not in C order"),
        ((1, 1, ramp().astype(">f4"), ramp()), "cannot read"),
    ],
)
def test_a_wrong_argument_is_named(saxpy, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        saxpy(*arguments, grid=1, block=1)


def test_errors_have_the_library_s_message(heddle_device, saxpy):
    with pytest.raises(heddle.HeddleError, match=r"<ptx>:1:\d+: error"):
        heddle_device.load("nonsense")
    with pytest.raises(heddle.HeddleError, match="did you mean 'saxpy'"):
        saxpy.module["daxpy"]
    with pytest.raises(heddle.HeddleError, match="block"):
        saxpy(1, 1, ramp(), ramp(), grid=1, block=2048)
    with pytest.raises(ValueError, match="grid"):
        saxpy(1, 1, ramp(), ramp(), grid=2**32 + 1, block=1)


def test_modules_link_and_have_variables(heddle_device):
    module = heddle_device.load(ROOT / "tests/cli/caller.ptx", str(ROOT / "tests/cli/callee.ptx"))
    module.variable("base", np.int32)[:] = 5
    out = np.zeros(1, np.int32)
    module["fill"](out, grid=1, block=1)
    assert out[0] == 15


def test_what_a_kernel_prints_is_kept_and_shown(heddle_device, capsys):
    source = (ROOT / "tests/kernels/printf.ptx").read_text()
    wanted = [line[11:] for line in source.splitlines() if line.startswith("// prints: ")]
    grid, block = map(int, source.split("// launch:")[1].split()[:2])
    launch = heddle_device.load(source)["test"](np.zeros(64, np.int32), grid=grid, block=block)
    assert launch.output.splitlines() == capsys.readouterr().out.splitlines() == wanted


def test_the_fixture_takes_its_gpu_from_the_command_line(pytester):
    pytester.makepyfile("def test(heddle_device): assert 'V100' in heddle_device.name")
    pytester.runpytest("--heddle-gpu", "v100").assert_outcomes(passed=1)


def test_the_command_comes_with_it(tmp_path):
    result = tmp_path / "result.json"
    command = [sys.executable, "-m", "heddle", "exec", "--json", result, "--", "true"]
    subprocess.run(command, check=True)
    assert json.loads(result.read_text())["gpu"] in heddle.gpus()


@pytest.mark.heddle(checks="all")
def test_a_race_has_both_accesses(heddle_device):
    reverse = heddle_device.load(ROOT / "tests/cli/reverse.ptx")["reverse"]
    out, given = np.zeros(64, np.uint32), np.arange(64, dtype=np.uint32)
    assert reverse(out, given, 0, grid=1, block=64).touched_bytes == 512
    np.testing.assert_array_equal(out, given[::-1])
    with pytest.raises(heddle.KernelError) as caught:
        reverse(out, given, 1, grid=1, block=64)
    (race,) = caught.value.launch.findings
    assert (race.kind, race.stack[0].ptx_line, race.related[0].ptx_line) == ("race", 19, 23)


def test_a_runaway_kernel_is_cut_short():
    ptx = ".version 8.0\n.target sm_70\n.address_size 64\n.entry spin() {\nagain: bra again; }"
    for limit in ({"timeout": 0.05}, {"max_instructions": 1000}):
        with pytest.raises(heddle.KernelError) as caught:
            heddle.Device(**limit).load(ptx)["spin"](grid=1, block=1)
        (finding,) = caught.value.launch.findings
        assert (finding.kind, finding.ptx_line) == ("cut-short", 5)


HEADER = ".version 8.0\n.target sm_70\n.address_size 64\n"

# It sets the word at `flag`, writes past the end of `out`, and then counts for ever.
ENDLESS = """.entry endless(.param .u64 flag, .param .u64 out) {
    .reg .b64 a, n;
    ld.param.u64 a, [out]; st.global.u32 [a], 1; st.global.u32 [a+4], 1;
    ld.param.u64 a, [flag]; st.volatile.global.u32 [a], 1; mov.u64 n, 0;
    again: add.u64 n, n, 1; st.global.u64 [a+8], n; bra again; }"""

# It copies shared memory that nothing has written.
UNWRITTEN = """.entry copy(.param .u64 out) {
    .shared .align 4 .b32 tile[32]; .reg .b64 a, s, i; .reg .b32 v;
    cvt.u64.u32 i, %tid.x; shl.b64 i, i, 2; mov.u64 s, tile; add.u64 s, s, i;
    ld.shared.u32 v, [s]; ld.param.u64 a, [out]; add.u64 a, a, i; st.global.u32 [a], v; }"""

HEAP = """.extern .func (.param .b64 p) malloc(.param .b64 n);
.extern .func free(.param .b64 p);
.global .b64 kept;
.entry take() { .reg .b64 a; .param .b64 n; .param .b64 p;
    st.param.b64 [n], 48; call (p), malloc, (n); ld.param.b64 a, [p]; st.global.b64 [kept], a; }
.entry give() { .reg .b64 a; .param .b64 p;
    ld.global.b64 a, [kept]; st.param.b64 [p], a; call free, (p); }"""


@pytest.mark.parametrize("way", [{}, {"timing": True}, {"checks": "all"}, {"schedules": 2}])
def test_ctrl_c_interrupts_a_kernel(way):
    gc.collect()  # Python ignores a KeyboardInterrupt that lands in a finalizer.
    device = heddle.Device(timeout=30, **way)
    flag, out = device.array(np.zeros(2, np.uint64)), np.zeros(1, np.uint32)
    has_ended = threading.Event()

    def press_once_it_runs():
        while not flag[0] and not has_ended.wait(0.01):
            pass
        os.kill(os.getpid(), signal.SIGINT)

    usual_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press_once_it_runs).start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            device.load(HEADER + ENDLESS)["endless"](flag, out, grid=1, block=1)
    finally:
        has_ended.set()
        signal.signal(signal.SIGINT, usual_handler)
    found = {each.kind: each.message for each in caught.value.__cause__.launch.findings}
    assert "interrupted" in found["cut-short"]
    assert "out-of-bounds" in found
    assert out[0] == 0

    # This launch is long enough to be asked whether it should stop.
    y = np.ones(1 << 18, np.float32)
    device.load(SAXPY)["saxpy"](len(y), 2, y, y, grid=len(y) // 256, block=256)
    assert (y == 3).all()


def test_a_finding_that_cannot_be_read_is_not_lost(saxpy, monkeypatch):
    monkeypatch.setattr(heddle.library.library(), "heddle_finding_json", lambda _: None)
    with pytest.raises(MemoryError):
        saxpy(100, 1, ramp(99), ramp(), grid=1, block=128)


@pytest.mark.heddle(checks="all")
def test_unwritten_values_are_followed_into_arrays(heddle_device):
    with pytest.raises(heddle.KernelError, match=r"^uninitialized: what the host reads"):
        heddle_device.load(HEADER + UNWRITTEN)["copy"](ramp(32), grid=1, block=32)


def test_a_leak_is_raised_or_warned_of():
    module = heddle.Device(checks="leaks").load(HEADER + HEAP)
    module["take"](grid=1, block=1)
    with pytest.raises(heddle.HeddleError, match="never free 48 bytes"):
        module.device.check_leaks()
    module["give"](grid=1, block=1)
    module.device.check_leaks()
    module["take"](grid=1, block=1)
    with pytest.warns(RuntimeWarning, match="never free 48 bytes"):
        del module
        gc.collect()


@pytest.mark.parametrize(
    ("marker", "body", "message"),
    [
        ("checks='leaks'", "module['take'](grid=1, block=1)", "never free"),
        ("", "in_thread(module['copy'], None, grid=1, block=1)", "out-of-bounds"),
        ("'v100', True", "pass", "only keyword arguments"),
    ],
)
def test_the_fixture_lets_nothing_pass(pytester, marker, body, message):
    pytester.makepyfile(f"""
        import pytest, threading
        def in_thread(kernel, *arguments, **shape):
            thread = threading.Thread(target=kernel, args=arguments, kwargs=shape)
            thread.start()
            thread.join()
        @pytest.mark.heddle({marker})
        def test(heddle_device):
            module = heddle_device.load({HEADER + HEAP + UNWRITTEN!r})
            {body}
    """)
    result = pytester.runpytest_subprocess()
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines([f"E *{message}*"])


@pytest.mark.parametrize("option", [{"timeout": float("nan")}, {"schedule": -1}, {"seed": 2**64}])
def test_an_option_that_would_wrap_is_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        heddle.Device(**option)
