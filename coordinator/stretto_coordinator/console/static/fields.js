// A form's fields from a JSON Schema. What has no plainer field is typed as JSON.

import { upload } from "./api.js";
import { h } from "./dom.js";
import { asText, count, words } from "./format.js";

const MAX_DEPTH = 4; // A schema may refer to itself.
const UPLOADS_AT_ONCE = 4;
let fields = 0;

/** `{element, read}`. `read` resolves to the value, or to undefined if it was left empty. */
export function field(name, schema, { value, required = false, root = schema, depth = 0 } = {}) {
  schema = plain(schema, root);
  if (value === undefined) value = schema.default;
  const id = `field-${++fields}`;
  const hint = schema.description && h("p.hint", { id: `${id}-hint` }, String(schema.description));
  const caption = [words(name), !required && h("span.quiet", " optional")];

  if (schema.properties && required && depth < MAX_DEPTH) {
    const inner = Object.entries(schema.properties).map(([key, each]) => {
      const options = { value: value?.[key], required: schema.required?.includes?.(key), root };
      return [key, field(key, each, { ...options, depth: depth + 1 })];
    });
    const elements = inner.map(([, each]) => each.element);
    return {
      element: depth ? h("fieldset", h("legend", caption), hint, elements) : h("div", elements),
      read: async () => ({ ...value, ...(await readAll(inner)) }),
    };
  }
  const attributes = { id, required, "aria-describedby": hint && hint.id };
  const { control, read, note } = controlFor(schema, value)(schema, value, attributes, name);
  const label = h("label", { for: id }, caption, note && h("span.quiet", ` ${note}`));
  return { element: h("div.field", label, control, hint), read: async () => read() };
}

/** The values of `[key, field]` pairs, as an object. */
export async function readAll(entries) {
  return Object.fromEntries(
    await Promise.all(entries.map(async ([key, { read }]) => [key, await read()])),
  );
}

/** Without a local reference, and without the `null` of an optional value. */
export function plain(schema, root) {
  const options = Array.isArray(schema?.anyOf)
    ? schema.anyOf.filter((each) => each?.type !== "null")
    : [];
  schema = { ...(options.length === 1 && options[0]), ...schema };
  const path = typeof schema.$ref === "string" && schema.$ref.split("/").slice(1);
  return { ...(path && path.reduce((at, key) => at?.[key], root)), ...schema };
}

function controlFor(schema, value) {
  if (Array.isArray(schema.enum)) return choice;
  const type = schema.type ?? typeof value;
  return Object.hasOwn(CONTROLS, type) ? CONTROLS[type] : json;
}

function choice(schema, value, attributes) {
  const values = schema.enum ?? [true, false];
  const label = (each) => (typeof each === "boolean" ? (each ? "Yes" : "No") : asText(each));
  const options = values.map((each) => h("option", { selected: each === value }, label(each)));
  const control = h("select", attributes, h("option", { value: "" }, "Choose…"), options);
  return { control, read: () => values[control.selectedIndex - 1] };
}

function text(schema, value, attributes) {
  const control = h(
    "textarea",
    { ...attributes, rows: 1, minlength: schema.minLength },
    asText(value ?? ""),
  );
  return { control, read: () => control.value || (value ? "" : undefined) };
}

function number(schema, value, attributes) {
  const limits = {
    min: schema.minimum,
    max: schema.maximum,
    step: schema.type === "integer" ? 1 : "any",
  };
  const control = h("input", { ...attributes, ...limits, type: "number", value });
  return { control, read: () => (control.value ? control.valueAsNumber : undefined) };
}

function json(schema, value, attributes, name) {
  const written = value == null ? "" : JSON.stringify(value, null, 2);
  const placeholder = schema.type === "array" ? '["one", "two"]' : null;
  const control = h(
    "textarea.code",
    { ...attributes, rows: 3, spellcheck: "false", placeholder },
    written,
  );
  const read = () => {
    try {
      return control.value.trim() ? JSON.parse(control.value) : undefined;
    } catch (error) {
      throw new Error(`${words(name)} is not JSON. ${error.message}`);
    }
  };
  return { control, read, note: "as JSON" };
}

function files(schema, value, attributes, name) {
  const many = schema.type === "files";
  const pickers = [
    h("input", {
      ...attributes,
      type: "file",
      multiple: many,
      required: !many && attributes.required,
    }),
  ];
  const chosen = h("span.quiet");
  if (many) {
    const onchange = () => (chosen.textContent = count(pickers[1].files.length, "file"));
    pickers.push(h("input", { type: "file", webkitdirectory: true, hidden: true, onchange }));
  }
  const folder =
    many && h("button", { type: "button", onclick: () => pickers[1].click() }, "Choose a folder");
  async function read() {
    const all = pickers.flatMap((picker) => [...picker.files]);
    if (!all.length && attributes.required) throw new Error(`Choose files for ${words(name)}.`);
    const stored = [];
    while (all.length)
      stored.push(...(await Promise.all(all.splice(0, UPLOADS_AT_ONCE).map(upload))));
    return many && stored.length ? stored : stored[0];
  }
  return { control: h("div.row", pickers, folder, chosen), read };
}

const CONTROLS = { string: text, number, integer: number, boolean: choice, file: files, files };
