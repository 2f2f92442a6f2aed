import { get, repeat } from "../api.js";
import { draw, fill, h } from "../dom.js";
import { between } from "../format.js";
import { badge, clock, empty, heading, runLink, table } from "../parts.js";
import { may } from "../session.js";

const PAGE = 50;
const STATES = ["queued", "running", "waiting", "succeeded", "partial", "failed", "canceled"];

export function runsPage({ query, signal, failed }) {
  const filter = Object.fromEntries(
    ["state", "workflow", "before"].map((key) => [key, query.get(key)]),
  );
  const search = (changes) =>
    new URLSearchParams(Object.entries({ ...filter, ...changes }).filter(([, value]) => value));
  const link = (changes) => `#/?${search({ before: null, ...changes })}`;

  const states = [null, ...STATES].map((state) =>
    h(
      "a",
      { href: link({ state }), "aria-current": state === filter.state && "true" },
      state ?? "all",
    ),
  );
  const names = h("datalist", { id: "workflows" });
  const offer = (found) =>
    fill(
      names,
      found.map(({ name }) => h("option", name)),
    );
  get("v1/workflows", signal).then(offer, () => {});
  const workflow = h("input", {
    type: "search",
    list: "workflows",
    value: filter.workflow,
    placeholder: "Workflow name",
    "aria-label": "Workflow name",
    onchange: () => (location.hash = link({ workflow: workflow.value.trim() })),
  });

  const list = h("div");
  const look = async () => {
    const runs = await get(`v1/runs?${search({ limit: PAGE + 1 })}`, signal);
    draw(list, runs, () => [
      runs.length ? runTable(runs.slice(0, PAGE)) : nothing(search().size),
      h(
        "div.row.pager",
        filter.before && h("a.button", { href: link() }, "Newest"),
        runs.length > PAGE && h("a.button", { href: link({ before: runs[PAGE - 1].id }) }, "Older"),
      ),
    ]);
  };
  repeat(look, { signal, failed });
  return [
    heading(
      "Runs",
      may("runs:write") && h("a.button.primary.last", { href: "#/start" }, "Start a run"),
    ),
    h(
      "div.row.filters",
      h("div.tabs", { role: "group", "aria-label": "State" }, states),
      workflow,
      names,
    ),
    list,
  ];
}

function runTable(runs) {
  const rows = runs.map((run) => [
    h("a", { href: runLink(run.id), "data-key": run.id }, run.workflow),
    badge(run.state),
    [clock(run.created_at), " ago"],
    run.ended_at && between(run.created_at, run.ended_at),
    run.subject,
    h("code.quiet", run.id),
  ]);
  return h("div.card.runs", table(["Workflow", "State", "Started", "Took", "By", "Run"], rows));
}

function nothing(isFiltered) {
  if (isFiltered) return empty("No runs match", h("a", { href: "#/" }, "Show all runs"));
  return empty("No runs yet", "Start one here, or with ", h("code", "stretto run"), ".");
}
