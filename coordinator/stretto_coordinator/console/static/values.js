// Shows what agents deliver: data, findings, Markdown and files.

import { post, request } from "./api.js";
import { fill, h } from "./dom.js";
import { asText, words } from "./format.js";
import { alarm, facts, table } from "./parts.js";

const MAX_SHOWN_CHARACTERS = 20_000;
const MAX_MARKDOWN_CHARACTERS = 200_000;
const MAX_PREVIEW_BYTES = 5 << 20;
const MAX_OPEN_PREVIEWS = 6;
const MAX_FILES = 200;
const IMAGES = ["image/png", "image/svg+xml", "image/jpeg", "image/gif", "image/webp"];

export const isObject = (data) => typeof data === "object" && data !== null && !Array.isArray(data);
const objects = (list) => (Array.isArray(list) ? list.filter(isObject) : []);

/** An object as a list of its fields. `whole` cuts nothing short, for what is to be approved. */
export function value(data, { whole = false } = {}) {
  const shown = (each) => {
    const text = asText(each) || '""';
    const limit = whole ? Infinity : MAX_SHOWN_CHARACTERS;
    const block = h(typeof each === "object" && each ? "pre" : "span.text", text.slice(0, limit));
    const onclick = (event) => {
      block.textContent = text;
      event.target.remove();
    };
    return [block, text.length > limit && h("button.plain", { onclick }, "Show the rest")];
  };
  if (!isObject(data) || !Object.keys(data).length) return h("div", shown(data));
  return facts(Object.entries(data).map(([key, each]) => [key, shown(each)]));
}

export function result(data) {
  if (typeof data === "string") return markdown(data);
  if (typeof data?.conclusion !== "string" || !Array.isArray(data.evidence)) return value(data);
  const { conclusion, evidence, claims, confidence, made_by, ...rest } = data;
  const quotes = objects(evidence).map(({ quote, source, locator }) =>
    h(
      "blockquote",
      asText(quote),
      h("cite", [source, locator].filter(Boolean).map(asText).join(", ")),
    ),
  );
  const columns = ["subject", "predicate", "value", "scope", "status"];
  const rows = objects(claims).map((claim) => columns.map((key) => asText(claim[key])));
  const others = Object.entries(rest).filter(([, each]) => each?.length !== 0);
  const folded = (title, body) => h("details", h("summary", title), body);
  return [
    h("p.text", conclusion),
    facts(Object.entries({ confidence, made_by }).map(([key, each]) => [words(key), asText(each)])),
    quotes.length > 0 && folded(`Evidence (${quotes.length})`, quotes),
    rows.length > 0 && folded(`Claims (${rows.length})`, h("div.scrolls", table(columns, rows))),
    others.length > 0 && folded("Other fields", value(Object.fromEntries(others))),
  ];
}

/** Groups of claims that share subject, predicate and scope, and differ in value. */
export function conflicts(results) {
  const claims = results.flatMap((data) => objects(data?.claims));
  const topic = ({ subject, predicate, scope }) =>
    JSON.stringify([subject, predicate, scope ?? ""]);
  const side = (claim) => JSON.stringify([topic(claim), claim.value, claim.source]);
  const distinct = new Map(claims.map((claim) => [side(claim), claim])).values();
  const groups = [...Map.groupBy(distinct, topic).values()];
  return groups.filter(
    (group) => new Set(group.map((claim) => JSON.stringify(claim.value))).size > 1,
  );
}

/** Plain text at first, and for good if it is too long or the coordinator is away. */
function markdown(text) {
  const element = h("div.prose", value(text));
  const build = (node) =>
    Array.isArray(node) ? h(node[0], node[1], node.slice(2).map(build)) : node;
  if (text.length <= MAX_MARKDOWN_CHARACTERS) {
    post("v1/console/markdown", { text }).then(
      (tree) => fill(element, tree.map(build)),
      () => {},
    );
  }
  return element;
}

export function fileList(files) {
  let opened = 0;
  const rows = files.slice(0, MAX_FILES).map((file) => {
    // By path, since the browser may know the coordinator by another name than agents do.
    const path = file.url.match(/v1\/files\/[0-9a-f]{64}\?.*/)?.[0];
    const type = file.media_type.split(";")[0].trim().toLowerCase();
    const isRich = IMAGES.includes(type) || type === "text/markdown";
    const title = [h("strong", file.name), " ", h("span.quiet", type)];
    const save = path && h("a", { href: path, download: file.name.split("/").pop() }, "Download");
    if (!path || !(isRich || /^text\/|json$/.test(type)))
      return h("div.file", h("div", title), save);
    const body = h("div.preview");
    const load = () =>
      preview(path, type, file.name)
        .catch(alarm)
        .then((shown) => fill(body, shown));
    const ontoggle = () => body.hasChildNodes() || load();
    const open = isRich && opened++ < MAX_OPEN_PREVIEWS;
    return h("div.file", h("details", { open, ontoggle }, h("summary", title), body), save);
  });
  return [
    rows,
    files.length > MAX_FILES &&
      h("p.quiet", "There are more. ", h("code", "stretto files"), " saves all."),
  ];
}

async function preview(path, type, name) {
  const response = await request(path.split("?")[0]);
  if (response.headers.get("Content-Length") > MAX_PREVIEW_BYTES) {
    await response.body.cancel();
    return h("p.quiet", "It is too large to show here.");
  }
  if (type === "text/markdown") return markdown(await response.text());
  if (!IMAGES.includes(type)) return value(await response.text());
  // In an <img> an SVG runs no script. A data: URL has no origin, even if opened in a tab.
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([await response.blob()], { type }));
  await new Promise((resolve) => (reader.onloadend = resolve));
  return h("img", { src: reader.result, alt: name });
}
