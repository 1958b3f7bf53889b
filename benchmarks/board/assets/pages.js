// Each page but the episode viewer: a function from the group and the address to its elements.
"use strict";

simgym.pages = (() => {
  const { html, put, choice, search, matches } = simgym.dom;
  const { board, route, table: tables, chart } = simgym;

  const notes = (texts) => texts.map((text) => html("p", { class: "note" }, text));
  const swatch = (group, row) => chart.swatch(group.systems.find(({ name }) => name === row.system));
  const entryOf = (group, id) => group.entries.find((entry) => entry.id === id);
  const facts = (pairs) =>
    html(
      "dl",
      {},
      pairs.map(([key, value]) => [html("dt", {}, key), html("dd", {}, value)]),
    );
  const part = (title, ...shown) => html("section", {}, html("h2", {}, title), shown);

  function episodesLink(group, [a, b]) {
    const title = [a, b]
      .filter(Boolean)
      .map((id) => entryOf(group, id).name)
      .join(" against ");
    return html("a", { href: route.link("episodes", { a, b }), title }, b ? "Compare" : "Open");
  }

  const options = (group) => ({
    lead: (row) => swatch(group, row),
    tail: board.episodes ? (row) => episodesLink(group, row.entries) : null,
  });

  function ranking(group, state) {
    const figures = group.figures.map(({ id, title }) => [
      title,
      tables.downloads(`figures/${id}`, { png: "PNG", pdf: "PDF" }),
    ]);
    return [
      html("p", {}, html("b", {}, `${group.track.label}. `), group.track.description),
      notes(group.notes),
      chart.draw(group, state),
      group.tables.rankings.map((table) => tables.section(table, tables.draw(table, options(group)).element)),
      part("Figures", facts(figures)),
      part("Metrics", facts(group.metrics.map(aboutMetric))),
      part("What these entries share", facts([["sentences", String(group.sentences)], ...group.signature])),
    ];
  }

  function aboutMetric({ label, description, signature, held_out }) {
    const held = held_out && " No entry is known to have been rewarded with it.";
    return [label, [description, held, signature && html("code", {}, signature)]];
  }

  // A table with a row for each entry, under its filters.
  function filtered(group, state, table, extras = {}, ...controls) {
    const { element, filter } = tables.draw(table, { ...options(group), ...extras });
    const count = html("span", { class: "count", role: "status" });
    const kinds = {
      all: ["All entries", () => true],
      front: ["On the Pareto front", (entry) => entry.on_front],
      blind: [
        "Passed the unread-words test",
        ({ badges }) => badges.some(({ key, state }) => key === "unread-words" && state === "passed"),
      ],
    };
    const chosen = { find: state.find ?? "", only: Object.hasOwn(kinds, state.only) ? state.only : "all" };

    function apply(changes) {
      Object.assign(chosen, changes);
      if (changes) route.note(changes);
      const wanted = (entry) => matches(chosen.find, entry.name) && kinds[chosen.only][1](entry);
      put(count, `${filter((row) => wanted(entryOf(group, row.entries[0])))} of ${table.rows.length}`);
    }

    apply();
    const bar = html(
      "div",
      { class: "controls" },
      search("find", "Filter by name", chosen.find, (find) => apply({ find })),
      choice(
        "only",
        "Show",
        Object.entries(kinds).map(([key, [text]]) => [key, text]),
        chosen.only,
        (only) => apply({ only }),
      ),
      count,
      controls,
    );
    return tables.section(table, bar, element);
  }

  function entries(group, state) {
    if (!board.episodes) return filtered(group, state, group.tables.entries);
    const ticked = [];
    const open = () => (location.hash = route.link("episodes", { a: ticked[0].value, b: ticked[1].value }));
    const compare = html(
      "button",
      { type: "button", class: "primary", disabled: true, onclick: open },
      "Compare two ticked",
    );

    function tick({ target }) {
      if (target.checked) ticked.push(target);
      else ticked.splice(ticked.indexOf(target), 1);
      if (ticked.length > 2) ticked.shift().checked = false;
      compare.disabled = ticked.length < 2;
    }

    const lead = (row) => {
      const { id, name } = entryOf(group, row.entries[0]);
      return [
        html("input", { type: "checkbox", value: id, "aria-label": `Tick ${name}`, onchange: tick }),
        swatch(group, row),
      ];
    };
    return filtered(group, state, group.tables.entries, { lead }, compare);
  }

  function entry(group, state) {
    const own = entryOf(group, state.a);
    if (!own) throw new Error("This board has no such entry.");
    const scores = group.metrics.map(({ label, decimals }, at) => {
      const interval = own.intervals[at]?.map((bound) => bound.toFixed(decimals)).join(", ");
      return [label, `${own.scores[at]?.toFixed(decimals) ?? "none"}${interval ? ` [${interval}]` : ""}`];
    });
    const checks = own.badges.map(({ label, state, detail }) => [
      tables.badge(state.replace("-", " ")),
      [html("b", {}, `${label}. `), detail],
    ]);
    const open = board.episodes && html("a", { href: route.link("episodes", { a: own.id }) }, "Open its episodes");
    return [
      html(
        "section",
        { class: "card" },
        html("div", { class: "heading" }, html("h2", {}, own.name), open),
        notes(own.notes),
      ),
      part("Checks", facts(checks)),
      part("Scores, with 95% intervals", facts(scores)),
      part("Signature", facts(own.signature)),
    ];
  }

  const actions = (group, state) => filtered(group, state, group.tables.actions);
  const published = () => board.published.map((table) => tables.section(table, tables.draw(table).element));
  const refused = () => part(board.refused.title, notes([board.refused.note]), tables.draw(board.refused).element);

  return { ranking, entries, entry, actions, published, refused };
})();
