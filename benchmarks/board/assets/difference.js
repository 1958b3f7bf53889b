// Where two translations differ.
"use strict";

simgym.difference = (() => {
  // The places in `own` that are not in a longest common subsequence with `other`.
  function unshared(own, other) {
    const lengths = Array.from({ length: own.length + 1 }, () => new Uint16Array(other.length + 1));
    for (let a = own.length - 1; a >= 0; a--) {
      for (let b = other.length - 1; b >= 0; b--) {
        lengths[a][b] =
          own[a] === other[b] ? lengths[a + 1][b + 1] + 1 : Math.max(lengths[a + 1][b], lengths[a][b + 1]);
      }
    }
    const places = new Set(own.keys());
    for (let a = 0, b = 0; a < own.length && b < other.length;) {
      if (own[a] === other[b]) {
        places.delete(a++);
        b++;
      } else if (lengths[a + 1][b] >= lengths[a][b + 1]) a++;
      else b++;
    }
    return places;
  }

  // The episode's translation, with the units that the other lacks marked.
  function marked(episode, other) {
    const [units, others] = [episode, other].map(({ said }) => said.map(({ text }) => text));
    const places = unshared(units, others);
    const pieces = [];
    let read = 0;
    units.forEach((unit, at) => {
      const start = episode.translation.indexOf(unit, read);
      const space = episode.translation.slice(read, start);
      if (!places.has(at)) pieces.push(space + unit);
      else if (places.has(at - 1)) pieces.at(-1).append(space + unit);
      else pieces.push(space, simgym.dom.html("mark", {}, unit));
      read = start + unit.length;
    });
    return pieces;
  }

  return { marked };
})();
