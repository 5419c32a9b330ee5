// The page's five charts. `draw` takes what GET /api/live returns.

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
const rem = parseFloat(style.fontSize);
const OTHER_ACTUATORS = ["#ff8fc7", "#7ee0d6", "#d2a8ff", "#e3e66b", "#ff9c85", "#a5c8ff", "#e6edf3"];
const font = `${rem}px system-ui, sans-serif`;

export function actuatorColour(index) {
  const colours = [colour("command"), ...OTHER_ACTUATORS];
  return colours[index % colours.length];
}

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
  const sizer = new ResizeObserver(() => {
    if (box.clientWidth) plot.setSize({ width: box.clientWidth, height: box.clientHeight });
  });
  sizer.observe(box);
  plot.hooks.destroy = [() => sizer.disconnect()];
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
// For a signal of any size.
function rounded(_, least, most) {
  const span = most - least || Math.abs(most) || 1;
  const step = 10 ** Math.floor(Math.log10(span)) / 2;
  return [(Math.ceil(least / step) - 1) * step, (Math.floor(most / step) + 1) * step];
}

const past = () => ({ range: (_, oldest) => [Math.min(oldest ?? 0, -1), 0] });
const held = uPlot.paths.stepped({ align: 1 });
const exploring = { dash: [rem / 4, rem / 3], alpha: 0.55, points: { show: false } };
const labelled = (text) => ({ values: (_, marks) => marks.map(text) });
const percentages = labelled((mark) => `${mark}%`);
const digits = labelled((mark) => String(Number(mark.toPrecision(6))));
const onTheRight = (scale) => ({ scale, side: 1, stroke: colour("command"), grid: { show: false }, size: 3 * rem });

// Several actuators share one chart, each in a lane of its own, the first on top.
const LANE_FILL = 0.75;
const reach = ({ min, max, safe }) => Math.max(max - safe, safe - min);

function build({ names, ranges, isTap, aboutAttachment }) {
  const several = names.length > 1;
  const [{ min, max }] = ranges;
  const margin = 0.04 * (max - min);
  const shown = names.map((name) => (name.length > 9 ? `${name.slice(0, 4)}…${name.slice(-4)}` : name));
  const lanes = { splits: () => names.map((_, index) => LANE_FILL / 2 - index), values: () => shown, grid: { show: false } };
  const ends = { splits: () => [min, (min + max) / 2, max], ...digits };
  const gutter = { size: (several ? 7 : isTap ? 3.4 : 4.4) * rem };
  const commands = (options) => names.map((_, index) => line("command", { stroke: actuatorColour(index), ...options }));
  document.getElementById("command-chart").style.setProperty("--lanes", names.length);
  return {
    signal: chart(
      "signal-chart",
      { x: past(), y: { range: isTap ? stepped(-0.6, 0.1, 0.1) : rounded } },
      [across({ size: rem / 2, ...labelled(() => "") }), upward({ ...gutter, ...digits })],
      [line("signal"), line("dim", { dash: [rem / 3, rem / 3] })],
    ),
    command: chart(
      "command-chart",
      { x: past(), y: { range: several ? [0.9 - names.length, LANE_FILL + 0.1] : [min - margin, max + margin] } },
      [across(labelled((mark) => `${mark} s`)), upward({ ...gutter, space: 1, ...(several ? lanes : ends) })],
      commands({ paths: held, width: rem / 12 }),
    ),
    chord: chart(
      "chord-chart",
      { x: { range: [0, 1] }, y: { dir: -1, range: stepped(-2, 0.25, 0.5) } },
      [across({ label: "x/c" }), upward()],
      [dotted("signal"), dotted("lower")],
    ),
    spectrum: chart(
      "spectrum-chart",
      { y: doubling(isTap ? 0.02 : 1e-9), command: doubling(several ? 10 : reach(ranges[0]) / 10) },
      [
        across({ label: "F⁺" }),
        upward({ stroke: colour("signal"), size: (isTap ? 3.4 : 4.4) * rem, ...digits }),
        upward({ ...onTheRight("command"), ...(several && percentages) }),
      ],
      [line("signal"), ...commands({ scale: "command" })],
    ),
    curve: chart(
      "curve-chart",
      {
        x: { range: (_, first, last) => [(first ?? 1) - 0.5, (last ?? 1) + 0.5] },
        y: { range: aboutAttachment ? [0, 104] : rounded },
        share: { range: [0, 104] },
      },
      [
        across({ label: "Episode", incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500] }),
        upward(aboutAttachment ? percentages : { stroke: colour("good"), size: 4.4 * rem, ...digits }),
        upward({ ...onTheRight("share"), ...percentages, size: 3.6 * rem, show: !aboutAttachment }),
      ],
      [{}, exploring].flatMap((look) => [dotted("good", look), dotted("command", { scale: "share", ...look })]),
    ),
  };
}

let [charts, builtFor] = [{}, ""];

export function draw({ trace, spectra, episodes, status, main_signal, level, threshold_cp }) {
  const names = Object.keys(status.actuators);
  const ranges = Object.values(status.actuators).map(({ min, max, safe }) => ({ min, max, safe }));
  const isTap = status.taps.some((tap) => tap.name === main_signal);
  const rig = { names, ranges, isTap, aboutAttachment: threshold_cp !== null };
  // A run on another rig may take over the port while the page stays open.
  if (builtFor !== JSON.stringify(rig)) {
    for (const plot of Object.values(charts)) plot.destroy();
    [charts, builtFor] = [build(rig), JSON.stringify(rig)];
  }
  const scaled = (commands, scale) =>
    names.map((name, index) =>
      names.length > 1 ? commands[name].map((value) => scale(value, ranges[index], index)) : commands[name],
    );

  const ago = trace.time_s.map((time) => time - trace.time_s.at(-1));
  const inLane = (value, { min, max }, index) => (LANE_FILL * (value - min)) / (max - min) - index;
  charts.signal.setData([ago, trace.signal, ago.map(() => level)]);
  charts.command.setData([ago, ...scaled(trace.commands, inLane)]);
  const asShare = (amplitude, range) => (100 * amplitude) / reach(range);
  charts.spectrum.setData([spectra.f_plus, spectra.signal, ...scaled(spectra.commands, asShare)]);

  const taps = status.taps.toSorted((one, other) => one.x_over_c - other.x_over_c);
  const cp = (surface) => taps.map((tap) => (tap.surface === surface ? tap.cp : null));
  charts.chord.setData([taps.map((tap) => tap.x_over_c), cp("upper"), cp("lower")]);

  const series = (explores, key, factor) =>
    episodes.map(({ kind, metrics }) =>
      (kind === "train") === explores && metrics[key] !== null ? factor * metrics[key] : null,
    );
  const outcome = rig.aboutAttachment ? ["attached_fraction", 100] : ["mean_reward", 1];
  const curves = [false, true].flatMap((explores) => [
    series(explores, ...outcome),
    series(explores, "command_fraction", 100),
  ]);
  charts.curve.setData([episodes.map((episode) => episode.number), ...curves]);
  const explored = episodes.some(({ kind }) => kind === "train");
  charts.curve.axes[0].label = explored ? "Episode (dashed: exploring)" : "Episode";
}
