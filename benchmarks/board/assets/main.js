// Draws the page that the address names.
"use strict";

(() => {
  const { html, put, choice } = simgym.dom;
  const { board, route, pages } = simgym;
  const [main, nav, footer, groups] = ["main", "nav", "footer", "#groups"].map((name) => document.querySelector(name));
  const problem = (text) => html("p", { class: "empty", role: "alert" }, text);
  const ranked = board.groups.length > 0;
  const tabs = [
    ranked && ["ranking", "Ranking"],
    ranked && ["entries", "Entries"],
    ranked && ["actions", "Actions"],
    ranked && board.episodes && ["episodes", "Episodes"],
    board.published.length > 0 && ["published", "Published"],
    board.refused.rows.length > 0 && ["refused", `Refused (${board.refused.rows.length})`],
  ].filter(Boolean);
  let [latest, lastPage] = [0, undefined];

  function header(page, group) {
    const link = ([name, label]) =>
      html("a", { id: `tab-${name}`, href: route.link(name), "aria-current": name === page && "page" }, label);
    const change = (id) => (location.hash = route.link(page === "entry" ? "entries" : page, { group: id }));
    const options = board.groups.map(({ id, title }) => [id, title]);
    put(nav, tabs.map(link));
    put(
      groups,
      !["published", "refused"].includes(page) && group && choice("group", "Board", options, group.id, change),
    );
  }

  // A page is its elements, or those as `content` with a function to call once they are `shown`.
  async function contentOf(page, group, state) {
    if (!page) return problem("This board is empty.");
    if (state.group && state.group !== group?.id) return problem("This address names a board that is not here.");
    try {
      return await pages[page](group, state);
    } catch (error) {
      return problem(error.message);
    }
  }

  async function show() {
    const [state, turn] = [route.read(), ++latest];
    const known = tabs.some(([name]) => name === state.page) || (ranked && state.page === "entry");
    const page = known ? state.page : tabs[0]?.[0];
    const group = board.groups.find(({ id }) => id === state.group) ?? board.groups[0];
    main.setAttribute("aria-busy", "true");
    const drawn = await contentOf(page, group, state);
    if (turn !== latest) return;
    const focused = document.activeElement.id;
    header(page, group);
    put(main, drawn.content ?? drawn).removeAttribute("aria-busy");
    drawn.shown?.();
    if (lastPage) (document.getElementById(focused) ?? main).focus({ preventScroll: true });
    if (lastPage && page !== lastPage) scrollTo(0, 0);
    lastPage = page;
  }

  put(
    footer,
    `Built by simgym ${board.version}. Intervals and tests rest on ${board.resamples} resamples of the sentences.`,
  );
  addEventListener("hashchange", show);
  show();
})();
