// The episode viewer: the sentences in the order of what one entry gains over another, and the chosen one in full.
"use strict";

simgym.pages.episodes = (() => {
  const { html, put, choice, search, matches, signed } = simgym.dom;
  const { board, route } = simgym;
  const { tag } = simgym.sentence;
  const JUMPS = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity };

  async function loadRun(entry, at) {
    const { scores, episodes } = await simgym.load(`episodes/${entry.id}`);
    return { entry, letter: "ab"[at], scores: new Map(scores), episodes };
  }

  // `value` is A's score, or A's minus B's. `merit` is the same, signed so that more is better for A.
  function measured(sentences, runs, metric) {
    const [own, other] = runs.map(({ scores }) => scores.get(metric.key));
    return sentences.map((sentence, at) => {
      const value = own[at] - (other?.[at] ?? 0);
      return { sentence, at, value, merit: metric.higher_is_better ? value : -value };
    });
  }

  function tally(group, runs, items, metric) {
    const score = (entry, key) => {
      const at = group.metrics.findIndex((each) => each.key === key);
      return `${group.metrics[at].label} ${entry.scores[at]?.toFixed(group.metrics[at].decimals) ?? "none"}`;
    };
    const keys = [...new Set([metric.key, group.ranked_by, "lag_s"])];
    const [won, lost] = [1, -1].map((sign) => items.filter(({ merit }) => Math.sign(merit) === sign).length);
    return html(
      "p",
      { class: "tally" },
      runs.map(({ letter, entry }) => html("span", {}, tag(letter), keys.map((key) => score(entry, key)).join(", "))),
      runs.length > 1 &&
        html(
          "span",
          {},
          `In ${metric.label}, A is ahead on ${won} sentences, B on ${lost}, and ${items.length - won - lost} are level.`,
        ),
    );
  }

  function option(group, item, metric, widest, paired, choose) {
    const ahead = paired && item.merit ? (item.merit > 0 ? "a" : "b") : "none";
    const share = `${widest && (100 * Math.abs(item.value)) / widest}%`;
    return html(
      "li",
      { id: `sentence-${item.sentence.number}`, role: "option", "aria-selected": "false", onclick: () => choose(item) },
      html(
        "b",
        { class: `ahead-${ahead}`, style: { "--share": share } },
        paired ? signed(item.value, metric.decimals) : item.value.toFixed(metric.decimals),
      ),
      html("span", { lang: group.source_lang, dir: "auto" }, item.sentence.source),
    );
  }

  // The list of sentences beside the chosen one. `refresh` applies the order and the filters of `view`.
  function browser(group, runs, items, metric, measures, view) {
    const widest = items.reduce((most, { value }) => Math.max(most, Math.abs(value)), 0);
    const options = new Map(items.map((item) => [item, option(group, item, metric, widest, runs.length > 1, choose)]));
    const list = html("ul", {
      class: "sentences",
      role: "listbox",
      tabindex: 0,
      "aria-label": "Sentences",
      onkeydown: jump,
    });
    const [title, detail, count] = [html("h2"), html("div"), html("span", { class: "count", role: "status" })];
    const button = (text, by) => html("button", { type: "button", onclick: () => step(by) }, text);
    let shown = [];
    let current;

    function choose(item) {
      options.get(current)?.setAttribute("aria-selected", "false");
      current = item;
      const { number, talk } = item.sentence;
      const node = options.get(item);
      node.setAttribute("aria-selected", "true");
      list.setAttribute("aria-activedescendant", node.id);
      requestAnimationFrame(() => {
        list.scrollTop = Math.max(
          node.offsetTop + node.offsetHeight - list.clientHeight,
          Math.min(list.scrollTop, node.offsetTop),
        );
      });
      put(title, `Sentence ${number}`, talk && html("small", {}, talk));
      put(count, `${shown.indexOf(item) + 1} of ${shown.length}`);
      put(detail, simgym.sentence.draw(group, item.sentence, item.at, runs, measures));
      route.note({ sentence: number });
    }

    function step(by) {
      if (shown.length) choose(shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(current) + by))]);
    }

    function jump(event) {
      if (!JUMPS[event.key]) return;
      event.preventDefault();
      step(JUMPS[event.key]);
    }

    function wanted({ sentence, at }) {
      const episodes = runs.map((run) => run.episodes[at]);
      const text = [sentence.source, sentence.reference, ...episodes.map(({ translation }) => translation)].join("\n");
      const uses = ({ moves }) => moves.some(([action]) => board.actions[action].name === view.action);
      return matches(view.find, text) && (!view.action || episodes.some(uses));
    }

    function refresh(number) {
      const sign = { best: -1, worst: 1, corpus: 0 }[view.order];
      shown = items.filter(wanted).sort((a, b) => sign * (a.merit - b.merit));
      put(
        list,
        shown.map((item) => options.get(item)),
      );
      if (shown.length) return choose(shown.find(({ sentence }) => String(sentence.number) === number) ?? shown[0]);
      list.removeAttribute("aria-activedescendant");
      put(title, "No sentence matches");
      put(count, "0 of 0");
      put(detail);
    }

    const heading = html(
      "div",
      { class: "heading" },
      title,
      html("div", { class: "stepper" }, count, button("Previous", -1), button("Next", 1)),
    );
    return {
      element: html("div", { class: "viewer" }, list, html("article", { class: "card" }, heading, detail)),
      refresh,
    };
  }

  function pickers(group, [a, b]) {
    const names = [...group.entries]
      .sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }))
      .map(({ id, name }) => [id, name]);
    const pick = (changes) => route.go({ a: a.id, b: b?.id, sentence: "", ...changes });
    return [
      choice("a", "Entry A", names, a.id, (id) => pick({ a: id })),
      choice("b", "Entry B", [["", "None"], ...names], b?.id ?? "", (id) => pick({ b: id })),
    ];
  }

  return async (group, state) => {
    const ids = state.a
      ? [state.a, state.b]
      : (group.tables.rankings.find(({ rows }) => rows.length)?.rows[0].entries ?? [group.entries[0].id]);
    const entries = ids.filter(Boolean).map((id) => group.entries.find((entry) => entry.id === id));
    if (entries.includes(undefined)) throw new Error("This board has no such entry.");
    const [sentences, ...runs] = await Promise.all([simgym.load(`sentences/${group.id}`), ...entries.map(loadRun)]);
    const measures = group.metrics.filter(({ key }) => runs.every(({ scores }) => scores.has(key)));
    const metric =
      [state.by, group.ranked_by].map((key) => measures.find((each) => each.key === key)).find(Boolean) ?? measures[0];
    const items = measured(sentences, runs, metric);
    const orders =
      runs.length > 1 ? { best: "A gains most", worst: "B gains most" } : { best: "Best first", worst: "Worst first" };
    orders.corpus = "As in the corpus";
    const actions = board.actions.slice(2).map(({ name }) => [name, name]);
    const view = {
      order: Object.hasOwn(orders, state.order) ? state.order : "best",
      find: state.find ?? "",
      action: actions.find(([name]) => name === state.action)?.[0] ?? "",
    };
    const { element, refresh } = browser(group, runs, items, metric, measures, view);

    function change(changes) {
      route.note(changes);
      Object.assign(view, changes);
      refresh();
    }

    const controls = html(
      "div",
      { class: "controls" },
      pickers(group, entries),
      choice(
        "by",
        "Sort by",
        measures.map(({ key, label }) => [key, label]),
        metric.key,
        (by) => route.go({ by, sentence: "" }),
      ),
      choice("order", "Order", Object.entries(orders), view.order, (order) => change({ order })),
      choice("action", "With the action", [["", "Any"], ...actions], view.action, (action) => change({ action })),
      search("find", "With the text", view.find, (find) => change({ find })),
    );
    return { content: [controls, tally(group, runs, items, metric), element], shown: () => refresh(state.sentence) };
  };
})();
