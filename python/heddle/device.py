"""Devices, and the modules and kernels on them."""

import ctypes
import json
import operator
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_size_t, c_void_p
from dataclasses import fields, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .arguments import Argument, Arguments
from .interrupting import call_interruptibly
from .library import (
    FIRST_FAULT,
    ON_DEVICE,
    Checking,
    Input,
    OnPrint,
    OnRecord,
    Options,
    Shape,
    Size,
    check,
    library,
    take_text,
)
from .records import Finding, Frame, HeddleError, KernelError, Launch, Line, Parameter

Source = str | bytes | os.PathLike[str]
Sizes = SupportsIndex | Sequence[int]
Record = TypeVar("Record", Launch, Line, Finding, Frame)


def gpus() -> list[str]:
    """The names of the built-in GPUs."""
    return [name.decode() for name in takewhile(bool, map(library().heddle_gpu_built_in, count()))]


def _whole(value: SupportsIndex, what: str, bits: int = 32) -> int:
    if not 0 <= operator.index(value) < 2**bits:
        raise ValueError(f"{what} must be from 0 to 2**{bits} - 1, not {value}")
    return operator.index(value)


def _size(given: Sizes, what: str) -> "ctypes.Array[ctypes.c_uint]":
    sizes = list(given) if isinstance(given, Sequence) else [given]
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{what} needs one to three sizes")
    return Size(*[_whole(size, what) for size in sizes], *[1] * (3 - len(sizes)))


def _input(source: Source) -> Input:
    if isinstance(source, str) and source.endswith((".ptx", ".fatbin", ".cubin")):
        source = Path(source)
    if isinstance(source, os.PathLike):
        name, image = os.fsencode(source), Path(source).read_bytes()
    else:
        name, image = b"<ptx>", source.encode() if isinstance(source, str) else source
    return Input(name, image, len(image))


def _on_release(owner: object, function: Any, *arguments: object) -> None:
    """At exit, another thread may still be running a kernel, so nothing is freed then."""
    weakref.finalize(owner, function, *arguments).atexit = False


_FIELD_NAMES = {
    kind: frozenset(each.name for each in fields(kind)) for kind in (Launch, Line, Finding, Frame)
}


def _record(kind: type[Record], values: Mapping[str, Any]) -> Record:
    """The JSON may have keys that only the command has a use for."""
    return kind(**{name: values[name] for name in values.keys() & _FIELD_NAMES[kind]})


def _launch(record: bytes) -> Launch:
    values = json.loads(record)
    values["grid"], values["block"] = tuple(values["grid"]), tuple(values["block"])
    values["lines"] = tuple(_record(Line, line | line["cost"]) for line in values.get("lines", ()))
    return _record(Launch, values)


def _stack(holder: Mapping[str, Any]) -> tuple[Frame, ...]:
    return tuple(_record(Frame, frame) for frame in holder.get("stack", ()))


def _finding(record: bytes) -> Finding:
    values = json.loads(record)
    values["stack"], values["related"] = _stack(values), _stack(values.get("related", {}))
    return _record(Finding, values)


class _Records:
    """What the library's callbacks have been given since the launch began."""

    def __init__(self) -> None:
        self.launches: list[bytes] = []
        self.findings: list[bytes] = []
        self.printed: list[bytes] = []
        self.errors: list[BaseException] = []
        errors, lib = self.errors, library()

        def keeper(kept: list[bytes], read: Callable[..., bytes]) -> Callable[..., None]:
            def keep(_context: object, *given: object) -> None:
                try:
                    kept.append(read(*given))
                except BaseException as error:  # which ctypes would print and forget
                    errors.append(error)

            return keep

        self.callbacks = (
            OnRecord(keeper(self.launches, lambda it: take_text(lib.heddle_launch_json(it)))),
            OnRecord(keeper(self.findings, lambda it: take_text(lib.heddle_finding_json(it)))),
            OnPrint(keeper(self.printed, ctypes.string_at)),
        )

    def clear(self) -> None:
        for records in (self.launches, self.findings, self.printed, self.errors):
            records.clear()

    def found(self) -> tuple[Finding, ...]:
        if self.errors:
            raise self.errors[0]
        return tuple(map(_finding, self.findings))

    def output(self) -> str:
        return b"".join(self.printed).decode(errors="replace")

    def launch(self) -> Launch:
        findings = self.found()
        # With timing, a child may end before its parent.
        first, *children = sorted(map(_launch, self.launches), key=lambda a: a.start_seconds or 0)
        return replace(
            first,
            finished=all(launch.finished for launch in (first, *children)),
            findings=findings,
            output=self.output(),
            children=tuple(children),
        )


def _warn_of(findings: Sequence[Finding]) -> None:
    for finding in findings:
        warnings.warn(str(finding), RuntimeWarning, stacklevel=1)


class Device:
    """One emulated GPU. It is freed with the last of its modules and arrays.

    `gpu` is a built-in name or the path of a description, and `settings` changes keys of that, as
    in {"l2.size_kib": 4096}. `threads` is how many the host uses; 0 means one for each core.
    `checks` is a list such as "all" or "race,float". `schedules`, `schedule`, `seed`, `timeout`
    and `max_instructions` are as the options of `heddle run`.
    """

    def __init__(
        self,
        gpu: str | os.PathLike[str] = "h100",
        *,
        timing: bool = False,
        flush_caches: bool = False,
        threads: int = 0,
        settings: Mapping[str, int | str] | None = None,
        checks: str = "",
        schedules: int = 0,
        schedule: int = 0,
        seed: int = 0,
        timeout: float = 0,
        max_instructions: int = 0,
    ) -> None:
        lib, description = library(), c_void_p()
        self._handle, self._records, self._lock = c_void_p(), _Records(), threading.Lock()
        options = Options(timing, _whole(threads, "threads"), *self._records.callbacks)
        options.flushes_caches = flush_caches
        if not timeout >= 0 or not 0 <= max_instructions < 2**64:
            raise ValueError("timeout and max_instructions are 0 for no limit, or above it")
        options.timeout, options.max_instructions = timeout, max_instructions
        options.ptxas = b"ptxas"
        chosen = ctypes.c_uint()
        if checks:
            check(lib.heddle_checks_parse(checks.encode(), byref(chosen)))
        self._has_checks = bool(chosen.value)
        options.checking = Checking(
            chosen,
            _whole(schedule, "schedule", 64),
            _whole(schedules, "schedules"),
            _whole(seed, "seed", 64),
        )
        check(lib.heddle_gpu_load(os.fsencode(gpu), byref(description)))
        try:
            for key, value in (settings or {}).items():
                check(lib.heddle_gpu_set(description, f"{key}={value}".encode()))
            check(lib.heddle_device_create(description, byref(options), byref(self._handle)))
            self.name: str = lib.heddle_gpu_name(description).decode(errors="replace")
        finally:
            lib.heddle_gpu_free(description)
        _on_release(self, lib.heddle_device_destroy, self._handle)
        self._unreported_leaks: list[Finding] = []
        weakref.finalize(self, _warn_of, self._unreported_leaks)

    def load(self, source: Source, *others: Source) -> "Module":
        """Takes PTX text, a fatbin or cubin, or the path of one of those. Several are linked."""
        inputs = [_input(each) for each in (source, *others)]
        handle, array = c_void_p(), (Input * len(inputs))(*inputs)
        check(library().heddle_module_link(self._handle, array, len(inputs), byref(handle)))
        for note in takewhile(bool, (library().heddle_module_note(handle, i) for i in count())):
            warnings.warn(note.decode(errors="replace"), RuntimeWarning, stacklevel=2)
        return Module(self, handle)

    def array(self, values: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """A copy in device memory. Launches use it in place, and its address stays the same."""
        original = np.asarray(values, dtype)
        if original.dtype.hasobject:
            raise ValueError("an array of objects cannot be on a device")
        memory = self._allocate(original.nbytes, "array")
        copy = memory.view(original.dtype.newbyteorder("=")).reshape(original.shape)
        copy[...] = original
        return copy

    def check_leaks(self) -> None:
        """With the check "leaks", raises HeddleError if kernels have not freed all that they took.

        Without this call, the device warns of a leak when it is freed, or when Python exits.
        """
        with self._lock:
            self._unreported_leaks.clear()
            if leaks := self._find_leaks():
                raise HeddleError("\n".join(map(str, leaks)))

    def _find_leaks(self) -> tuple[Finding, ...]:
        self._records.clear()
        library().heddle_check_heap(self._handle)
        return self._records.found()

    def _allocate_copy(self, size: int, label: str) -> NDArray[np.uint8]:
        """For arrays of the host. It is tracked, so that unwritten values are followed into it."""
        memory = self._allocate(size, label)
        if self._has_checks:
            library().heddle_track(self._handle, memory.ctypes.data, size, True)
            library().heddle_note_write(self._handle, memory.ctypes.data, None, size)
        return memory

    def _launch(self, kernel: c_void_p, shape: Shape, arguments: Arguments) -> Launch:
        lib, values = library(), arguments.values
        pointers = ctypes.cast((ctypes.c_char_p * len(values))(*values), ctypes.POINTER(c_void_p))

        def run() -> None:
            status = lib.heddle_launch(kernel, byref(shape), pointers)
            # A fault is told by its finding, but must not pass if it has none.
            if status < FIRST_FAULT or not (self._records.findings and self._records.launches):
                check(status)
            # After another finding, such as a race, unwritten values would only be its consequence.
            if self._has_checks and not self._records.findings:
                for memory in arguments.allocations:
                    lib.heddle_note_read(self._handle, memory.ctypes.data, memory.nbytes)

        with self._lock:
            self._records.clear()
            lib.heddle_device_resume(self._handle)
            try:
                call_interruptibly(run, lambda: lib.heddle_device_interrupt(self._handle))
            except KeyboardInterrupt as interruption:
                if not (self._records.findings and self._records.launches):
                    raise
                raise interruption from KernelError(self._records.launch())
            finally:
                sys.stdout.write(self._records.output())
            launch = self._records.launch()
            if self._has_checks:
                self._unreported_leaks[:] = self._find_leaks()
        return launch

    def _allocate(self, size: int, label: str) -> NDArray[np.uint8]:
        pointer = c_void_p()
        check(library().heddle_allocate(self._handle, size, label.encode(), byref(pointer)))
        memory = (ctypes.c_uint8 * size).from_address(pointer.value or 0)
        _on_release(memory, lambda: library().heddle_free(self._handle, pointer))
        return np.frombuffer(memoryview(memory), np.uint8)

    def _holds(self, array: NDArray[Any]) -> bool:
        place: int = library().heddle_locate(self._handle, array.ctypes.data, array.nbytes)
        return place == ON_DEVICE


class Module:
    """Kernels and variables. `module[name]` is a kernel."""

    def __init__(self, device: Device, handle: c_void_p) -> None:
        self.device, self._handle = device, handle
        _on_release(self, lambda _device: library().heddle_module_unload(handle), device)

    @property
    def kernels(self) -> list["Kernel"]:
        handles = (library().heddle_module_kernel(self._handle, index) for index in count())
        return [Kernel(self, c_void_p(handle)) for handle in takewhile(bool, handles)]

    def __getitem__(self, name: str) -> "Kernel":
        """By its symbol, its demangled name, or that without parameters."""
        handle = c_void_p()
        check(library().heddle_module_find(self._handle, name.encode(), byref(handle)))
        return Kernel(self, handle)

    def variable(self, name: str, dtype: DTypeLike) -> NDArray[Any]:
        """A view of a .global or .const variable, to read or to write."""
        pointer, size = c_void_p(), c_size_t()
        check(
            library().heddle_module_variable(
                self._handle, name.encode(), byref(pointer), byref(size)
            )
        )
        memory = (ctypes.c_uint8 * size.value).from_address(pointer.value or 0)
        _on_release(memory, lambda _module: None, self)
        return np.frombuffer(memoryview(memory), dtype)


class Kernel:
    def __init__(self, module: Module, handle: c_void_p) -> None:
        lib = library()
        self.module, self._handle = module, handle
        self.name: str = lib.heddle_kernel_name(handle).decode(errors="replace")
        indices = range(lib.heddle_kernel_parameter_count(handle))
        self.parameters = tuple(
            Parameter(raw.name.decode(), raw.type.decode(), raw.bytes, raw.is_array)
            for raw in (lib.heddle_kernel_parameter(handle, index) for index in indices)
        )

    def __call__(
        self,
        *arguments: Argument,
        grid: Sizes,
        block: Sizes,
        shared: int = 0,
        cluster: Sizes = (0, 0, 0),
        cooperative: bool = False,
        check_findings: bool = True,
    ) -> Launch:
        """Runs the kernel to its end, and leaves what it wrote in the arrays that it was given.

        Any finding raises KernelError, unless `check_findings` is false. A kernel that a fault
        or Ctrl-C stopped changes no array on the host.
        """
        device = self.module.device
        shape = Shape(
            _size(grid, "grid"),
            _size(block, "block"),
            _whole(shared, "shared"),
            _size(cluster, "cluster"),
            cooperative,
        )
        prepared = Arguments(arguments, self.parameters, device._holds, device._allocate_copy)
        launch = device._launch(self._handle, shape, prepared)
        try:
            if launch.finished:
                prepared.copy_back()
        finally:
            if launch.findings and check_findings:
                raise KernelError(launch)
        return launch
