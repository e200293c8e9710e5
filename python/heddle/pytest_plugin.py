"""The fixture `heddle_device`, which pytest finds once the package is installed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from .device import Device
from .records import HeddleError


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("heddle")
    group.addoption("--heddle-gpu", default="h100", help="the GPU of heddle_device, or its file")
    group.addoption("--heddle-timing", action="store_true", help="attach the timing model")
    group.addoption("--heddle-checks", default="", help="attach checkers, such as all")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "heddle(gpu, timing, checks, ...): options of this test's heddle_device"
    )


@contextmanager
def raising_thread_errors() -> Iterator[None]:
    """pytest only warns of an exception that ends a thread."""
    errors: list[HeddleError] = []
    usual_hook = threading.excepthook

    def hook(ending: threading.ExceptHookArgs) -> None:
        if isinstance(ending.exc_value, HeddleError):
            errors.append(ending.exc_value)
        usual_hook(ending)

    threading.excepthook = hook
    try:
        yield
    finally:
        threading.excepthook = usual_hook
    if errors:
        raise errors[0]


@pytest.fixture
def heddle_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """A new emulated GPU. A kernel that has a finding on it fails the test."""
    names = ("gpu", "timing", "checks")
    options = {name: request.config.getoption(f"--heddle-{name}") for name in names}
    for marker in reversed(list(request.node.iter_markers("heddle"))):
        if len(marker.args) > 1:
            raise TypeError("the marker `heddle` takes a GPU, and then only keyword arguments")
        options.update(zip(["gpu"], marker.args, strict=False), **marker.kwargs)
    device = Device(**options)
    with raising_thread_errors():
        yield device
    device.check_leaks()
