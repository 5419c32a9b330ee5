// Asks for the run's state five times a second, shows it, and sends the operator's actions.

import { draw } from "./charts.js";

const ASK_EVERY_MS = 200;
const SILENCE_MS = 1000;
const ACTION_MS = 6000;
const STALE_S = 0.5;
const OVER = ["ended", "failed"];
const ACTIVITIES = { run: "Holding", train: "Exploring", test: "Testing", evaluate: "Evaluating" };
const HEADINGS = {
  paused: "Paused, valve shut",
  stopping: "Stopping",
  ended: "Ended, valve shut",
  failed: "FAULT",
  lost: "NO CONNECTION",
  locked: "Token needed",
};

const byId = (id) => document.getElementById(id);
const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);
const signed = (value) => (value === null ? "–" : value.toFixed(2).replace("-", "−"));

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
  show("origin", origin.toUpperCase(), origin);
  showState(state, {
    heading: HEADINGS[state] ?? doing,
    detail: details.filter(Boolean).join(" · "),
    notice: over ? `${status.ending || "Finished"}\n${new Date().toLocaleString()}` : "",
  });
  document.body.classList.toggle("stale", stale);
}

function showFigures({ status, scored_tap, threshold_cp, target_cp }) {
  const attached = status.attached_fraction;
  if (attached === null) show("attached", "–", "");
  else if (attached >= 0.95 && status.attached_without_blowing) show("attached", "Attached anyway", "bad");
  else if (attached * status.valid_fraction >= 0.95) show("attached", "Attached", "good");
  else if (attached <= 0.05) show("attached", "Separated", "bad");
  else show("attached", `${percent(attached)} attached`, "");
  show("cp-name", `Mean Cp at x/c ${scored_tap}`);
  show("cp", signed(status.taps.find((tap) => tap.x_over_c === scored_tap).cp));
  show("command", percent(status.command_fraction));
  show("missed", status.missed_deadlines, status.missed_deadlines ? "bad" : "good");
  show("trace-name", `Cp at x/c ${scored_tap}`);
  const level = target_cp === null ? "Attached above" : "Target";
  show("level-name", `${level} ${signed(target_cp ?? threshold_cp)}`);
  show("curve-name", status.activity === "run" ? "By log file" : "Learning curve");
}

function showSensors({ taps, invalid_ticks, valid_fraction }) {
  const healthy = taps.filter((tap) => !tap.problem).length;
  show("health", `${healthy}/${taps.length} OK`, healthy === taps.length ? "good" : "bad");
  byId("tap-names").replaceChildren(...taps.map((tap) => make("th", tap.x_over_c)));
  byId("tap-health").replaceChildren(
    ...taps.map((tap) => make("td", tap.problem ?? "OK", tap.problem ? "bad" : "good")),
  );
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
      notice: "No connection to the run.\nIt may still be blowing: check at the rig.",
    });
  }
}

async function refresh() {
  try {
    const live = await call("live", SILENCE_MS);
    showHeader(live.status);
    showFigures(live);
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
    const advice = verb === "stop" ? " Stop the run at its terminal, or close the air supply." : "";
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
