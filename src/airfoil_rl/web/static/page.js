// Asks for the run's state five times a second, shows it, and sends the operator's actions.

import { actuatorColour, draw } from "./charts.js";

const ASK_EVERY_MS = 200;
const SILENCE_MS = 1000;
const ACTION_MS = 6000;
const STALE_S = 0.5;
const OVER = ["ended", "failed"];
const ACTIVITIES = { run: "Holding", train: "Exploring", test: "Testing", evaluate: "Evaluating" };
const SAFE = ["paused", "ended"];
const MOST_SENSORS_IN_ORDER = 8;
const HEADINGS = {
  paused: "Paused",
  stopping: "Stopping",
  ended: "Ended",
  failed: "FAULT",
  lost: "NO CONNECTION",
  locked: "Token needed",
};

const byId = (id) => document.getElementById(id);
const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const signed = (value) => (value === null ? "–" : value.toFixed(2).replace("-", "−"));
const rounded = (value) =>
  (Math.abs(value) < 100 ? value.toPrecision(3) : value.toFixed(0)).replace("-", "−");
const quantity = (value, unit) =>
  value === null ? "–" : `${rounded(value)}${unit === "1" ? "" : ` ${unit}`}`;

// Kept for the moments when the run does not answer.
let onlyValves = true;

function clock(seconds) {
  const twoDigits = (count) => String(Math.floor(count) % 60).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${twoDigits(seconds / 60)}:${twoDigits(seconds)}`;
}

// Everything is written as text, never as markup, and only if it has changed.
function show(id, text, className) {
  const element = byId(id);
  if (element.textContent !== String(text)) element.textContent = text;
  if (className !== undefined) element.className = className;
}

function make(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function entry(name, value, detail, className) {
  const [item, term, description] = [make("div", ""), make("dt", name), make("dd", value, className)];
  description.append(make("small", detail));
  item.append(term, description);
  item.title = name;
  return item;
}

async function call(path, timeoutMs, options = {}) {
  const headers = {
    Authorization: `Bearer ${sessionStorage.token ?? ""}`,
    "Content-Type": "application/json",
  };
  const signal = AbortSignal.timeout(timeoutMs);
  const response = await fetch(`api/${path}`, { headers, signal, ...options });
  const body = await response.json();
  if (response.ok) return body;
  const reason = body.detail[0].msg ?? body.detail;
  throw Object.assign(new Error(reason), { status: response.status });
}

function showState(state, { heading = HEADINGS[state], detail = "", notice = "" }) {
  document.body.dataset.state = state;
  document.title = `${heading} · airfoil-rl`;
  show("state", heading);
  show("detail", detail);
  show("notice-text", notice);
  byId("pause").disabled = state !== "running";
  byId("resume").disabled = state !== "paused";
  byId("stop").disabled = OVER.includes(state);
}

function showHeader(status) {
  const { state, activity, flow } = status;
  const over = OVER.includes(state);
  const stale = status.readings_age_s > STALE_S && !over;
  const origin = status.simulated ? "simulated" : "measured";
  const doing = ACTIVITIES[activity] ?? activity[0].toUpperCase() + activity.slice(1);
  const details = [
    `${flow.aoa_deg}°, ${flow.speed_mps} m/s`,
    stale ? `no readings for ${Math.ceil(status.readings_age_s)} s` : `${clock(status.flow_s)} of flow`,
    status.left_s !== null && !over && `${clock(status.left_s)} left`,
    !status.realtime && "virtual time",
  ];
  onlyValves = status.only_valves;
  show("origin", origin.toUpperCase(), origin);
  showState(state, {
    heading: (HEADINGS[state] ?? doing) + (SAFE.includes(state) ? `, ${status.rest_label}` : ""),
    detail: details.filter(Boolean).join(" · "),
    notice: over ? `${status.ending || "Finished"}\n${new Date().toLocaleString()}` : "",
  });
  document.body.classList.toggle("stale", stale);
}

function showAttachment(status) {
  const attached = status.attached_fraction;
  if (attached === null) show("attached", "–", "");
  else if (attached >= 0.95 && status.attached_without_blowing) show("attached", "Attached anyway", "bad");
  else if (attached * status.valid_fraction >= 0.95) show("attached", "Attached", "good");
  else if (attached <= 0.05) show("attached", "Separated", "bad");
  else show("attached", `${percent(attached)} attached`, "");
}

function showFigures({ status, main_signal, main_label, level, threshold_cp, target_cp }) {
  const aboutAttachment = threshold_cp !== null;
  const { mean, unit } = status.signals[main_signal];
  const isTap = status.taps.some((tap) => tap.name === main_signal);
  const value = (number) => (isTap ? signed(number) : quantity(number, unit));
  byId("flow").hidden = !aboutAttachment;
  showAttachment(status);
  show("signal-name", `Mean ${isTap ? main_label : main_signal}${aboutAttachment ? "" : ", last second"}`);
  show("signal", value(mean));
  show("command", percent(status.command_fraction));
  show("missed", status.missed_deadlines, status.missed_deadlines ? "bad" : "good");
  show("trace-name", main_label);
  byId("level-name").hidden = level === null;
  show("level-name", `${aboutAttachment && target_cp === null ? "Attached above" : "Target"} ${value(level)}`);
  show("spectrum-signal", isTap ? "Cp" : main_label);
  show("curve-name", status.activity === "run" ? "By log file" : "Learning curve");
  show("curve-outcome", aboutAttachment ? "Attached" : "Mean reward");
}

function showActuators({ status, max_volts }) {
  const actuators = Object.entries(status.actuators);
  const [[firstName, { unit }], ...others] = actuators;
  const oneValve = max_volts !== null;
  const single = oneValve ? "Valve command, V" : firstName + (unit === "1" ? "" : ` (${unit})`);
  show("command-name", others.length ? "Commands, each from its min to its max" : single);
  show("spectrum-command", others.length ? "Share of full command" : oneValve ? "Volts" : single);
  const tiles = actuators.map(([name, each], index) => {
    const tile = entry(name, percent(each.command_fraction), quantity(each.mean, each.unit));
    tile.firstChild.style.color = actuatorColour(index);
    return tile;
  });
  byId("actuators").hidden = oneValve;
  byId("actuators").replaceChildren(...tiles);
}

function showSensors({ signals, taps, invalid_ticks, valid_fraction }) {
  const sensors = Object.entries(signals);
  const healthy = sensors.filter(([, each]) => !each.problem).length;
  show("health", `${healthy}/${sensors.length} OK`, healthy === sensors.length ? "good" : "bad");
  // A long list scrolls, so faults go to its top.
  if (sensors.length > MOST_SENSORS_IN_ORDER) sensors.sort(([, a], [, b]) => !a.problem - !b.problem);
  const short = (name) => name.replace(/^cp_(?=\d)/, "").replace(/(?<=\d)_lower$/, "L");
  const cells = sensors.map(([name, { problem, mean, unit }]) =>
    entry(short(name), problem ?? "OK", quantity(mean, unit), problem ? "bad" : "good"),
  );
  byId("sensors").replaceChildren(...cells);
  byId("chord-chart").hidden = !taps.length;
  show("chord-name", taps.length ? "Cp along the chord" : "Sensors, last second");
  const hasLower = taps.some((tap) => tap.surface === "lower");
  for (const key of document.querySelectorAll(".surface")) key.hidden = !hasLower;
  show("invalid", `Valid now: ${percent(valid_fraction)} · Invalid ticks: ${invalid_ticks}`);
}

let notesShown = "";
function showLog({ notes, warnings, run }) {
  show("warnings", warnings.join("\n"));
  show("folder", `Logging to ${run}`);
  if (notesShown === JSON.stringify(notes)) return;
  notesShown = JSON.stringify(notes);
  const items = notes.map((note) => {
    const item = make("li", note.text);
    item.prepend(make("time", clock(note.time_s)));
    return item;
  });
  byId("notes").replaceChildren(...items.reverse());
}

function showLoss(error) {
  // A run that has said its last words keeps them on the screen until another takes its port.
  if (error.status === 401) {
    showState("locked", { notice: "This run needs its token, the value of AIRFOIL_RL_TOKEN." });
  } else if (!OVER.includes(document.body.dataset.state)) {
    showState("lost", {
      notice: `No connection to the run.\nIt may still be ${onlyValves ? "blowing" : "driving its actuators"}: check at the rig.`,
    });
  }
}

async function refresh() {
  try {
    const live = await call("live", SILENCE_MS);
    showHeader(live.status);
    showFigures(live);
    showActuators(live);
    showSensors(live.status);
    showLog(live.status);
    draw(live);
  } catch (error) {
    showLoss(error);
  }
  setTimeout(refresh, ASK_EVERY_MS);
}

async function act(verb, body) {
  show("refusal", "");
  try {
    showHeader(await call(verb, ACTION_MS, { method: "POST", body: JSON.stringify(body) }));
    return true;
  } catch (error) {
    const remedy = onlyValves ? "close the air supply" : "cut the actuators' supply";
    const advice = verb === "stop" ? ` Stop the run at its terminal, or ${remedy}.` : "";
    show("refusal", `The ${verb} was not confirmed (${error.message}).${advice}`);
    return false;
  }
}

for (const verb of ["stop", "pause", "resume"]) byId(verb).onclick = () => act(verb);
byId("note-form").onsubmit = async (event) => {
  event.preventDefault();
  if (await act("note", { text: byId("note").value })) event.target.reset();
};
byId("token-form").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value.trim();
  event.target.reset();
};
refresh();
