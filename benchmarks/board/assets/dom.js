// Making elements. A string only ever becomes a text node or an attribute's value, so no text can be markup.
"use strict";

simgym.dom = (() => {
  const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

  function fill(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
      if (value === undefined || value === null || value === false) continue;
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (name === "style") for (const [key, each] of Object.entries(value)) node.style.setProperty(key, each);
      else node.setAttribute(name, value === true ? "" : value);
    }
    return put(node, children);
  }

  function put(node, ...children) {
    node.replaceChildren();
    for (const child of present(children)) node.append(child);
    return node;
  }

  const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
  const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

  const field = (label, control) => html("div", { class: "field" }, html("label", { for: control.id }, label), control);

  // Each option is [value, text].
  function choice(id, label, options, chosen, change) {
    const items = options.map(([value, text]) => html("option", { value, selected: value === chosen }, text));
    return field(label, html("select", { id, onchange: (event) => change(event.target.value) }, items));
  }

  const search = (id, label, value, change) =>
    field(label, html("input", { id, type: "search", value, oninput: (event) => change(event.target.value) }));

  const matches = (query, text) =>
    query
      .toLowerCase()
      .split(/\s+/)
      .every((word) => text.toLowerCase().includes(word));

  const scroller = (label, content, kind = "") =>
    html("div", { class: `scroller ${kind}`, role: "group", "aria-label": label, tabindex: 0 }, content);

  // Calls draw with the node's width, now and whenever that changes.
  function onWidth(node, draw) {
    let drawn = 0;
    const observer = new ResizeObserver(() => {
      if (!node.isConnected) return observer.disconnect();
      if (node.clientWidth !== drawn) requestAnimationFrame(() => draw((drawn = node.clientWidth)));
    });
    observer.observe(node);
  }

  const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

  function signed(value, decimals) {
    const size = Math.abs(value).toFixed(decimals);
    return Number(size) === 0 ? size : (value > 0 ? "+" : "−") + size;
  }

  return { html, svg, put, field, choice, search, matches, scroller, onWidth, seconds, signed };
})();
