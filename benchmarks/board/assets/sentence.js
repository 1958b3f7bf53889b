// One sentence as one or two entries interpreted it: the texts, the scores, the timelines and the moves.
"use strict";

simgym.sentence = (() => {
  const { html, put, scroller, signed } = simgym.dom;
  let fit = false;

  const tag = (letter) => html("span", { class: `tag side-${letter}` }, letter.toUpperCase());

  function texts(group, sentence, sides) {
    const line = (label, lang, text, kind) => [
      html("dt", {}, label),
      html("dd", { lang, dir: "auto", class: kind }, text),
    ];
    const translation = ({ episode }, at) =>
      episode.translation
        ? simgym.difference.marked(episode, (sides[1 - at] ?? sides[at]).episode)
        : html("i", { lang: "en" }, "Nothing was said.");
    return html(
      "dl",
      { class: "texts" },
      line("Source", group.source_lang, sentence.source),
      sentence.reference && line("Reference", group.lang, sentence.reference),
      sides.map((side, at) =>
        line(tag(side.letter), group.lang, translation(side, at), `translation side-${side.letter}`),
      ),
    );
  }

  // Lag is the wait for source words, plus this: how long a unit stood in the queue between its commit and its onset.
  function queued({ moves, said }) {
    const waits = moves.flatMap((move) => move.said.map(({ onset }) => onset - move.time));
    return said.length ? waits.reduce((sum, wait) => sum + wait) / said.length / 1000 : undefined;
  }

  function scores(measures, sides, at) {
    const columns = [
      ...measures.map((metric) => ({ ...metric, of: (side) => side.scores.get(metric.key)[at] })),
      {
        label: "Queued (s)",
        decimals: 2,
        description: "The part of the lag between a unit's commit and its onset.",
        of: (side) => queued(side.episode),
      },
      {
        label: "First unit (s)",
        decimals: 2,
        description: "When the interpreter starts to speak.",
        of: (side) => side.episode.said[0]?.onset / 1000,
      },
    ];
    const tile = ({ label, decimals, description, higher_is_better, of }) => {
      const values = sides.map(of);
      const gap = values[0] - values[1];
      const winner = Number(gap.toFixed(decimals)) ? (gap > 0 === Boolean(higher_is_better) ? "a" : "b") : "none";
      return html(
        "div",
        { class: "tile", title: description },
        html(
          "div",
          { class: "label" },
          label,
          Number.isFinite(gap) && html("b", { class: `ahead-${winner}` }, signed(gap, decimals)),
        ),
        values.map((value, place) =>
          html("span", {}, tag(sides[place].letter), Number.isFinite(value) ? value.toFixed(decimals) : "none"),
        ),
      );
    };
    return html("div", { class: "tiles" }, columns.map(tile));
  }

  function timelines(sentence, sides) {
    const holder = html("div", {}, simgym.timeline.draw(sentence, sides, fit));
    const refit = (event) => put(holder, simgym.timeline.draw(sentence, sides, (fit = event.target.checked)));
    const used = new Set(sides.flatMap(({ episode }) => episode.moves.map(({ action }) => action)));
    const box = html(
      "label",
      { class: "fit" },
      html("input", { type: "checkbox", checked: fit, onchange: refit }),
      "Fit to width",
    );
    return [html("div", { class: "key" }, [...used].sort().map(simgym.moves.chip), box), holder];
  }

  // Each of `runs` has a letter, an entry, its scores by metric and its packed episodes.
  function draw(group, sentence, at, runs, measures) {
    const sides = runs.map((run) => ({ ...run, episode: simgym.moves.unpack(run.episodes[at]) }));
    return [
      texts(group, sentence, sides),
      scores(measures, sides, at),
      timelines(sentence, sides),
      html("h3", {}, "Moves"),
      scroller("Moves", simgym.moves.draw(group, sentence, sides)),
    ];
  }

  return { draw, tag };
})();
