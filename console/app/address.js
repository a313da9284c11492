// The address holds all that a view shows, so that back, forward, reload and a pasted link work.

/** @param {Query} query Empty values are left out. */
export function queryString(query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length ? `?${new URLSearchParams(given)}`.replaceAll("%7E", "~") : "";
}

/** @param {string} view @param {Query} query */
export const address = (view, query = {}) => `/console/${view}${queryString(query)}`;

/** @returns {Params} */
export const params = () => Object.fromEntries(new URLSearchParams(location.search));

/** This view with other parameters, on its first pages unless they say otherwise. @param {Query} changes */
export const amended = (changes) =>
  location.pathname + queryString({ ...params(), cursor: null, periods: null, ...changes });

/** @param {string} to */
export function go(to) {
  if (to !== location.pathname + location.search + location.hash) history.pushState(null, "", to);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Follows a plain click on a link to a view without loading the page again. @param {MouseEvent} event */
export function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const to = link?.getAttribute("href");
  if (!to?.startsWith("/console/") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(to);
}
