// The page: a comparison or a correlation, if there is one, and then one run at a time.

/** @type {(run: Run) => string} */
const gpuOf = (run) => (run.device ? [run.device.name, ...run.device.settings].join(", ") : run.gpu);

/** @type {(frames?: Frame[]) => HTMLElement[]} */
const stackOf = (frames = []) =>
    frames.map((frame, i) => make("div.note", `${i ? "from" : "in"} ${frame.function}, at ${placeOf(frame)}`));

/** @type {(findings: Finding[]) => HTMLElement} */
function findingsSection(findings) {
    /** @type {(finding: Finding) => Content[]} */
    const cellsOf = (finding) => [
        make("b.fault", finding.kind),
        placeOf(finding),
        count(finding.count || 1),
        [
            make("div.message", finding.message),
            finding.ptx_text ? make("div.code", finding.ptx_text) : null,
            stackOf(finding.stack),
            finding.related ? [make("div", `${finding.related.role}:`), stackOf(finding.related.stack)] : null,
        ],
    ];
    return section("Findings", table(["Kind", "Place", "#Times", "What happened"], findings, cellsOf, { rows: 8 }));
}

/** @type {(run: Run) => HTMLElement} */
function launchesSection(run) {
    const isTimed = run.launches.some((launch) => launch.seconds);
    const timed = ["#Start", "#Time", "#DRAM", "#Issue"];
    /** @type {(entry: [number, Launch]) => Content[]} */
    const cellsOf = ([number, launch]) => [
        String(number + 1),
        [clipped(run.kernels[launch.kernel].kernel), launch.stopped ? make("b.fault", " stopped") : null],
        (launch.grid || []).join(" × "),
        (launch.block || []).join(" × "),
        count(launch.instructions),
        ...(launch.seconds
            ? [launch.start ? time(launch.start) : "0", time(launch.seconds), percent(launch.dram / 100), percent(launch.issue / 100)]
            : []),
    ];
    return section(
        "Launches",
        table(["#", "Kernel", "Grid", "Block", "#Warp instructions", ...(isTimed ? timed : [])], [...run.launches.entries()], cellsOf),
        make(
            "div.columns",
            isTimed ? panel("Roofline", roofline(run)) : null,
            isTimed && run.launches.length > 1 ? panel("Launches over time", launchesOverTime(run)) : null
        )
    );
}

/** @type {(run: Run) => Content} */
function kernelsSections(run) {
    const kernels = [...run.kernels].sort((a, b) => b.seconds - a.seconds || b.warp_instructions - a.warp_instructions);
    const total = sum(kernels.map((kernel) => kernel.seconds));
    const details = make("section", kernelDetails(kernels[0], run));
    if (kernels.length === 1) return details;
    /** @type {(kernel: Kernel) => Content[]} */
    const cellsOf = (kernel) => [
        clipped(kernel.kernel),
        count(kernel.launches),
        time(kernel.seconds),
        percent(kernel.seconds / total),
        kernel.bound,
    ];
    /** @type {(kernel: Kernel) => void} */
    const choose = (kernel) => refill(details, kernelDetails(kernel, run));
    const list = table(["Kernel", "#Launches", "#Time", "#Share", "Bound by"], kernels, cellsOf, { choose });
    list.querySelectorAll("tbody tr")[0].classList.add("chosen");
    return [section("Kernels", list), details];
}

/** @type {(run: Run) => Content} */
function runSections(run) {
    const findings = run.findings || [];
    const seconds = sum(run.kernels.map((kernel) => kernel.seconds));
    const facts = [
        seconds ? `${time(seconds)} predicted` : "not timed",
        counted(run.launches.length, "launch", "launches"),
        counted(run.kernels.length, "kernel"),
        counted(findings.length, "finding"),
    ];
    return [
        make(
            "header",
            make("h1", `${run.program || "A run"} on ${gpuOf(run)}`),
            make("p", facts.join(" · ")),
            seconds && run.note ? make("p.note", `This GPU's description${run.note}.`) : null,
            (run.notes || []).map((note) => make("p.note", note)),
            (run.refused_launches || []).map((refusal) =>
                make(
                    "p",
                    make("b.fault", `${counted(refusal.count, "launch", "launches")} refused: `),
                    `${refusal.kernel}: ${refusal.message}`
                )
            )
        ),
        findings.length ? findingsSection(findings) : null,
        run.kernels.length ? [kernelsSections(run), launchesSection(run)] : null,
    ];
}

/** @type {(runs: Run[], pairs: [string, string][]) => HTMLElement} */
function comparisonSection(runs, pairs) {
    const isTimed = runs.every((run) => run.kernels.some((kernel) => kernel.seconds));
    const show = isTimed ? time : count;
    /** @type {(names: [string, string]) => Content[]} */
    function cellsOf(names) {
        const kernels = runs.map((run, side) => run.kernels.find((kernel) => kernel.kernel === names[side]));
        const [a, b] = kernels.map((kernel) => (!kernel ? 0 : isTimed ? kernel.seconds : kernel.warp_instructions));
        return [
            [...new Set(names)].filter(Boolean).map((name) => make("div", clipped(name))),
            show(a),
            show(b),
            a && b ? (b / a).toFixed(2) : "–",
            ...kernels.map((kernel) => (kernel ? kernel.bound : "")),
        ];
    }
    return section(
        isTimed ? "Comparison of time" : "Comparison of warp instructions",
        runs.map((run, side) => make("p", `${"AB"[side]} is ${run.file}, on ${gpuOf(run)}`)),
        table(["Kernel", "#A", "#B", "#B / A", "A is bound by", "B is bound by"], pairs, cellsOf)
    );
}

/** @type {(correlations: Correlation[]) => HTMLElement} */
function correlationSection(correlations) {
    const errors = ["mean_error", "median_error", "p90_error", "worst_error"];
    /** @type {(correlation: Correlation) => Content[]} */
    const cellsOf = ({ title, agreement }) => [
        title,
        count(agreement.launches || 0),
        ...errors.map((key) => agreement[key]).map((error) => (error === null ? "–" : percent(error / 100))),
        ...[agreement.pearson, agreement.spearman].map((value) => (value === null ? "–" : value.toFixed(3))),
    ];
    /** @type {(point: Point) => number} */
    const errorOf = (point) => point.y / point.x - 1;
    /** @type {(correlation: Correlation) => HTMLElement[]} */
    const detailsOf = (correlation) => [
        panel(correlation.title, scatter(correlation)),
        panel(
            "The worst first",
            table(
                ["Kernel", "#Predicted", "#Measured", "#Error"],
                correlation.points.filter((point) => point.x).sort((a, b) => Math.abs(errorOf(b)) - Math.abs(errorOf(a))),
                (point) => [clipped(point.label || ""), rounded(point.y), rounded(point.x), `${(100 * errorOf(point)).toFixed(1)}%`],
                { rows: 8 }
            )
        ),
    ];
    const details = make("div.columns", detailsOf(correlations[0]));
    const headings = ["What", "#Launches", "#Mean error", "#Median", "#90th", "#Worst", "#Pearson", "#Spearman"];
    const list = table(headings, correlations, cellsOf, { choose: (each) => refill(details, detailsOf(each)) });
    return section("Predicted against measured", list, details);
}

/** @type {(data: Data) => void} */
function showPage({ version, runs, pairs, correlation }) {
    const current = make("div", runSections(runs[0]));
    /** @type {HTMLElement[]} */
    const tabs = runs.map((run, i) =>
        button(`${pairs ? `${"AB"[i]}: ` : ""}${run.file}`, () => (markChosen(tabs[i]), refill(current, runSections(run))))
    );
    tabs[0].classList.add("chosen");
    document.title = `${runs[0].program || "Report"} · Heddle`;
    fill(document.body, [
        pairs ? comparisonSection(runs, pairs) : null,
        correlation ? correlationSection(correlation) : null,
        runs.length > 1 ? make("nav.tabs", tabs) : null,
        current,
        make("footer.note", `Heddle ${version}`),
    ]);
    drawPlots();
}

showPage(JSON.parse(document.querySelectorAll("#data")[0].innerHTML));
