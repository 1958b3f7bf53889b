// What is shown stands in the address after its #, so a view can be linked to and the back button works.
"use strict";

simgym.route = (() => {
  const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const address = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

  // The address of another page on the same group.
  const link = (page, state = {}) => address({ page, group: read().group, ...state });

  // Change part of the address, and draw the page again.
  function go(changes) {
    location.hash = address({ ...read(), ...changes });
  }

  // Change part of the address, for a page that has already drawn the change.
  const note = (changes) => history.replaceState(null, "", address({ ...read(), ...changes }));

  return { read, link, go, note };
})();
