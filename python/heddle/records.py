"""What a launch gives back. The fields are those of the JSON result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    size: int
    is_array: bool


@dataclass(frozen=True)
class Frame:
    """A place in a kernel, or a call that led there."""

    function: str
    ptx_file: str
    ptx_line: int
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Finding:
    """All that one instruction did wrong in one way. The message is about the first thread."""

    kind: str
    message: str
    kernel: str
    count: int
    ptx_file: str
    ptx_line: int
    ptx_column: int
    ptx_text: str
    file: str | None = None
    line: int | None = None
    stack: tuple[Frame, ...] = ()
    related: tuple[Frame, ...] = ()  # such as the other access of a race

    def __str__(self) -> str:
        if not self.ptx_line:
            return f"{self.kind}: {self.message}"
        source = f" ({self.file}:{self.line})" if self.file else ""
        return f"{self.ptx_file}:{self.ptx_line}{source}: {self.kind}: {self.message}"


@dataclass(frozen=True)
class Line:
    """What one instruction of the PTX has cost. States are in warp-cycles."""

    index: int
    ptx_file: str
    ptx_line: int
    ptx_text: str
    states: Mapping[str, int]
    memory_stalls: Mapping[str, int]
    file: str | None = None
    line: int | None = None
    issued: int = 0
    executed: int = 0
    threads: int = 0
    awaited: int = 0
    awaited_briefly: int = 0
    requests: int = 0
    sectors: int = 0
    ideal_sectors: int = 0
    wavefronts: int = 0
    ideal_wavefronts: int = 0


@dataclass(frozen=True)
class Launch:
    """The findings and the output are also those of the grids that it launched."""

    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    finished: bool
    warp_instructions: int
    thread_instructions: int
    cycles: int | None = None
    seconds: float | None = None
    start_seconds: float | None = None
    transactions: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    states: Mapping[str, int] = field(default_factory=dict)
    memory_stalls: Mapping[str, int] = field(default_factory=dict)
    lines: tuple[Line, ...] = ()
    activity: Sequence[Sequence[int]] = ()
    touched_bytes: int = 0
    register_source: str | None = None
    findings: tuple[Finding, ...] = ()
    output: str = ""
    children: tuple["Launch", ...] = ()


class HeddleError(Exception):
    """Bad PTX, an unknown GPU or kernel, a launch that the GPU would refuse, or a leak."""


class KernelError(HeddleError):
    """A kernel ran, and did something wrong."""

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self.launch = launch

    def __str__(self) -> str:
        return "\n".join(map(str, self.launch.findings))
