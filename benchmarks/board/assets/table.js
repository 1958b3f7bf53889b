// A table of tables.py, which sorts by any column.
"use strict";

simgym.table = (() => {
  const { html, put, scroller } = simgym.dom;
  const collator = new Intl.Collator("en", { numeric: true });
  const FORMATS = { md: "Markdown", csv: "CSV", tex: "LaTeX" };

  const kindOf = (column) => column.kind ?? "number";
  const badge = (state, title) => html("span", { class: `badge ${state.replace(" ", "-")}`, title }, state);

  function content(column, cell) {
    if (!cell.text) return null;
    if (column.kind === "check") return badge(cell.text);
    if (cell.entry) return html("a", { href: simgym.route.link("entry", { a: cell.entry }) }, cell.text);
    return [cell.bold ? html("b", {}, cell.text) : cell.text, column.intervals && html("small", {}, cell.interval)];
  }

  function bars(table) {
    return table.columns.map((column, at) => {
      const action = simgym.board.actions.find(({ name }) => name === column.action);
      const most = Math.max(...table.rows.map((row) => row.cells[at].value));
      return (cell) => action && { "--bar": action.colour, "--share": `${most && (100 * cell.value) / most}%` };
    });
  }

  // Empty cells come last in both directions.
  function ordered(rows, column, at, sign) {
    const compare =
      kindOf(column) === "number" ? (a, b) => a.value - b.value : (a, b) => collator.compare(a.text, b.text);
    return [...rows].sort(({ cells: { [at]: a } }, { cells: { [at]: b } }) =>
      a.text && b.text ? sign * compare(a, b) : !a.text - !b.text,
    );
  }

  // lead(row) goes before a row's name, and tail(row) into a last column. Returns the element, and a way to filter.
  function draw(table, { lead, tail } = {}) {
    const body = html("tbody");
    const named = table.columns.findIndex((column) => column.kind === "text");
    const bar = bars(table);
    const classes = (column, at) => `${kindOf(column)}${at === named ? " name" : ""}${column.action ? " bar" : ""}`;
    const lines = new Map(
      table.rows.map((row) => {
        const cells = table.columns.map((column, at) => {
          const cell = row.cells[at];
          const title = [!column.intervals && cell.interval, cell.hint].filter(Boolean).join(" ") || null;
          const attributes = { class: classes(column, at), title, style: bar[at](cell) };
          if (at !== named) return html("td", attributes, content(column, cell));
          const name = html("div", {}, lead?.(row), html("span", {}, content(column, cell)));
          return html("th", { ...attributes, scope: "row" }, name);
        });
        return [row, html("tr", {}, cells, tail && html("td", { class: "tail" }, tail(row)))];
      }),
    );
    let rows = table.rows;
    let wanted = () => true;
    const show = () =>
      put(
        body,
        rows.filter(wanted).map((row) => lines.get(row)),
      ).children.length;

    const heads = table.columns.map((column, at) => {
      const button = html("button", { type: "button", title: column.hint, onclick: () => sort(at) }, column.label);
      return html("th", { scope: "col", class: classes(column, at) }, button);
    });

    function sort(at) {
      const column = table.columns[at];
      const before = heads[at].getAttribute("aria-sort");
      const rising = before ? before === "descending" : column.better === "low" || kindOf(column) !== "number";
      for (const head of heads) head.removeAttribute("aria-sort");
      heads[at].setAttribute("aria-sort", rising ? "ascending" : "descending");
      rows = ordered(table.rows, column, at, rising ? 1 : -1);
      show();
    }

    show();
    const head = html(
      "thead",
      {},
      html("tr", {}, heads, tail && html("th", { scope: "col", class: "tail" }, "Episodes")),
    );
    return {
      element: scroller(table.title, html("table", { id: table.id, "aria-label": table.title }, head, body)),
      filter: (test) => ((wanted = test), show()),
    };
  }

  const downloads = (path, formats = FORMATS) =>
    html(
      "span",
      { class: "downloads" },
      Object.entries(formats).map(([ending, name]) => html("a", { href: `${path}.${ending}`, download: true }, name)),
    );

  // A table's heading and note around what shows it.
  const section = (table, ...shown) =>
    html(
      "section",
      {},
      html(
        "div",
        { class: "heading" },
        html("h2", {}, table.title),
        table.rows.length > 0 && downloads(`tables/${table.id}`),
      ),
      html("p", { class: "note" }, table.note),
      table.rows.length ? shown : html("p", { class: "empty" }, "Nothing stands here."),
    );

  return { draw, section, downloads, badge };
})();
