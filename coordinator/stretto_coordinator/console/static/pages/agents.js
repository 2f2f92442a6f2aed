import { get, post, repeat } from "../api.js";
import { draw, h } from "../dom.js";
import { asText, count } from "../format.js";
import { badge, empty, facts, form, heading } from "../parts.js";
import { may } from "../session.js";

const SIGNATURES = { verified: "verified", unverified: "signed, not verified", none: "not signed" };

export function agentsPage({ signal, failed }) {
  const list = h("div");
  const look = async () => {
    const agents = await get("v1/agents", signal);
    agents.sort((a, b) => a.healthy - b.healthy || a.name.localeCompare(b.name));
    // Load changes all the time, and would close a card that is being read.
    draw(
      list,
      agents.map(({ load, ...rest }) => rest),
      () =>
        agents.length
          ? h("div.agents", agents.map(agentCard))
          : empty(
              "No agent is registered",
              "Register one by its URL, or start the bundled ones with ",
              h("code", "stretto up"),
              ".",
            ),
    );
  };
  const refresh = repeat(look, { signal, failed });

  const url = h("input", {
    type: "url",
    required: true,
    placeholder: "https://agent.example.com",
    "aria-label": "Agent URL",
  });
  const register = async () => {
    await post("v1/agents", { url: url.value });
    url.value = "";
    refresh();
  };
  const registration = h(
    "div.last.register",
    form(register, h("div.row", url, h("button.primary", "Register"))),
  );
  return [heading("Agents", may("agents:register") && registration), list];
}

function agentCard(agent) {
  const checks = Object.entries(agent.conformance ?? {}).map(([outcome, n]) => `${n} ${outcome}`);
  return h(
    "article.card",
    { "aria-label": agent.name },
    h(
      "div.row",
      h("h2", agent.name),
      h("span.quiet", agent.version),
      h("span.last", agent.healthy ? badge("succeeded", "healthy") : badge("failed", "unhealthy")),
    ),
    agent.fault && h("p.alarm", agent.fault),
    h("p.quiet", agent.description),
    h(
      "div.row.skills",
      agent.skills.map((skill) => h("code.chip", skill)),
    ),
    facts([
      ["Owner", agent.team],
      ["Address", agent.url],
      ["Signature", SIGNATURES[agent.signature]],
      ["Conformance", checks.join(", ") || "not reported"],
    ]),
    agent.warnings.length > 0 &&
      h(
        "details",
        h("summary", count(agent.warnings.length, "warning")),
        agent.warnings.map((each) => h("p", each)),
      ),
    h("details", h("summary", "Agent Card"), h("pre", { tabindex: 0 }, asText(agent.card))),
  );
}
