// The page's five charts. `draw` takes what GET /api/live returns.

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
const rem = parseFloat(style.fontSize);
const font = `${rem}px system-ui, sans-serif`;

function axis(options) {
  const lines = { stroke: colour("grid"), width: 1 };
  const label = { labelFont: font, labelSize: 1.2 * rem };
  return { font, stroke: colour("dim"), grid: lines, ticks: { show: false }, ...label, ...options };
}
const across = (options) => axis({ size: 1.6 * rem, space: 4 * rem, ...options });
const upward = (options) => axis({ size: 3.4 * rem, space: 1.8 * rem, ...options });

function line(name, options) {
  return { stroke: colour(name), width: rem / 8, points: { show: false }, ...options };
}
function dotted(name, options) {
  const points = { show: true, size: rem / 2, fill: colour(name) };
  return line(name, { points, spanGaps: true, ...options });
}

function chart(id, scales, axes, series) {
  const box = document.getElementById(id);
  const plain = { width: 1, height: 1, legend: { show: false }, cursor: { show: false } };
  plain.padding = [rem / 2, null, 0, null];
  scales.x = { time: false, ...scales.x };
  const plot = new uPlot({ ...plain, scales, axes, series: [{}, ...series] }, null, box);
  new ResizeObserver(() => {
    if (box.clientWidth) plot.setSize({ width: box.clientWidth, height: box.clientHeight });
  }).observe(box);
  return plot;
}

// Ranges move in coarse steps, so that the axes hold still while the data scrolls.
const stepped = (low, high, step) => (_, least, most) => [
  Math.min(low, Math.floor(least / step) * step),
  Math.max(high, Math.ceil(most / step) * step),
];
const doubling = (floor) => ({
  range: (_, __, most) => [0, floor * 2 ** Math.max(0, Math.ceil(Math.log2(most / floor)))],
});

let maxVolts = 5;
const past = () => ({ range: (_, oldest) => [Math.min(oldest ?? 0, -1), 0] });
const held = uPlot.paths.stepped({ align: 1 });
const exploring = { dash: [rem / 4, rem / 3], alpha: 0.55, points: { show: false } };

const cp = chart(
  "cp-chart",
  { x: past(), y: { range: stepped(-0.6, 0.1, 0.1) } },
  [across({ size: rem / 2, values: (_, marks) => marks.map(() => "") }), upward()],
  [line("cp"), line("dim", { dash: [rem / 3, rem / 3] })],
);
const volts = chart(
  "volts-chart",
  { x: past(), y: { range: () => [-0.04 * maxVolts, 1.04 * maxVolts] } },
  [across({ values: (_, marks) => marks.map((mark) => `${mark} s`) }), upward()],
  [line("volts", { paths: held, width: rem / 12 })],
);
const chord = chart(
  "chord-chart",
  { x: { range: [0, 1] }, y: { dir: -1, range: stepped(-2, 0.25, 0.5) } },
  [across({ label: "x/c" }), upward()],
  [dotted("cp")],
);
const spectrum = chart(
  "spectrum-chart",
  { y: doubling(0.02), volts: doubling(0.5) },
  [
    across({ label: "F⁺" }),
    upward({ stroke: colour("cp") }),
    upward({ scale: "volts", side: 1, stroke: colour("volts"), grid: { show: false }, size: 3 * rem }),
  ],
  [line("cp"), line("volts", { scale: "volts" })],
);
const curve = chart(
  "curve-chart",
  { x: { range: (_, first, last) => [(first ?? 1) - 0.5, (last ?? 1) + 0.5] }, y: { range: [0, 104] } },
  [
    across({ label: "Episode", incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500] }),
    upward({ values: (_, marks) => marks.map((mark) => `${mark}%`) }),
  ],
  [dotted("good"), dotted("volts"), dotted("good", exploring), dotted("volts", exploring)],
);

export function draw({ trace, spectra, episodes, status, ...task }) {
  maxVolts = task.max_volts;
  const ago = trace.time_s.map((time) => time - trace.time_s.at(-1));
  cp.setData([ago, trace.cp, ago.map(() => task.target_cp ?? task.threshold_cp)]);
  volts.setData([ago, trace.volts]);
  const taps = status.taps.toSorted((one, other) => one.x_over_c - other.x_over_c);
  chord.setData([taps.map((tap) => tap.x_over_c), taps.map((tap) => tap.cp)]);
  spectrum.setData([spectra.f_plus, spectra.cp, spectra.volts]);

  const percent = (key, explores) =>
    episodes.map(({ kind, metrics }) =>
      (kind === "train") === explores && metrics[key] !== null ? 100 * metrics[key] : null,
    );
  const keys = ["attached_fraction", "command_fraction"];
  const shares = [false, true].flatMap((explores) => keys.map((key) => percent(key, explores)));
  curve.setData([episodes.map((episode) => episode.number), ...shares]);
  curve.axes[0].label = episodes.some(({ kind }) => kind === "train") ? "Episode (dashed: exploring)" : "Episode";
}
