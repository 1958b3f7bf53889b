// Episodes of one sentence on one time axis: the speaker, each commit, the interpreter and the backlog.
"use strict";

simgym.timeline = (() => {
  const { html, svg, put, scroller, onWidth, seconds } = simgym.dom;
  const { actions } = simgym.board;
  const [READ, WRITE, , DROP, , PRONOMINALIZATION] = actions.keys();
  // Each lane's top and height within an entry's block.
  const LANES = { speaker: [26, 26], commits: [52, 26], interpreter: [78, 26], backlog: [108, 34] };
  const [AXIS, BLOCK, INSET] = [22, 152, 8];
  const READABLE_PX_PER_MS = 0.14;

  function block(x, from, to, lane, text, action, about, struck) {
    const [top, height] = LANES[lane];
    const width = Math.max(1, x(to) - x(from) - 1);
    // An estimate, since measuring text would lay the page out once for each word.
    const wanted = [...text].reduce((sum, mark) => sum + (mark >= "\u2e80" ? 12.5 : 6.4), 0);
    const squeezed = wanted > width - 2 && { textLength: Math.max(1, width - 2), lengthAdjust: "spacingAndGlyphs" };
    const label = { x: x(from) + width / 2, y: top + 17.5, class: struck && "struck", ...squeezed };
    return svg(
      "g",
      { class: lane },
      svg("title", {}, `${text}: ${seconds(from)} to ${seconds(to)}${about}`),
      svg("rect", {
        x: x(from),
        y: top,
        width,
        height,
        rx: 3,
        fill: action === undefined ? null : actions[action].colour,
      }),
      wanted < 2.2 * width && svg("text", label, text),
    );
  }

  function speaker(x, sentence, episode) {
    const edits = new Map();
    for (const { action, span } of episode.moves) {
      if (span && [DROP, PRONOMINALIZATION].includes(action))
        for (let at = span[0]; at < span[1]; at++) edits.set(at, action);
    }
    return sentence.words.map((word, at) => {
      const action = edits.get(at) ?? READ;
      const about = action === READ ? "" : `, ${actions[action].name}`;
      return block(x, sentence.starts[at], sentence.ends[at], "speaker", word, action, about, action !== READ);
    });
  }

  // A band runs from the time of a commit to the time that its text is said. The more it leans, the longer it queued.
  function interpreter(x, episode) {
    const [top, height] = LANES.commits;
    return episode.moves.map(({ action, time, said }) => {
      if (action === READ) return null;
      const { name, colour } = actions[action];
      const [first, last] = [said[0], said.at(-1)];
      const band =
        first && `${x(time)},${top + 5} ${x(last.end) - 1},${top + height} ${x(first.onset)},${top + height}`;
      return [
        band && svg("polygon", { points: band, fill: colour }),
        svg(
          "circle",
          { class: "commit", cx: x(time), cy: top + 5, r: action === WRITE ? 3 : 4.5, fill: colour },
          svg("title", {}, `${name} at ${seconds(time)}`),
        ),
        said.map(({ text, onset, end }) =>
          block(x, onset, end, "interpreter", text, action, `, by ${name} at ${seconds(time)}`),
        ),
      ];
    });
  }

  // The backlog rises with each commit, and falls by a second each second.
  function backlog(x, episode, most) {
    const [top, height] = LANES.backlog;
    const point = (time, ms) => `${x(time)},${top + height * (1 - ms / most)}`;
    const rises = [{ time: 0, backlog: episode.inherited }, ...episode.moves];
    const points = rises.flatMap(({ time, backlog: ms }, at) => {
      const until = Math.min(time + ms, rises[at + 1]?.time ?? Infinity);
      const left = ms - (until - time);
      return [point(time, ms), point(until, left), point(rises[at + 1]?.time ?? until, left)];
    });
    return svg("polygon", { class: "backlog", points: [point(0, 0), ...points].join(" ") });
  }

  function picture(sentence, sides, end, pxPerMs, most) {
    const x = (ms) => INSET + ms * pxPerMs;
    const height = AXIS + BLOCK * sides.length;
    const step = [1, 2, 5, 10, 30, 60, 300].find((size) => size * 1000 * pxPerMs >= 36) ?? 1800;
    const ticks = Array.from({ length: Math.floor(end / 1000 / step) + 1 }, (_, at) => at * step);
    return svg(
      "svg",
      {
        width: Math.floor(x(end) + INSET),
        height,
        role: "img",
        "aria-label": "Timelines. The table of moves says the same.",
      },
      ticks.map((tick) => [
        svg("path", { class: "grid", d: `M${x(tick * 1000)},4V${height}` }),
        svg("text", { class: "tick", x: x(tick * 1000) + 4, y: 14 }, `${tick} s`),
      ]),
      svg("path", { class: "source-end", d: `M${x(sentence.ends.at(-1))},${AXIS}V${height}` }),
      sides.map(({ episode, letter }, at) =>
        svg(
          "g",
          { class: `side side-${letter}`, transform: `translate(0,${AXIS + BLOCK * at})` },
          episode.inherited > 0 &&
            svg(
              "g",
              { class: "inherited" },
              block(x, 0, episode.inherited, "interpreter", "earlier sentences", undefined, ""),
            ),
          speaker(x, sentence, episode),
          interpreter(x, episode),
          backlog(x, episode, most),
        ),
      ),
    );
  }

  function labels(sides, most) {
    const at = (top) => ({ top: `${top}px` });
    return sides.map(({ entry, letter }, place) => {
      const top = AXIS + BLOCK * place;
      return [
        html("span", { class: "who", style: at(top + 2) }, simgym.sentence.tag(letter), entry.name),
        Object.entries(LANES).map(([lane, [offset]]) =>
          html(
            "span",
            { class: "lane", style: at(top + offset + 4) },
            lane,
            lane === "backlog" && html("small", {}, `0 to ${(most / 1000).toFixed(1)} s`),
          ),
        ),
      ];
    });
  }

  // With fit, the whole sentence is shown. Without, words keep a size that can be read, and the picture scrolls.
  function draw(sentence, sides, fit) {
    const moves = sides.flatMap(({ episode }) => [{ time: 0, backlog: episode.inherited }, ...episode.moves]);
    const end = Math.max(1000, sentence.ends.at(-1), ...moves.map((move) => move.time + move.backlog));
    const most = Math.max(1000, ...moves.map((move) => move.backlog));
    const pane = scroller("Timelines", null);
    pane.style.minHeight = `${AXIS + BLOCK * sides.length}px`;
    onWidth(pane, (width) => {
      const fitting = (width - 2 * INSET) / end;
      put(pane, picture(sentence, sides, end, fit ? fitting : Math.max(READABLE_PX_PER_MS, fitting), most));
    });
    return html("div", { class: "timeline" }, labels(sides, most), pane);
  }

  return { draw };
})();
