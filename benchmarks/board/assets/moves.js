// Each move of one or two episodes, side by side, in a row for each word heard.
"use strict";

simgym.moves = (() => {
  const { html, seconds } = simgym.dom;
  const { actions } = simgym.board;
  const UNSPACED = ["zh", "yue", "ja"];

  // An episode as episodes.py packs it, with each move's units and their times.
  function unpack({ translation, units, onsets, durations, inherited, moves }) {
    const said = (units ? units.split(" ") : []).map((text, at) => ({
      text,
      onset: onsets[at],
      end: onsets[at] + durations[at],
    }));
    let count = 0;
    const unpacked = moves.map(([action, heard, time, size, backlog, details]) => {
      return { action, heard, time, backlog, said: said.slice(count, (count += size)), ...details };
    });
    return { translation, said, inherited, moves: unpacked };
  }

  const joined = (words, lang) => words.join(UNSPACED.includes(lang) ? "" : " ");

  function chip(action) {
    const { name, colour } = actions[action];
    return html("span", { class: `chip ${action ? "" : "quiet"}`, style: { "--chip": colour } }, name);
  }

  function describe(group, sentence, move) {
    const remarks = [
      move.asked && `in place of ${move.asked}`,
      move.note,
      move.compute_s && `${seconds(move.compute_s * 1000)} of computation`,
    ].filter(Boolean);
    const text =
      move.text ??
      joined(
        move.said.map((unit) => unit.text),
        group.lang,
      );
    return html(
      "div",
      { class: "move", title: `At ${seconds(move.time)}` },
      chip(move.action),
      move.span &&
        html("del", { lang: group.source_lang }, joined(sentence.words.slice(...move.span), group.source_lang)),
      move.replacement && html("ins", { lang: group.source_lang }, move.replacement),
      text && html("span", { lang: group.lang, dir: "auto" }, text),
      remarks.length > 0 && html("small", {}, remarks.join("; ")),
    );
  }

  function draw(group, sentence, sides) {
    const head = (text, kind) => html("th", { scope: "col", class: kind }, text);
    const rows = sentence.words.map((word, at) => {
      const cells = sides.map(({ episode }) => {
        const moves = episode.moves.filter(({ heard }) => heard === at + 1);
        const backlog = moves.at(-1)?.backlog;
        return [
          html(
            "td",
            { class: "made" },
            moves.map((move) => describe(group, sentence, move)),
          ),
          html("td", { class: "number" }, backlog > 0 && (backlog / 1000).toFixed(2)),
        ];
      });
      const time = html("small", {}, seconds(sentence[sentence.heard_at][at]));
      return html("tr", {}, html("th", { scope: "row" }, html("span", { lang: group.source_lang }, word), time), cells);
    });
    const heads = sides.map(({ entry, letter }) => [
      head([simgym.sentence.tag(letter), entry.name], "made"),
      head("Backlog (s)", "number"),
    ]);
    return html(
      "table",
      { class: "moves", "aria-label": "Moves" },
      html("thead", {}, html("tr", {}, head("Heard"), heads)),
      html("tbody", {}, rows),
    );
  }

  return { unpack, chip, draw };
})();
