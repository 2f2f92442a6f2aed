// Small pieces that several pages share.

import { fill, h } from "./dom.js";
import { roughly, words } from "./format.js";

export const runLink = (id) => `#/runs/${encodeURIComponent(id)}`;

// A state has a sign as well as a colour.
const LOOKS = {
  succeeded: ["good", "✓"],
  running: ["busy", "●"],
  compensating: ["busy", "↶"],
  waiting: ["warn", "?"],
  partial: ["warn", "◐"],
  retrying: ["warn", "↻"],
  failed: ["bad", "✕"],
  timed_out: ["bad", "✕"],
  compensated: ["idle", "↶"],
  skipped: ["idle", "–"],
  canceled: ["idle", "–"],
};
export const tone = (state) => LOOKS[state]?.[0] ?? "idle";
export const sign = (state) => LOOKS[state]?.[1] ?? "○";

export const badge = (state, label = words(state)) =>
  h(`span.badge.${tone(state)}`, h("span", { "aria-hidden": "true" }, sign(state)), label);

const distance = (at) => roughly(Math.abs(Date.now() - Date.parse(at)));

/** How far `at` is from now. It keeps itself current. */
export const clock = (at) =>
  h("time", { datetime: at, title: new Date(at).toLocaleString() }, distance(at));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = distance(time.dateTime);
}, 1000);

export function heading(title, ...beside) {
  document.title = `${title} · Stretto`;
  return h("div.heading", h("h1", title), beside);
}

/** The coordinator's messages put commands between backticks. */
const coded = (text) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", part) : part));

export const empty = (title, ...advice) =>
  h("div.card.empty", h("h2", coded(title)), h("p", advice));
export const alarm = (error) => h("p.alarm", { role: "alert" }, coded(error.message));
export const card = (title, ...body) => h("section.card", h("h2", title), body);

/** Terms and their values, without the empty ones. */
export function facts(entries) {
  const known = entries.filter(([, value]) => value);
  return h(
    "dl.facts",
    known.map(([term, value]) => [h("dt", term), h("dd", value)]),
  );
}

export function table(columns, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      columns.map((name) => h("th", { scope: "col" }, name)),
    ),
  );
  return h(
    "table",
    head,
    h(
      "tbody",
      rows.map((row) =>
        h(
          "tr",
          row.map((cell) => h("td", cell)),
        ),
      ),
    ),
  );
}

/** A link only if it leads to the web: an address comes from an agent. */
export function outward(url) {
  if (!/^https?:\/\//i.test(url)) return h("code", url);
  return h("a", { href: url, target: "_blank", rel: "noreferrer" }, url);
}

/** A form whose buttons rest while `submit` works, and which shows what that throws. */
export function form(submit, ...children) {
  const problem = h("div");
  const element = h("form", { onsubmit }, children, problem);
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(problem);
    try {
      await submit(event.submitter?.value);
    } catch (error) {
      fill(problem, alarm(error));
    } finally {
      element.ariaBusy = "false";
    }
  }
  return element;
}
