// Quality against latency: a curve for each system and seed, and the Pareto front.
"use strict";

simgym.chart = (() => {
  const { html, svg, put, choice, onWidth } = simgym.dom;
  const MARGIN = { left: 52, right: 14, top: 12, bottom: 44 };
  // By Matplotlib's names, so that a system looks the same here and in the figures.
  const MARKERS = {
    o: "M-4.5,0a4.5,4.5 0 1,0 9,0a4.5,4.5 0 1,0 -9,0",
    s: "M-4,-4h8v8h-8z",
    "^": "M0,-5.5l5.5,9.5h-11z",
    D: "M0,-5.5l5.5,5.5l-5.5,5.5l-5.5,-5.5z",
    v: "M0,5.5l5.5,-9.5h-11z",
  };
  const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

  const marker = (system) => svg("path", { d: MARKERS[system.marker], fill: system.colour });
  const swatch = (system) =>
    svg("svg", { class: "swatch", viewBox: "-7 -7 14 14", "aria-hidden": "true" }, marker(system));

  function scale(values, from, to, count) {
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const margin = (most - least || Math.abs(most) || 1) * 0.06;
    const [low, high] = [least - margin, most + margin];
    const power = 10 ** Math.floor(Math.log10((high - low) / count));
    const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= count);
    const ticks = [];
    for (let at = Math.ceil(low / step); at * step <= high; at++) ticks.push(Number((at * step).toPrecision(10)));
    return { ticks, low, high, place: (value) => from + ((value - low) / (high - low)) * (to - from) };
  }

  function describe(group, entry, columns) {
    const scores = columns.map((at) => {
      const { label, decimals } = group.metrics[at];
      const interval = entry.intervals[at]?.map((bound) => bound.toFixed(decimals)).join(", ");
      return `${label} ${entry.scores[at].toFixed(decimals)}${interval ? ` [${interval}]` : ""}`;
    });
    return `${entry.name}: ${scores.join(", ")}${entry.on_front ? ". On the Pareto front" : ""}`;
  }

  function plot(group, systems, across, up, width, tell) {
    const height = Math.min(400, Math.max(280, width * 0.42));
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const systemOf = new Map(systems.map((system) => [system.name, system]));
    const entries = group.entries
      .filter((entry) => systemOf.has(entry.system) && entry.scores[across] !== null && entry.scores[up] !== null)
      .sort((a, b) => a.scores[across] - b.scores[across]);
    if (!entries.length) return html("p", { class: "empty" }, "No entry to draw.");
    const x = scale(
      entries.map((entry) => entry.scores[across]),
      MARGIN.left,
      right,
      width / 70,
    );
    const y = scale(
      entries.map((entry) => entry.scores[up]),
      bottom,
      MARGIN.top,
      8,
    );
    const [atX, atY] = [(entry) => x.place(entry.scores[across]), (entry) => y.place(entry.scores[up])];
    const byLag = group.metrics[across].key === "lag_s";
    const front = byLag && group.metrics[up].key === group.ranked_by ? entries.filter((entry) => entry.on_front) : [];
    const bounds = byLag ? group.regime_bounds.filter((bound) => x.low < bound && bound < x.high) : [];
    const whiskers = svg("path", { class: "whiskers" });

    function choose(entry) {
      const [wide, tall] = [across, up].map((at) => entry.intervals[at] ?? [entry.scores[at], entry.scores[at]]);
      const [[x1, x2], [y1, y2]] = [wide.map(x.place), tall.map(y.place)];
      const d = `M${Math.max(x1, MARGIN.left)},${atY(entry)}H${x2}M${atX(entry)},${Math.min(y1, bottom)}V${y2}`;
      whiskers.setAttribute("d", d);
      tell(describe(group, entry, [up, across]));
    }

    // One stop for the Tab key. The arrow keys go from point to point.
    const points = entries.map((entry, at) =>
      svg(
        "a",
        {
          href: simgym.route.link("entry", { a: entry.id }),
          tabindex: at ? -1 : 0,
          "aria-label": describe(group, entry, [up, across]),
          onfocus: () => choose(entry),
          onpointerenter: () => choose(entry),
          onkeydown: (event) => {
            if (!STEPS[event.key] || event.altKey) return;
            event.preventDefault();
            points[at + STEPS[event.key]]?.focus();
          },
        },
        svg(
          "g",
          { transform: `translate(${atX(entry)},${atY(entry)})` },
          svg("circle", { r: 9 }),
          marker(systemOf.get(entry.system)),
        ),
      ),
    );
    const line = (ids) =>
      entries.filter((entry) => ids.includes(entry.id)).map((entry) => `${atX(entry)},${atY(entry)}`);
    const steps = front.map((entry, at) => (at ? `H${atX(entry)}V${atY(entry)}` : `M${atX(entry)},${atY(entry)}`));
    return svg(
      "svg",
      {
        width,
        height,
        role: "group",
        "aria-label": `${group.metrics[up].label} against ${group.metrics[across].label}`,
      },
      x.ticks.map((tick) => [
        svg("path", { class: "grid", d: `M${x.place(tick)},${MARGIN.top}V${bottom}` }),
        svg("text", { x: x.place(tick), y: bottom + 16 }, String(tick)),
      ]),
      y.ticks.map((tick) => [
        svg("path", { class: "grid", d: `M${MARGIN.left},${y.place(tick)}H${right}` }),
        svg("text", { class: "left", x: MARGIN.left - 6, y: y.place(tick) + 4 }, String(tick)),
      ]),
      svg("text", { x: (MARGIN.left + right) / 2, y: height - 6 }, group.metrics[across].label),
      svg("text", { transform: `translate(12,${bottom / 2}) rotate(-90)` }, group.metrics[up].label),
      bounds.map((bound) => svg("path", { class: "bound", d: `M${x.place(bound)},${MARGIN.top}V${bottom}` })),
      front.length > 0 && svg("path", { class: "front", d: steps.join("") }),
      systems.map(({ curves, colour }) =>
        curves.map((ids) => svg("polyline", { points: line(ids).join(" "), stroke: colour })),
      ),
      whiskers,
      points,
    );
  }

  function draw(group, state) {
    const place = (key) => group.metrics.findIndex((metric) => metric.key === key);
    const options = (test) => group.metrics.filter(test).map(({ key, label }) => [key, label]);
    const across = place(state.x) < 0 ? "lag_s" : state.x;
    const up = place(state.y) < 0 ? group.ranked_by : state.y;
    const hidden = new Set();
    const canvas = html("div", { class: "chart" });
    const told = html(
      "p",
      { class: "readout" },
      "Point at an entry for its 95% intervals. The legend hides and shows systems.",
    );

    function redraw() {
      const systems = group.systems.filter((system) => !hidden.has(system));
      put(
        canvas,
        plot(group, systems, place(across), place(up), canvas.clientWidth, (text) => put(told, text)),
      );
    }

    const keys = group.systems.map((system) => {
      const toggle = (event) => {
        if (!hidden.delete(system)) hidden.add(system);
        event.currentTarget.setAttribute("aria-pressed", !hidden.has(system));
        redraw();
      };
      return html("button", { type: "button", "aria-pressed": "true", onclick: toggle }, swatch(system), system.name);
    });
    onWidth(canvas, redraw);
    return html(
      "div",
      { class: "card" },
      html(
        "div",
        { class: "controls" },
        choice(
          "y",
          "Quality",
          options(({ kind }) => kind !== "latency"),
          up,
          (y) => simgym.route.go({ y }),
        ),
        choice(
          "x",
          "Latency",
          options(({ kind }) => kind === "latency"),
          across,
          (x) => simgym.route.go({ x }),
        ),
      ),
      canvas,
      html(
        "div",
        { class: "legend" },
        keys,
        across === "lag_s" && up === group.ranked_by && html("span", { class: "front" }, "Pareto front"),
        across === "lag_s" && html("span", { class: "bound" }, "Bound of a regime"),
      ),
      told,
    );
  }

  return { draw, swatch };
})();
