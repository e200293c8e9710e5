"""heddle.h, for ctypes."""

import ctypes
from ctypes import POINTER, Structure, c_bool, c_char_p, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from .records import HeddleError

NATIVE = Path(__file__).parent / "native"
FIRST_FAULT = 6
ON_DEVICE = 1

Size = c_uint * 3
OnRecord = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
OnPrint = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)


class Choice(Structure):
    _fields_ = (
        ("kernels", c_char_p),
        ("limits", ctypes.c_uint64 * 3),
        ("samples", c_bool),
        ("skips_the_rest", c_bool),
        ("on_last", c_void_p),
    )


class Checking(Structure):
    _fields_ = (
        ("checks", c_uint),
        ("schedule", ctypes.c_uint64),
        ("schedules", c_uint),
        ("seed", ctypes.c_uint64),
        ("console", c_void_p * 6),
    )


class Options(Structure):
    _fields_ = (
        ("timing", c_bool),
        ("threads", c_uint),
        ("on_launch", OnRecord),
        ("on_finding", OnRecord),
        ("on_print", OnPrint),
        ("context", c_void_p),
        ("sibling", c_void_p),
        ("ordinal", c_uint),
        ("flushes_caches", c_bool),
        ("watched_sm", c_uint),
        ("on_event", c_void_p),
        ("on_pipeline", c_void_p),
        ("watched_cycles", ctypes.c_uint64 * 2),
        ("choice", Choice),
        ("ptxas", c_char_p),
        ("estimates_registers", c_bool),
        ("checking", Checking),
        ("timeout", ctypes.c_double),
        ("max_instructions", ctypes.c_uint64),
        ("terminal", c_void_p),
    )


class Input(Structure):
    _fields_ = (("name", c_char_p), ("image", c_char_p), ("bytes", c_size_t))


class RawParameter(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_char_p),
        ("bytes", c_size_t),
        ("is_array", c_bool),
        ("offset", c_size_t),
    )


class Shape(Structure):
    _fields_ = (
        ("grid", Size),
        ("block", Size),
        ("shared_bytes", c_size_t),
        ("cluster", Size),
        ("cooperative", c_bool),
        ("has_carveout", c_bool),
        ("carveout_percent", c_uint),
        ("priority", c_int),
    )


Out = POINTER(c_void_p)

# The result, then the parameters.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "error": (c_char_p,),
    "gpu_built_in": (c_char_p, c_size_t),
    "gpu_load": (c_int, c_char_p, Out),
    "gpu_set": (c_int, c_void_p, c_char_p),
    "gpu_name": (c_char_p, c_void_p),
    "gpu_free": (None, c_void_p),
    "launch_json": (c_void_p, c_void_p),
    "finding_json": (c_void_p, c_void_p),
    "checks_parse": (c_int, c_char_p, POINTER(c_uint)),
    "device_create": (c_int, c_void_p, POINTER(Options), Out),
    "device_destroy": (None, c_void_p),
    "device_interrupt": (None, c_void_p),
    "device_resume": (None, c_void_p),
    "track": (None, c_void_p, c_void_p, c_size_t, c_bool),
    "note_write": (None, c_void_p, c_void_p, c_void_p, c_size_t),
    "note_read": (None, c_void_p, c_void_p, c_size_t),
    "check_heap": (None, c_void_p),
    "allocate": (c_int, c_void_p, c_size_t, c_char_p, Out),
    "free": (c_int, c_void_p, c_void_p),
    "locate": (c_int, c_void_p, c_void_p, c_size_t),
    "module_link": (c_int, c_void_p, POINTER(Input), c_size_t, Out),
    "module_note": (c_char_p, c_void_p, c_size_t),
    "module_unload": (None, c_void_p),
    "module_kernel": (c_void_p, c_void_p, c_size_t),
    "module_find": (c_int, c_void_p, c_char_p, Out),
    "module_variable": (c_int, c_void_p, c_char_p, Out, POINTER(c_size_t)),
    "kernel_name": (c_char_p, c_void_p),
    "kernel_parameter_count": (c_size_t, c_void_p),
    "kernel_parameter": (RawParameter, c_void_p, c_size_t),
    "launch": (c_int, c_void_p, POINTER(Shape), Out),
}


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(NATIVE / "lib/libheddle.so.0"))
    for name, (result, *parameters) in SIGNATURES.items():
        function = getattr(loaded, "heddle_" + name)
        function.restype, function.argtypes = result, parameters
    loaded.free.restype, loaded.free.argtypes = None, [c_void_p]
    return loaded


def check(status: int) -> None:
    if status:
        raise HeddleError(library().heddle_error().decode(errors="replace"))


def take_text(pointer: int | None) -> bytes:
    """Copies and frees a string that the library has allocated."""
    if not pointer:
        raise MemoryError
    text = ctypes.string_at(pointer)
    library().free(pointer)
    return text
