// Data comes in scripts that call simgym.receive, since a page opened from a file may fetch nothing.
"use strict";

const simgym = (() => {
  const received = new Map();
  const loading = new Map();

  function receive(name, value) {
    received.set(name, value);
    if (name === "board") simgym.board = value;
  }

  function request(name) {
    return new Promise((resolve, reject) => {
      const script = document.createElement("script");
      script.src = `data/${name}.js`;
      script.onload = script.onerror = () => {
        script.remove();
        if (received.has(name)) return resolve(received.get(name));
        loading.delete(name);
        reject(new Error(`Cannot load data/${name}.js. The page needs the whole folder that was written with it.`));
      };
      document.head.append(script);
    });
  }

  function load(name) {
    if (!loading.has(name)) loading.set(name, request(name));
    return loading.get(name);
  }

  return { receive, load };
})();
