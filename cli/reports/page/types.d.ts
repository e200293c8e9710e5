// What html.c gives the page, and the part of Chart.js that it uses. docs/formats.md has the meanings.
type Counts = Record<string, number>;
type Content = Node | string | null | Content[];

interface Place {
    ptx_file?: string;
    ptx_line?: number;
    file?: string;
    line?: number;
}

interface Line extends Place {
    ptx_text: string;
    share: number;
    cause: string;
    instruction?: string;
    cost: { executed?: number };
}

interface Kernel {
    kernel: string;
    launches: number;
    seconds: number;
    uncertainty: number;
    warp_instructions: number;
    metrics: Counts;
    lines: Line[];
    longest: { seconds?: number; activity?: number[][] };
    // With timing.
    bound: string;
    limiter: string;
    busy: Counts;
    states: Counts;
    costliest: Line[];
}

interface Launch {
    kernel: number;
    grid: number[] | null;
    block: number[] | null;
    instructions: number;
    start: number;
    seconds: number;
    dram: number;
    issue: number;
    stopped: boolean;
}

interface Frame extends Place {
    function: string;
}

interface Finding extends Place {
    kind: string;
    message: string;
    kernel?: string;
    count?: number;
    ptx_text?: string;
    stack?: Frame[];
    related?: { role: string; stack: Frame[] };
}

interface Run {
    file?: string;
    program?: string;
    gpu: string;
    note: string;
    device?: { name: string; settings: string[]; clock_mhz: number; peaks: Counts };
    launches: Launch[];
    kernels: Kernel[];
    findings?: Finding[];
    notes?: string[];
    refused_launches?: { kernel: string; message: string; count: number }[];
    sources?: Record<string, Record<string, string>>;
}

interface Point {
    x: number;
    y: number;
    label?: string;
}

interface Series {
    label: string;
    data: Point[];
    style: "dots" | "line" | "steps" | "guide";
}

interface Axis {
    title: string;
    logarithmic?: boolean;
    min?: number;
    max?: number;
}

interface Correlation {
    title: string;
    agreement: Record<string, number | null>;
    points: Point[];
}

interface Data {
    version: string;
    runs: Run[];
    pairs: [string, string][] | null;
    correlation: Correlation[] | null;
}

declare class Chart {
    constructor(canvas: HTMLCanvasElement, configuration: object);
    static instances: Record<string, Chart>;
    canvas: HTMLCanvasElement;
    destroy(): void;
}
